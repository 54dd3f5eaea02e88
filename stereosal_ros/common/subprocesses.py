"""Python programs that run as child processes, and never outlive their parent."""

import os
import sys

_PRELUDE = """
import os, signal, sys, threading
sys.path[:] = {path!r}
threading.Thread(target=lambda: (os.read(0, 1), os.kill(os.getpid(), signal.SIGTERM)), daemon=True).start()
"""


def count_available_cores() -> int:
    """Return the number of cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def create_python_command(program: str) -> list[str]:
    """Return the command for `program`. Run it with `stdin=PIPE`: it terminates when the pipe closes."""
    return [sys.executable, "-c", _PRELUDE.format(path=sys.path) + program]

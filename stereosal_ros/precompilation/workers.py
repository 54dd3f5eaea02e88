"""Worker processes that compile the kernels that this process is about to call."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen

from stereosal_ros.common.subprocesses import count_available_cores, create_python_command
from stereosal_ros.kernels.jit import CompileListener
from stereosal_ros.precompilation.signatures import read_entries

#: More would not help, because the largest kernel takes a fifth of the time.
_MAX_PROCESS_COUNT = 6
#: A compiling process takes about 400 MB, and the rest of the robot needs memory too.
_MEMORY_PER_PROCESS = 2**30
_WORKER_PROGRAM = "from stereosal_ros.precompilation.workers import fill_cache; fill_cache({is_stream})"


@contextmanager
def compile_in_parallel(is_stream: bool, on_compile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """At the block's first cache miss, call `on_compile` and start a worker on each other core.

    The workers are terminated at the end of the block. `is_stream` is False if it processes only one pair.
    """
    with ExitStack() as workers:

        def start_workers() -> None:
            on_compile()
            command = create_python_command(_WORKER_PROGRAM.format(is_stream=is_stream))
            for _ in range(_count_workers()):
                worker = workers.enter_context(Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL))
                workers.callback(worker.terminate)

        with CompileListener(start_workers):
            yield


def fill_cache(is_stream: bool) -> None:
    """Compile the recorded kernels that no other process has locked, in reverse of the parent's order."""
    for entry in reversed(read_entries(is_stream)):
        with suppress(Exception):  # The entry is outdated.
            kernel, signature = entry.resolve()
            kernel.fill_cache(signature)


def _count_workers() -> int:
    memory_size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(count_available_cores(), memory_size // _MEMORY_PER_PROCESS, _MAX_PROCESS_COUNT) - 1

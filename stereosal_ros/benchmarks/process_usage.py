"""A process's memory and CPU time, from Linux's /proc."""

import math
import os
import re
from pathlib import Path

#: The indices of utime and stime among the fields that follow the command name in /proc/PID/stat.
_CPU_TIME_FIELDS = slice(11, 13)


def read_resident_mb(pid: int) -> float:
    """Return the current resident memory."""
    _, resident_page_count, *_ = Path(f"/proc/{pid}/statm").read_text().split()
    return int(resident_page_count) * os.sysconf("SC_PAGE_SIZE") / 1e6


def read_cpu_seconds(pid: int) -> float:
    """Return the user time plus the system time."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[_CPU_TIME_FIELDS])) / os.sysconf("SC_CLK_TCK")


def read_own_peak_mb() -> float:
    """Return this process's peak resident memory, or NaN without /proc. `getrusage` includes the parent's."""
    status_path = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s*(\d+)", status_path.read_text()) if status_path.exists() else None
    return int(match[1]) / 1000 if match else math.nan

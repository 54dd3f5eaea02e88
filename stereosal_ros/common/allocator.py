"""Keeps the C allocator from returning each frame's temporary arrays to the operating system."""

import numpy as np

_BLOCK_BYTES = 16 << 20


def retain_freed_memory() -> None:
    """Make glibc keep up to 32 MB of freed memory. Its page faults would take milliseconds in each frame.

    Freeing a mapped block raises M_MMAP_THRESHOLD to its size, and M_TRIM_THRESHOLD to twice that: see
    mallopt(3). The block is never touched, and has no effect on other allocators or on explicit settings.
    """
    np.empty(_BLOCK_BYTES, np.uint8)

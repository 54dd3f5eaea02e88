"""Aligned and pooled array allocation for kernels."""

import math
import weakref
from collections import deque
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES

#: The number of full-size maps in two results.
_MAX_POOLED_BUFFERS = 10
_CACHE_LINE_SIZE = 64


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return a zeroed array that starts at a cache line."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(byte_count + _CACHE_LINE_SIZE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE_SIZE :][:byte_count].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


@kernel
def allocate_vectors(vector_count: int) -> FloatArray:
    """Return a flat, zeroed, aligned array of `vector_count` vectors. Callable from kernels."""
    memory = np.zeros((vector_count + 1) * LANES, np.float32)
    start = -np.int64(memory.ctypes.data) // 4 % LANES
    return memory[start : start + vector_count * LANES]


def allocate_pooled(shape: tuple[int, ...]) -> FloatArray:
    """Return an uninitialized array whose memory returns to a pool when its last view is released.

    Page faults on a new output map take several times as long as writing the map.
    """
    pool = _get_buffer_pool(math.prod(shape))
    try:
        memory = pool.pop()
    except IndexError:
        memory = allocate_aligned((math.prod(shape),)).data
    owner = np.frombuffer(memory, np.float32)
    weakref.finalize(owner, pool.append, memory).atexit = False
    return owner.reshape(shape)


@lru_cache(maxsize=1)
def _get_buffer_pool(_element_count: int) -> deque[memoryview]:
    return deque(maxlen=_MAX_POOLED_BUFFERS)

"""Lists the nonzero elements of a mask, so that a loop over them has no unpredictable branch."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import BYTE_LANES, load_bytes, to_bitmask

#: 0 or 1. Unlike booleans, these can be loaded and stored as vectors.
ByteMask = NDArray[np.uint8]
#: Unsigned, which spares Numba's test for negative indices.
Indices = NDArray[np.uint32]

_WORD_SIZE = 2 * BYTE_LANES


@kernel
def find_nonzero(mask: ByteMask) -> Indices:
    """Return the ascending indices of the nonzero elements of a 1-D `mask` of at least 64 elements."""
    indices, count = np.empty(len(mask), np.uint32), np.uint32(0)
    for start in range(0, len(mask), _WORD_SIZE):
        first = min(start, len(mask) - _WORD_SIZE)
        bits = to_bitmask(load_bytes(mask, (first,)) != 0)
        bits |= to_bitmask(load_bytes(mask, (first + BYTE_LANES,)) != 0) << BYTE_LANES
        bits &= -1 << (start - first)
        while bits:
            indices[count], count = first + trailing_zeros(bits), np.uint32(count + 1)
            bits &= bits - 1
    return indices[:count]

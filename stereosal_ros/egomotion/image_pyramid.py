"""The pyramid of the working view on which corners are detected and tracked."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, select_even_lanes, select_odd_lanes, store

#: Each level has half the resolution of the one before.
ImagePyramid = tuple[FloatArray, FloatArray, FloatArray, FloatArray]

LEVEL_COUNT = 4


@kernel
def build_image_pyramid(gray: FloatArray) -> ImagePyramid:
    """Level 0 is a copy of `gray`, which may then be overwritten."""
    rows, columns = gray.shape
    full = _allocate_level(rows, columns)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            store(full, (y, x), load(gray, (y, x)))
    half = _downsample_level(full)
    quarter = _downsample_level(half)
    return full, half, quarter, _downsample_level(quarter)


@kernel
def _allocate_level(rows: int, columns: int) -> FloatArray:
    """Two vectors can be read or written beyond the last pixel."""
    return np.empty((rows + 2 * LANES // columns + 1, columns), np.float32)[:rows]


@kernel
def _downsample_level(source: FloatArray) -> FloatArray:
    """Average blocks of 2×2 pixels. A row's last vector overruns into the next row, which overwrites it."""
    target = _allocate_level(source.shape[0] // 2, source.shape[1] // 2)
    for y in range(target.shape[0]):
        for x in range(0, target.shape[1], LANES):
            first = load(source, (2 * y, 2 * x)) + load(source, (2 * y + 1, 2 * x))
            second = load(source, (2 * y, 2 * x + LANES)) + load(source, (2 * y + 1, 2 * x + LANES))
            store(target, (y, x), (select_even_lanes(first, second) + select_odd_lanes(first, second)) * 0.25)
    return target

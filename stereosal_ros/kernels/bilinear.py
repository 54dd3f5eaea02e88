"""Bilinear sampling at a smooth field of positions."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.gather import sample_bilinear
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    extract_lane,
    iota,
    load,
    maximum,
    minimum,
    reduce_any,
    store,
)

#: Just over 1, so that the last position still has a neighbor to interpolate with.
_BORDER_OFFSET = 1.0001


@kernel
def sample_planes(planes: FloatArray, positions: FloatArray) -> FloatArray:
    """Return C×h×w `planes` at the (x, y) in the first two planes of `positions`, with replicated borders.

    Both have the same h ≥ 2 and w > `LANES`.
    """
    channel_count, height, width = planes.shape
    result = np.empty((channel_count, height, width), np.float32)
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            source_x = minimum(maximum(load(positions, (0, y, x)), 0), width - _BORDER_OFFSET)
            source_y = minimum(maximum(load(positions, (1, y, x)), 0), height - _BORDER_OFFSET)
            left = min(int(extract_lane(source_x, 0)), width - LANES - 1)
            top = int(extract_lane(source_y, 0))
            weight_x, weight_y = source_x - iota() - left, source_y - top
            is_scattered = reduce_any((minimum(weight_x, weight_y) < 0) | (maximum(weight_x, weight_y) > 1))
            for channel in range(channel_count):
                if is_scattered:
                    values = sample_bilinear(planes[channel], source_x, source_y)
                else:  # Most vectors of a smooth field read consecutive elements of two rows.
                    upper = _interpolate_row(planes, channel, top, left, weight_x)
                    values = upper + weight_y * (
                        _interpolate_row(planes, channel, top + 1, left, weight_x) - upper
                    )
                store(result, (channel, y, x), values)
    return result


@kernel
def _interpolate_row(planes: FloatArray, channel: int, y: int, x: int, weight: Any) -> Any:
    first = load(planes, (channel, y, x))
    return first + weight * (load(planes, (channel, y, x + 1)) - first)

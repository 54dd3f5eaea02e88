"""Filters a disparity map and fills its holes."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    load,
    maximum,
    minimum,
    reduce_sum,
    splat,
    store,
    where,
)
from stereosal_ros.stereo.surfaces import INVALID_DISPARITY, MAX_SURFACE_STEP
from stereosal_ros.stereo.volume import BORDER, VolumeShape
from stereosal_ros.stereo.winner_take_all import DISPARITY, MARGIN

#: One of each two opposite neighbors, as (dy, dx).
_NEIGHBOR_OFFSETS = (0, 1), (1, -1), (1, 0), (1, 1)


@kernel
def filter_median(matches: FloatArray, shape: VolumeShape, filtered: FloatArray) -> None:
    """Set the padded `filtered` to the 3×3 median disparity, or `INVALID_DISPARITY` for invalid matches."""
    last_y, last_x = shape.row_count + BORDER - 1, shape.column_count + BORDER - 1
    for y in range(BORDER, last_y + 1):
        matches[DISPARITY, y, BORDER - 1] = matches[DISPARITY, y, BORDER]
        matches[DISPARITY, y, last_x + 1] = matches[DISPARITY, y, last_x]
    for y in range(BORDER, last_y + 1):
        for start in range(BORDER, last_x + 1, LANES):
            x = min(start, last_x + 1 - LANES)
            upper, center = _sort_neighbors(matches, max(y - 1, BORDER), x), _sort_neighbors(matches, y, x)
            lower = _sort_neighbors(matches, min(y + 1, last_y), x)
            median = _sort_triple(
                _sort_triple(upper[0], center[0], lower[0])[2],
                _sort_triple(upper[1], center[1], lower[1])[1],
                _sort_triple(upper[2], center[2], lower[2])[0],
            )[1]
            store(filtered, (y, x), where(load(matches, (MARGIN, y, x)) < 0, INVALID_DISPARITY, median))


@kernel
def _sort_neighbors(matches: FloatArray, y: int, x: int) -> Any:
    return _sort_triple(
        load(matches, (DISPARITY, y, x - 1)),
        load(matches, (DISPARITY, y, x)),
        load(matches, (DISPARITY, y, x + 1)),
    )


@kernel
def _sort_triple(a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    low, high = minimum(a, b), maximum(a, b)
    return minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)


@kernel
def smooth_surfaces(padded: FloatArray, gain: float, smoothed: FloatArray) -> None:
    """Set `smoothed` to `gain` times the 3×3 mean within each surface.

    Opposite neighbors count only together, so that the edge of a slanted surface is not biased.
    """
    height, width = smoothed.shape
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            center, total, count = load(padded, (y + BORDER, x + BORDER)), splat(0), splat(1)
            for dy, dx in _NEIGHBOR_OFFSETS:
                a = load(padded, (y + BORDER + dy, x + BORDER + dx)) - center
                b = load(padded, (y + BORDER - dy, x + BORDER - dx)) - center
                is_joined = (absolute(a) < MAX_SURFACE_STEP) & (absolute(b) < MAX_SURFACE_STEP)
                total += where(is_joined, a + b, 0)
                count += where(is_joined, 2, 0)
            store(smoothed, (y, x), (center + total / count) * gain)


@kernel
def fill_holes_with_background(disparity: FloatArray) -> FloatArray:
    """Fill each run of NaN in a row with the smaller disparity at its ends, in place.

    Occluded cells usually belong to the background. An empty row copies the nearest row above, or else
    below.
    """
    height, width = disparity.shape
    has_valid_row = False
    for y in range(height):
        start, previous = 0, np.float32(np.inf)
        for first in range(0, width, LANES):
            if (
                start == first
                and first + LANES <= width
                and not np.isnan(reduce_sum(load(disparity, (y, first))))
            ):
                start, previous = first + LANES, disparity[y, first + LANES - 1]
                continue
            for x in range(first, min(first + LANES, width)):
                if not np.isnan(disparity[y, x]):
                    for hole in range(start, x):
                        disparity[y, hole] = min(previous, disparity[y, x])
                    start, previous = x + 1, disparity[y, x]
        for hole in range(start, width):
            disparity[y, hole] = previous if start else disparity[y - 1, hole] if y else 0
        if start and not has_valid_row:
            has_valid_row = True
            for row in range(y):
                for x in range(width):
                    disparity[row, x] = disparity[y, x]
    return disparity

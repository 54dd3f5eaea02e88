"""Predicts from the dense map and the working view where a range can be measured precisely."""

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
    select_even_lanes,
    select_odd_lanes,
    splat,
    store,
    where,
)
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE

#: Mean differences across two working pixels: that of noise, and one that is as good as any larger one.
_NOISE_DIFFERENCE, _SUFFICIENT_DIFFERENCE = 2 / 255, 40 / 255
#: The dense map extends a surface by up to this many cells, most of all into the occlusion beside it.
_HORIZONTAL_MARGIN, _VERTICAL_MARGIN = 4, 2
#: In cells: the largest change of disparity over those margins on one surface.
_MAX_DISPARITY_CHANGE = 0.7
#: The factor of a cell whose disparity changes by more within the horizontal margin.
_DEPTH_EDGE_FACTOR = 0.8


@kernel
def compute_matchability(
    gray: FloatArray, disparity: FloatArray, confidence: FloatArray, cell_width: float
) -> FloatArray:
    """Return the horizontal contrast in the 3×3 cells around each cell, up to 1, times its confidence.

    It is 0 near the border. `gray` has 2×2 pixels per cell, and `cell_width` is in the pixels of `disparity`.
    """
    rows, columns = disparity.shape
    matchability = np.zeros((rows, columns), np.float32)
    last_x = columns - _HORIZONTAL_MARGIN - LANES
    # A ring buffer of the rows' sums over each cell.
    contrast = np.empty((4, columns), np.float32)
    for y in range(rows if last_x >= _HORIZONTAL_MARGIN else 0):
        for start in range(1, columns - 1, LANES):
            x = min(start, columns - 1 - LANES)
            first, second = _sum_differences(gray, 2 * y, 2 * x), _sum_differences(gray, 2 * y, 2 * x + LANES)
            store(contrast, (y & 3, x), select_even_lanes(first, second) + select_odd_lanes(first, second))
        for start in range(_HORIZONTAL_MARGIN, columns - _HORIZONTAL_MARGIN if y >= 2 else 0, LANES):
            x, total = min(start, last_x), splat(0)
            for dy in range(3):
                for dx in range(-1, 2):
                    total += load(contrast, ((y - dy) & 3, x + dx))
            texture = (total * (1 / 36) - _NOISE_DIFFERENCE) * (
                1 / (_SUFFICIENT_DIFFERENCE - _NOISE_DIFFERENCE)
            )
            center = load(disparity, (y - 1, x))
            change = maximum(
                absolute(load(disparity, (y - 1, x - _HORIZONTAL_MARGIN)) - center),
                absolute(load(disparity, (y - 1, x + _HORIZONTAL_MARGIN)) - center),
            )
            factor = where(change < _MAX_DISPARITY_CHANGE * cell_width, 1, _DEPTH_EDGE_FACTOR)
            store(
                matchability,
                (y - 1, x),
                minimum(maximum(texture, 0), 1) * factor * load(confidence, (y - 1, x)),
            )
    return matchability


@kernel
def _sum_differences(gray: FloatArray, y: int, x: int) -> Any:
    upper = absolute(load(gray, (y, x + 1)) - load(gray, (y, x - 1)))
    return upper + absolute(load(gray, (y + 1, x + 1)) - load(gray, (y + 1, x - 1)))


@kernel
def is_inside_surface(
    disparity: FloatArray, confidence: FloatArray, y: int, x: int, cell_width: float
) -> bool:
    """Whether the dense map has measured cell (y, x), and it is clear of depth edges and of the border."""
    rows, columns = disparity.shape
    if min(y, rows - 1 - y) < _VERTICAL_MARGIN or min(x, columns - 1 - x) < _HORIZONTAL_MARGIN:
        return False
    center = disparity[y, x]
    change = max(
        abs(disparity[y - _VERTICAL_MARGIN, x] - center), abs(disparity[y + _VERTICAL_MARGIN, x] - center)
    )
    for column in range(x - _HORIZONTAL_MARGIN, x + _HORIZONTAL_MARGIN + 1):
        change = max(change, abs(disparity[y, column] - center))
    return bool(change < _MAX_DISPARITY_CHANGE * cell_width and confidence[y, x] >= MIN_CONFIDENCE)

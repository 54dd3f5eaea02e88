"""Selects the corners that visual odometry tracks."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.feature_tracking import Points
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    load,
    load_scalar,
    select_even_lanes,
    select_odd_lanes,
    splat,
    sqrt,
    store,
)

#: One corner is selected in each square of this many blocks. A block is 2×2 pixels of level 1.
_CELL_SIZE = 5
#: The minimum RMS gradient in a corner's weaker direction, in intensity per pixel of level 1.
_MIN_GRADIENT = 0.5 / 255
_MIN_RESPONSE = 16 * (2 * _MIN_GRADIENT) ** 2


@kernel
def detect_corners(pyramid: ImagePyramid) -> Points:
    """Return the strongest Shi-Tomasi corner of each cell, so that no object gets more than its area."""
    rows, columns = pyramid[2].shape
    responses = _compute_responses(pyramid[1], rows, columns)
    corners, count = np.empty(((rows // _CELL_SIZE + 1) * (columns // _CELL_SIZE + 1), 2)), 0
    for top in range(1, rows - 2, _CELL_SIZE):
        for left in range(1, columns - 2, _CELL_SIZE):
            best_response, best_x, best_y = np.float32(_MIN_RESPONSE), 0, 0
            for y in range(top, min(top + _CELL_SIZE, rows - 2)):
                for x in range(left, min(left + _CELL_SIZE, columns - 2)):
                    response = load_scalar(responses, (y, x))
                    if response > best_response:
                        best_response, best_x, best_y = response, x, y
            corners[count, 0], corners[count, 1] = 4 * best_x + 3.5, 4 * best_y + 3.5
            count += best_x > 0
    return corners[:count]


@kernel
def _compute_responses(image: FloatArray, rows: int, columns: int) -> FloatArray:
    """Return the structure tensor's smaller eigenvalue for the 4×4 pixels at each block's top left."""
    responses = np.empty((rows, columns + LANES), np.float32)
    # The tensor's three terms, summed over the 4 rows of each column of pixels.
    sums = np.zeros((3, 2 * columns + 4 * LANES), np.float32)
    for row in range(1, rows - 2):
        for x in range(0, 2 * columns, LANES):
            xx = xy = yy = splat(0)
            for y in range(2 * row, 2 * row + 4):
                dx = load(image, (y, x + 1)) - load(image, (y, x - 1))
                dy = load(image, (y + 1, x)) - load(image, (y - 1, x))
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            store(sums, (0, x), xx)
            store(sums, (1, x), xy)
            store(sums, (2, x), yy)
        for term in range(3):
            for column in range(0, columns, LANES):
                x = 2 * column
                first = load(sums, (term, x)) + load(sums, (term, x + 2))
                second = load(sums, (term, x + LANES)) + load(sums, (term, x + LANES + 2))
                store(
                    sums, (term, column), select_even_lanes(first, second) + select_odd_lanes(first, second)
                )
        for column in range(0, columns, LANES):
            xx, xy, yy = load(sums, (0, column)), load(sums, (1, column)), load(sums, (2, column))
            store(responses, (row, column), (xx + yy) * 0.5 - sqrt((xx - yy) * (xx - yy) * 0.25 + xy * xy))
    return responses

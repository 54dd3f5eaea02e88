"""Selects the pixels that have the color of the surface at a window's center."""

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
from stereosal_ros.stereo.refinement.query import PixelQuery

#: A window has 2 · RADIUS + 1 rows and columns. Its arrays have one more column, of weight 0.
RADIUS = 7
SIDE, COLUMNS = 2 * RADIUS + 1, 2 * RADIUS + 2
#: In gray levels of 255, and in median absolute deviations.
_MIN_TOLERANCE, _TOLERANCE_PER_DEVIATION = 6.0, 3.0
#: The fraction of a color step that may reach one cell further, where it would pass for texture.
_EDGE_BLUR = 0.3


def create_taper(sigma: float) -> FloatArray:
    """Return a window's Gaussian weights, with `sigma` in cells."""
    y, x = np.mgrid[:SIDE, :COLUMNS] - RADIUS
    return np.asarray(np.exp(-(x**2 + y**2) / (2 * sigma**2)) * (x <= RADIUS), np.float32)


_TAPER = create_taper(5.0)


@kernel
def estimate_surface_color(patch: FloatArray, row: int, column: int) -> FloatArray:
    """Return [plane, 2]: the surface's value at a cell of `patch`, and the inverse of its tolerance.

    Both are medians, so that a neighboring surface doesn't affect them.
    """
    color, values = np.empty((len(patch), 2), np.float32), np.empty(32, np.float32)
    for plane in range(len(patch)):
        for index in range(32):
            values[index] = (
                patch[plane, row + index // 3 - 1, column + index % 3 - 1] if index < 9 else np.inf
            )
        color[plane, 0] = center = _compute_median(values, 9)
        for index in range(25):
            values[index] = abs(patch[plane, row + index // 5 - 2, column + index % 5 - 2] - center)
        color[plane, 1] = 1 / (_MIN_TOLERANCE + _TOLERANCE_PER_DEVIATION * _compute_median(values, 25))
    return color


@kernel
def _compute_median(values: FloatArray, count: int) -> np.float32:
    """`values` has 32 elements: `count` numbers, and then infinity."""
    median = np.float32(-np.inf)
    for index in range(count):
        ranks = splat(0)
        for x in range(0, 32, LANES):
            ranks += where(load(values, (x,)) < values[index], 1, 0)
        median = max(median, values[index] if reduce_sum(ranks) <= count // 2 else median)
    return median


@kernel
def compute_support_weights(
    patch: FloatArray, color: FloatArray, min_weights: FloatArray
) -> tuple[FloatArray, float, float]:
    """Return SIDE × COLUMNS weights, their sum, and their mean over the 3×3 cells at the center.

    `patch` is one cell larger on each side. The cells of similar color are eroded by one cell, so that no
    3×3 filter on the support reads another surface.
    """
    distances = np.empty((SIDE + 2, 3 * COLUMNS), np.float32)
    for y in range(SIDE + 2):
        for x in range(0, COLUMNS + 2, LANES):
            distance = splat(0)
            for plane in range(len(patch)):
                difference = absolute(load(patch, (plane, y, x)) - color[plane, 0])
                distance = maximum(distance, difference * color[plane, 1])
            store(distances, (y, x + 1), distance)
        distances[y, 0] = distances[y, COLUMNS + 3] = 0
    weights, total = np.empty((SIDE, COLUMNS), np.float32), splat(0)
    for y in range(SIDE):
        for x in range(0, COLUMNS, LANES):
            distance = maximum(load(distances, (y + 1, x)), load(distances, (y + 1, x + 4))) * _EDGE_BLUR
            for index in range(9):
                distance = maximum(distance, load(distances, (y + index // 3, x + 1 + index % 3)))
            weight = maximum(minimum(2 - distance, 1), load(min_weights, (y, x))) * load(_TAPER, (y, x))
            store(weights, (y, x), weight)
            total += weight
    center_weight = 0.0
    for index in range(9):
        center_weight += weights[RADIUS - 1 + index // 3, RADIUS - 1 + index % 3] / 9
    return weights, np.float64(reduce_sum(total)), center_weight


@kernel
def sample_mask_interior(query: PixelQuery, scale: int, weights: FloatArray) -> int:
    """Set the SIDE × COLUMNS `weights` around a pixel to 1 well inside its mask, or else 0. Return their sum.

    A mask may be a cell too large. The vertical margin is twice that, because a horizontal bar would take the
    range of any background in its support.
    """
    u, v, labels, label, cell_height, cell_width = query
    (rows, columns), count = labels.shape, 0
    for x in range(COLUMNS):
        column = int((u + (x - RADIUS) * scale + 0.5) / cell_width)
        left, right = min(max(column - 1, 0), columns - 1), min(max(column + 1, 0), columns - 1)
        for y in range(SIDE):
            row = int((v + (y - RADIUS) * scale + 0.5) * (1 / cell_height))
            top, bottom = min(max(row - 2, 0), rows - 1), min(max(row + 2, 0), rows - 1)
            is_inside = (labels[top, left] == label) & (labels[top, right] == label)
            is_inside &= (labels[bottom, left] == label) & (labels[bottom, right] == label)
            weights[y, x] = is_inside
            count += is_inside
    return count

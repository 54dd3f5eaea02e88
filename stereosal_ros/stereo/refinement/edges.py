"""Locates the left and right outline of a plain surface on a few rows."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import load_scalar

#: Outlines are found on the rows ±ROW_RADIUS, up to MAX_ARM cells to each side of the pixel.
ROW_RADIUS, MAX_ARM = 4, 128
ROW_COUNT = 2 * ROW_RADIUS + 1
#: An outline needs both edges on this many rows.
MIN_ROW_COUNT = 5
#: Cells that `find_edge` may read beyond an edge or a search.
EDGE_MARGIN = 10
#: The color distance that ends a surface, in tolerances.
_EDGE_DISTANCE = 1.5
#: How fast the surface's color follows its shading along a row, per cell.
_ADAPTATION_RATE = 0.3
_MIN_WIDTH = 4

#: [side, row, field], with the left side first. A row without an outline on both sides has no contrast.
Edges = NDArray[np.float64]
POSITION, CONTRAST = range(2)


@kernel
def find_outline(strip: FloatArray, color: FloatArray, center: int) -> tuple[Edges, int]:
    """Return the edges of the surface of `color` at column `center`, and how many rows have both."""
    edges, row_count, current = np.empty((2, ROW_COUNT, 2)), 0, np.empty((len(color), 2), np.float32)
    for row in range(ROW_COUNT):
        is_found = row_count + ROW_COUNT - row >= MIN_ROW_COUNT
        is_found &= _compute_distance(strip, row, center, color) < _EDGE_DISTANCE
        for side in range(2):
            position, contrast = find_edge(
                strip, row, center, 2 * side - 1, MAX_ARM * is_found, color, current
            )
            edges[side, row, POSITION], edges[side, row, CONTRAST] = position, contrast
            is_found = contrast > 0
        if is_found and edges[1, row, POSITION] - edges[0, row, POSITION] > _MIN_WIDTH:
            row_count += 1
        else:
            edges[0, row, CONTRAST] = edges[1, row, CONTRAST] = 0
    return edges, row_count


@kernel
def find_edge(
    strip: FloatArray,
    row: int,
    start: int,
    direction: int,
    length: int,
    color: FloatArray,
    current: FloatArray,
) -> tuple[float, float]:
    """Follow a row from `start`, and return the fractional column where its color changes, and by how much.

    The column is where half of the step is reached, so it does not depend on what lies behind the edge.
    Only the tolerances of `color` are used, and `current` is a buffer of its shape. No edge has contrast 0.
    """
    for plane in range(len(strip)):
        current[plane, 0] = (strip[plane, row, start] + strip[plane, row, start - direction]) / 2
        current[plane, 1] = color[plane, 1]
    previous = 0.0
    for step in range(1, length):
        column = start + direction * step
        distance = _compute_distance(strip, row, column, current)
        if distance > _EDGE_DISTANCE:
            following = _compute_distance(strip, row, column + direction, current)
            if following > _EDGE_DISTANCE or distance > 2 * _EDGE_DISTANCE:
                near = max(distance, following)
                contrast = max(near, _compute_distance(strip, row, column + 2 * direction, current))
                level = max(min(contrast / 2, 0.7 * near), _EDGE_DISTANCE)
                if distance < level:
                    return column + direction * (level - distance) / (following - distance), contrast
                return column - direction * min(
                    (distance - level) / max(distance - previous, 1e-6), 1
                ), contrast
        previous = distance
        for plane in range(len(strip)):
            inner = load_scalar(strip, (plane, row, column - direction))
            current[plane, 0] += np.float32(_ADAPTATION_RATE) * (inner - current[plane, 0])
    return 0.0, 0.0


@kernel
def _compute_distance(strip: FloatArray, row: int, column: int, color: FloatArray) -> float:
    """Return a cell's Euclidean distance from `color`, in tolerances."""
    total = np.float32(0)
    for plane in range(len(strip)):
        difference = (load_scalar(strip, (plane, row, column)) - color[plane, 0]) * color[plane, 1]
        total += difference * difference
    return np.float64(math.sqrt(total))

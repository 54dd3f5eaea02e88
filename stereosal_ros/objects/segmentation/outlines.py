"""Finds the outlines of regions, and moves those of a stereo segmentation to color edges.

A matching window gives an object's disparity to the background beside it, above all to a plain one.
"""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import Indices, find_nonzero
from stereosal_ros.objects.segmentation.grid import (
    SAME_COLOR_DISTANCE,
    Labels,
    measure_color_distance,
    unravel_cell,
)

#: In cells: the most by which matching widens an object on each side.
_MAX_TRIM = 3
#: With less color distance across a side, hole filling has leaked into an occlusion, by this many cells.
_MIN_FILLED_CONTRAST, _MAX_FILLED_TRIM = 0.12, 10
#: (dy, dx) from the left, the right and the top outline to the outside.
OUTLINE_NORMALS = (0, -1), (0, 1), (-1, 0)


@kernel
def find_outline_cells(labels: Labels, dy: int, dx: int) -> Indices:
    """Return the flat indices of labeled cells whose neighbor at (dy, dx) has another label, or is absent."""
    (rows, columns), cells, offset = labels.shape, labels.ravel(), dy * labels.shape[1] + dx
    is_outline = np.empty(len(cells), np.uint8)
    inner, outer, flags = cells[max(-offset, 0) :], cells[max(offset, 0) :], is_outline[max(-offset, 0) :]
    for cell in range(len(cells) - abs(offset)):
        flags[cell] = (inner[cell] != 0) & (inner[cell] != outer[cell])
    for cell in range(columns) if dy else range(0 if dx < 0 else columns - 1, rows * columns, columns):
        is_outline[cell] = cells[cell] != 0
    return find_nonzero(is_outline)


@kernel
def trim_outlines(labels: Labels, parallax: FloatArray, measured: FloatArray, colors: FloatArray) -> None:
    """Give the cells between an occluding outline and the first color edge inside it to the background.

    `labels` and `parallax` are changed in place. The bottom outline touches the support, and is not trimmed.
    """
    (rows, columns), original = labels.shape, labels.copy()
    for dy, dx in OUTLINE_NORMALS:
        for cell in find_outline_cells(original, dy, dx):
            y, x = unravel_cell(cell, columns)
            if not (y and 0 < x < columns - 1):
                continue
            label, outer_parallax = original[y, x], parallax[y + dy, x + dx]
            if (
                dx
                and outer_parallax > 0
                and measure_color_distance(colors, y, x, y, x + dx) < _MIN_FILLED_CONTRAST
            ):
                for _ in range(min(_MAX_FILLED_TRIM, x if dx > 0 else columns - 1 - x)):
                    if original[y, x] != label or not np.isnan(measured[y, x]):
                        break
                    labels[y, x], parallax[y, x], x = 0, min(parallax[y, x], outer_parallax), x - dx
            for depth in range(0 if outer_parallax > parallax[y, x] else _MAX_TRIM + 1):
                row, column = y - depth * dy, x - depth * dx
                if not (row < rows and 0 <= column < columns and original[row, column] == label):
                    break
                if measure_color_distance(colors, row, column, y + dy, x + dx) > SAME_COLOR_DISTANCE:
                    for index in range(depth):
                        labels[y - index * dy, x - index * dx] = 0
                        parallax[y - index * dy, x - index * dx] = outer_parallax
                    break
    _remove_single_rows(labels)


@kernel
def _remove_single_rows(labels: Labels) -> None:
    """A single row is a false match along a horizontal edge, or a remainder of trimming."""
    for y in range(1, len(labels) - 1):
        above, row, below = labels[y - 1], labels[y], labels[y + 1]
        for x in range(len(row)):
            row[x] *= (row[x] == above[x]) | (row[x] == below[x])

"""The grid of 2×2 working pixels on which objects are segmented. It has at least 16 columns and rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.pinhole import Vector
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, iota, load, load_scalar, splat, sqrt, store

Labels = NDArray[np.int32]
#: (dy, dx) of a cell's 4-neighborhood.
NEIGHBOR_OFFSETS = (0, -1), (0, 1), (-1, 0), (1, 0)

#: The objectness of a figure that stands out in color alone.
FLAT_OBJECTNESS = 0.15

#: The color distance within which a cell continues the surface beside it.
SAME_COLOR_DISTANCE = 0.07


class Segmentation(NamedTuple):
    #: h×w.
    labels: Labels
    #: By label, from 0 to 1: how much the region's shape, depth and contrast are those of an object.
    objectness: FloatArray


@kernel
def copy_segmentation(segmentation: Segmentation, extra_count: int) -> Segmentation:
    """Return a copy with `extra_count` more labels, which are unused and have no objectness."""
    objectness = np.zeros(len(segmentation.objectness) + extra_count, np.float32)
    for label in range(len(segmentation.objectness)):
        objectness[label] = segmentation.objectness[label]
    return Segmentation(segmentation.labels.copy(), objectness)


@kernel
def locate_cell(u: float, v: float, view_shape: Shape, grid_shape: Shape) -> tuple[int, int]:
    """Return the row and column of a pixel, in a grid that covers the view."""
    return int((v + 0.5) * grid_shape[0] / view_shape[0]), int((u + 0.5) * grid_shape[1] / view_shape[1])


@kernel
def unravel_cell(cell: np.uint32, columns: int) -> tuple[int, int]:
    """Return the row and column of a flat index. An unsigned 32-bit division is the fastest."""
    y = int(np.int64(cell // np.uint32(columns)))
    return y, int(np.int64(cell)) - y * columns


@kernel
def compute_color_steps(colors: FloatArray) -> FloatArray:
    """Return 2×h×w color distances: to the next cell on the right, and to the next below. 1 if none."""
    _, rows, columns = colors.shape
    steps, values = np.empty((2, rows, columns), np.float32), colors.reshape(3, -1)
    for axis in range(2):
        stride, output = columns if axis else 1, steps[axis].ravel()
        for start in range(0, len(output) - stride, LANES):
            cell, total = min(start, len(output) - stride - LANES), splat(0)
            for channel in range(3):
                difference = load(values, (channel, cell + stride)) - load(values, (channel, cell))
                total += difference * difference
            store(output, (cell,), sqrt(total))
    for y in range(rows):
        steps[0, y, columns - 1] = 1
    for x in range(columns):
        steps[1, rows - 1, x] = 1
    return steps


@kernel
def measure_color_distance(colors: FloatArray, y: int, x: int, other_y: int, other_x: int) -> np.float32:
    squared_distance = np.float32(0)
    for channel in range(3):
        difference = load_scalar(colors, (channel, y, x)) - load_scalar(colors, (channel, other_y, other_x))
        squared_distance += difference * difference
    return np.float32(np.sqrt(squared_distance))


@kernel
def evaluate_plane(plane: Vector, y: int, x: int) -> Any:
    """Return the vector of plane[0]·x + plane[1]·y + plane[2], for the cells from (y, x) on."""
    return (iota() + x) * plane[0] + (plane[1] * y + plane[2])

"""Pixel coordinates and shapes across resolutions. Coordinate 0 is the center of the first pixel."""

import math
from typing import Any, TypeVar

from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape

Coordinate = TypeVar("Coordinate", float, NDArray[Any])


def rescale_coordinate(position: Coordinate, length: int, new_length: int) -> Coordinate:
    """Convert coordinates on an axis of `length` samples to the same axis with `new_length` samples."""
    return (position + 0.5) * new_length / length - 0.5


def sample_nearest(grid: NDArray[Any], u: float, v: float, view_shape: Shape) -> Any:
    """Return the cell of `grid`, which covers the whole view, at a pixel inside that view."""
    rows, columns = grid.shape
    return grid.item(int((v + 0.5) * rows / view_shape[0]), int((u + 0.5) * columns / view_shape[1]))


def scale_shape_to_area(shape: Shape, area: int) -> Shape:
    """Return the shape of about `area` pixels that has the aspect ratio of `shape`."""
    scale = math.sqrt(area / (shape[0] * shape[1]))
    return round(shape[0] * scale), round(shape[1] * scale)

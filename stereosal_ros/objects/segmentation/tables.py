"""Finds a table top that is too small or too oblique for RANSAC, as a level surface above the floor."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole, Vector
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask, find_nonzero
from stereosal_ros.kernels.simd import LANES, load, splat, store, where
from stereosal_ros.objects.segmentation.grid import evaluate_plane, unravel_cell

#: In meters: the bin width of the height histogram, the least height of a table, and its greatest range.
_BIN_WIDTH, MIN_TABLE_HEIGHT, _MAX_RANGE = 0.03, 0.25, 4.0
_BIN_COUNT = 64
#: In square meters: the least visible area. The top of a box has less.
_MIN_AREA = 0.25
#: A cell is level if the vertical slope of its parallax is this fraction of a level surface's.
_MIN_SLOPE_FRACTION = 0.5
#: A cell lies on the table within this fraction of its range.
_RANGE_TOLERANCE = 0.012


@kernel
def mark_table(
    parallax: FloatArray, floor: Vector, camera_height: float, camera: Pinhole, mask: ByteMask
) -> float:
    """Set `mask` on the largest level surface above `floor`, a plane in parallax, and return its height.

    The height is NaN if no surface has the size of a table.
    """
    columns = parallax.shape[1]
    areas, height_sums = np.zeros(_BIN_COUNT, np.float32), np.zeros(_BIN_COUNT, np.float32)
    bins = _find_height_bins(parallax, floor, camera_height, camera, mask)
    level_cells, values = find_nonzero(bins)[::2], parallax.ravel()
    for cell in level_cells:
        y, x = unravel_cell(cell, columns)
        z = camera.focal_baseline / values[cell]
        drop = camera_height * (floor[0] * x + floor[1] * y + floor[2]) / values[cell]
        area = 2 * z**3 / (camera.fx * camera.fy * drop)
        areas[bins[cell]] += area
        height_sums[bins[cell]] += area * (camera_height - drop)
    best = 0
    for index in range(_BIN_COUNT - 1):
        best = index if areas[index] + areas[index + 1] > areas[best] + areas[best + 1] else best
    if areas[best] + areas[best + 1] < _MIN_AREA:
        return np.nan
    height = (height_sums[best] + height_sums[best + 1]) / (areas[best] + areas[best + 1])
    scale, tolerance = (
        camera_height / (camera_height - height),
        _RANGE_TOLERANCE * camera.focal_baseline / (camera_height - height),
    )
    for cell in level_cells:
        if not best <= bins[cell] <= best + 1:
            continue
        row, column = unravel_cell(cell, columns)
        for y in range(row - 1, row + 2):
            for x in range(max(column - 2, 0), min(column + 3, columns)):
                mask[y, x] |= (
                    abs(parallax[y, x] - scale * (floor[0] * x + floor[1] * y + floor[2])) < tolerance
                )
    return float(height)


@kernel
def _find_height_bins(
    parallax: FloatArray, floor: Vector, camera_height: float, camera: Pinhole, mask: ByteMask
) -> ByteMask:
    """Return the flattened histogram bin of each level cell outside `mask`, and 0 for other cells."""
    rows, columns = parallax.shape
    bins = np.zeros((rows, columns), np.uint8)
    for y in range(1, rows - 1):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            values, floor_values = load(parallax, (y, x)), evaluate_plane(floor, y, x)
            # A parallel plane has a multiple of the floor's parallax.
            height = (splat(1) - floor_values / values) * camera_height
            slope = (load(parallax, (y + 1, x)) - load(parallax, (y - 1, x))) * 0.5
            is_level = slope * floor_values > values * (_MIN_SLOPE_FRACTION * floor[1])
            is_valid = (load(mask, (y, x)) == 0) & (values > camera.focal_baseline / _MAX_RANGE)
            is_valid = is_valid & (height > MIN_TABLE_HEIGHT) & (height < (_BIN_COUNT - 1) * _BIN_WIDTH)
            # A surface at the camera's height is seen edge-on.
            is_valid = is_valid & (floor_values > 2 * _BIN_WIDTH * camera.focal_baseline / camera_height)
            store(bins, (y, x), where(is_level & is_valid, height * (1 / _BIN_WIDTH), 0))
    return bins.ravel()

"""Finds the cells of a mask that show the background. Matching bridges a gap, as between two legs."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_scalar, minimum, splat, store, where
from stereosal_ros.objects.segmentation.grid import SAME_COLOR_DISTANCE

#: A contrast is a squared color distance from the cell beside the box. Gaps are detectable above this one.
_MIN_CONTRAST = (2 * SAME_COLOR_DISTANCE) ** 2
#: A cell is a gap if its contrast is under this fraction of that of the object's mean color.
_WIDE_GAP_RATIO = 0.7**2
#: A gap narrower than a cell changes the cell's color only in part. Its contrast is under this fraction of
#: the contrasts at both sides, this many cells away.
_NARROW_GAP_RATIO, _NARROW_GAP_RADIUS = 0.88**2, 2


@kernel
def find_gap_cells(
    colors: FloatArray, box: NDArray[np.int64], mean_color: tuple[float, float, float]
) -> FloatArray:
    """Return 1 for a possible gap and 0 otherwise, at [y − top, x], for the vectors that cover `box`."""
    rows, columns = box[3] - box[1], colors.shape[2]
    is_gap = np.zeros((rows, columns), np.float32)
    contrasts = np.zeros((rows, columns + 2 * _NARROW_GAP_RADIUS), np.float32)
    for outer_x in (max(box[0] - 1, 0), min(box[2], columns - 1)):
        _compute_contrasts(colors, box, outer_x, contrasts)
        for row in range(rows):
            mean_contrast = 0.0
            for channel in range(3):
                difference = mean_color[channel] - load_scalar(colors, (channel, box[1] + row, outer_x))
                mean_contrast += difference * difference
            wide_threshold = _WIDE_GAP_RATIO * mean_contrast if mean_contrast > _MIN_CONTRAST else 0.0
            for start in range(box[0], box[2], LANES):
                x = min(start, columns - LANES)
                left, right = load(contrasts, (row, x)), load(contrasts, (row, x + 2 * _NARROW_GAP_RADIUS))
                contrast, lateral = load(contrasts, (row, x + _NARROW_GAP_RADIUS)), minimum(left, right)
                is_narrow = (lateral > _MIN_CONTRAST) & (contrast < _NARROW_GAP_RATIO * lateral)
                is_wide = contrast < wide_threshold
                store(is_gap, (row, x), where(is_narrow | is_wide, 1, load(is_gap, (row, x))))
    return is_gap


@kernel
def _compute_contrasts(
    colors: FloatArray, box: NDArray[np.int64], outer_x: int, contrasts: FloatArray
) -> None:
    """Write the contrasts with column `outer_x` to `contrasts`[y − top, x + `_NARROW_GAP_RADIUS`]."""
    for y in range(box[1], box[3]):
        for start in range(box[0], box[2], LANES):
            x, contrast = min(start, colors.shape[2] - LANES), splat(0)
            for channel in range(3):
                difference = load(colors, (channel, y, x)) - load_scalar(colors, (channel, y, outer_x))
                contrast += difference * difference
            store(contrasts, (y - box[1], x + _NARROW_GAP_RADIUS), contrast)

"""Finds the cells of a frame that a warped key frame doesn't explain."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, maximum, minimum, splat, store, where
from stereosal_ros.reuse.warp import X, Y

#: The residual of each cell beyond its tolerance, in whole multiples of a threshold, up to `_MAX_LEVEL`.
Outliers = NDArray[np.uint8]

#: The residual that interpolation and a slightly wrong position cause, as a fraction of the local contrast.
_CONTRAST_TOLERANCE = 0.5
#: In cells: a newly visible strip up to this wide is too narrow for an object.
_MAX_UNSEEN_WIDTH = 3
_MAX_LEVEL = 3
#: A new object's outliers sum to this in a window of 4×4 cells: 4 strong ones, or 12 weak ones.
_WINDOW_SIZE, _MIN_OBJECT_SUM = 4, 12
#: The largest mean of scattered outliers.
_MAX_MEAN_LEVEL = 0.03


@kernel
def find_outliers(
    colors: FloatArray, predicted: FloatArray, positions: FloatArray, threshold: float
) -> Outliers:
    """Compare 3×h×w cell colors with their prediction from `positions`. The outermost cells are inliers."""
    channel_count, rows, columns = colors.shape
    outliers = np.zeros((rows, columns), np.uint8)
    for y in range(1, rows - 1):
        for start in range(1, columns - 1, LANES):
            x, excess = min(start, columns - 1 - LANES), splat(0)
            for channel in range(channel_count):
                center = load(predicted, (channel, y, x))
                left, right = load(predicted, (channel, y, x - 1)), load(predicted, (channel, y, x + 1))
                above, below = load(predicted, (channel, y - 1, x)), load(predicted, (channel, y + 1, x))
                high = maximum(maximum(maximum(left, right), maximum(above, below)), center)
                low = minimum(minimum(minimum(left, right), minimum(above, below)), center)
                residual = absolute(load(colors, (channel, y, x)) - center)
                excess = maximum(excess, residual - (high - low) * _CONTRAST_TOLERANCE)
            u, v = load(positions, (X, y, x)), load(positions, (Y, y, x))
            # The distance outside the key frame's view.
            distance = maximum(maximum(1 - u, u - (columns - 2)), maximum(1 - v, v - (rows - 2)))
            level = where(distance > 1, 0, minimum(excess * (1 / threshold), _MAX_LEVEL))
            store(outliers, (y, x), where(distance > _MAX_UNSEEN_WIDTH + 1, _MAX_LEVEL, level))
    return outliers


@kernel
def is_significant(outliers: Outliers, is_exact: bool) -> bool:
    """Whether the outliers are many, or clustered like an object. If the warp `is_exact`, any is."""
    rows, columns = outliers.shape
    sums, total, peak = np.empty(columns, np.uint8), 0, np.uint8(0)
    for y in range(rows - _WINDOW_SIZE + 1):
        for x in range(columns):
            sums[x] = outliers[y, x] + outliers[y + 1, x] + outliers[y + 2, x] + outliers[y + 3, x]
            total += outliers[y, x]
        for x in range(columns - _WINDOW_SIZE + 1):
            peak = max(peak, np.uint8(sums[x] + sums[x + 1] + sums[x + 2] + sums[x + 3]))
    return bool(peak >= (1 if is_exact else _MIN_OBJECT_SUM) or total > _MAX_MEAN_LEVEL * outliers.size)

"""Reads the disparity of one pixel's surface from a supplied disparity image."""

import math

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel

_RADIUS = 3
_AREA = (2 * _RADIUS + 1) ** 2
#: Two pixels lie on one surface if they differ by this fraction of their parallax plus this many cells.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.04, 0.3
#: The fraction of the window that must share the pixel's value; fewer make it a flying pixel or a speckle.
_MIN_SURFACE_FRACTION = 0.25
#: Such a pixel, or a hole, takes the value of a surface that covers this fraction of the window.
_MIN_FILL_FRACTION = 0.7
#: In cells: a depth sensor's error that neighboring pixels share, and that their scatter does not show.
_SYSTEMATIC_SIGMA = 0.05
#: The number of samples that share one independent error.
_CORRELATED_SAMPLE_COUNT = 7


@kernel
def read_supplied_disparity(
    disparity: FloatArray, u: int, v: int, scale: int, disparity_at_infinity: float
) -> tuple[float, float]:
    """Return the disparity at (u, v) and its standard deviation, or NaN. `scale` is the sample step."""
    for index in range(5):  # The pixel itself, and then its diagonal neighbors.
        y, x = (2 * (index % 2) - 1, 1 if index > 2 else -1) if index else (0, 0)
        center = _get_sample(disparity, v + y * scale, u + x * scale)
        tolerance = _RELATIVE_TOLERANCE * abs(center - disparity_at_infinity) + _ABSOLUTE_TOLERANCE * scale
        inlier_count, pair_count, total, squares = 0, 0, 0.0, 0.0
        for sample in range(_AREA):
            dy, dx = (
                (sample // (2 * _RADIUS + 1) - _RADIUS) * scale,
                (sample % (2 * _RADIUS + 1) - _RADIUS) * scale,
            )
            offset = _get_sample(disparity, v + dy, u + dx) - center
            opposite = _get_sample(disparity, v - dy, u - dx) - center
            inlier_count += abs(offset) < tolerance
            # The mean of two opposite samples does not depend on the surface's slant.
            if abs(offset) < tolerance and abs(opposite) < tolerance:
                mean = (offset + opposite) / 2
                pair_count, total, squares = pair_count + 1, total + mean, squares + mean * mean
        if pair_count and inlier_count >= _AREA * (_MIN_FILL_FRACTION if index else _MIN_SURFACE_FRACTION):
            mean = total / pair_count
            variance = max(squares / pair_count - mean * mean, 0) / max(
                pair_count / _CORRELATED_SAMPLE_COUNT, 1
            )
            return center + mean, math.sqrt(variance + (_SYSTEMATIC_SIGMA * scale) ** 2)
    return math.nan, math.nan


@kernel
def _get_sample(disparity: FloatArray, y: int, x: int) -> float:
    return float(disparity[y, x]) if 0 <= y < disparity.shape[0] and 0 <= x < disparity.shape[1] else math.nan

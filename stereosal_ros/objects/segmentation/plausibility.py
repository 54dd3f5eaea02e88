"""The prior of a region in metric depth: an object is measured, not huge, near, and stands on its support."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole, back_project
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import iota, load, reduce_sum, where
from stereosal_ros.objects.segmentation.planes import Background
from stereosal_ros.objects.segmentation.runs import Runs, locate_run

#: Each halves the prior: an area in cells; a diagonal, a height above the ground and a range in meters.
_HALF_AREA, _HALF_DIAGONAL, _HALF_HEIGHT, _HALF_RANGE = 60.0, 4.0, 2.2, 40.0
#: In meters: assumed if no supporting surface is visible.
_DEFAULT_CAMERA_HEIGHT = 1.0
#: A region stands on the support if it reaches down by this fraction of its center's height.
_STANDING_REACH = 0.55
#: In meters: a region that ends within this distance of a table's top, from below, is one of its legs.
_TABLE_THICKNESS = 0.15
#: The prior of a region far above the support, which is often a fragment of a larger thing.
_FLOATING_PRIOR = 0.35
#: Cells of this intensity are saturated, and more likely a light or the sky than a surface. Their prior.
_SATURATED_INTENSITY, _SATURATED_PRIOR = 0.97, 0.4


@kernel
def compute_plausibility(
    runs: Runs,
    areas: NDArray[np.int32],
    measured: FloatArray,
    intensity: FloatArray,
    background: Background,
    camera: Pinhole,
) -> FloatArray:
    """Return each region's prior from 0 to 1. `measured` is the parallax, with NaN in its holes."""
    count, sums = len(areas), _sum_moments(runs, len(areas), measured, intensity)
    priors, up, has_support = (
        np.zeros(count, np.float32),
        background.up,
        not math.isnan(background.camera_height),
    )
    camera_height = background.camera_height if has_support else _DEFAULT_CAMERA_HEIGHT
    for label in range(1, count):
        area, (saturated_count, n, parallax, x, y, xx, yy) = areas[label], sums[label]
        if not n:
            continue
        z, x, y = camera.focal_baseline * n / parallax, x / n, y / n
        # The sides of the rectangle with the same variances.
        width = math.sqrt(12 * max(xx / n - x * x, 0)) * z / camera.fx
        length = math.sqrt(12 * max(yy / n - y * y, 0)) * z / camera.fy
        point = back_project(camera, x, y, z)
        height = camera_height + up[0] * point[0] + up[1] * point[1] + up[2] * point[2]
        standing = _rate_standing(height, length, background.table_height) if has_support else 1.0
        priors[label] = (
            min(2 * n / area, 1) ** 2
            * (1 - (1 - _SATURATED_PRIOR) * saturated_count / area)
            * (_FLOATING_PRIOR + (1 - _FLOATING_PRIOR) * standing)
            / (1 + math.sqrt(_HALF_AREA / area))
            / (1 + (math.hypot(width, length) / _HALF_DIAGONAL) ** 4)
            / (1 + (max(height, 0) / _HALF_HEIGHT) ** 4)
            / (1 + (z / _HALF_RANGE) ** 2)
        )
    return priors


@kernel
def _sum_moments(runs: Runs, count: int, measured: FloatArray, intensity: FloatArray) -> NDArray[np.float64]:
    """Return by label: the saturated cells, the measured ones, and the latter's parallax, x, y, x² and y²."""
    sums = np.zeros((count, 7))
    for index in range(len(runs)):
        label, y, x, is_inside = locate_run(runs, index, measured.shape[1])
        values, is_saturated = load(measured, (y, x)), load(intensity, (y, x)) > _SATURATED_INTENSITY
        is_measured = is_inside & (values > 0)
        xs, n = where(is_measured, iota() + x, 0), reduce_sum(where(is_measured, 1, 0))
        sums[label, 0] += reduce_sum(where(is_inside & is_saturated, 1, 0))
        sums[label, 1] += n
        sums[label, 2] += reduce_sum(where(is_measured, values, 0))
        sums[label, 3] += reduce_sum(xs)
        sums[label, 4] += n * y
        sums[label, 5] += reduce_sum(xs * xs)
        sums[label, 6] += n * y * y
    return sums


@kernel
def _rate_standing(height: float, length: float, table_height: float) -> float:
    """Return 1 for a region that stands on the floor or the table, and 0 for one that floats or is below.

    `height` is that of its center, and `length` its vertical extent. `table_height` may be NaN.
    """
    if height < -_TABLE_THICKNESS or (
        height < table_height and abs(height + length / 2 - table_height) < _TABLE_THICKNESS
    ):
        return 0.0
    clearance = height - table_height if height > table_height else height
    return min(length / 2 / (_STANDING_REACH * max(clearance, 1e-6)), 1) ** 2

"""Estimates the small constant error of a real rig's disparities from the camera's travel.

A fraction of a pixel shifts distant corners much more than near ones, which biases the odometry's scale.
"""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.egomotion.pnp import INLIER_THRESHOLD, linearize_projections
from stereosal_ros.egomotion.robust_fit import solve_least_squares
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform

#: In working pixels.
_MAX_OFFSET = 0.6
#: The variance of a corner's pixel, divided by the offset's prior variance.
_PRIOR_PRECISION = 1.0
#: The fraction of the information that is kept from one key frame to the next.
_RETENTION = 0.98


class DisparityOffsetEstimator:
    def __init__(self) -> None:
        #: In working pixels; it is added to each corner's disparity.
        self.offset = 0.0
        self._information = 0.0

    def update(
        self, camera: Pinhole, motion: Transform, points: NDArray[np.float64], pixels: NDArray[np.float64]
    ) -> None:
        """Take one Gauss-Newton step, in which `motion` is free, from inliers with the current offset."""
        equations, count = linearize_projections(camera, motion, points, pixels, 1.5 * INLIER_THRESHOLD)
        precision = _RETENTION * self._information + _PRIOR_PRECISION
        step, precision = solve_least_squares(equations, count, (1e-3,) * 7 + (precision,))[-2:].tolist()
        self._information = precision - _PRIOR_PRECISION
        self.offset = min(max(self.offset + step, -_MAX_OFFSET), _MAX_OFFSET)

"""A real stereo pair that needs no download: Middlebury 2014's motorcycle, as bundled with scikit-image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import require_extra
from stereosal_ros.geometry.calibration import Calibration


class StereoSample(NamedTuple):
    """A rectified RGB pair with its ground truth."""

    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    #: The left view's true disparity; not finite where unknown.
    disparity: NDArray[np.float32]
    calibration: Calibration

    def get_true_range(self, u: float, v: float) -> float:
        """Return the range in meters of the median true disparity in 5×5 pixels, or NaN if none is known."""
        row, column = round(float(v)), round(float(u))
        window = self.disparity[max(0, row - 2) : row + 3, max(0, column - 2) : column + 3]
        disparities = window[np.isfinite(window)]
        return self.calibration.compute_range(float(np.median(disparities))) if disparities.size else math.nan


def load_motorcycle() -> StereoSample:
    """Return the 741×500 pair.

    Raises:
        MissingExtraError: scikit-image is not installed.
    """
    with require_extra("demo"):
        from skimage.data import stereo_motorcycle

    focal_length, cx, cy = 994.978, 311.193, 254.877
    calibration = Calibration(focal_length, focal_length, cx, cy, baseline=0.193001, cx_right=cx + 31.086)
    left, right, disparity = stereo_motorcycle()
    return StereoSample(left, right, disparity, calibration)

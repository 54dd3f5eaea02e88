"""Depth features of one stereo pair outside the core, for evaluation and curve fitting."""

from typing import Any

from numpy.typing import NDArray

from stereosal_ros.errors import ImageError
from stereosal_ros.features.views import Views, ViewValidator
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.saliency.wang.depth import DepthFeatures
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.stereo.depth_input import complete_calibration_for_depth, convert_depth_to_disparity
from stereosal_ros.stereo.matcher import estimate_disparity


def compute_depth_features(
    settings: WangSettings,
    left: NDArray[Any],
    right: NDArray[Any] | None = None,
    disparity: NDArray[Any] | None = None,
    depth: NDArray[Any] | None = None,
    calibration: Calibration | None = None,
) -> tuple[Views, DepthFeatures]:
    """Return the validated views and their depth features. The images are as for `StereoSaliency.process`.

    Raises:
        ImageError: An image is invalid, or `right`, `disparity` and `depth` are all None.
    """
    if depth is not None:
        calibration = complete_calibration_for_depth(calibration)
        disparity = convert_depth_to_disparity(depth, calibration)
    views = ViewValidator().create_views(left, right, disparity, settings.reference, None)
    disparity_map = estimate_disparity(views, settings, calibration)
    if disparity_map is None:
        raise ImageError("depth features require a right view, a depth image or a disparity image")
    return views, DepthFeatures.from_disparity_map(disparity_map, views, calibration, settings)

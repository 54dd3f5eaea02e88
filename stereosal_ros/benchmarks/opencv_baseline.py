"""The OpenCV equivalents that speed and accuracy are compared with."""

import math
from typing import Any

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.sample_data.synthetic import Image

#: `cv2.saliency` is a contrib module.
HAS_BASELINE = hasattr(cv2, "saliency")
BASELINE_NOTE = (
    "The baseline is OpenCV's StereoSGBM on half-size gray views, resized to the input, plus spectral "
    "residual saliency. It has the same frames and thread count."
    if HAS_BASELINE
    else "The baseline was not run: it needs cv2.saliency, from opencv-contrib-python-headless."
)
FULL_SIZE_BASELINE_NOTE = (
    "The full-size baseline, which only paper-a is compared with, is StereoSGBM at the input size "
    "(width/5 disparities) plus fine-grained saliency."
)

_BAND_ACCURACY_DISPARITY_COUNT = 96
#: StereoSGBM returns disparities in these fractions of a pixel.
_FIXED_POINT_SCALE = 16


class OpenCvBaseline:
    """The fast OpenCV way to a disparity map and a saliency map, both at the input size."""

    def __init__(self, width: int) -> None:
        self._matcher = _create_half_size_matcher(width)
        self._saliency = cv2.saliency.StaticSaliencySpectralResidual_create()

    def compute_maps(self, left: Image, right: Image) -> tuple[FloatArray, FloatArray]:
        """Return the disparity in input pixels, negative where invalid, and the saliency."""
        left, right = _convert_to_gray(left), _convert_to_gray(right)
        fixed_point = self._matcher.compute(_halve_image(left), _halve_image(right))
        _, saliency = self._saliency.computeSaliency(left)
        return _upsample_disparity(fixed_point, left), saliency


class FullSizeBaseline:
    """StereoSGBM and fine-grained saliency at the input size: the reference for paper-a."""

    def __init__(self, width: int) -> None:
        self._matcher = _create_matcher(16 * max(1, round(width / 5 / 16)))
        self._saliency = cv2.saliency.StaticSaliencyFineGrained_create()

    def compute_maps(self, left: Image, right: Image) -> tuple[Any, FloatArray]:
        """Return the fixed-point disparity and the saliency."""
        fixed_point = self._matcher.compute(_convert_to_gray(left), _convert_to_gray(right))
        _, saliency = self._saliency.computeSaliency(left)
        return fixed_point, saliency


def compute_sgbm_disparity(left: Image, right: Image) -> FloatArray:
    """Return full-size StereoSGBM's disparity, −1 where invalid: the reference for band accuracy."""
    matcher = _create_matcher(_BAND_ACCURACY_DISPARITY_COUNT)
    fixed_point = _match_with_padding(matcher, _convert_to_gray(left), _convert_to_gray(right))
    return fixed_point / np.float32(_FIXED_POINT_SCALE)


def compute_baseline_disparity(left: Image, right: Image) -> FloatArray:
    """Return the disparity of `OpenCvBaseline` with padded views, for accuracy. It is NaN where invalid."""
    half_size_views = (_halve_image(_convert_to_gray(view)) for view in (left, right))
    fixed_point = _match_with_padding(_create_half_size_matcher(left.shape[1]), *half_size_views)
    disparity = _upsample_disparity(fixed_point, left)
    disparity[disparity < 0] = np.nan
    return disparity


def _match_with_padding(matcher: Any, left: Image, right: Image) -> Any:
    """Replicated columns on the left let StereoSGBM match the leftmost pixels."""
    padding = matcher.getNumDisparities()
    views = (cv2.copyMakeBorder(view, 0, 0, padding, 0, cv2.BORDER_REPLICATE) for view in (left, right))
    return matcher.compute(*views)[:, padding:]


def _upsample_disparity(half_size_fixed_point: Any, view: Image) -> FloatArray:
    """Nearest-neighbor interpolation does not mix valid and invalid values."""
    disparity = half_size_fixed_point * np.float32(2 / _FIXED_POINT_SCALE)
    return cv2.resize(disparity, view.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def _create_half_size_matcher(input_width: int) -> Any:
    return _create_matcher(16 * math.ceil(input_width / 160))


def _create_matcher(disparity_count: int) -> Any:
    return cv2.StereoSGBM_create(0, disparity_count, 5, P1=200, P2=800, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY)


def _halve_image(image: Image) -> Image:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _convert_to_gray(view: Image) -> Image:
    return view if view.ndim == 2 else cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)

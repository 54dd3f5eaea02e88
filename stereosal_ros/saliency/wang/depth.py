"""Depth from disparity (Eq. 1), depth contrast (Eq. 4) and depth saliency (Eq. 3).

Depth is in meters from the screen plane, and is positive toward the viewer.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import CalibrationError
from stereosal_ros.features.views import Views
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.saliency.wang.curve import Curve
from stereosal_ros.saliency.wang.image_ops import apply_gaussian_blur, normalize_map
from stereosal_ros.saliency.wang.settings import DepthMapKind, WangSettings
from stereosal_ros.stereo.disparity_map import DisparityMap

#: The paper's σ is 32 pixels at a width of 1920, and its K is 1.6.
_SIGMA_PER_WIDTH = 32 / 1920
_SURROUND_SIGMA_RATIO = 1.6
#: The difference of Gaussians attenuates a step edge by about this factor.
_STEP_ATTENUATION = 9
#: Distance diverges as the lines of sight become parallel, so it is limited to this many screen distances.
_MAX_RELATIVE_DISTANCE = 4
#: The smallest step in a supplied disparity image that is not noise, in pixels.
_MIN_SUPPLIED_DISPARITY_STEP = 0.05
#: The same for stereo matching, as a fraction of the image width.
_MIN_MATCHED_STEP_PER_WIDTH = 1 / 400
#: Below this width the pixel size, not the matcher's grid, limits the disparity resolution.
_MIN_EFFECTIVE_WIDTH = 480
#: Contrast has full weight where at least this fraction of the neighborhood has a valid disparity.
_FULL_CONFIDENCE_FRACTION = 0.7
#: Up to this fraction of the cells can match by chance in views that contain only noise.
_CHANCE_MATCH_FRACTION = 0.25


def compute_perceived_depth(disparity: FloatArray, width: int, settings: WangSettings) -> FloatArray:
    """Compute D = V/(1 + I·Rₓ/(P·W)).

    Args:
        disparity: P, in pixels, with 0 in the screen plane.
        width: Rₓ, the image width in pixels.
        settings: The viewing geometry V, I and W.
    """
    parallax = disparity * (settings.screen_width / width)
    return _convert_inverse_distance_to_depth(1 + parallax / settings.eye_separation, settings)


def compute_screen_disparity(depth: FloatArray, width: int, settings: WangSettings) -> FloatArray:
    """Invert `compute_perceived_depth`, and return disparity in pixels."""
    parallax = settings.eye_separation * depth / (settings.screen_distance - depth)
    return (parallax * (width / settings.screen_width)).astype(np.float32)


def compute_metric_depth(
    disparity: FloatArray, calibration: Calibration, min_disparity_step: float, settings: WangSettings
) -> FloatArray:
    """Scale the measured ranges so that their median is in the screen plane, and return their depth.

    One curve then applies to scenes of any size. `disparity` is clamped to `min_disparity_step` pixels above
    the disparity at infinity.
    """
    ranges = calibration.compute_range(
        np.maximum(disparity, calibration.disparity_at_infinity + min_disparity_step)
    )
    return _convert_inverse_distance_to_depth(np.median(ranges) / ranges, settings)


def _convert_inverse_distance_to_depth(inverse_distance: FloatArray, settings: WangSettings) -> FloatArray:
    """`inverse_distance` is `screen_distance` divided by a point's distance from the viewer."""
    relative_distance = 1 / np.maximum(inverse_distance, 1 / _MAX_RELATIVE_DISTANCE)
    return (settings.screen_distance * (1 - relative_distance)).astype(np.float32)


def get_center_sigma(width: int, settings: WangSettings) -> float:
    """Return σ of the difference of Gaussians, in pixels, for an image of `width` pixels."""
    return settings.wang_sigma or _SIGMA_PER_WIDTH * width


def compute_difference_of_gaussians(surface: FloatArray, sigma: float) -> FloatArray:
    """Filter an H×W surface with G(σ) − G(Kσ), where `sigma` is in cells.

    Reflecting a slanted plane at the border would create a ridge. So a quadratic trend with the slopes at the
    borders is subtracted first, and its constant response is added analytically.
    """
    trend_x, curvature_x = _fit_quadratic_trend(surface)
    trend_y, curvature_y = _fit_quadratic_trend(surface.T)
    detrended = surface - surface.mean() - trend_x - trend_y[:, None]
    trend_response = (curvature_x + curvature_y) * sigma**2 * (1 - _SURROUND_SIGMA_RATIO**2) / 2
    center = apply_gaussian_blur(detrended, sigma)
    surround = apply_gaussian_blur(detrended, _SURROUND_SIGMA_RATIO * sigma)
    return center - surround + np.float32(trend_response)


def _fit_quadratic_trend(surface: FloatArray) -> tuple[FloatArray, float]:
    """Return a parabola along x that has the slope of `surface` at both borders, and its second derivative.

    The slopes are medians, so step edges do not affect them.
    """
    height, width = surface.shape
    sampled_rows, lag = surface[:: 1 + height // 16], max(width // 32, 1)
    slopes = (sampled_rows[:, lag:] - sampled_rows[:, :-lag]) / lag
    left_slope, right_slope = np.median(slopes[:, : 3 * lag]), np.median(slopes[:, -3 * lag :])
    trend = np.linspace(left_slope, right_slope, width).cumsum().astype(np.float32)
    return trend, float(right_slope - left_slope) / (width - 1)


def _remove_mismatches(disparity: FloatArray, views: Views) -> FloatArray:
    """Replace the columns that are outside the other view, where most mismatches are, and median-filter.

    A few mismatched cells can have more contrast than any object. So can the outer two columns of the view,
    whose matching window is truncated.
    """
    column_count = disparity.shape[1]
    cells_per_pixel = column_count / views.shape[1] * (1 if views.side == "left" else -1)
    left_shift, right_shift = (
        np.rint(np.median(border, axis=1, keepdims=True) * cells_per_pixel).astype(np.intp)
        for border in (disparity[:, : column_count // 4], disparity[:, -column_count // 4 :])
    )
    source_columns = (
        np.arange(column_count).clip(left_shift + 3, right_shift + column_count - 5).clip(2, column_count - 3)
    )
    return cv2.medianBlur(np.take_along_axis(disparity, source_columns, axis=1), 5)


@dataclass(frozen=True)
class DepthFeatures:
    """A scene's depth and depth contrast, on the grid of its disparity map."""

    #: In input pixels.
    disparity: FloatArray
    #: Per cell: 1 if the disparity is valid and otherwise 0, corrected for chance matches.
    match_evidence: FloatArray
    #: In input pixels.
    image_width: int
    #: Disparity steps up to this many pixels can be noise.
    min_disparity_step: float
    calibration: Calibration | None
    settings: WangSettings

    @classmethod
    def from_disparity_map(
        cls,
        disparity_map: DisparityMap,
        views: Views,
        calibration: Calibration | None,
        settings: WangSettings,
    ) -> "DepthFeatures":
        """Create the features from the matched or supplied disparity of `views`."""
        width, disparity = views.shape[1], disparity_map.disparity
        match_evidence = disparity_map.valid_mask.astype(np.float32)
        if views.disparity is not None:
            # Second differences are 0 on any plane, so they measure the sensor's noise.
            noise_level = float(np.median(np.abs(np.diff(disparity[::4], 2))))
            min_disparity_step = max(_MIN_SUPPLIED_DISPARITY_STEP, 3 * noise_level)
        else:
            disparity = _remove_mismatches(disparity, views)
            match_evidence = (match_evidence - _CHANCE_MATCH_FRACTION) / (1 - _CHANCE_MATCH_FRACTION)
            min_disparity_step = _MIN_MATCHED_STEP_PER_WIDTH * max(width, _MIN_EFFECTIVE_WIDTH)
        return cls(disparity, match_evidence, width, min_disparity_step, calibration, settings)

    @cached_property
    def depth(self) -> FloatArray:
        """Metric or perceived depth, as `wang_depth_scale` selects."""
        calibration, settings = self.calibration, self.settings
        if (
            settings.wang_depth_scale != "perceived"
            and calibration is not None
            and calibration.baseline is not None
        ):
            return compute_metric_depth(self.disparity, calibration, self.min_disparity_step, settings)
        if settings.wang_depth_scale == "metric":
            raise CalibrationError("wang_depth_scale=metric requires a calibrated baseline or a depth image")
        screen_disparity = settings.screen_disparity
        if screen_disparity is None:
            # Eq. 6, with percentiles instead of the extremes, which may be mismatches.
            screen_disparity = float(np.percentile(self.disparity, (0.5, 99.5)).mean())
        return compute_perceived_depth(self.disparity - screen_disparity, self.image_width, settings)

    @cached_property
    def contrast(self) -> FloatArray:
        """Depth contrast in meters, positive where a region is nearer than its surround."""
        return self._compute_contrast(self.depth)

    def compute_map(self, kind: DepthMapKind, curve: Curve) -> FloatArray:
        """Compute one of the paper's three depth maps.

        Args:
            kind: Depth, absolute depth contrast, or depth saliency.
            curve: Converts depth contrast to depth saliency.

        Returns:
            The map in [0, 1]. It is attenuated to 0 as the largest disparity step falls to the noise level.

        Raises:
            CalibrationError: `wang_depth_scale` is `metric` and there is no baseline.
        """
        if kind == "depth":
            values, max_disparity_step = self.depth, np.ptp(self.disparity)
        else:
            values = np.abs(self.contrast) if kind == "contrast" else curve(self.contrast)
            # Unlike its depth, a plane's disparity is linear at any slant, and so has no contrast.
            max_disparity_step = _STEP_ATTENUATION * np.abs(self._compute_contrast(self.disparity)).max()
        gain = np.clip(max_disparity_step / self.min_disparity_step - 1, 0, 1)
        return (normalize_map(values) * gain).astype(np.float32)

    def _compute_contrast(self, surface: FloatArray) -> FloatArray:
        return compute_difference_of_gaussians(surface, self._sigma_in_cells) * self._confidence

    @cached_property
    def _confidence(self) -> FloatArray:
        """In [0, 1]. It suppresses steps between interpolated disparities in textureless regions."""
        valid_fraction = apply_gaussian_blur(self.match_evidence, 3 * self._sigma_in_cells)
        return np.clip(valid_fraction / _FULL_CONFIDENCE_FRACTION, 0, 1)

    @property
    def _sigma_in_cells(self) -> float:
        sigma = get_center_sigma(self.image_width, self.settings) * self.disparity.shape[1] / self.image_width
        return min(max(sigma, 0.5), max(self.disparity.shape) / 4)

"""Bounds the disparity error that image motion causes when the two stamps of a pair differ.

The error is not corrected, because stamps can differ although the exposures were simultaneous.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.io.images import to_uint8

#: The tolerated disparity error: this fraction of a target's parallax, and at least this many pixels.
_MAX_RELATIVE_ERROR, _MIN_TOLERANCE = 0.04, 0.15
#: In seconds. Drivers stamp simultaneous exposures this far apart, so only measured motion counts below it.
_MAX_STAMP_JITTER = 1e-3
# The next four are fractions of the image width.
#: The image speed, per second, that is assumed where motion cannot be measured.
_MAX_SPEED = 4.0
#: The parallax that is protected while no target has a range.
_NOMINAL_PARALLAX = 0.02
_MAX_ROW_ERROR = 0.002
#: The measurement error of the difference between the two views' motions.
_FLOW_NOISE = 0.001
_TRACKING_WIDTH, _WINDOW_SIZE, _MAX_PYRAMID_LEVEL = 160, 7, 3
_TERMINATION_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02
#: A window whose mean absolute difference is lower, in gray levels, is static.
_MIN_DIFFERENCE = 0.6
#: A flow is accepted if it reduces a window's mean absolute difference to this ratio; noise gives 0.8.
_MAX_RESIDUAL_RATIO = 0.65
#: A difference that no flow explains is motion of unknown speed, if it exceeds this multiple of the grid's
#: median difference. That threshold is clipped to this range of gray levels.
_NOISE_FACTOR, _STATIC_DIFFERENCE_RANGE = 4, (2, 12)
#: Each target is measured at its own pixel, and at these fractions of its box's width.
_BOX_FRACTIONS = (0, 0.25, 0.5, 0.75, 1)
#: Normalized (x, y) of the points that measure the camera's motion.
_GRID = np.mgrid[0.25:0.8:0.25, 0.25:0.8:0.25].reshape(2, -1).T


class RangedTarget(NamedTuple):
    """A target that would get a 3D point. All values are input pixels, and positions are in the left view."""

    u: float
    v: float
    u_min: float
    u_max: float
    disparity: float
    #: `disparity` minus the disparity at infinity.
    parallax: float


class _StampedPair:
    def __init__(self, views: tuple[NDArray[Any], NDArray[Any]], stamp: float) -> None:
        self.views, self.stamp = views, stamp

    @cached_property
    def small_views(self) -> list[NDArray[np.uint8]]:
        height, width = self.views[0].shape[:2]
        size = _TRACKING_WIDTH, max(_WINDOW_SIZE, round(height * _TRACKING_WIDTH / width))
        views = (to_uint8(cv2.resize(view, size, interpolation=cv2.INTER_LINEAR)) for view in self.views)
        grays = (cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if view.ndim == 3 else view for view in views)
        return [cv2.blur(gray, (3, 3)) for gray in grays]


class SkewCheck:
    """Measures image motion between consecutive pairs, but only when the skew is large enough to matter."""

    def __init__(self) -> None:
        self._previous: _StampedPair | None = None

    def is_error_significant(
        self,
        left: NDArray[Any],
        right: NDArray[Any],
        stamp: float,
        skew: float,
        targets: Sequence[RangedTarget],
    ) -> bool:
        """Return whether a range of this pair may be wrong. Without a previous pair, motion is unknown.

        Args:
            left, right: The rectified views, which must not be modified afterwards.
            stamp: The left stamp, in seconds.
            skew: The right stamp minus the left stamp, in seconds.
            targets: The targets that have a range.
        """
        previous, current = self._previous, _StampedPair((left, right), stamp)
        self._previous, width = current, left.shape[1]
        parallaxes = [target.parallax for target in targets] or [_NOMINAL_PARALLAX * width]
        tolerances = [max(_MAX_RELATIVE_ERROR * parallax, _MIN_TOLERANCE) for parallax in parallaxes]
        max_error = abs(skew) * _MAX_SPEED * width
        if max_error <= min(tolerances):
            return False
        if previous is None or previous.stamp >= stamp:
            return abs(skew) > _MAX_STAMP_JITTER
        errors = np.minimum(_estimate_errors(previous, current, skew, targets), max_error)
        camera_x_error, camera_y_error = np.sort(errors[: len(_GRID)], axis=0)[2 * len(_GRID) // 3]
        if camera_x_error > min(tolerances) or camera_y_error > _MAX_ROW_ERROR * width:
            return True
        return bool(targets) and bool(
            (errors[len(_GRID) :, 0].reshape(len(targets), -1).max(axis=1) > tolerances).any()
        )


def _estimate_errors(
    previous: _StampedPair, current: _StampedPair, skew: float, targets: Sequence[RangedTarget]
) -> NDArray[np.float64]:
    """Return |dx| and |dy| during the skew, for the grid and then for each target's points."""
    height, width = current.views[0].shape[:2]
    scale, flows = _TRACKING_WIDTH / width, []
    for side, (view, previous_view) in enumerate(zip(current.small_views, previous.small_views, strict=True)):
        target_points = [
            (u - side * each.disparity, each.v)
            for each in targets
            for u in (each.u, *(each.u_min + f * (each.u_max - each.u_min) for f in _BOX_FRACTIONS))
        ]
        points = np.vstack([_GRID * (width, height), np.reshape(target_points, (-1, 2))]) * scale
        flows.append(_measure_flow(view, previous_view, points.astype(np.float32)) / scale)
    earlier_flow, later_flow = flows if skew > 0 else flows[::-1]
    skew_fraction = abs(skew) / (current.stamp - previous.stamp)
    if abs(skew) <= _MAX_STAMP_JITTER:
        measured_flow = np.minimum(earlier_flow, later_flow)
        return np.where(measured_flow < width / 2, measured_flow, 0) * skew_fraction
    steady_errors = np.maximum(earlier_flow, later_flow) * skew_fraction
    # Motion that has just begun is faster than its mean, and the later camera has seen more of it.
    return np.maximum(steady_errors, later_flow - earlier_flow - _FLOW_NOISE * width)


def _measure_flow(
    view: NDArray[np.uint8], previous_view: NDArray[np.uint8], points: FloatArray
) -> FloatArray:
    """Return |dx| and |dy| of N×2 points, the grid's first; the view's width where motion is unknown."""
    window, (height, width) = (_WINDOW_SIZE, _WINDOW_SIZE), view.shape
    points = np.clip(points, 0, (width - 1, height - 1)).astype(np.float32)
    x, y = points.astype(int).T
    differences = (
        cv2.boxFilter(cv2.absdiff(view, previous_view), cv2.CV_16U, window, normalize=False)[y, x]
        / _WINDOW_SIZE**2
    )
    noise = np.sort(differences[: len(_GRID)])[len(_GRID) // 2]
    max_static_difference = np.clip(_NOISE_FACTOR * noise, *_STATIC_DIFFERENCE_RANGE)
    flow = np.zeros_like(points)
    if not (is_changed := differences > _MIN_DIFFERENCE).any():
        return flow
    points, differences = points[is_changed], differences[is_changed]
    # A vertical edge has no corner, but its horizontal motion is measurable, so the threshold is low.
    tracked_points, status, residuals = cv2.calcOpticalFlowPyrLK(
        view,
        previous_view,
        points,
        None,
        winSize=window,
        maxLevel=_MAX_PYRAMID_LEVEL,
        minEigThreshold=1e-7,
        criteria=_TERMINATION_CRITERIA,
    )
    is_explained = (status.ravel() == 1) & (residuals.ravel() < _MAX_RESIDUAL_RATIO * differences)
    unexplained_flow = np.where(differences > max_static_difference, width, 0)
    flow[is_changed] = np.where(
        is_explained[:, None], np.abs(tracked_points - points), unexplained_flow[:, None]
    )
    return flow

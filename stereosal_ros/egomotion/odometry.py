"""Stereo and RGB-D visual odometry: tracks a key frame's 3D corners, and solves PnP for the pose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.egomotion.corner_depth import measure_corners
from stereosal_ros.egomotion.disparity_offset import DisparityOffsetEstimator
from stereosal_ros.egomotion.feature_tracking import Points, track_points
from stereosal_ros.egomotion.image_pyramid import LEVEL_COUNT, ImagePyramid, build_image_pyramid
from stereosal_ros.egomotion.pnp import MIN_INLIER_COUNT, MotionFit, fit_motion, predict_pixels, solve_pnp
from stereosal_ros.egomotion.rotation_search import find_rotations
from stereosal_ros.egomotion.static_corners import find_static_corners
from stereosal_ros.features.views import Views
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform, compute_rotation_angle, invert_transform
from stereosal_ros.stereo.disparity_map import DisparityMap

#: A pose needs this fraction of the corners that should be in view as inliers.
_MIN_INLIER_FRACTION = 0.25
#: Their horizontal standard deviation as a fraction of the width. Fewer columns may be one moving object.
_MIN_SPREAD = 0.1
#: A key frame is replaced below this fraction of its corners, or after this travel per median depth.
_MIN_TRACKED_FRACTION, _MAX_RELATIVE_TRAVEL = 0.7, 0.05
#: It is also replaced after this rotation in radians, since patches are tracked without roll.
_MAX_ROTATION = math.radians(8)
#: In seconds. The previous velocity is not extrapolated over a longer gap.
_MAX_EXTRAPOLATION = 0.5
#: A search on all levels is first tested on every n-th corner, of which this many must be found.
_PROBE_STRIDE, _MIN_PROBE_COUNT = 4, 3
#: A first attempt searches 2 levels, or 1 if the last prediction's error was below this many working pixels.
_MAX_FINE_ERROR = 0.7
#: It must reach this fraction of the last frame's inlier fraction.
_QUICK_INLIER_RATIO = 0.85
_IDENTITY = np.eye(4)


class OdometryEstimate(NamedTuple):
    #: From the rectified optical frame to the odometry frame; None while tracking is lost.
    pose: Transform | None
    #: Increases when tracking resumes after a loss. Poses of different segments are unrelated.
    segment: int = 0
    #: The median z of the tracked corners, in meters.
    median_depth: float = math.inf


class _TrackedFrame(NamedTuple):
    stamp: float
    pose: Transform
    pyramid: ImagePyramid


def compute_relative_motion(current: OdometryEstimate, earlier: OdometryEstimate) -> Transform | None:
    """Return the transform from the current optical frame to the earlier one, if both have related poses."""
    if current.pose is None or earlier.pose is None or current.segment != earlier.segment:
        return None
    return invert_transform(earlier.pose) @ current.pose


class _KeyFrame(NamedTuple):
    pyramid: ImagePyramid
    pixels: Points
    #: N×3, in its optical frame.
    points: NDArray[np.float64]
    pose: Transform
    segment: int
    median_depth: float
    #: Whether corners on moving objects were removed.
    is_verified: bool


class VisualOdometry:
    """Follows one stream with one calibration. Its budget is 0.45 ms a frame."""

    def __init__(self, camera: Pinhole, views: Views, initial_pose: Transform, segment: int) -> None:
        self._camera = camera.rescale(views.shape, views.working_shape)
        self._key_frame: _KeyFrame | None = None
        self._estimate = OdometryEstimate(initial_pose, segment)
        #: The last two frames that had a pose, oldest first.
        self._history: list[_TrackedFrame] = []
        self._offset_estimator = DisparityOffsetEstimator()
        self._revision, self._needs_key_frame = 0, False
        self._inlier_fraction, self._quick_level_count = 1.0, 2
        #: Whether the last key frame's views contradict the calibration.
        self.is_beyond_infinity = False
        #: Of the last frame's working view.
        self.pyramid: ImagePyramid | None = None

    def track_frame(self, working: WorkingViews, stamp: float) -> OdometryEstimate:
        """Needs only the reference view. `update_key_frame` must follow."""
        if working.reference.revision != self._revision:
            self._revision = working.reference.revision
            self.pyramid, self._needs_key_frame = build_image_pyramid(working.reference.gray), True
            if self._history:
                self._estimate, self._needs_key_frame = self._track_key_frame(self.pyramid, stamp)
        if self._estimate.pose is not None:
            assert self.pyramid
            self._history = [*self._history[-1:], _TrackedFrame(stamp, self._estimate.pose, self.pyramid)]
        return self._estimate

    def update_key_frame(
        self, views: Views, working: WorkingViews, disparity_map: DisparityMap
    ) -> OdometryEstimate:
        """Make the last tracked frame the key frame, if the previous one is no longer usable.

        Returns that frame's estimate. If it was lost, it now has the first pose of the next segment.
        """
        if self._needs_key_frame and self.pyramid:
            self._replace_key_frame(self.pyramid, views, working, disparity_map)
            self._needs_key_frame = False
        key = self._key_frame
        return (
            OdometryEstimate(key.pose, key.segment, key.median_depth)
            if key and key.pyramid is self.pyramid
            else self._estimate
        )

    def _track_key_frame(self, pyramid: ImagePyramid, stamp: float) -> tuple[OdometryEstimate, bool]:
        """Return the estimate, and whether this frame should become the key frame."""
        key = self._key_frame
        if key is None or (solution := self._solve_motion(key, pyramid, stamp)) is None:
            self._quick_level_count = 2
            return OdometryEstimate(None, self._estimate.segment), True
        fit, pixels = solution
        motion, self._inlier_fraction = fit.motion, fit.inlier_count / len(key.points)
        self._quick_level_count = 1 if fit.initial_error < _MAX_FINE_ERROR else 2
        is_far = math.hypot(*motion[:3, 3].tolist()) > _MAX_RELATIVE_TRAVEL * key.median_depth
        if is_far:
            self._offset_estimator.update(self._camera, motion, key.points, pixels)
        estimate = OdometryEstimate(key.pose @ invert_transform(motion), key.segment, key.median_depth)
        is_rotated = compute_rotation_angle(motion, _IDENTITY) > _MAX_ROTATION
        return estimate, is_far or is_rotated or self._inlier_fraction < _MIN_TRACKED_FRACTION

    def _solve_motion(
        self, key: _KeyFrame, pyramid: ImagePyramid, stamp: float
    ) -> tuple[MotionFit, Points] | None:
        """Return the motion from the key frame to this one with the tracked pixels, or None on failure."""
        camera, inverse_pose = self._camera, invert_transform(self._history[-1].pose)
        for attempt, step in enumerate(self._iter_steps(pyramid, stamp, inverse_pose)):
            prediction, predicted = predict_pixels(camera, inverse_pose @ key.pose, *step, key.points)
            if attempt == 0:
                pixels = track_points(key.pyramid, pyramid, key.pixels, predicted, self._quick_level_count)
                fit = fit_motion(camera, key.points, pixels, prediction)
                min_count = _QUICK_INLIER_RATIO * self._inlier_fraction * len(key.points)
                if fit.inlier_count >= min_count and self._is_reliable(fit, key, predicted):
                    return fit, pixels
            probes = key.pixels[::_PROBE_STRIDE].copy(), predicted[::_PROBE_STRIDE].copy()
            matches = track_points(key.pyramid, pyramid, *probes, LEVEL_COUNT)
            if np.count_nonzero(matches[:, 0] > 0) >= _MIN_PROBE_COUNT:
                pixels = track_points(key.pyramid, pyramid, key.pixels, predicted, LEVEL_COUNT)
                fit = solve_pnp(camera, key.points, pixels, prediction)
                if self._is_reliable(fit, key, predicted):
                    return fit, pixels
        return None

    def _iter_steps(
        self, pyramid: ImagePyramid, stamp: float, inverse_pose: Transform
    ) -> Iterator[tuple[Transform, float]]:
        """Yield motions since the last pose, each with a factor: constant velocity, rest, and a search."""
        (first_stamp, first_pose, _), (last_stamp, _, last_pyramid) = self._history[0], self._history[-1]
        if (
            first_stamp < last_stamp
            and stamp - last_stamp < _MAX_EXTRAPOLATION
            and self._estimate.pose is not None
        ):
            yield inverse_pose @ first_pose, (stamp - last_stamp) / (last_stamp - first_stamp)
        yield _IDENTITY, 1.0
        for rotation in find_rotations(last_pyramid, pyramid, self._camera):
            yield rotation, 1.0

    def _is_reliable(self, fit: MotionFit, key: _KeyFrame, predicted_pixels: Points) -> bool:
        height, width = key.pyramid[0].shape
        if fit.inlier_count < MIN_INLIER_COUNT:
            return False
        is_background = (
            key.is_verified or fit.spread >= _MIN_SPREAD * width or np.array_equal(fit.motion, _IDENTITY)
        )
        if is_background and fit.inlier_count >= _MIN_INLIER_FRACTION * len(key.points):
            return True
        # After a fast rotation, only a part of the key frame is in view.
        columns = key.pixels[((predicted_pixels > 0) & (predicted_pixels < (width, height))).all(axis=1), 0]
        if not MIN_INLIER_COUNT <= len(columns) <= fit.inlier_count / _MIN_INLIER_FRACTION:
            return False
        return is_background or bool(
            fit.spread * key.pixels[:, 0].std() >= _MIN_SPREAD * width * columns.std()
        )

    def _replace_key_frame(
        self, pyramid: ImagePyramid, views: Views, working: WorkingViews, disparity_map: DisparityMap
    ) -> None:
        """A frame with too few corners keeps the old key frame, against which tracking can resume."""
        pixels, points, self.is_beyond_infinity = measure_corners(
            pyramid, views, working, disparity_map, self._camera, self._offset_estimator.offset
        )
        (pose, segment, _), is_verified = self._estimate, False
        if pose is not None and len(self._history) > 1:
            previous = self._history[0]
            motion = invert_transform(previous.pose) @ pose
            is_static = find_static_corners(self._camera, pyramid, previous.pyramid, motion, pixels, points)
            if is_static is not None:
                pixels, points, is_verified = pixels[is_static], points[is_static], True
        if len(points) < MIN_INLIER_COUNT:
            return
        if pose is None:
            self._history = [self._history[-1]._replace(pyramid=pyramid)]
            pose, segment = self._history[-1].pose, segment + 1
        median_depth = sorted(points[:, 2].tolist())[len(points) // 2]
        self._key_frame = _KeyFrame(pyramid, pixels, points, pose, segment, median_depth, is_verified)

"""Keeps one world frame from supplied poses and visual odometry, and detects when it jumps."""

import math
from typing import NamedTuple

import numpy as np

from stereosal_ros.egomotion.odometry import OdometryEstimate
from stereosal_ros.geometry.transforms import Transform, compute_rotation_angle, invert_transform

#: A supplied pose has jumped if it is this far from visual odometry, in meters and radians, plus this
#: fraction of the step that visual odometry measured.
_MIN_JUMP_DISTANCE, _MIN_JUMP_ANGLE, _RELATIVE_JUMP = 0.1, math.radians(4), 0.5
#: Without visual odometry it has jumped if it is this many meters from its extrapolation, plus these m/s.
_MIN_UNCHECKED_DISTANCE, _MAX_SPEED_CHANGE = 0.5, 5.0


class WorldPose(NamedTuple):
    #: From the rectified optical frame to the world frame; None if unknown.
    matrix: Transform | None = None
    #: Whether the world frame is that of the supplied poses. Otherwise it is visual odometry's own.
    is_world_supplied: bool = False
    #: Maps the previous frame's world to this one's after a jump of known size; otherwise None.
    correction: Transform | None = None
    #: Whether the world frame jumped by an unknown amount, so that earlier positions are invalid.
    is_reset: bool = False


class WorldPoseFilter:
    """A supplied pose has precedence. Visual odometry continues from the last one while they are missing."""

    def __init__(self) -> None:
        self._is_world_supplied = False
        #: From the odometry frame of `_segment` to the world frame; None if the two are unrelated.
        self._world_from_odometry: Transform | None = np.eye(4)
        self._segment = 0
        self._pose: Transform | None = None
        self._stamp = 0.0
        #: The last continuous step: its first pose, its last pose and its duration.
        self._step: tuple[Transform, Transform, float] | None = None

    def update(self, supplied: Transform | None, odometry: OdometryEstimate, stamp: float) -> WorldPose:
        predicted = None
        if (
            odometry.pose is not None
            and odometry.segment == self._segment
            and self._world_from_odometry is not None
        ):
            predicted = self._world_from_odometry @ odometry.pose
        if supplied is not None:
            result = self._apply_supplied_pose(supplied, predicted, stamp)
        elif predicted is not None:
            result = WorldPose(predicted, self._is_world_supplied)
        elif odometry.pose is None or self._is_world_supplied:
            # A restarted odometry can't stand in for a supplied frame, so the pose stays unknown.
            return WorldPose(None, self._is_world_supplied)
        else:
            result = WorldPose(odometry.pose, is_reset=True)

        assert result.matrix is not None
        if odometry.pose is not None and result.matrix is not predicted:
            self._world_from_odometry = result.matrix @ invert_transform(odometry.pose)
            self._segment = odometry.segment
        if self._pose is not None and stamp > self._stamp and result.correction is None:
            self._step = self._pose, result.matrix, stamp - self._stamp
        if result.is_reset:
            self._step = None
        self._pose, self._stamp, self._is_world_supplied = result.matrix, stamp, result.is_world_supplied
        return result

    def _apply_supplied_pose(self, pose: Transform, predicted: Transform | None, stamp: float) -> WorldPose:
        previous, elapsed = self._pose, stamp - self._stamp
        if previous is None:
            return WorldPose(pose, True)
        deviation = 0.0
        if self._step:
            start, end, duration = self._step
            deviation = math.dist(pose[:3, 3], (previous + elapsed / duration * (end - start))[:3, 3])
        if predicted is None:
            is_implausible = deviation > _MIN_UNCHECKED_DISTANCE + _MAX_SPEED_CHANGE * elapsed
            return WorldPose(pose, True, is_reset=is_implausible or not self._is_world_supplied)
        step = math.dist(predicted[:3, 3], previous[:3, 3])
        has_moved = math.dist(pose[:3, 3], predicted[:3, 3]) > _MIN_JUMP_DISTANCE + _RELATIVE_JUMP * step
        # A steady disagreement is a wrong scale, which `TravelCheck` reports.
        has_moved &= self._step is None or deviation > _MIN_JUMP_DISTANCE
        max_angle = _MIN_JUMP_ANGLE + _RELATIVE_JUMP * compute_rotation_angle(predicted, previous)
        if has_moved or compute_rotation_angle(pose, predicted) > max_angle or not self._is_world_supplied:
            return WorldPose(pose, True, correction=pose @ invert_transform(predicted))
        return WorldPose(pose, True)

"""The public description of an object, and its construction from the tracker's state."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.objects.detection import Box, Record, Records
from stereosal_ros.objects.tracking.export import (
    CENTER,
    COVARIANCE,
    DIRECTION,
    POINT,
    POSITION,
    SIZE,
    VELOCITY,
    export_tracks,
)
from stereosal_ros.objects.tracking.memory import find_remembered_tracks
from stereosal_ros.objects.tracking.tracker import NO_POSE, TrackedObject

Vector = NDArray[np.float64]

_IDENTITY = np.eye(3)


@dataclass(frozen=True, eq=False)
class Target:
    """An object. An unknown number is NaN, and an unknown vector is None. Lengths are in meters."""

    #: The pixel to look at, in the reference view. For an undetected object it is predicted, and may lie
    #: outside the view.
    u: float
    v: float
    #: The disparity at (u, v), in pixels.
    disparity: float
    #: How strongly the object stands out. Scores are comparable between frames.
    score: float
    #: Constant while the object is tracked or remembered.
    id: int
    #: The unit ray in the optical frame.
    direction: Vector | None
    #: The surface point at (u, v) in the optical frame; None unless its range is verified in this frame.
    point: Vector | None
    #: (u_min, v_min, u_max, v_max) of its mask, inclusive; None unless `is_visible`.
    box: Box | None = None
    #: The standard deviation of `point`'s z.
    range_sigma: float = math.nan
    #: Its extent along the optical axes, and the estimated center of its volume in the optical frame.
    size: Vector | None = None
    center: Vector | None = None
    #: The filtered center in the world frame, its velocity in m/s, and its 3×3 covariance.
    position: Vector | None = None
    velocity: Vector | None = None
    position_covariance: NDArray[np.float64] | None = None
    #: Whether it moves in the world, and whether it was detected in this frame.
    is_moving: bool = False
    is_visible: bool = True
    #: Seconds since it was first detected.
    age: float = 0.0


class TargetFactory(NamedTuple):
    """Converts one frame's tracks to targets, in the frame of the camera before rectification."""

    #: TRACK records.
    tracks: Records
    #: None if the user gave none, even where a depth image gave the tracker a nominal one.
    calibration: Calibration | None
    side: Side
    stamp: float
    #: R, from the camera's frame to the rectified frame; None for the identity.
    rectification: NDArray[np.float64] | None
    #: From the rectified frame to the world frame; None if it is unknown, or if ranges are withheld.
    pose: Transform | None

    def create_visible_targets(self, objects: Sequence[TrackedObject]) -> list[Target]:
        indices = np.array([each.track_index for each in objects], np.int64)
        return self._create_targets(indices, [each.detection.disparity for each in objects])

    def list_objects(
        self,
        targets: list[Target],
        visible: list[TrackedObject],
        accepts_track: Callable[[Record], bool],
        memory_time: float,
    ) -> list[Target]:
        """Return `targets`, the other `visible` objects, and then the remembered ones."""
        listed_ids = {target.id for target in targets}
        unlisted = [each for each in visible if each.id not in listed_ids and accepts_track(each.track)]
        indices = find_remembered_tracks(self.tracks, self.stamp, float(memory_time))
        indices = indices[np.array([accepts_track(self.tracks[index]) for index in indices], np.bool_)]
        remembered = self._create_targets(indices, [math.nan] * len(indices))
        return [*targets, *self.create_visible_targets(unlisted), *remembered]

    def convert_pose(self, rectified_pose: Transform) -> Transform:
        """Return the pose of the camera before rectification."""
        pose = rectified_pose.copy()
        if self.rectification is not None:
            pose[:3, :3] = pose[:3, :3] @ self.rectification
        return pose

    def _create_targets(self, indices: NDArray[np.int64], disparities: list[float]) -> list[Target]:
        calibration, intrinsics = self.calibration, (math.nan,) * 4
        if calibration:
            cx = calibration.cx if self.side == "left" else calibration.cx_right
            intrinsics = float(calibration.fx), float(calibration.fy), float(cx or 0), float(calibration.cy)
        rotation = (
            _IDENTITY if self.rectification is None else np.ascontiguousarray(self.rectification, np.float64)
        )
        pose = NO_POSE if self.pose is None or not calibration else self.pose
        vectors, numbers, integers = export_tracks(
            self.tracks, indices, intrinsics, rotation, pose, float(self.stamp)
        )
        return list(map(_create_target, disparities, vectors, numbers.tolist(), integers.tolist()))


def _create_target(
    disparity: float,
    vectors: NDArray[np.float64],
    numbers: list[float],
    integers: list[int],
) -> Target:
    """Convert one track's part of the arrays of `export_tracks`."""
    u, v, score, range_sigma, age = numbers
    track_id, is_moving, is_visible, left, top, right, bottom, *is_known = integers
    return Target(
        u,
        v,
        disparity,
        score,
        track_id,
        vectors[DIRECTION] if is_known[DIRECTION] else None,
        vectors[POINT] if is_known[POINT] else None,
        (left, top, right, bottom) if is_visible else None,
        range_sigma,
        vectors[SIZE] if is_known[SIZE] else None,
        vectors[CENTER] if is_known[CENTER] else None,
        vectors[POSITION] if is_known[POSITION] else None,
        vectors[VELOCITY] if is_known[POSITION] else None,
        vectors[COVARIANCE:] if is_known[POSITION] else None,
        bool(is_moving),
        bool(is_visible),
        age,
    )

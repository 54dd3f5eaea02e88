"""Relates the frame_id of a ray or point to the head, through TF where it is available."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from stereosal_ros.control.command_generator import Command
from stereosal_ros.control.gaze_controller import GazeCommandError, GazeController
from stereosal_ros.control.kinematics import Mounting, Vector, estimate_mounting, rotate_to_base_frame
from stereosal_ros.geometry.transform_buffer import normalize_frame_id
from stereosal_ros.geometry.transforms import Transform

#: Takes the target frame, the source frame, and a stamp in seconds or None for the latest.
TransformLookup = Callable[[str, str, float | None], Transform | None]

_OPTICAL_FRAME_PATTERN = re.compile(r"optical|cam(?!.*_link$)", re.IGNORECASE)
#: The frames of REP 105 that don't move with the robot, with any prefix.
_WORLD_FRAME_PATTERN = re.compile(r"(^|[/_])(odom|map|world|earth)$")
#: Seconds by which TF may trail the joint states.
_TF_DELAY = 0.2
#: In radians. The mounting is only refined while the joints move less than this in `_TF_DELAY`.
_MAX_MOUNTING_MOTION = 0.005


class FrameResolver:
    """Passes rays and points in any known frame to `controller`, and keeps its mounting up to date.

    Args:
        controller: Its settings give `base_frame` and `camera_frame`.
        lookup_transform: The TF lookup, which returns None on failure.
        get_root_frame: Returns the root of a frame's TF tree.
    """

    def __init__(
        self,
        controller: GazeController,
        lookup_transform: TransformLookup,
        get_root_frame: Callable[[str], str],
    ) -> None:
        #: The frame of the saliency node's images, or of the first ray in an optical frame.
        self.detected_camera_frame = ""
        self._controller, self._lookup_transform = controller, lookup_transform
        self._get_root_frame = get_root_frame
        #: The inputs from which the mounting in the base frame was estimated; None without an estimate.
        self._mounting_key: object = None

    @property
    def camera_frame(self) -> str:
        """Empty while it is unknown."""
        return normalize_frame_id(self._controller.settings.camera_frame or self.detected_camera_frame)

    @property
    def has_mounting(self) -> bool:
        """Whether TF has related the camera to `base_frame`."""
        return self._mounting_key == self._get_mounting_key()

    def update_mounting(self) -> None:
        """Compare TF with the joint positions. Call it a few times a second."""
        controller, camera_frame = self._controller, self.camera_frame
        joints, settings = controller.joints, controller.settings
        if joints.latest_stamp is None or not camera_frame:
            return
        stamp = joints.latest_stamp - _TF_DELAY
        position = joints.interpolate_position(stamp) or joints.latest_position
        is_moving = math.dist(position, joints.latest_position) > _MAX_MOUNTING_MOTION
        if self.has_mounting and (is_moving or controller.has_override):
            return
        for frame in (settings.base_frame, self._get_root_frame(camera_frame)):
            transform = self._lookup_transform(frame, camera_frame, stamp)
            if transform is None and not is_moving:
                transform = self._lookup_transform(frame, camera_frame, None)
            if transform is None or not (mounting := estimate_mounting(transform, position, settings)):
                continue
            if frame == settings.base_frame:
                controller.mounting, self._mounting_key = mounting, self._get_mounting_key()
            else:
                # The root may move with the head. Only the roll does not depend on that.
                controller.mounting = Mounting(roll=mounting.roll)
            return
        controller.mounting, self._mounting_key = Mounting(), None

    def add_target(self, frame_id: str, stamp: float, ray: Vector, is_recall: bool = False) -> Command | None:
        """Pass on a ray. Raises GazeCommandError if `frame_id` can't be related to the camera."""
        frame_id, controller = normalize_frame_id(frame_id), self._controller
        if not self.camera_frame and _OPTICAL_FRAME_PATTERN.search(frame_id):
            self.detected_camera_frame = frame_id
            self.update_mounting()
        if frame_id in ("", self.camera_frame):
            return controller.add_target(stamp, ray, is_recall=is_recall)
        target_frame = controller.settings.base_frame if self.has_mounting else self.camera_frame
        direction = self._require_transform(target_frame, frame_id, stamp)[:3, :3] @ ray
        return controller.add_target(stamp, direction, self.has_mounting, is_recall)

    def start_look_at(self, frame_id: str, stamp: float, point: Vector) -> None:
        """Look at a point, in meters; a stamp of 0 means now. Raises GazeCommandError if it is rejected."""
        self._controller.validate_ready()
        frame_id = normalize_frame_id(frame_id) or self.camera_frame
        is_camera_frame = frame_id == self.camera_frame or (
            not self.camera_frame and _OPTICAL_FRAME_PATTERN.search(frame_id)
        )
        if not all(map(math.isfinite, point)) or (is_camera_frame and not any(point)):
            raise GazeCommandError(f"point={tuple(point)} must be finite, and not the camera's own position")
        if self.has_mounting:
            self._start_look_at_through_base(frame_id, stamp, point)
            return
        if not is_camera_frame:
            point = _transform_point(self._require_transform(self.camera_frame, frame_id, stamp), point)
        self._start_look_at_along_ray(stamp, point)

    def _start_look_at_along_ray(self, stamp: float, ray: Vector) -> None:
        controller, joints = self._controller, self._controller.joints
        position = (joints.interpolate_position(stamp) if stamp else None) or joints.latest_position
        direction = rotate_to_base_frame(ray, position, controller.mounting, controller.settings)
        controller.start_look_at(lambda: direction)

    def _start_look_at_through_base(self, frame_id: str, stamp: float, point: Vector) -> None:
        """A point in a world frame stays fixed there. Any other is fixed in the base frame, as of `stamp`."""
        base_frame, camera_frame = self._controller.settings.base_frame, self.camera_frame
        base_from_frame = self._require_transform(base_frame, frame_id, stamp)
        base_from_camera = self._require_transform(base_frame, camera_frame, 0)
        is_world_frame = _WORLD_FRAME_PATTERN.search(frame_id)

        def get_direction() -> Vector:
            nonlocal base_from_frame, base_from_camera
            # During a TF outage, the last transforms stay in use.
            with suppress(GazeCommandError):
                base_from_camera = self._require_transform(base_frame, camera_frame, 0)
                if is_world_frame:
                    base_from_frame = self._require_transform(base_frame, frame_id, 0)
            return _transform_point(base_from_frame, point) - base_from_camera[:3, 3]

        self._controller.start_look_at(get_direction)

    def _require_transform(self, target_frame: str, source_frame: str, stamp: float) -> Transform:
        """Return the transform at `stamp`, or else the latest."""
        if not target_frame:
            raise GazeCommandError(
                f"frame_id '{source_frame}' is not known to be the camera's optical frame: set camera_frame"
            )
        transform = self._lookup_transform(target_frame, source_frame, stamp) if stamp else None
        if (
            transform is None
            and (transform := self._lookup_transform(target_frame, source_frame, None)) is None
        ):
            raise GazeCommandError(
                f"TF does not connect frame_id '{source_frame}' to the camera's frame '{self.camera_frame}'"
            )
        return transform

    def _get_mounting_key(self) -> object:
        settings = self._controller.settings
        return (
            self.camera_frame,
            settings.base_frame,
            settings.joint_names,
            settings.invert_pan,
            settings.invert_tilt,
        )


def _transform_point(transform: Transform, point: Vector) -> Transform:
    return transform[:3, :3] @ np.asarray(point) + transform[:3, 3]

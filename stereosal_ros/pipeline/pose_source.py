"""The camera's pose at an image's stamp, from TF or from a pose topic. The node and replay share it."""

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.errors import PoseError
from stereosal_ros.geometry.transform_buffer import (
    LateTransformError,
    TransformBuffer,
    TransformLookupError,
    normalize_frame_id,
)
from stereosal_ros.geometry.transforms import Transform, convert_message_to_transform

#: No transform relates the camera to the world frame at the image's stamp.
POSE_MISSING = "pose_missing"
#: The newest transform is too old to be extrapolated to the image's stamp.
POSE_LATE = "pose_late"
#: A transform or pose message is malformed, and was ignored.
INVALID_POSE = "invalid_pose"

#: The frames of the pose topic's private buffer. They appear in messages.
_TOPIC_PARENT, _TOPIC_CHILD = "header.frame_id", "pose_topic"


class PoseLookup(NamedTuple):
    """A 4×4 matrix, or the reason why there is none. Both are None if no pose input is configured."""

    matrix: Transform | None = None
    diagnostic: Diagnostic | None = None
    #: The name of the frame that a camera pose maps to.
    world_frame: str = ""


class _TopicFrames(NamedTuple):
    parent: str
    #: Empty if the message does not name it.
    child: str


class PoseSource:
    """Buffers TF and pose messages of `rclpy` or `rosbags`. Thread-safe; no method waits for a message."""

    def __init__(self, settings: StreamSettings | None = None) -> None:
        self._lock = Lock()
        self._settings = settings or StreamSettings()
        self._tf_buffer = TransformBuffer()
        # Separate, because a robot usually publishes its odometry on TF too, under the same frame names.
        self._topic_buffer = TransformBuffer()
        self._topic_frames: _TopicFrames | None = None
        #: Why the last message was rejected, by the frame or topic that it was for.
        self._last_rejection: tuple[str, Diagnostic] | None = None

    @property
    def settings(self) -> StreamSettings:
        """The source of `world_frame`, `pose_topic` and `pose_frame`. It can be replaced at any time."""
        return self._settings

    @settings.setter
    def settings(self, settings: StreamSettings) -> None:
        with self._lock:
            if settings.pose_topic != self._settings.pose_topic:
                self._topic_frames = self._last_rejection = None
            self._settings = settings

    @property
    def is_enabled(self) -> bool:
        return bool(self._settings.world_frame or self._settings.pose_topic)

    @property
    def world_frame(self) -> str:
        """The frame of the poses: the setting, or else the pose topic's frame_id. Empty if unknown."""
        frames = self._topic_frames
        return normalize_frame_id(self._settings.world_frame) or (frames.parent if frames else "")

    def add_tf_message(self, message: Any, is_static: bool = False) -> Diagnostic | None:
        """Store the valid transforms of a TFMessage, and return a diagnostic if one is malformed."""
        diagnostic = None
        with self._lock:
            for stamped in message.transforms:
                name = f"the transform of '{stamped.child_frame_id}'"
                try:
                    self._tf_buffer.set_transform(
                        stamped.header.frame_id,
                        stamped.child_frame_id,
                        convert_message_to_transform(
                            stamped.transform.translation, stamped.transform.rotation
                        ),
                        None if is_static else get_stamp_ns(stamped.header),
                    )
                    self._clear_rejection(name)
                except PoseError as error:
                    diagnostic = self._record_rejection(name, error)
        return diagnostic

    def add_pose_message(self, message: Any) -> Diagnostic | None:
        """Store an Odometry, PoseStamped or PoseWithCovarianceStamped; return a diagnostic if malformed."""
        pose = getattr(message.pose, "pose", message.pose)
        frame_ids = message.header.frame_id, getattr(message, "child_frame_id", "")
        frames = _TopicFrames(*map(normalize_frame_id, frame_ids))
        with self._lock:
            name = f"the pose on {self._settings.pose_topic}"
            try:
                transform = convert_message_to_transform(pose.position, pose.orientation)
            except PoseError as error:
                return self._record_rejection(name, error)
            self._clear_rejection(name)
            if frames != self._topic_frames:
                self._topic_buffer.clear()
                self._topic_frames = frames
            self._topic_buffer.set_transform(
                _TOPIC_PARENT, _TOPIC_CHILD, transform, get_stamp_ns(message.header)
            )
        return None

    def get_pose(self, frame_id: str, stamp_ns: int) -> PoseLookup:
        """Return the transform from an image's optical frame `frame_id` to `world_frame`, at its stamp."""
        if not self.is_enabled:
            return PoseLookup()
        lookup = self._run_lookup("no camera pose", lambda: self._compute_pose(frame_id, stamp_ns))
        return lookup._replace(world_frame=self.world_frame)

    def lookup_transform(self, target_frame: str, source_frame: str, stamp_ns: int | None) -> PoseLookup:
        """Return the TF transform from `source_frame` to `target_frame`; the newest if `stamp_ns` is None."""
        return self._run_lookup(
            "TF lookup failed", lambda: self._tf_buffer.lookup_transform(target_frame, source_frame, stamp_ns)
        )

    def get_root_frame(self, frame_id: str) -> str:
        """Return the root of the TF tree that contains `frame_id`."""
        with self._lock:
            return self._tf_buffer.get_root_frame(frame_id)

    def clear(self) -> None:
        """Remove all but the static transforms."""
        with self._lock:
            self._tf_buffer.clear()
            self._topic_frames = self._last_rejection = None

    def _compute_pose(self, frame_id: str, stamp_ns: int) -> Transform:
        settings, frames, lookup_tf = self._settings, self._topic_frames, self._tf_buffer.lookup_transform
        if not settings.pose_topic:
            return lookup_tf(settings.world_frame, frame_id, stamp_ns)
        if frames is None:
            raise TransformLookupError(f"no valid message has arrived on pose_topic={settings.pose_topic}")
        parent_from_child = self._topic_buffer.lookup_transform(_TOPIC_PARENT, _TOPIC_CHILD, stamp_ns)
        child_from_camera = lookup_tf(frames.child or settings.pose_frame or frame_id, frame_id, stamp_ns)
        world_from_parent = lookup_tf(self.world_frame, frames.parent or self.world_frame, stamp_ns)
        return world_from_parent @ parent_from_child @ child_from_camera

    def _run_lookup(self, summary: str, compute_transform: Callable[[], Transform]) -> PoseLookup:
        with self._lock:
            try:
                return PoseLookup(compute_transform())
            except TransformLookupError as error:
                code = POSE_LATE if isinstance(error, LateTransformError) else POSE_MISSING
                rejection = f"; {self._last_rejection[1].message}" if self._last_rejection else ""
                return PoseLookup(None, Diagnostic(code, f"{summary}: {error}{rejection}"))

    def _record_rejection(self, name: str, error: PoseError) -> Diagnostic:
        diagnostic = Diagnostic(INVALID_POSE, f"{name} is malformed: {error}")
        self._last_rejection = name, diagnostic
        return diagnostic

    def _clear_rejection(self, name: str) -> None:
        if self._last_rejection and self._last_rejection[0] == name:
            self._last_rejection = None

"""Publishes a recording on the node's input topics, at its recorded rate."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import ImageError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.ros.messages import MESSAGE_FACTORY, try_publish
from stereosal_ros.ros.tools.camera_publisher import DEFAULT_NODE_SETTINGS, CameraPublisher
from stereosal_ros.ros.tools.session import RosError, Session

#: In seconds: for subscribers to discover the player, and between ticks of /clock.
_DISCOVERY_DELAY, _CLOCK_PERIOD = 0.5, 0.01
#: A longer step between stamps is treated as a clock jump.
_MAX_STEP_NS = 10 * NANOSECONDS_PER_SECOND
#: The step from a recording's end to its start, until its own period is known.
_DEFAULT_STEP_NS = NANOSECONDS_PER_SECOND // 30


class RecordedFrame(Protocol):
    """One image of a recording. A depth image is on the right side."""

    @property
    def side(self) -> Side: ...
    @property
    def frame(self) -> Frame: ...
    @property
    def log_time_ns(self) -> int: ...
    @property
    def cameras(self) -> Mapping[Side, CameraModel]: ...
    @property
    def message(self) -> Any: ...


class Player:
    def __init__(
        self,
        session: Session,
        stream: StreamSettings,
        first_frames: Sequence[RecordedFrame],
        rate: float = 1,
        clock: bool = False,
    ) -> None:
        """`first_frames` has each side's first image, left first. `rate` scales the recorded speed."""
        self.sent_count = 0
        self._session, self._rate, self._first_frame = session, rate, first_frames[0]
        topic_names = (
            DEFAULT_NODE_SETTINGS.left_topic,
            DEFAULT_NODE_SETTINGS.depth_topic
            if stream.has_range_image
            else DEFAULT_NODE_SETTINGS.right_topic,
        )
        message_types = [
            CompressedImage if hasattr(recorded_frame.message, "format") else Image
            for recorded_frame in first_frames
        ]
        self._camera = CameraPublisher(session, topics=dict(zip(topic_names, message_types, strict=False)))
        self._clock_publisher = session.node.create_publisher(Clock, "/clock", 1) if clock else None
        self._previous_frame: RecordedFrame | None = None
        self._step_ns, self._stamp_offset_ns, self._due_time = _DEFAULT_STEP_NS, 0, 0.0
        for recorded_frame in first_frames:
            self._update_cameras(recorded_frame)

    def wait_for_subscribers(self, timeout: float) -> bool:
        """Return whether subscribers appeared. Publish camera_info, so that the first pair has it."""
        with suppress(RosError):
            self._session.wait_until(self._camera.has_subscribers, "a subscriber", timeout)
            self._session.spin_for(_DISCOVERY_DELAY)
            self._camera.publish_frame(
                self._first_frame.frame.stamp_ns, frame_id=self._first_frame.frame.frame_id
            )
            self._session.spin_for(_DISCOVERY_DELAY)
        return self._camera.has_subscribers()

    def play_frames(
        self, recorded_frames: Iterable[RecordedFrame], on_error: Callable[[ImageError], object]
    ) -> None:
        """Publish each frame once. On another call, time jumps back as in `ros2 bag play --loop`."""
        left_count = 0
        for recorded_frame in recorded_frames:
            try:
                view = (
                    recorded_frame.frame.decode()
                    if recorded_frame.message is None
                    else _convert_to_rclpy(recorded_frame.message)
                )
            except ImageError as error:
                on_error(error)
                continue
            self._update_cameras(recorded_frame)
            if recorded_frame.side == "left":
                self._sleep_until_due(recorded_frame, is_first=left_count == 0)
                left_count += 1
                self.sent_count += 1
            views = (view,) if recorded_frame.side == "left" else (None, view)
            self._camera.publish_frame(
                recorded_frame.frame.stamp_ns + self._stamp_offset_ns,
                *views,
                frame_id=recorded_frame.frame.frame_id,
            )
        if left_count == 1:  # The node drops a repeated stamp, so a single image gets increasing stamps.
            self._stamp_offset_ns += self._step_ns

    @property
    def unsent_count(self) -> int:
        return self._camera.unsent_count

    def wait_for_acknowledgments(self) -> None:
        self._camera.wait_for_acknowledgments()

    def _update_cameras(self, recorded_frame: RecordedFrame) -> None:
        left, right = self._camera.cameras
        self._camera.cameras = StereoCameraModel(
            recorded_frame.cameras.get("left", left), recorded_frame.cameras.get("right", right)
        )

    def _sleep_until_due(self, recorded_frame: RecordedFrame, is_first: bool) -> None:
        previous_frame, self._previous_frame = self._previous_frame, recorded_frame
        if previous_frame and not is_first:
            self._step_ns = recorded_frame.frame.stamp_ns - previous_frame.frame.stamp_ns
            if not 0 < self._step_ns <= _MAX_STEP_NS:
                self._step_ns = min(
                    max(0, recorded_frame.log_time_ns - previous_frame.log_time_ns), _MAX_STEP_NS
                )
        # A player that has fallen behind doesn't catch up in a burst.
        self._due_time = max(
            self._due_time + self._step_ns / NANOSECONDS_PER_SECOND / self._rate, time.monotonic()
        )
        stamp_ns = recorded_frame.frame.stamp_ns + self._stamp_offset_ns
        while (remaining_time := self._due_time - time.monotonic()) > 0:
            if not is_first:
                self._publish_clock(stamp_ns - round(remaining_time * self._rate * NANOSECONDS_PER_SECOND))
            time.sleep(min(remaining_time, _CLOCK_PERIOD))
        self._publish_clock(stamp_ns)

    def _publish_clock(self, now_ns: int) -> None:
        if self._clock_publisher:
            try_publish(
                self._clock_publisher, Clock(clock=MESSAGE_FACTORY.create_header(max(0, now_ns), "").stamp)
            )


def _convert_to_rclpy(message: Any) -> Any:
    """Convert a bag's image message to an rclpy message without a header."""
    data = MESSAGE_FACTORY.create_byte_array(np.frombuffer(message.data, np.uint8))
    if hasattr(message, "format"):
        return CompressedImage(format=message.format, data=data)
    layout = {name: int(getattr(message, name)) for name in ("height", "width", "is_bigendian", "step")}
    return Image(encoding=message.encoding, data=data, **layout)

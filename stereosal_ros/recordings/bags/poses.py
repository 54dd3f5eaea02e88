"""Feeds a bag's TF and pose messages to a `PoseSource`, in step with its images."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.geometry.transform_buffer import MAX_INTERPOLATION_GAP_NS
from stereosal_ros.pipeline.pose_source import PoseLookup, PoseSource
from stereosal_ros.recordings.bags.reader import BagReader
from stereosal_ros.recordings.base import PoseReader, RecordedFrame
from stereosal_ros.recordings.stream_names import format_names

TF_TYPE = "tf2_msgs/msg/TFMessage"
POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)


class BagPoseReader(PoseReader):
    """Unlike the node, it reads ahead, so a transform that was logged after its image is not late."""

    def __init__(self, bag: BagReader, settings: StreamSettings, notes: list[str]) -> None:
        self._pose_source = pose_source = PoseSource(settings)
        self._cursors = []
        if topic := find_topic(bag, "tf_static", (TF_TYPE,)):
            add_static_message = partial(pose_source.add_tf_message, is_static=True)
            messages = list(bag.iter_messages(topic))
            # Each frame's first static transform also applies to the time before it was logged.
            for _, message in reversed(messages):
                add_static_message(message)
            self._cursors.append(MessageCursor(iter(messages), add_static_message, lookahead_ns=None))
        if topic := find_topic(bag, "tf", (TF_TYPE,)):
            self._cursors.append(MessageCursor(bag.iter_messages(topic), pose_source.add_tf_message))
        if topic := find_topic(bag, settings.pose_topic, POSE_TYPES):
            self._cursors.append(MessageCursor(bag.iter_messages(topic), pose_source.add_pose_message))
        elif settings.pose_topic:
            candidates = format_names(list_topics(bag, POSE_TYPES)) or "none"
            note = f"pose_topic={settings.pose_topic} matches no single pose topic: the bag has {candidates}"
            notes += [] if note in notes else [note]

    def read_pose(self, recorded: RecordedFrame) -> PoseLookup:
        for cursor in self._cursors:
            cursor.advance_to(recorded.frame.stamp_ns, recorded.log_time_ns)
        return self._pose_source.get_pose(recorded.frame.frame_id, recorded.frame.stamp_ns)


class MessageCursor:
    """Passes the messages of one TF or pose topic to `on_message`, up to `lookahead_ns` after each image.

    With `lookahead_ns=None`, only the log times count, as for static transforms.
    """

    def __init__(
        self,
        messages: Iterator[tuple[int, Any]],
        on_message: Callable[[Any], object],
        lookahead_ns: int | None = MAX_INTERPOLATION_GAP_NS,
    ) -> None:
        self._messages, self._on_message, self._lookahead_ns = messages, on_message, lookahead_ns
        self._next_message = next(messages, None)
        self._last_stamps_ns: dict[str, int] = {}
        self._last_image_stamp_ns = 0

    def advance_to(self, image_stamp_ns: int, image_log_time_ns: int) -> None:
        if image_stamp_ns < self._last_image_stamp_ns:
            self._last_stamps_ns.clear()
        self._last_image_stamp_ns = image_stamp_ns
        while self._next_message:
            log_time_ns, message = self._next_message
            stamps_ns = _get_stamps_by_frame(message)
            if log_time_ns > image_log_time_ns:
                # A message after a time jump would clear the history that the earlier images still need.
                follows_time_jump = any(
                    stamp_ns < self._last_stamps_ns.get(frame, 0) for frame, stamp_ns in stamps_ns.items()
                )
                # The topic may have been logged much later than the images, or be stamped by another clock.
                lead_ns = min(
                    [
                        log_time_ns - image_log_time_ns,
                        *(stamp_ns - image_stamp_ns for stamp_ns in stamps_ns.values()),
                    ]
                )
                if self._lookahead_ns is None or follows_time_jump or lead_ns > self._lookahead_ns:
                    return
            self._on_message(message)
            self._last_stamps_ns.update(stamps_ns)
            self._next_message = next(self._messages, None)


def list_topics(bag: BagReader, message_types: tuple[str, ...]) -> list[str]:
    return [topic for topic, message_type in bag.message_types.items() if message_type in message_types]


def find_topic(bag: BagReader, name: str, message_types: tuple[str, ...]) -> str | None:
    """Return the topic `name`, or else the only one that has this name in a namespace."""
    topics, suffix = list_topics(bag, message_types), "/" + name.strip("~/")
    matches = [suffix] if suffix in topics else [topic for topic in topics if topic.endswith(suffix)]
    return matches[0] if len(matches) == 1 else None


def _get_stamps_by_frame(message: Any) -> dict[str, int]:
    return {
        getattr(stamped, "child_frame_id", ""): get_stamp_ns(stamped.header)
        for stamped in getattr(message, "transforms", [message])
    }

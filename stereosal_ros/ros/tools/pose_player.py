"""Publishes a bag's TF and pose topics in step with its images."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.poses import POSE_TYPES, TF_TYPE, MessageCursor, list_topics
from stereosal_ros.recordings.bags.reader import get_typestore
from stereosal_ros.recordings.bags.recording import BagRecording
from stereosal_ros.recordings.base import RecordedFrame, Recording
from stereosal_ros.ros.messages import get_message_class, try_publish
from stereosal_ros.ros.tools.session import Session

#: Poses are published this far ahead of the images, so that the node can interpolate at 5 Hz and above.
_LOOKAHEAD_NS = 250_000_000
#: As in tf2's broadcaster.
_QUEUE_DEPTH = 100


class PosePlayer:
    """Publishes the topics under their recorded names.

    Raises:
        SourceError: `recording` is not a bag, or has no TF or pose topic.
    """

    def __init__(self, session: Session, recording: Recording) -> None:
        if not (
            isinstance(recording, BagRecording)
            and (topics := list_topics(recording.bag, (TF_TYPE, *POSE_TYPES)))
        ):
            raise SourceError("--publish-poses needs a bag with TF, Odometry or PoseStamped messages")
        self._bag, self._publishers = recording.bag, {}
        #: One message for each topic whose message package is not installed.
        self.notes: list[str] = []
        for topic in topics:
            try:
                message_class = get_message_class(self._bag.message_types[topic])
            except ImportError as error:
                self.notes.append(f"{topic} is not published, because {error.name} is not installed")
                continue
            durability = DurabilityPolicy.TRANSIENT_LOCAL if _is_static(topic) else DurabilityPolicy.VOLATILE
            qos = QoSProfile(depth=_QUEUE_DEPTH, durability=durability)
            self._publishers[topic] = session.node.create_publisher(message_class, topic, qos)
        for topic in filter(_is_static, self._publishers):
            for _, message in self._bag.iter_messages(topic):
                self._publish_message(topic, message)

    def iter_with_poses(self, frames: Iterable[RecordedFrame]) -> Iterator[RecordedFrame]:
        """Yield `frames`, and publish the poses up to each left frame before it."""
        cursors = [
            MessageCursor(
                self._bag.iter_messages(topic), partial(self._publish_message, topic), _LOOKAHEAD_NS
            )
            for topic in self._publishers
            if not _is_static(topic)
        ]
        for recorded in frames:
            for cursor in cursors if recorded.side == "left" else ():
                cursor.advance_to(recorded.frame.stamp_ns, recorded.log_time_ns)
            yield recorded

    def _publish_message(self, topic: str, message: Any) -> None:
        # rclpy publishes serialized messages, so a `rosbags` message needs no conversion.
        try_publish(
            self._publishers[topic], bytes(get_typestore().serialize_cdr(message, message.__msgtype__))
        )


def _is_static(topic: str) -> bool:
    return topic.endswith("/tf_static")

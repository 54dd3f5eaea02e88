"""Writes the node's output topics as a ROS 2 bag."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from rosbags import rosbag2
from rosbags.interfaces import Connection
from rosbags.typesys import get_types_from_msg

from stereosal_ros.offline.writers.base import Writer
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.topics import TOPICS, MessageFactory
from stereosal_ros.recordings.bags.reader import get_typestore

NODE_NAME = "/stereosal"
#: The last version of metadata.yaml whose QoS profile syntax Humble reads.
BAG_FORMAT_VERSION: Final = 8
#: The size of the chunk buffer in `rosbags`.
CHUNK_BYTES = 1 << 20
INDEX_BYTES_PER_CHUNK = 256

#: The fields of the vision_msgs types in Humble and later. rosbags does not include that package.
_VISION_MESSAGE_FIELDS = {
    "ObjectHypothesis": ("string class_id", "float64 score"),
    "ObjectHypothesisWithPose": ("ObjectHypothesis hypothesis", "geometry_msgs/PoseWithCovariance pose"),
    "BoundingBox3D": ("geometry_msgs/Pose center", "geometry_msgs/Vector3 size"),
    "Detection3D": (
        "std_msgs/Header header",
        "ObjectHypothesisWithPose[] results",
        "BoundingBox3D bbox",
        "string id",
    ),
    "Detection3DArray": ("std_msgs/Header header", "Detection3D[] detections"),
}
get_typestore().register(
    {
        type_name: definition
        for name, fields in _VISION_MESSAGE_FIELDS.items()
        for type_name, definition in get_types_from_msg("\n".join(fields), f"vision_msgs/msg/{name}").items()
    }
)

MESSAGE_FACTORY = MessageFactory(get_typestore().types.__getitem__, numpy_arrays=True)


class BagWriter(Writer):
    """Uses MCAP, which stays readable when truncated. SQLite would lose its single transaction."""

    def __init__(self, directory: Path, topic_names: Sequence[str]) -> None:
        self._bag = rosbag2.Writer(
            directory, version=BAG_FORMAT_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP
        )
        self._bag.open()
        self._topic_names = topic_names
        self._connections: dict[str, Connection] = {}
        self._byte_count = 0

    def write(self, output: PipelineOutput) -> None:
        previous_byte_count = self._byte_count
        for name in self._topic_names:
            if (message := TOPICS[name].build_message(output, MESSAGE_FACTORY)) is not None:
                self._write_message(f"{NODE_NAME}/{name}", message, output.stamp_ns)
        index_bytes = self._byte_count // CHUNK_BYTES * INDEX_BYTES_PER_CHUNK
        self.reserved_bytes = self._byte_count - previous_byte_count + 2 * CHUNK_BYTES + index_bytes

    def close(self) -> None:
        try:
            self._bag.close()
        finally:
            with suppress(OSError):
                self._bag.abort()

    def _write_message(self, topic: str, message: Any, log_time_ns: int) -> None:
        message_type, typestore = message.__msgtype__, get_typestore()
        if topic not in self._connections:
            self._connections[topic] = self._bag.add_connection(topic, message_type, typestore=typestore)
        data = typestore.serialize_cdr(message, message_type)
        self._bag.write(self._connections[topic], max(0, log_time_ns), data)
        self._byte_count += len(data)

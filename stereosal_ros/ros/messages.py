"""Creates and publishes rclpy messages."""

import struct
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from stereosal_ros.pipeline.topics import TOPICS, MessageFactory

#: The start of a message with a header, in little-endian CDR: the encapsulation, sec and nanosec.
SERIALIZED_STAMP = struct.Struct("<4xiI")


@cache
def get_message_class(type_name: str) -> Any:
    """Return the class for a type name such as "sensor_msgs/msg/Image"."""
    package, _, class_name = type_name.rpartition("/")
    return getattr(import_module(package.replace("/", ".")), class_name)


def get_type_name(message_class: Any) -> str:
    """The inverse of `get_message_class`."""
    return f"{message_class.__module__.partition('.')[0]}/msg/{message_class.__name__}"


MESSAGE_FACTORY = MessageFactory(get_message_class)
#: `TOPICS`, without the optional ones whose message package is not installed.
INSTALLED_TOPICS = {
    name: topic
    for name, topic in TOPICS.items()
    if not topic.is_optional or find_spec(topic.type.partition("/")[0])
}


def create_ray_message(stamp_ns: int, frame_id: str, direction: Any) -> Any:
    """Return a Vector3Stamped."""
    header = MESSAGE_FACTORY.create_header(stamp_ns, frame_id)
    vector = MESSAGE_FACTORY.create_xyz("geometry_msgs/Vector3", direction)
    return MESSAGE_FACTORY.create("geometry_msgs/Vector3Stamped", header=header, vector=vector)


def get_xyz(vector: Any) -> tuple[float, float, float]:
    """Return the coordinates of a Point or Vector3."""
    return vector.x, vector.y, vector.z


def try_publish(publisher: Any, message: Any) -> bool:
    """Return whether the middleware accepted `message`. Under overload, Fast DDS times out after 0.1 s."""
    try:
        publisher.publish(message)
    except RuntimeError:
        return False
    return True

"""Validates the topic names among a node's settings."""

from rclpy.exceptions import InvalidTopicNameException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node

from stereosal_ros.common.settings import Settings
from stereosal_ros.errors import SettingsError


def validate_topic_names(node: Node, settings: Settings) -> None:
    """Raise SettingsError for an invalid `*_topic`. One may be empty only if it is so by default."""
    for name, topic in settings:
        if name.endswith("_topic") and topic != type(settings).model_fields[name].default:
            try:
                expand_topic_name(topic, node.get_name(), node.get_namespace())
            except (InvalidTopicNameException, ValueError, RuntimeError):
                raise SettingsError(f"{name}={topic!r} is not a valid topic name") from None

"""The node's output topics."""

from geometry_msgs.msg import Vector3Stamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.ros.messages import (
    INSTALLED_TOPICS,
    MESSAGE_FACTORY,
    create_ray_message,
    get_message_class,
    try_publish,
)
from stereosal_ros.target import Vector

#: Outputs are reliable, which suits every subscriber, and keep this many messages for a slow one.
_QUEUE_DEPTH = 10


class OutputPublishers:
    """Publishes `TOPICS`, and two topics for the gaze node: `~/recall_direction` and `~/camera_frame`."""

    def __init__(self, node: Node) -> None:
        # Images go first. In Fast DDS's shared memory they would overwrite unread small messages, and a
        # subscriber that lost one receives nothing more on that topic for `_QUEUE_DEPTH` frames.
        topics = sorted(INSTALLED_TOPICS.items(), key=lambda item: not item[1].type.endswith("Image"))
        self._publishers = {
            topic: node.create_publisher(get_message_class(topic.type), f"~/{name}", _QUEUE_DEPTH)
            for name, topic in topics
        }
        self._recall_publisher = node.create_publisher(Vector3Stamped, "~/recall_direction", _QUEUE_DEPTH)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._frame_publisher = node.create_publisher(String, "~/camera_frame", latched)
        self._frame_id: str | None = None

    @property
    def has_head(self) -> bool:
        """Whether a node subscribes to `~/recall_direction`."""
        return self._recall_publisher.get_subscription_count() > 0

    def publish_output(self, output: PipelineOutput, recall_direction: Vector | None) -> int:
        """Publish the topics that have subscribers. Return how many messages the middleware rejected."""
        if output.frame_id != self._frame_id and try_publish(
            self._frame_publisher, String(data=output.frame_id)
        ):
            self._frame_id = output.frame_id
        unsent_count = 0
        for topic, publisher in self._publishers.items():
            if publisher.get_subscription_count() and (
                message := topic.build_message(output, MESSAGE_FACTORY)
            ):
                unsent_count += not try_publish(publisher, message)
        if recall_direction is not None:
            ray = create_ray_message(output.stamp_ns, output.frame_id, recall_direction)
            unsent_count += not try_publish(self._recall_publisher, ray)
        return unsent_count

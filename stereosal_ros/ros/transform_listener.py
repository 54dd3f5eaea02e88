"""Feeds /tf, /tf_static and a pose topic to a `PoseSource`."""

from functools import partial
from importlib.util import find_spec

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.pipeline.pose_source import PoseSource
from stereosal_ros.ros.adaptive_subscription import AdaptiveSubscription
from stereosal_ros.ros.messages import get_message_class

#: tf2_msgs is optional, because PyPI has no build of it.
HAS_TF = find_spec("tf2_msgs") is not None
MISSING_TF_HINT = "" if HAS_TF else "; /tf is not read, because the ROS package tf2_msgs is not installed"

#: Covers 0.2 s, the longest interval between two reads, at 1 kHz.
_QUEUE_DEPTH = 200


class TransformListener:
    """Messages stay in the middleware's queue until `take_messages`, so unused TF traffic costs no Python."""

    def __init__(self, node: Node) -> None:
        self.poses = PoseSource()
        self._node = node
        self._subscriptions: dict[str, AdaptiveSubscription] = {}
        self._pose_topic = ""
        for topic, is_static in (("/tf_static", True), ("/tf", False)) if HAS_TF else ():
            self._subscriptions[topic] = AdaptiveSubscription(
                node,
                [get_message_class("tf2_msgs/msg/TFMessage")],
                [topic],
                partial(self.poses.add_tf_message, is_static=is_static),
                depth=_QUEUE_DEPTH,
                latched=is_static,
                on_demand=True,
            )

    def apply_settings(self, settings: StreamSettings) -> None:
        """Apply `world_frame`, `pose_frame` and `pose_topic`."""
        self.poses.settings, topic = settings, settings.pose_topic
        if topic == self._pose_topic:
            return
        self._pose_topic = topic
        if previous := self._subscriptions.pop("pose_topic", None):
            previous.destroy_subscription()
        if topic:
            message_types = [Odometry, PoseStamped, PoseWithCovarianceStamped]
            self._subscriptions["pose_topic"] = AdaptiveSubscription(
                self._node,
                message_types,
                [topic],
                self.poses.add_pose_message,
                depth=_QUEUE_DEPTH,
                on_demand=True,
            )

    def refresh_profiles(self) -> None:
        for subscription in self._subscriptions.values():
            subscription.refresh_profile()

    def take_messages(self) -> None:
        """Pass the queued messages to `poses`, without waiting for any."""
        for subscription in self._subscriptions.values():
            for _ in range(_QUEUE_DEPTH):
                if not subscription.take_message():
                    break

"""A subscription that adapts to its publishers.

No fixed QoS works: a reliable subscriber receives nothing from a best-effort camera, and a best-effort one
loses many of a reliable camera's large images. Humble has neither BEST_AVAILABLE nor matched events, so the
graph is polled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Its defining module was renamed after Humble; this module exports it in every release.
from rclpy.subscription import SubscriptionEventCallbacks

from stereosal_ros.ros.executor import take_message
from stereosal_ros.ros.messages import get_type_name

POLL_PERIOD = 0.2


@dataclass(frozen=True)
class PublisherProfile:
    """The message type and the strictest QoS that all publishers of a topic support."""

    topic: str
    message_type: Any
    reliable: bool = True
    latched: bool = False


class _ManualTakeCallbackGroup(ReentrantCallbackGroup):
    """The executor doesn't wait on this group's subscriptions."""

    def can_execute(self, _: object) -> bool:
        return False


class AdaptiveSubscription:
    """Subscribes to the first of `topics` that is published as one of `message_types`.

    Call `refresh_profile` every `POLL_PERIOD` seconds.
    """

    def __init__(
        self,
        node: Node,
        message_types: Sequence[Any],
        topics: Sequence[str],
        callback: Callable[[Any], object],
        *,
        depth: int = 5,
        latched: bool = False,
        on_demand: bool = False,
        raw: bool = False,
    ) -> None:
        """With `latched`, also receive a transient-local message that predates the subscription.

        With `on_demand`, messages don't wake the executor and stay queued until `take_message`.
        With `raw`, `callback` gets the serialized bytes.
        """
        self._node, self._topics, self._callback = node, topics, callback
        self._message_types = {get_type_name(message_type): message_type for message_type in message_types}
        self._depth, self._latched, self._raw = depth, latched, raw
        self._callback_group = _ManualTakeCallbackGroup() if on_demand else None
        profile = self._find_publisher_profile()
        self.has_publisher = profile is not None
        self._create_subscription(profile or PublisherProfile(topics[0], message_types[0]))

    @property
    def topic(self) -> str:
        """The resolved topic name."""
        return self._subscription.topic_name

    def refresh_profile(self) -> None:
        profile = self._find_publisher_profile()
        self.has_publisher = profile is not None
        if profile and profile != self._profile:
            self.destroy_subscription()
            self._create_subscription(profile)

    def take_message(self) -> bool:
        """Pass the oldest queued message to the callback. Return whether there was one."""
        return take_message(self._subscription)

    def destroy_subscription(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _find_publisher_profile(self) -> PublisherProfile | None:
        for topic in self._topics:
            publishers = self._node.get_publishers_info_by_topic(topic)
            for type_name, message_type in self._message_types.items():
                if qos_profiles := [
                    publisher.qos_profile for publisher in publishers if publisher.topic_type == type_name
                ]:
                    reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in qos_profiles)
                    latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in qos_profiles)
                    return PublisherProfile(topic, message_type, reliable, latched and self._latched)
        return None

    def _create_subscription(self, profile: PublisherProfile) -> None:
        self._profile = profile
        qos = QoSProfile(
            depth=self._depth,
            reliability=ReliabilityPolicy.RELIABLE if profile.reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if profile.latched else DurabilityPolicy.VOLATILE,
        )
        self._subscription = self._node.create_subscription(
            profile.message_type,
            profile.topic,
            lambda message: self._callback(message),
            qos,
            callback_group=self._callback_group,
            raw=self._raw,
            # The default callbacks warn of a QoS mismatch that the next refresh fixes.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )

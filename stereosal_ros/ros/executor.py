"""A single-threaded executor with a short path for subscriptions.

rclpy's own executor rebuilds its wait set in Python twice for each message, which holds the GIL for about
1 ms with this node's services and QoS events. Its C++ EventsExecutor is not in Humble.
"""

import time
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND

#: In seconds: how often rclpy's executor runs at least, for the QoS events, which only log warnings.
_EVENT_PERIOD = 1.0
#: In seconds. Fast DDS can report a subscription as ready while it has no message to take, if images are
#: being resent. Without a delay, the loop would spin and take the GIL from the worker.
_RETRY_DELAY = 0.001


class NodeExecutor:
    """Serves subscriptions and guard conditions, and leaves timers, services and clients to rclpy.

    The node's entities must be created and destroyed on the thread that spins.
    """

    def __init__(self, node: Node) -> None:
        self._context = node.context
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        node.create_guard_condition(lambda: None)  # rcl rejects a wait set that is empty.
        self._next_event_time = 0.0

    def spin_once(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for work, and run it. A callback's exception propagates."""
        subscriptions, guards, has_other_work = self._wait_for_work(timeout)
        for guard in guards:
            guard.callback()
        has_message = False
        for subscription in subscriptions:
            if subscription in self._list_entities("subscriptions"):  # A callback may have destroyed it.
                has_message |= take_message(subscription)
        if subscriptions and not has_message:
            time.sleep(_RETRY_DELAY)
        if has_other_work or time.monotonic() >= self._next_event_time:
            self._next_event_time = time.monotonic() + _EVENT_PERIOD
            self._executor.spin_once(timeout_sec=0)

    def shutdown(self) -> None:
        self._executor.shutdown()

    def _list_entities(self, kind: str) -> list[Any]:
        """`kind` is a property of Node. Other nodes can be added through `node.executor`."""
        return [entity for node in self._executor.get_nodes() for entity in getattr(node, kind)]

    def _wait_for_work(self, timeout: float) -> tuple[list[Any], list[Any], bool]:
        """Return the ready subscriptions and guard conditions, and whether any other entity is ready."""
        subscriptions = [
            each for each in self._list_entities("subscriptions") if each.callback_group.can_execute(each)
        ]
        guards, timers, clients, services = map(
            self._list_entities, ("guards", "timers", "clients", "services")
        )
        entity_counts = map(len, (subscriptions, guards, timers, clients, services))
        wait_set = rclpy_implementation.WaitSet(*entity_counts, 0, self._context.handle)
        for add_entity, entities in (
            (wait_set.add_subscription, subscriptions),
            (wait_set.add_guard_condition, guards),
            (wait_set.add_timer, timers),
            (wait_set.add_client, clients),
            (wait_set.add_service, services),
        ):
            for entity in entities:
                add_entity(entity.handle)
        wait_set.wait(round(timeout * NANOSECONDS_PER_SECOND))
        return (
            [each for index, each in enumerate(subscriptions) if wait_set.is_ready("subscription", index)],
            [each for index, each in enumerate(guards) if wait_set.is_ready("guard_condition", index)],
            any(map(wait_set.get_ready_entities, ("timer", "client", "service"))),
        )


def take_message(subscription: Any) -> bool:
    """Pass the oldest queued message to the subscription's callback. Return whether there was one."""
    with subscription.handle:
        message_and_info = subscription.handle.take_message(subscription.msg_type, subscription.raw)
    if message_and_info:
        subscription.callback(message_and_info[0])
    return bool(message_and_info)

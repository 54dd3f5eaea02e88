"""Publishes the head's commands in the form that its ros2_control controller requires."""

import math
import time
from collections.abc import Mapping
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from stereosal_ros.control.command_generator import Command
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.ros.messages import try_publish

#: Seconds to wait for a position controller's joint order, before pan and tilt are assumed.
_QUERY_TIMEOUT = 2.0
#: In radians. Within this error another joint keeps its set point, so that it does not sag under load.
_HOLD_TOLERANCE = 0.05


class _ControllerQuery:
    """Reads the parameter `joints` of a node that subscribes to the commands."""

    def __init__(self, node: Node, controller_name: str) -> None:
        self.client = node.create_client(GetParameters, f"{controller_name}/get_parameters")
        #: None until there is a response; empty if the node has no such parameter.
        self.joints: tuple[str, ...] | None = None
        self._start_time = time.monotonic()
        self._future: Any = None

    @property
    def is_pending(self) -> bool:
        return self.joints is None and time.monotonic() - self._start_time < _QUERY_TIMEOUT

    def send_request(self) -> None:
        """Repeat the request until it is answered: a server drops a response during discovery."""
        if self.joints is None and self.client.service_is_ready():
            if self._future:
                self.client.remove_pending_request(self._future)
            self._future = self.client.call_async(GetParameters.Request(names=["joints"]))
            self._future.add_done_callback(self._on_response)

    def _on_response(self, future: Any) -> None:
        self.joints = tuple(name for value in future.result().values for name in value.string_array_value)


class CommandPublisher:
    """Call `refresh_controllers` regularly. `settings` may be replaced if the topic stays the same."""

    def __init__(self, node: Node, settings: GazeSettings) -> None:
        self.settings, self._node = settings, node
        message_type = Float64MultiArray if settings.position_topic else JointTrajectory
        self.publisher = node.create_publisher(
            message_type, settings.position_topic or settings.trajectory_topic, 1
        )
        self._queries: dict[str, _ControllerQuery] = {}
        self._held_positions: dict[str, float] = {}

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints of a command, in the controller's order."""
        reported = (query.joints for query in self._queries.values() if query.joints)
        return self.settings.controller_joints or next(reported, self.settings.joint_names)

    def refresh_controllers(self) -> None:
        subscriptions = self._node.get_subscriptions_info_by_topic(self.publisher.topic_name)
        names = {
            f"{info.node_namespace.rstrip('/')}/{info.node_name}"
            for info in subscriptions
            # The middleware's placeholder for a node that it has not discovered yet.
            if "_UNKNOWN_" not in info.node_name
        }
        for name in self._queries.keys() - names:
            self._node.destroy_client(self._queries.pop(name).client)
        for name in names:
            if name not in self._queries:
                self._queries[name] = _ControllerQuery(self._node, name)
            self._queries[name].send_request()

    def update_held_positions(self, positions: Mapping[str, float]) -> None:
        for name, position in positions.items():
            if (
                math.isfinite(position)
                and abs(position - self._held_positions.get(name, math.inf)) > _HOLD_TOLERANCE
            ):
                self._held_positions[name] = position

    def diagnose_joints(self) -> str | None:
        """Return why no valid command can be built, if so."""
        names, head_joints = self.joint_names, self.settings.joint_names
        if not set(head_joints) <= set(names):
            return (
                f"the controller's joints ({', '.join(names)}) don't include {' and '.join(head_joints)}: "
                "check pan_joint, tilt_joint and controller_joints"
            )
        if missing := [name for name in names if name not in (*head_joints, *self._held_positions)]:
            return (
                f"the controller also needs {', '.join(missing)}, whose position is not in the joint states"
            )
        return None

    def publish_command(self, command: Command) -> None:
        if self.diagnose_joints():
            return
        positions_by_name = self._held_positions | dict(
            zip(self.settings.joint_names, command.position, strict=True)
        )
        positions = [positions_by_name[name] for name in self.joint_names]
        if not self.settings.position_topic:
            duration = Duration(seconds=command.duration).to_msg()
            # The header's stamp stays zero, which to a trajectory controller means "start now".
            points = [JointTrajectoryPoint(positions=positions, time_from_start=duration)]
            try_publish(self.publisher, JointTrajectory(joint_names=list(self.joint_names), points=points))
        elif self._is_joint_order_known():
            try_publish(self.publisher, Float64MultiArray(data=positions))

    def destroy_entities(self) -> None:
        self._node.destroy_publisher(self.publisher)
        for query in self._queries.values():
            self._node.destroy_client(query.client)

    def _is_joint_order_known(self) -> bool:
        """A Float64MultiArray has no names, so a guessed order could move the wrong joint."""
        queries = self._queries.values()
        if self.settings.controller_joints or any(query.joints for query in queries):
            return True
        return bool(queries) and not any(query.is_pending for query in queries)

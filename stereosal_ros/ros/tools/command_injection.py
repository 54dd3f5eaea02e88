"""Sends the node's commands and parameter changes while a camera runs, and verifies their effects."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped, Vector3Stamped
from numpy.typing import NDArray
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import UInt32
from std_srvs.srv import SetBool, Trigger

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, get_stamp_ns
from stereosal_ros.pipeline.target_fields import TARGET_CLOUD_DTYPE
from stereosal_ros.ros.messages import MESSAGE_FACTORY, create_ray_message
from stereosal_ros.ros.tools.fault_injection import SimulatedCamera

#: The records of one `~/targets` message.
Targets = NDArray[np.void]

#: In seconds: the time that a command has to take effect, and the time for which it is then verified.
_SETTLING_DURATION = _OBSERVATION_DURATION = 1.0
#: The node parameter that ends an inhibition before the next command.
INHIBIT_DURATION = _SETTLING_DURATION + _OBSERVATION_DURATION + 0.5
_COMMAND_TYPES = {
    "focus": PointStamped,
    "focus_id": UInt32,
    "inhibit": Vector3Stamped,
    "inhibit_id": UInt32,
    "bias": Image,
}


class NodeCommander:
    """A client of the saliency node, which receives the frames of `camera`."""

    def __init__(self, camera: SimulatedCamera) -> None:
        self.camera, self.session = camera, camera.session
        self._clouds = self.session.collect_messages(PointCloud2, "stereosal/targets")
        self._publishers = {
            name: self.session.node.create_publisher(message_type, f"stereosal/{name}", 10)
            for name, message_type in _COMMAND_TYPES.items()
        }

    def publish_command(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)

    def observe_targets(self) -> list[Targets]:
        """Publish frames, and return the targets of those after `_SETTLING_DURATION`."""
        self.camera.publish_frames(_SETTLING_DURATION)
        start_ns = self.camera.stamp_ns
        self._clouds.clear()
        self.camera.publish_frames(_OBSERVATION_DURATION)
        return [
            np.frombuffer(cloud.data, TARGET_CLOUD_DTYPE)
            for cloud in self._clouds
            if start_ns < get_stamp_ns(cloud.header) <= self.camera.stamp_ns
        ]

    def get_last_target(self) -> tuple[Any, np.void] | None:
        """Return the header and the last record of the latest `~/targets` message that has any."""
        cloud = next((cloud for cloud in reversed(self._clouds) if cloud.width), None)
        return cloud and (cloud.header, np.frombuffer(cloud.data, TARGET_CLOUD_DTYPE)[-1])


def _focus_on_id(commander: NodeCommander, _header: Any, target: np.void) -> bool:
    commander.publish_command("focus_id", UInt32(data=int(target["id"])))
    frames = commander.observe_targets()
    commander.publish_command("focus_id", UInt32(data=0))
    return bool(frames) and all(target["id"] not in targets["id"][1:] for targets in frames)


def _focus_on_point(commander: NodeCommander, header: Any, target: np.void) -> bool:
    """Which object is nearest to the point can change, so only the node's output is verified."""

    def publish_point(*coordinates: float) -> None:
        point = MESSAGE_FACTORY.create_xyz("geometry_msgs/Point", coordinates)
        commander.publish_command("focus", PointStamped(header=header, point=point))

    publish_point(*(target[axis] for axis in "xyz"))
    frames = commander.observe_targets()
    publish_point(math.nan, 0, 0)
    return any(map(len, frames))


def _inhibit_id(commander: NodeCommander, _header: Any, target: np.void) -> bool:
    commander.publish_command("inhibit_id", UInt32(data=int(target["id"])))
    return _is_target_absent(commander, target)


def _inhibit_ray(commander: NodeCommander, header: Any, target: np.void) -> bool:
    ray = [target[f"direction_{axis}"] for axis in "xyz"]
    commander.publish_command("inhibit", create_ray_message(get_stamp_ns(header), header.frame_id, ray))
    return _is_target_absent(commander, target)


def _is_target_absent(commander: NodeCommander, target: np.void) -> bool:
    frames = commander.observe_targets()
    return bool(frames) and all(target["id"] not in targets["id"] for targets in frames)


def _send_bias_and_invalid_focus(commander: NodeCommander, header: Any, _target: np.void) -> bool:
    commander.publish_command("bias", MESSAGE_FACTORY.create_image(header, 255 * np.eye(8, dtype=np.uint8)))
    commander.publish_command("focus", PointStamped(header=MESSAGE_FACTORY.create_header(1, "no_such_frame")))
    return any(map(len, commander.observe_targets()))


def _disable_node(commander: NodeCommander, *_: object) -> bool:
    commander.session.call_service(SetBool, "stereosal/enable", data=False)
    frames = commander.observe_targets()
    commander.session.call_service(SetBool, "stereosal/enable", data=True)
    return not frames


def _reset_node(commander: NodeCommander, *_: object) -> bool:
    reset_ns = commander.camera.stamp_ns
    commander.session.call_service(Trigger, "stereosal/reset")
    frames = commander.observe_targets()
    # Pairs that were sent before the reset can arrive after it.
    max_age = (commander.camera.stamp_ns - reset_ns) / NANOSECONDS_PER_SECOND + _SETTLING_DURATION
    return bool(frames) and all((targets["age"] <= max_age).all() for targets in frames)


def _change_parameter(
    name: str, value: Any, is_expected: Callable[[Targets], Any], commander: NodeCommander, *_: object
) -> bool:
    previous_value = commander.session.get_parameter(name)
    is_accepted = commander.session.set_parameter(name, value).successful
    frames = commander.observe_targets()
    is_restored = commander.session.set_parameter(name, previous_value).successful
    return is_accepted and is_restored and bool(frames) and all(map(is_expected, frames))


def _set_invalid_parameter(commander: NodeCommander, *_: object) -> bool:
    is_accepted = commander.session.set_parameter("reference", "middle").successful
    return not is_accepted and any(map(len, commander.observe_targets()))


#: A new value of each parameter, and a condition on every frame's targets under it.
_PARAMETER_CHANGES: dict[str, tuple[Any, Callable[[Targets], Any]]] = {
    "max_targets": (1, lambda targets: len(targets) <= 1),
    "max_range": (4.0, lambda targets: not (targets["z"] > 4).any()),
    "min_score": (0.3, lambda targets: (targets["score"] >= np.float32(0.3)).all()),
    "check_views": (False, len),
    "reference": ("right", len),
    "incremental": (False, len),
    "explore": (True, len),
    "threads": (1, len),
    "pose_topic": ("", len),
    "map_encoding": ("32FC1", len),
    "frame_skip": (1, len),
    "layout": ("single", lambda targets: np.isnan(targets["z"]).all()),
}
#: Each takes a recent target and its header, returns whether the node obeyed, and undoes its command.
COMMANDS: dict[str, Callable[[NodeCommander, Any, np.void], bool]] = {
    "focus_id": _focus_on_id,
    "inhibit_id": _inhibit_id,
    "enable": _disable_node,
    "focus": _focus_on_point,
    "inhibit": _inhibit_ray,
    "reset": _reset_node,
    "bias, invalid focus": _send_bias_and_invalid_focus,
    "invalid parameter": _set_invalid_parameter,
    **{name: partial(_change_parameter, name, *change) for name, change in _PARAMETER_CHANGES.items()},
}

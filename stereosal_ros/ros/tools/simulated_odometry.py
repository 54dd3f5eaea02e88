"""Publishes the poses of a simulated camera, and the faults of real localization."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from nav_msgs.msg import Odometry

from stereosal_ros.geometry.transforms import Transform, get_quaternion
from stereosal_ros.ros.messages import MESSAGE_FACTORY, try_publish
from stereosal_ros.ros.tools.camera_publisher import DEFAULT_FRAME_ID
from stereosal_ros.ros.tools.fault_injection import SimulatedCamera

POSE_TOPIC = "odom"


class SimulatedOdometry:
    """Publishes `poses[index]`, from the optical frame to the world, before each pair of `camera`."""

    def __init__(self, camera: SimulatedCamera, poses: Sequence[Transform]) -> None:
        self._camera, self._poses = camera, poses
        self._publisher = camera.session.node.create_publisher(Odometry, POSE_TOPIC, 10)
        self._fault: str | None = None
        camera.on_frame = self._publish_pose

    def inject_fault(self, name: str, duration: float) -> None:
        """Publish frames for `duration` seconds, with the fault `name` of `POSE_FAULTS` in their poses."""
        self._fault = name
        self._camera.publish_frames(duration)
        self._fault = None

    def _publish_pose(self, index: int, stamp_ns: int) -> None:
        pose = self._poses[index]
        message = Odometry(
            header=MESSAGE_FACTORY.create_header(stamp_ns, "odom"), child_frame_id=DEFAULT_FRAME_ID
        )
        message.pose.pose = MESSAGE_FACTORY.create_pose(pose[:3, 3], get_quaternion(pose))
        if self._fault is None:
            try_publish(self._publisher, message)
        elif corrupt_message := POSE_FAULTS[self._fault]:
            corrupt_message(message)
            try_publish(self._publisher, message)


#: Each modifies an Odometry message. None drops the message.
POSE_FAULTS: dict[str, Callable[[Any], object] | None] = {
    "missing poses": None,
    "pose jump": lambda message: setattr(message.pose.pose.position, "y", 10.0),
    "NaN pose": lambda message: setattr(message.pose.pose.position, "x", math.nan),
    "late poses": lambda message: setattr(message.header.stamp, "sec", message.header.stamp.sec - 1),
    "new world frame": lambda message: setattr(message.header, "frame_id", "map"),
}

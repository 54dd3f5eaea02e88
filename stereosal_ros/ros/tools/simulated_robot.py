"""A simulated robot in a closed loop with both nodes. Simulated time waits for the outputs of each frame."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped
from lifecycle_msgs.srv import GetState
from nav_msgs.msg import Odometry
from scipy.spatial.transform import Rotation

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import get_stamp_ns
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.pipeline.topics import TOPICS
from stereosal_ros.ros.messages import MESSAGE_FACTORY, get_message_class, try_publish
from stereosal_ros.ros.tools.camera_publisher import CameraPublisher
from stereosal_ros.ros.tools.session import RosTimeoutError, Session
from stereosal_ros.ros.tools.simulated_head import HeadInterface
from stereosal_ros.simulation import Scene, SimulatedFrame, SimulatedRig, create_camera_pose, render_frame

WORLD_FRAME, CAMERA_FRAME, POSE_TOPIC = "odom", "left_optical", "camera_pose"
FRAME_RATE = 15

_CAMERA_POSITION = (0.0, 0.0, 1.25)
_STEPS_PER_FRAME = 3
_OUTPUT_NAMES = ("targets", "markers", "overlay")
#: Seconds after which a frame counts as lost.
_OUTPUT_TIMEOUT = 3.0


class RobotFrame(NamedTuple):
    truth: SimulatedFrame
    stamp_ns: int
    #: The saliency node's messages, by topic name.
    outputs: dict[str, Any]


class SimulatedRobot:
    """The camera's pose goes to `POSE_TOPIC` instead of TF, because tf2_msgs is optional."""

    def __init__(
        self, session: Session, scene: Scene, rig: SimulatedRig, get_base_pose: Callable[[float], Transform]
    ) -> None:
        self._session, self._scene, self._rig, self._get_base_pose = session, scene, rig, get_base_pose
        # Compiles the renderer before the nodes start to wait for images.
        render_frame(scene, 0, rig)
        self._interface = HeadInterface(session)
        self._camera = CameraPublisher(
            session, StereoCameraModel.from_calibration(rig.calibration, *rig.shape[::-1])
        )
        self._pose_publisher = session.node.create_publisher(PoseStamped, POSE_TOPIC, 10)
        self._odometry_publisher = session.node.create_publisher(Odometry, "odom", 1)
        self._outputs: dict[str, Any] = {}
        self._start_time = math.inf
        for name in _OUTPUT_NAMES:
            message_type = get_message_class(TOPICS[name].type)
            session.node.create_subscription(
                message_type, f"stereosal/{name}", partial(self._on_output, name), 10
            )

    @property
    def time(self) -> float:
        """Simulated seconds since `start_scene`; 0 before it."""
        return max(self._interface.head.time - self._start_time, 0.0)

    def start_scene(self) -> None:
        """Repeat the scene's first instant until both nodes respond, and then let it run."""
        self._session.wait_until(lambda: self._interface.is_connected and self.step_frame(), "the nodes")
        self._start_time = self._interface.head.time

    def step_frame(self) -> RobotFrame | None:
        """Advance by one frame period and publish a pair. Return None if its outputs don't arrive."""
        session, interface = self._session, self._interface
        for _ in range(_STEPS_PER_FRAME):
            self._publish_odometry()
            interface.advance(1 / (FRAME_RATE * _STEPS_PER_FRAME))
            # The gaze node has one thread, so its response also shows that it keeps up with the joint states.
            session.call_service(GetState, "stereosal_gaze/get_state")
        pose = self._get_base_pose(self.time) @ create_camera_pose(_CAMERA_POSITION, *interface.head.pose)
        header = MESSAGE_FACTORY.create_header(interface.stamp_ns, WORLD_FRAME)
        pose_message = MESSAGE_FACTORY.create_pose(pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat())
        try_publish(self._pose_publisher, PoseStamped(header=header, pose=pose_message))
        truth = render_frame(self._scene, self.time, self._rig, pose)
        self._outputs = {}
        self._camera.publish_frame(interface.stamp_ns, truth.left, truth.right, frame_id=CAMERA_FRAME)
        with suppress(RosTimeoutError):
            session.wait_until(lambda: len(self._outputs) == len(_OUTPUT_NAMES), "outputs", _OUTPUT_TIMEOUT)
            return RobotFrame(truth, interface.stamp_ns, self._outputs)
        return None

    def _publish_odometry(self) -> None:
        start, end = (self._get_base_pose(self.time + offset) for offset in (0, 1 / FRAME_RATE))
        odometry = Odometry(header=MESSAGE_FACTORY.create_header(self._interface.stamp_ns, WORLD_FRAME))
        velocity = np.linalg.solve(start, end)[:3, 3] * FRAME_RATE
        odometry.twist.twist.linear = MESSAGE_FACTORY.create_xyz("geometry_msgs/Vector3", velocity)
        try_publish(self._odometry_publisher, odometry)

    def _on_output(self, name: str, message: Any) -> None:
        header = message.markers[0].header if name == "markers" else message.header
        if get_stamp_ns(header) == self._interface.stamp_ns:
            self._outputs[name] = message

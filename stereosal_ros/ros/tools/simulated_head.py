"""The ROS interface of a simulated pan-tilt head. It publishes the simulated time."""

import posixpath

from rclpy.duration import Duration
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.ros.messages import MESSAGE_FACTORY, try_publish
from stereosal_ros.ros.tools.session import Session
from stereosal_ros.simulation.head import PanTiltHead

_DEFAULTS = GazeSettings()
#: The stamp of the first step. A stamp of 0 would mean "unset".
START_STAMP_NS = 100 * NANOSECONDS_PER_SECOND


class HeadInterface:
    """Uses the gaze node's default topics and joint names, in `namespace`."""

    def __init__(self, session: Session, namespace: str = "") -> None:
        self.head = PanTiltHead()
        self.command_count = 0
        node = session.node
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1)
        self._joint_publisher = node.create_publisher(
            JointState, posixpath.join(namespace, _DEFAULTS.joint_states_topic), 100
        )
        node.create_subscription(
            JointTrajectory, posixpath.join(namespace, _DEFAULTS.trajectory_topic), self._on_trajectory, 10
        )

    @property
    def stamp_ns(self) -> int:
        return START_STAMP_NS + round(self.head.time * NANOSECONDS_PER_SECOND)

    @property
    def is_connected(self) -> bool:
        return self._joint_publisher.get_subscription_count() > 0

    def advance(self, time_step: float) -> None:
        """Simulate `time_step` seconds, and publish the clock and the joint states."""
        self.head.advance(time_step)
        header = MESSAGE_FACTORY.create_header(self.stamp_ns, "")
        try_publish(self._clock_publisher, Clock(clock=header.stamp))
        state = JointState(header=header, name=list(_DEFAULTS.joint_names), position=self.head.pose.tolist())
        try_publish(self._joint_publisher, state)

    def _on_trajectory(self, trajectory: JointTrajectory) -> None:
        point = trajectory.points[-1]
        positions = dict(zip(trajectory.joint_names, point.positions, strict=True))
        duration = Duration.from_msg(point.time_from_start).nanoseconds / NANOSECONDS_PER_SECOND
        self.head.set_goal([positions[name] for name in _DEFAULTS.joint_names], duration)
        self.command_count += 1

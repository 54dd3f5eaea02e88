"""A simulated head and a source of rays for a gaze node, over real DDS and in simulated time."""

import math
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, Vector3Stamped

from stereosal_ros.ros.messages import MESSAGE_FACTORY, create_ray_message
from stereosal_ros.ros.tools.simulated_head import HeadInterface
from support.head_loop import CAMERA_FRAME, compute_camera_pose, compute_direction

STEP = 0.02


def create_point_message(frame_id, point, stamp_ns=0):
    return PointStamped(
        header=MESSAGE_FACTORY.create_header(stamp_ns, frame_id),
        point=MESSAGE_FACTORY.create_xyz("geometry_msgs/Point", point),
    )


class GazeHarness:
    """Simulated time runs only inside this class's methods, at about the real rate."""

    def __init__(self, ros, namespace):
        self.ros, self.node_name = ros, f"{namespace}/stereosal_gaze"
        self.interface = HeadInterface(ros, namespace)
        self.head = self.interface.head
        #: The target's (pan, tilt), if there is one; the rays' frame; and the camera's (yaw, pitch, roll).
        self.target, self.frame_id, self.mounting = None, CAMERA_FRAME, ()
        #: Called after each step.
        self.on_step = lambda: None
        self.ray_publisher = ros.node.create_publisher(
            Vector3Stamped, f"{namespace}/stereosal/gaze_direction", 10
        )
        self._reports = ros.collect_messages(DiagnosticArray, "/diagnostics")

    def publish_step(self):
        for _ in range(2):
            self.interface.advance(STEP)
        if self.target is not None:
            ray = compute_direction(*self.target)
            if self.frame_id == CAMERA_FRAME:
                ray = compute_camera_pose(self.head.pose, *self.mounting)[:3, :3].T @ ray
            self.ray_publisher.publish(create_ray_message(self.interface.stamp_ns, self.frame_id, ray))
        self.on_step()

    def run_for(self, duration):
        end_time = time.monotonic() + duration
        while time.monotonic() < end_time:
            self.publish_step()
            self.ros.spin_for(2 * STEP)

    def wait_for_position(self, pan, tilt):
        self.ros.wait_for_message(
            lambda: [self.head.pose],
            lambda pose: math.dist(pose, (pan, tilt)) < 0.012,
            f"the joints, expected at {np.round((pan, tilt), 3)}",
            self.publish_step,
        )

    def wait_for_status(self, state=None, reason="", **expected_values):
        """Return the next status with this `state`, whose reason contains `reason`."""

        def is_expected(status):
            values = {entry.key: entry.value for entry in status.values}
            return (
                state in (None, values["state"])
                and reason in values["reason"]
                and expected_values.items() <= values.items()
            )

        def list_statuses():
            statuses = (report.status[0] for report in self._reports)
            return [status for status in statuses if status.name == f"{self.node_name}: head"]

        self._reports.clear()
        return self.ros.wait_for_message(list_statuses, is_expected, "/diagnostics", self.publish_step)

    def assert_no_commands(self):
        self.run_for(0.3)
        command_count = self.interface.command_count
        self.run_for(0.7)
        assert self.interface.command_count == command_count

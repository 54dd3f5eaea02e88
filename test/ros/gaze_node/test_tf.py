import math

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("tf2_msgs", reason="tf2_msgs comes with ROS, and is not on PyPI")

from geometry_msgs.msg import PointStamped
from support.gaze_harness import create_point_message
from support.head_loop import CAMERA_FRAME, CAMERA_POSITION, compute_camera_pose
from support.tf_publisher import TfPublisher

from stereosal_ros.simulation import create_camera_pose, create_pose

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_upside_down_camera_follows_rays_and_look_at_in_any_frame(gaze):
    tf, mounting = TfPublisher(gaze.ros), (0, 0, math.pi)
    tf.publish_transform(
        "head", CAMERA_FRAME, create_pose((0, 0, 0), roll=math.pi) @ create_camera_pose((0, 0, 0))
    )

    def publish_transforms():
        stamp_ns = gaze.interface.stamp_ns
        tf.publish_transform("base_link", "head", create_pose(CAMERA_POSITION, *gaze.head.pose), stamp_ns)
        tf.publish_transform("odom", "base_link", create_pose((1, 0, 0), yaw=0.2), stamp_ns)

    gaze.on_step, gaze.mounting = publish_transforms, mounting
    gaze.wait_for_status(mounting_from_tf="true")
    gaze.target = (-0.4, 0.2)
    gaze.wait_for_position(-0.4, 0.2)
    gaze.frame_id, gaze.target = "base_link", (0.5, -0.1)
    gaze.wait_for_position(0.5, -0.1)
    point = (create_pose((1, 0, 0), yaw=0.2) @ compute_camera_pose((-0.3, 0.25)) @ (0, 0, 0.8, 1))[:3]
    publisher = gaze.ros.create_matched_publisher(PointStamped, "a/stereosal_gaze/look_at")
    publisher.publish(create_point_message("odom", point))
    gaze.wait_for_position(-0.3, 0.25)

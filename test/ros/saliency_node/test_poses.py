import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseStamped
from scipy.spatial.transform import Rotation
from support.disc_scene import PERIOD_NS, create_disc_scene

from stereosal_ros.ros.messages import MESSAGE_FACTORY, get_xyz
from stereosal_ros.simulation import create_camera_pose, create_pose

pytestmark = [pytest.mark.ros, pytest.mark.slow]

VIEWS = create_disc_scene()
BASE_POSE, MOUNTING = create_pose((2, 1, 0), yaw=0.5), create_camera_pose((0.1, 0, 1.2))
DISC_POSITION = (BASE_POSE @ MOUNTING @ (0.3, -0.1, 1.55, 1))[:3]


def create_pose_publisher(ros):
    publisher = ros.create_matched_publisher(PoseStamped, "pose")
    matrix = BASE_POSE @ MOUNTING
    pose = MESSAGE_FACTORY.create_pose(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]).as_quat())
    return lambda stamp_ns: publisher.publish(
        PoseStamped(header=MESSAGE_FACTORY.create_header(stamp_ns, "odom"), pose=pose)
    )


def create_tf_publisher(ros):
    from support.tf_publisher import TfPublisher

    tf = TfPublisher(ros)
    tf.publish_transform("base_link", "left_optical", MOUNTING)
    return lambda stamp_ns: tf.publish_transform("odom", "base_link", BASE_POSE, stamp_ns)


def has_disc_in_world_frame(markers):
    return any(
        marker.header.frame_id == "odom"
        and np.allclose(get_xyz(marker.pose.position), DISC_POSITION, atol=0.12)
        for marker in markers.markers
        if marker.ns == "boxes"
    )


@pytest.mark.parametrize(
    ("name", "value", "create_publisher"),
    [("pose_topic", "pose", create_pose_publisher), ("world_frame", "odom", create_tf_publisher)],
)
def test_objects_are_in_world_frame_and_missing_poses_block_no_frame(
    running_node, name, value, create_publisher
):
    if name == "world_frame":
        pytest.importorskip("tf2_msgs", reason="tf2_msgs comes with ROS, and is not on PyPI")
    harness, ros = running_node, running_node.ros

    def publish_pose_and_frame():
        publish_pose(harness.stamp_ns + PERIOD_NS)
        harness.publish_frame(*VIEWS)

    def assert_outputs_with_warning(reason):
        status, values = harness.wait_for_report(
            lambda status, values: reason in status.message and values["output_rate_hz"],
            lambda: harness.publish_frame(*VIEWS),
        )
        assert (status.level, values["missing_poses"] > 0) == (status.WARN, True)
        harness.publish_until_output(VIEWS, "salient_point")

    assert ros.set_parameter(name, value).successful
    assert_outputs_with_warning("no camera pose")
    publish_pose, markers = create_publisher(ros), harness.collect_output("markers")
    markers.clear()
    ros.wait_for_message(lambda: markers, has_disc_in_world_frame, "markers", publish_pose_and_frame)
    harness.wait_for_report(lambda status, _: status.level == status.OK, publish_pose_and_frame)
    assert_outputs_with_warning("too old")
    assert ros.set_parameter(name, "").successful


def test_world_frame_without_transforms_is_reported(running_node):
    assert running_node.ros.set_parameter("world_frame", "absent").successful
    running_node.wait_for_report(
        lambda status, _: "'absent'" in status.message, lambda: running_node.publish_frame(*VIEWS)
    )
    running_node.publish_until_output(VIEWS, "salient_point")

import pytest

pytest.importorskip("rclpy")

from support.disc_scene import CALIBRATION, DISC_DISPARITY, create_disc_scene

from stereosal_ros.ros.messages import INSTALLED_TOPICS

pytestmark = [pytest.mark.ros, pytest.mark.slow]

DISC_RANGE = pytest.approx(CALIBRATION.compute_range(DISC_DISPARITY), rel=0.15)


def test_static_camera_gives_zero_odometry_and_markers_at_disc(running_node):
    marker_arrays = running_node.collect_output("markers")
    odometry = running_node.publish_until_output(create_disc_scene(), "odometry")
    assert odometry.child_frame_id == "left_optical"
    assert odometry.twist.twist.linear.z == pytest.approx(0, abs=0.05)
    running_node.ros.wait_for_message(
        lambda: [marker for message in marker_arrays for marker in message.markers if marker.ns == "boxes"],
        lambda box: box.pose.position.z == DISC_RANGE,
        "the disc's box",
        lambda: running_node.publish_frame(*create_disc_scene()),
    )


@pytest.mark.skipif("objects" not in INSTALLED_TOPICS, reason="needs vision_msgs")
def test_objects_topic_lists_disc(running_node):
    message = running_node.publish_until_output(
        create_disc_scene(), "objects", lambda message: message.detections
    )
    assert message.detections[0].bbox.center.position.z == DISC_RANGE

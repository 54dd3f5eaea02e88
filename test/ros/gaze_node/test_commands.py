import math

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import PointStamped, Vector3Stamped
from lifecycle_msgs.msg import Transition
from nav_msgs.msg import Odometry
from std_srvs.srv import SetBool, Trigger
from support.gaze_harness import create_point_message
from support.head_loop import CAMERA_FRAME

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_look_at_overrides_attention_in_its_namespace_only(gaze, gaze_nodes):
    other = gaze_nodes[1]
    other.target, gaze.on_step = (-0.2, 0), other.publish_step
    publisher = gaze.ros.create_matched_publisher(PointStamped, "a/stereosal_gaze/look_at")
    publisher.publish(create_point_message(CAMERA_FRAME, (0, -math.tan(0.3), 1), gaze.interface.stamp_ns))
    status = gaze.wait_for_status("look_at")
    assert (status.level, status.hardware_id) == (status.OK, "/a/stereosal_gaze")
    gaze.wait_for_position(0.3, -0.2)
    gaze.wait_for_position(0.3, 0.1)
    assert other.head.pose == pytest.approx([-0.2, 0], abs=0.012)


def test_look_at_does_not_expire_while_simulated_time_is_paused(gaze):
    gaze.set_parameters(look_at_duration=1.0)
    publisher = gaze.ros.create_matched_publisher(PointStamped, "a/stereosal_gaze/look_at")
    publisher.publish(create_point_message(CAMERA_FRAME, (0, -math.tan(0.3), 1)))
    gaze.ros.spin_for(1.5)
    gaze.wait_for_position(0.3, -0.2)


def test_home_overrides_attention_which_then_resumes(gaze):
    gaze.set_parameters(home_pan=-0.2, look_at_duration=1.0)
    assert gaze.ros.call_service(Trigger, "a/stereosal_gaze/home").success
    gaze.wait_for_position(-0.2, 0)
    gaze.wait_for_position(0.3, 0.1)


def test_enable_stops_and_resumes_commands(gaze):
    assert gaze.ros.call_service(SetBool, "a/stereosal_gaze/enable", data=False).success
    gaze.target = (-0.3, 0)
    gaze.assert_no_commands()
    gaze.wait_for_status("disabled", "~/enable")
    assert not gaze.ros.call_service(Trigger, "a/stereosal_gaze/home").success
    assert gaze.ros.call_service(SetBool, "a/stereosal_gaze/enable", data=True).success
    gaze.wait_for_position(-0.3, 0)


def test_only_active_lifecycle_state_sends_commands(gaze):
    ros = gaze.ros
    assert ros.get_lifecycle_state(gaze.node_name) == "active"
    assert ros.change_lifecycle_state(Transition.TRANSITION_DEACTIVATE, gaze.node_name) == "inactive"
    gaze.target = (-0.3, 0)
    gaze.assert_no_commands()
    gaze.wait_for_status("disabled", "inactive")
    for transition in (
        Transition.TRANSITION_CLEANUP,
        Transition.TRANSITION_CONFIGURE,
        Transition.TRANSITION_ACTIVATE,
    ):
        ros.change_lifecycle_state(transition, gaze.node_name)
    gaze.wait_for_position(-0.3, 0)


def test_unrelated_frame_is_rejected_and_head_returns_home(gaze):
    gaze.frame_id, gaze.target = "base_link", (0.9, 0)
    status = gaze.wait_for_status(reason="'base_link'")
    assert status.level == status.WARN
    publisher = gaze.ros.create_matched_publisher(PointStamped, "a/stereosal_gaze/look_at")
    publisher.publish(create_point_message("map", (1, 1, 0)))
    gaze.wait_for_status(reason="rejected a look_at")
    gaze.wait_for_position(0, 0)


def test_unreachable_target_is_reported_on_inhibit(gaze):
    rays = gaze.ros.collect_messages(Vector3Stamped, "a/stereosal/inhibit")
    gaze.target = (0, -0.8)
    gaze.wait_for_status(reason="unreachable")
    gaze.wait_for_position(0, 0)
    assert (rays[0].header.frame_id, rays[0].vector.y) == (
        CAMERA_FRAME,
        pytest.approx(-math.sin(0.3), abs=0.02),
    )


def test_odometry_keeps_direction_of_travel_in_view(gaze):
    gaze.set_parameters(max_travel_angle=0.2)
    gaze.wait_for_status(reason="/a/odom")
    publisher, odometry = gaze.ros.create_matched_publisher(Odometry, "a/odom"), Odometry()
    odometry.twist.twist.linear.x = 0.5
    gaze.on_step = lambda: publisher.publish(odometry)
    gaze.wait_for_position(0.2, 0.1)


def test_target_topic_changes_at_run_time(gaze):
    assert "valid topic" in gaze.ros.set_parameter("target_topic", "no spaces", gaze.node_name).reason
    gaze.set_parameters(target_topic="other/ray")
    gaze.wait_for_status(reason="no publishers on /a/other/ray")
    gaze.ray_publisher, gaze.target = (
        gaze.ros.node.create_publisher(Vector3Stamped, "a/other/ray", 10),
        (-0.4, 0),
    )
    gaze.wait_for_position(-0.4, 0)

"""The services, command topics and lifecycle of two nodes that use simulated time."""

import math
from functools import partial

import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped, Vector3Stamped
from lifecycle_msgs.msg import Transition
from rosgraph_msgs.msg import Clock
from std_msgs.msg import UInt32
from std_srvs.srv import SetBool, Trigger
from support.disc_scene import CALIBRATION, DISC_V, create_disc_scene, is_on_disc
from support.gaze_harness import create_point_message
from support.node_harness import NodeHarness, RosTestSession

from stereosal_ros.ros.messages import MESSAGE_FACTORY
from stereosal_ros.ros.tools.demo import parse_target_cloud

pytestmark = [pytest.mark.ros, pytest.mark.slow]

COLUMNS = 90, 230
VIEWS = create_disc_scene(*COLUMNS)


@pytest.fixture(scope="module")
def harnesses():
    """The node in namespace a starts by itself, and the one in b waits for a lifecycle manager."""
    with RosTestSession() as ros:
        harnesses = [NodeHarness(ros, name) for name in "ab"]
        for harness, name in zip(harnesses, "ab", strict=True):
            parameters = {"use_sim_time": True, "autostart": name == "a"}
            ros.start_ready_node("saliency", parameters, "-r", f"__ns:=/{name}")
            harness.connect_camera()
        yield harnesses


def find_other_column(harness):
    """Return the column of the disc that is not the target."""
    return COLUMNS[1] if is_on_disc(harness.publish_until_output(VIEWS), COLUMNS[0]) else COLUMNS[0]


def assert_paused(harness, reason):
    pixels = harness.collect_output("salient_pixel")
    publish_frame = partial(harness.publish_frame, *VIEWS)
    harness.wait_for_report(lambda status, _: reason in status.message, publish_frame)
    pixels.clear()
    harness.wait_for_report(lambda _, values: values["input_rate_hz"], publish_frame)
    assert not pixels


def test_node_without_autostart_publishes_only_while_active(harnesses):
    other, harness = harnesses
    ros = harness.ros
    assert [ros.get_lifecycle_state(f"{name}/stereosal") for name in "ab"] == ["active", "unconfigured"]
    assert_paused(harness, "unconfigured")
    ros.change_lifecycle_state(Transition.TRANSITION_CONFIGURE, "b/stereosal")
    assert ros.change_lifecycle_state(Transition.TRANSITION_ACTIVATE, "b/stereosal") == "active"
    harness.publish_until_output(VIEWS)
    assert ros.change_lifecycle_state(Transition.TRANSITION_ACTIVE_SHUTDOWN, "b/stereosal") == "finalized"
    assert_paused(harness, "finalized")
    other.publish_until_output(VIEWS)


def test_enable_pauses_and_resumes_processing(harnesses):
    harness = harnesses[0]
    assert harness.ros.call_service(SetBool, "a/stereosal/enable", data=False).success
    assert_paused(harness, "~/enable")
    assert harness.ros.call_service(SetBool, "a/stereosal/enable", data=True).success
    harness.publish_until_output(VIEWS)


def test_reset_discards_tracks(harnesses):
    def get_age(cloud):
        return parse_target_cloud(cloud)["age"].max(initial=0)

    harness = harnesses[0]
    harness.publish_until_output(VIEWS, "targets", lambda cloud: get_age(cloud) > 0.6)
    assert harness.ros.call_service(Trigger, "a/stereosal/reset").success
    assert get_age(harness.publish_until_output(VIEWS, "targets")) < 0.5


def test_focus_selects_object_at_point(harnesses):
    harness = harnesses[0]
    harness.publish_until_output(VIEWS, "salient_point")
    publisher = harness.ros.create_matched_publisher(PointStamped, "a/stereosal/focus")
    for _ in range(2):
        column = find_other_column(harness)
        publisher.publish(create_point_message("left_optical", 1.5 * CALIBRATION.compute_ray(column, DISC_V)))
        harness.publish_until_output(VIEWS, predicate=partial(is_on_disc, column=column))
    publisher.publish(create_point_message("map", (1, 0, 0)))
    status, _ = harness.wait_for_report(
        lambda status, _: "~/focus" in status.message, lambda: harness.publish_frame(*VIEWS)
    )
    assert "'map'" in status.message
    publisher.publish(create_point_message("", (math.nan,) * 3))


def test_ray_on_inhibit_moves_attention_to_next_object(harnesses):
    harness = harnesses[0]
    publisher = harness.ros.create_matched_publisher(Vector3Stamped, "a/stereosal/inhibit")
    column = find_other_column(harness)
    publisher.publish(harness.publish_until_output(VIEWS, "gaze_direction"))
    harness.publish_until_output(VIEWS, predicate=partial(is_on_disc, column=column))


def test_id_on_focus_id_selects_object_and_on_inhibit_id_excludes_it(harnesses):
    def list_ids(cloud):
        return parse_target_cloud(cloud)["id"].tolist()

    harness = harnesses[0]
    harness.ros.call_service(Trigger, "a/stereosal/reset")
    focus, inhibit = (
        harness.ros.create_matched_publisher(UInt32, f"a/stereosal/{name}_id")
        for name in ("focus", "inhibit")
    )
    second_id = list_ids(harness.publish_until_output(VIEWS, "targets", lambda cloud: cloud.width > 1))[1]
    focus.publish(UInt32(data=second_id))
    harness.publish_until_output(VIEWS, "targets", lambda cloud: list_ids(cloud)[:1] == [second_id])
    inhibit.publish(UInt32(data=second_id))
    harness.publish_until_output(
        VIEWS, "targets", lambda cloud: cloud.width and second_id not in list_ids(cloud)
    )


def test_diagnostics_are_stamped_with_simulated_time(harnesses):
    ros = harnesses[0].ros
    reports, clock = (
        ros.collect_messages(DiagnosticArray, "/diagnostics"),
        ros.create_matched_publisher(Clock, "/clock"),
    )
    tick = Clock(clock=MESSAGE_FACTORY.create_header(77 * 10**9, "").stamp)
    ros.wait_for_message(
        lambda: reports,
        lambda report: report.header.stamp.sec == 77,
        "/diagnostics",
        lambda: clock.publish(tick),
    )

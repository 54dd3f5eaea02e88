from importlib.util import find_spec
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from support.disc_scene import create_disc_scene

from stereosal_ros.pipeline.settings import AllSettings

pytestmark = [pytest.mark.ros, pytest.mark.slow]

ROOT = Path(__file__).parents[2]


def assert_parameter_value(ros, name, value):
    ros.wait_for_message(lambda: [ros.get_parameter(name)], lambda actual: repr(actual) == repr(value), name)


def test_parameters_have_descriptions_and_ranges(running_node):
    threads = running_node.ros.describe_parameter("threads")
    assert threads.description == AllSettings.get_setting_fields()["threads"].description
    assert threads.integer_range[0].from_value == 1
    assert running_node.ros.describe_parameter("max_rate").floating_point_range[0].from_value == 0
    assert "paper-a" in running_node.ros.describe_parameter("preset").additional_constraints


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("frame_skip", -1, "range"),
        ("frame_skip", 1.5, "fractional"),
        ("max_rate", -1, "greater than or equal to 0"),
        ("max_rate", "fast", "number"),
        ("max_rate", float("nan"), "max_rate"),
        ("max_disparity", -5.0, "min_disparity"),
        ("preset", "papr-a", "did you mean 'paper-a'"),
        ("preset", 3, "preset"),
        ("left_topic", "no spaces", "not a valid topic name"),
        ("calibration_file", "/absent.yaml", "/absent.yaml"),
        ("body_mask", "/absent.png", "/absent.png"),
        ("threads", None, "can't be deleted"),
    ],
)
def test_invalid_value_is_rejected_and_old_value_is_kept(running_node, name, value, reason):
    original_value = running_node.ros.get_parameter(name)
    result = running_node.ros.set_parameter(name, value)
    assert not result.successful
    assert reason in result.reason
    assert running_node.ros.get_parameter(name) == original_value


@pytest.mark.skipif(
    bool(find_spec("message_filters") and find_spec("cv_bridge")), reason="both are installed"
)
def test_missing_frontend_package_is_rejected(running_node):
    assert "needs the ROS packages" in running_node.ros.set_parameter("frontend", "message_filters").reason


@pytest.mark.parametrize(
    ("name", "input_value", "expected_value"),
    [
        ("zero_disparity", 3, 3.0),
        ("zero_disparity", "none", "none"),
        ("threads", 1.0, 1),
        ("rectify", False, "off"),
    ],
)
def test_loosely_typed_values_are_normalized(running_node, name, input_value, expected_value):
    assert running_node.ros.set_parameter(name, input_value).successful
    assert_parameter_value(running_node.ros, name, expected_value)


def test_parameter_change_affects_outputs(running_node):
    assert running_node.publish_until_output(create_disc_scene(), "saliency").encoding == "mono8"
    assert running_node.ros.set_parameter("map_encoding", "32FC1").successful
    running_node.publish_until_output(
        create_disc_scene(), "saliency", lambda image: image.encoding == "32FC1"
    )
    assert running_node.ros.set_parameter("reference", "right").successful
    running_node.publish_until_output(
        create_disc_scene(), predicate=lambda pixel: abs(pixel.point.x - 200) < 10
    )


def test_preset_applies_defaults_and_keeps_user_overrides(running_node):
    ros = running_node.ros
    assert ros.set_parameter("zero_disparity", 7.0).successful
    assert ros.set_parameter("preset", "paper-a").successful
    assert_parameter_value(ros, "zero_halfwidth", 5.0)
    assert_parameter_value(ros, "incremental", False)
    assert_parameter_value(ros, "zero_disparity", 7.0)
    assert ros.set_parameter("preset", "live").successful
    assert_parameter_value(ros, "zero_halfwidth", "none")
    assert_parameter_value(ros, "incremental", True)


def test_parameter_file_is_applied_and_misspelled_key_is_logged(ros, tmp_path):
    parameter_file = tmp_path / "parameters.yaml"
    parameter_file.write_text(
        "stereosal:\n  ros__parameters:\n    max_rate: 5\n    rectify: on\n    frame_skp: 1\n"
    )
    node = ros.start_ready_node(
        "saliency", {}, "--params-file", ROOT / "config/stereosal.yaml", "--params-file", parameter_file
    )
    assert_parameter_value(ros, "max_rate", 5.0)
    assert_parameter_value(ros, "rectify", "on")
    ros.wait_for_log(node, "'frame_skp': did you mean 'frame_skip'?")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["-p", "threads:=0"], "threads=0"), (["--params-file", "/absent.yaml"], "/absent.yaml")],
)
def test_invalid_startup_argument_exits_with_cause(ros, arguments, cause):
    node = ros.start_node("saliency", {}, *arguments)
    assert ros.wait_for_exit(node) == 1
    assert cause in node.log.splitlines()[-1]
    assert "Traceback" not in node.log

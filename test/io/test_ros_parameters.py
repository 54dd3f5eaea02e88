import re

import pytest

from stereosal_ros.errors import SettingsError
from stereosal_ros.io.ros_parameters import from_ros_value, load_parameters
from stereosal_ros.pipeline.settings import AllSettings


@pytest.fixture
def load_text(tmp_path):
    def load_text(text):
        (tmp_path / "parameters.yaml").write_text(text, encoding="utf-8")
        return load_parameters(tmp_path / "parameters.yaml")

    return load_text


@pytest.mark.parametrize("node", ["stereosal", "/stereosal", "/**", "/**/stereosal", "/robot/head/stereosal"])
def test_node_parameters_load_from_any_namespace(load_text, node):
    assert load_text(f"{node}:\n  ros__parameters:\n    frame_skip: 2\n") == {"frame_skip": 2}


def test_later_sections_override_and_other_nodes_are_ignored(load_text):
    text = """
/**: {ros__parameters: {frame_skip: 1, max_rate: 5}}
robot:
  stereosal: {ros__parameters: {frame_skip: 2}}
stereosal_gaze: {ros__parameters: {max_rate: 50}}
"""
    assert load_text(text) == {"frame_skip": 2, "max_rate": 5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame_skip: 2", "no ros__parameters under 'stereosal'"),
        ("camera: {ros__parameters: {fps: 30}}", "only under /camera"),
        ("/a/stereosal: {ros__parameters: {}}\n/b/stereosal: {ros__parameters: {}}", "several nodes"),
        ("stereosal:\n\tros__parameters:", "line 2"),
        ("stereosal:\n  ros__parameters:\n    frame_skip:2", "contains no 'key: value' lines"),
        ("stereosal:\n  ros__parameters:\n  frame_skip: 2", "contains no 'key: value' lines"),
    ],
)
def test_invalid_file_raises_error_with_cause(load_text, text, cause):
    with pytest.raises(SettingsError, match=cause):
        load_text(text)


def test_format_1_file_loads_as_stored_and_with_all_values_uncommented(load_text, data_directory):
    text = (data_directory / "format-1" / "parameters.yaml").read_text(encoding="utf-8")
    assert load_text(text) == {"preset": "live"}
    values = load_text(re.sub(r"(?m)^    # ", "    ", text))
    settings = AllSettings.from_values(**{name: from_ros_value(value) for name, value in values.items()})
    assert (settings.stream.pair_tolerance, settings.stream.baseline) == (0.015, None)
    assert (settings.config.max_targets, settings.node.left_topic) == (5, "left/image_rect")

"""The files in config/."""

import re
from pathlib import Path

import pytest
import yaml

from stereosal_ros.io.ros_parameters import from_ros_value, load_parameters
from stereosal_ros.pipeline.settings import AllSettings
from stereosal_ros.pipeline.topics import TOPICS

ROOT = Path(__file__).parents[1]


def test_every_parameter_has_description():
    assert all(field.description for field in AllSettings.get_setting_fields().values())


def test_uncommented_defaults_file_gives_defaults(tmp_path):
    path = tmp_path / "all.yaml"
    path.write_text(
        re.sub(r"(?m)^    # ", "    ", (ROOT / "config/stereosal.yaml").read_text("utf-8")), "utf-8"
    )
    values = {name: from_ros_value(value) for name, value in load_parameters(path).items()}
    assert values.keys() == AllSettings.get_setting_fields().keys()
    assert AllSettings.from_values(**values).get_values() == AllSettings.from_values().get_values()


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/rigs/*.yaml")), ids=lambda path: path.stem)
def test_rig_file_is_valid(path):
    values = load_parameters(path)
    assert AllSettings.from_values(**values).node.left_topic == values["left_topic"]


def test_rviz_config_displays_existing_topics():
    displays = yaml.safe_load((ROOT / "config/stereosal.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    plugins_by_topic = {
        display["Topic"]["Value"]: display["Class"] for display in displays if "Topic" in display
    }
    assert {"stereosal/overlay", "stereosal/markers"} <= plugins_by_topic.keys()
    for topic, plugin in plugins_by_topic.items():
        assert TOPICS[topic.removeprefix("stereosal/")].type.endswith(plugin.rpartition("/")[2])

import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import TwistStamped
from support.disc_scene import create_disc_scene
from support.node_harness import STEREOSAL

from stereosal_ros.io.images import read_image

pytestmark = [pytest.mark.ros, pytest.mark.slow]

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_save_overlay_writes_image_for_unrectified_rig(ros, harness, data_directory, tmp_path):
    points = harness.collect_output("salient_point")
    ros.start_ready_node("saliency", {}, "--params-file", EXAMPLES / "unrectified_rig.yaml")
    player = ros.start_process(*STEREOSAL, "play", data_directory / "euroc", "--loop")
    saver = ros.start_process(sys.executable, EXAMPLES / "save_overlay.py", tmp_path / "overlay.png")
    assert ros.wait_for_exit(saver) == 0, saver.log
    assert read_image(tmp_path / "overlay.png").shape == (480, 752, 3)
    assert 0.3 < ros.wait_until(lambda: points, "a point in meters")[0].point.z < 10
    assert player.stop() == 0
    assert "rectify:=on" in player.log


def test_follow_target_turns_toward_target_and_stops_without_one(ros, harness):
    commands = ros.collect_messages(TwistStamped, "cmd_vel")
    ros.start_ready_node()
    ros.start_process(sys.executable, EXAMPLES / "follow_target.py")
    ros.wait_for_node("follow_target")
    harness.connect_camera()
    for column, sign in ((240, -1), (80, 1)):
        views = create_disc_scene(column)
        ros.wait_for_message(
            lambda: commands[-1:],
            lambda command, sign=sign: sign * command.twist.angular.z > 0.1,
            "cmd_vel",
            lambda views=views: harness.publish_frame(*views),
        )
    ros.wait_for_message(lambda: commands[-1:], lambda command: command.twist.angular.z == 0, "cmd_vel")
    assert commands[-1].header.stamp.sec == pytest.approx(time.time(), abs=60)

import os
import re
import signal
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import Image
from support.node_harness import STARTUP_TIMEOUT, STEREOSAL

from stereosal_ros.io.images import read_image
from stereosal_ros.ros.tools.sandbox import restrict_to_localhost

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_demo_measures_true_ranges_in_private_domain(ros, tmp_path):
    pytest.importorskip("skimage", reason="the extra 'demo' is not installed")
    leaked_images = ros.collect_messages(Image, "left/image_rect")
    demo = ros.start_process(*STEREOSAL, "demo", "-o", tmp_path)
    assert ros.wait_for_exit(demo) == 0, demo.log
    assert not leaked_images
    rows = np.array([line.split() for line in re.findall(r"(?m)^ +\d+ .*", demo.log)], float)
    measured, expected = rows[:, -2], rows[:, -1]
    assert measured[0] == pytest.approx(expected[0], rel=0.05)
    assert np.nanmedian(abs(measured / expected - 1)) < 0.03
    assert read_image(tmp_path / "maps.png").std() > 20


def test_robot_demo_completes_each_phase_and_writes_video(ros, tmp_path):
    demo = ros.start_process(*STEREOSAL, "demo", "--robot", "-o", tmp_path)
    assert ros.wait_for_exit(demo) == 0, demo.log

    def parse_numbers(pattern):
        match = re.search(pattern, demo.log)
        assert match, demo.log
        return [float(group) for group in match.groups()]

    assert parse_numbers(r"at most (\d+)° away")[0] < 32
    assert parse_numbers(r"Explored (\d)")[0] >= 3
    followed_count, frame_count = parse_numbers(r"person .* in (\d+) of (\d+)")
    assert followed_count >= 0.8 * frame_count
    assert parse_numbers(r"within ([\d.]+)°")[0] < 1
    assert "under its old id" in demo.log
    is_read, image = cv2.VideoCapture(str(tmp_path / "robot.mp4")).read()
    assert is_read
    assert image.std() > 15


@pytest.mark.parametrize("variable", ["FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"])
@pytest.mark.parametrize(("transport", "is_kept"), [("SHM", True), ("UDPv4", False)])
def test_sandbox_keeps_only_shared_memory_profile(monkeypatch, tmp_path, variable, transport, is_kept):
    profile = tmp_path / "profile.xml"
    profile.write_text(
        (Path(__file__).parents[3] / "config/fastdds.xml").read_text().replace("SHM", transport)
    )
    monkeypatch.setenv(variable, str(profile))
    monkeypatch.setenv("ROS_STATIC_PEERS", "localhost")
    restrict_to_localhost()
    assert (variable in os.environ) == is_kept
    assert "ROS_STATIC_PEERS" not in os.environ
    assert os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"


def test_killed_sandbox_leaves_no_node_running(ros):
    program = """
import time
from stereosal_ros.ros.tools.sandbox import Sandbox
sandbox = Sandbox()
node = sandbox.start_node("gaze")
sandbox.wait_until(lambda: node.log, "the node")
print("node", node.pid)
time.sleep(600)
"""
    parent = ros.start_process(sys.executable, "-c", program)
    node = psutil.Process(
        int(ros.wait_until(lambda: re.search(r"node (\d+)\n", parent.log), "the pid", STARTUP_TIMEOUT)[1])
    )
    os.kill(parent.pid, signal.SIGKILL)
    ros.wait_for_exit(parent)

    def has_exited():
        try:
            return node.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    ros.wait_until(has_exited, "the node to exit")

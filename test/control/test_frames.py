import math

import numpy as np
import pytest
from support.head_loop import CAMERA_FRAME, CAMERA_POSITION, HeadLoop, compute_direction

from stereosal_ros.control.gaze_controller import GazeCommandError
from stereosal_ros.simulation import create_pose


@pytest.mark.parametrize("frame_id", ["base_link", "camera_link", "/robot/odom"])
def test_ray_in_body_or_world_frame_without_tf_is_rejected(frame_id):
    loop = HeadLoop().run_for(0.2)
    with pytest.raises(GazeCommandError, match=frame_id.lstrip("/")):
        loop.run_for(1, (0.5, 0), frame_id)
    assert not loop.commands


def test_ray_of_another_camera_without_tf_is_rejected():
    loop = HeadLoop().run_for(0.5, (0, 0))
    with pytest.raises(GazeCommandError, match=f"'rear_optical'.*'{CAMERA_FRAME}'"):
        loop.frames.add_target("rear_optical", 0.45, (0, 0, 1))


@pytest.mark.parametrize("frame_id", [CAMERA_FRAME, "base_link"])
@pytest.mark.parametrize(
    "mounting", [(0, 0, math.pi), (0.3, 0.2, math.pi / 2)], ids=["upside down", "skewed"]
)
def test_head_settles_with_mounting_from_tf(mounting, frame_id):
    loop = HeadLoop(mounting=mounting, tf_root="base_link", camera_frame=CAMERA_FRAME).run_for(0.1)
    assert loop.run_for(2, (0.6, 0.3), frame_id).compute_error(compute_direction(0.6, 0.3)) < 0.5
    assert loop.head.measure_excess_travel() < 0.1


def test_roll_is_taken_from_tf_without_base_frame():
    loop = HeadLoop(mounting=(0, 0, math.pi), tf_root="torso").run_for(2, (0.6, 0.3))
    assert loop.compute_error(compute_direction(0.6, 0.3)) < 0.5


def test_look_at_in_camera_frame_uses_joints_at_its_stamp():
    loop = HeadLoop().run_for(1, (0.8, 0))
    loop.frames.start_look_at(CAMERA_FRAME, 0.05, (math.tan(0.3), 0, 1))
    assert loop.run_for(1.9, (0.8, 0)).head.pose[0] == pytest.approx(-0.3, abs=0.01)


def test_look_at_in_world_frame_holds_point_while_base_moves():
    loop = HeadLoop(tf_root="base_link", camera_frame=CAMERA_FRAME).run_for(0.1)
    point = np.array([2, 1, 0.8])
    loop.buffer.set_transform("odom", "base_link", np.eye(4))
    loop.frames.start_look_at("odom", 0, point)
    assert loop.run_for(0.9).compute_error(point - CAMERA_POSITION) < 0.5
    loop.buffer.set_transform("odom", "base_link", create_pose((0.7, 0, 0)))
    assert loop.run_for(0.9).compute_error(point - (0.7, 0, 0) - CAMERA_POSITION) < 0.5


@pytest.mark.parametrize(
    ("frame_id", "point", "message"),
    [
        ("map", (1, 0, 0), "'map'"),
        (CAMERA_FRAME, (math.nan, 0, 1), "finite"),
        (CAMERA_FRAME, (0, 0, 0), "own"),
    ],
)
@pytest.mark.parametrize("tf_root", [None, "base_link"])
def test_invalid_look_at_is_rejected(frame_id, point, message, tf_root):
    loop = HeadLoop(tf_root=tf_root).run_for(0.5, (0, 0))
    with pytest.raises(GazeCommandError, match=message):
        loop.frames.start_look_at(frame_id, 0, point)
    assert not loop.run_for(0.5).commands

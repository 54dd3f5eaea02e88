import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.head_loop import compute_camera_pose, compute_direction

from stereosal_ros.control.kinematics import (
    Mounting,
    PanTilt,
    compute_goal_position,
    estimate_mounting,
    rotate_to_base_frame,
)
from stereosal_ros.control.settings import GazeSettings

ANGLES = st.tuples(st.floats(-0.9, 0.9), st.floats(-0.9, 0.9))
MOUNTINGS = st.tuples(st.floats(-3, 3), st.floats(-0.4, 0.4), st.floats(-3.1, 3.1))


@given(ANGLES, ANGLES, MOUNTINGS, st.booleans(), st.booleans())
def test_goal_position_is_exact_for_any_position_and_mounting(
    angles, goal, true_mounting, invert_pan, invert_tilt
):
    signs = np.where([invert_pan, invert_tilt], -1, 1)
    settings = GazeSettings(invert_pan=invert_pan, invert_tilt=invert_tilt)
    position, pose = PanTilt(*signs * angles), compute_camera_pose(angles, *true_mounting)
    mounting = estimate_mounting(pose, position, settings)
    ray = pose[:3, :3].T @ compute_camera_pose(goal, *true_mounting)[:3, 2]
    direction = rotate_to_base_frame(ray, position, mounting, settings)
    assert compute_goal_position(direction, position.pan, mounting, settings) == pytest.approx(
        signs * goal, abs=1e-9
    )


def test_goal_behind_the_head_takes_the_pan_that_is_within_limits():
    direction, settings = compute_direction(-2.8, 0), GazeSettings(min_pan=-3, max_pan=3)
    assert compute_goal_position(direction, 2.9, Mounting(), settings).pan == pytest.approx(-2.8)
    settings = GazeSettings(min_pan=-4, max_pan=4)
    assert compute_goal_position(direction, 2.9, Mounting(), settings).pan == pytest.approx(math.tau - 2.8)


def test_frame_with_vertical_z_axis_gives_no_mounting():
    assert estimate_mounting(np.eye(4), PanTilt(0, 0), GazeSettings()) is None

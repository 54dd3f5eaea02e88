"""Rigid transforms as 4×4 matrices, and trajectories: transforms as functions of time."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Pose = NDArray[np.float64]
#: A constant pose, or a function from the stamp to the pose.
Trajectory = Pose | Callable[[float], Pose]

#: From the optical frame (x right, y down, z forward) to a body frame (x forward, y left, z up). See REP 103.
_OPTICAL_TO_BODY = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]], np.float64)


def create_pose(position: ArrayLike = (0, 0, 0), yaw: float = 0, pitch: float = 0, roll: float = 0) -> Pose:
    """Return the transform from a body frame to its parent. Positive yaw is left, positive pitch is down."""
    pose = np.eye(4)
    # The node warms up on simulated frames, and does not load SciPy.
    about_x, about_y, about_z = (
        cv2.Rodrigues(vector)[0] for vector in np.diag([roll, pitch, yaw]).astype(float)
    )
    pose[:3, :3] = about_z @ about_y @ about_x
    pose[:3, 3] = position
    return pose


def create_camera_pose(
    position: ArrayLike = (0, 0, 0), pan: float = 0, tilt: float = 0, roll: float = 0
) -> Pose:
    """Return the transform from the optical frame to the world frame.

    With zero angles the camera looks along +x. Positive `pan` is left, and positive `tilt` is down.
    """
    return create_pose(position, pan, tilt, roll) @ _OPTICAL_TO_BODY


def create_linear_trajectory(initial_pose: Pose, velocity: ArrayLike) -> Trajectory:
    """Return a trajectory that has `initial_pose` at stamp 0 and a constant world `velocity` in m/s."""
    derivative = np.zeros((4, 4))
    derivative[:3, 3] = velocity
    return lambda stamp: initial_pose + stamp * derivative


def evaluate_trajectory(trajectory: Trajectory, stamp: float) -> Pose:
    """Return the pose at `stamp`."""
    return trajectory(stamp) if callable(trajectory) else trajectory

"""A pan-tilt head: a trajectory controller that interpolates linearly, and motors with a first-order lag."""

import math

import numpy as np
from numpy.typing import ArrayLike

#: In seconds.
_MOTOR_TIME_CONSTANT = 0.03


class PanTiltHead:
    """`pose` is (pan, tilt) in radians, and `time` the simulated seconds since the start."""

    def __init__(self, pose: ArrayLike = (0.0, 0.0)) -> None:
        self.time = 0.0
        self.pose = np.array(pose, np.float64)
        self._set_point = self._goal = self.pose
        self._remaining_time = 0.0

    def set_goal(self, pose: ArrayLike, duration: float) -> None:
        """Move the set point to `pose` within `duration` seconds."""
        self._goal, self._remaining_time = np.array(pose, np.float64), duration

    def advance(self, time_step: float) -> None:
        fraction = time_step / max(self._remaining_time, time_step)
        self._set_point = self._set_point + fraction * (self._goal - self._set_point)
        motor_gain = 1 - math.exp(-time_step / _MOTOR_TIME_CONSTANT)
        self.pose = self.pose + motor_gain * (self._set_point - self.pose)
        self.time, self._remaining_time = self.time + time_step, self._remaining_time - time_step

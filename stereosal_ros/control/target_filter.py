"""Estimates a target's angular velocity, so that the head can pursue it despite the camera's latency."""

import math
from collections import deque
from statistics import linear_regression
from typing import NamedTuple

from stereosal_ros.control.kinematics import PanTilt

ZERO_VELOCITY = PanTilt(0.0, 0.0)

#: The velocity is fitted over at least this many seconds, and at least three samples.
_WINDOW_DURATION = 0.3
#: In rad/s. A slower target is treated as static, so that noise doesn't move the head.
_MIN_SPEED = 0.04
#: In radians. A sample this far from the prediction belongs to another object.
_MIN_JUMP = 0.1
#: In rad/s: how fast the prediction may diverge from a target whose velocity is not yet known.
_MAX_VELOCITY_ERROR = 1.0


class Goal(NamedTuple):
    """Where the joints should be now, and how fast that position changes."""

    position: PanTilt
    velocity: PanTilt = ZERO_VELOCITY


class TargetFilter:
    """Takes the joint positions that would have centered the target at each image's stamp."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, PanTilt]] = deque()
        self._velocity = ZERO_VELOCITY

    @property
    def latest_stamp(self) -> float:
        return self._samples[-1][0] if self._samples else -math.inf

    def add_sample(self, stamp: float, position: PanTilt, timeout: float) -> None:
        """Add a sample that is later than `latest_stamp`. A gap above `timeout` starts a new track."""
        samples, interval = self._samples, stamp - self.latest_stamp
        max_error = _MIN_JUMP + _MAX_VELOCITY_ERROR * interval
        if interval > timeout or math.dist(self.predict_goal(stamp).position, position) > max_error:
            samples.clear()
        samples.append((stamp, position))
        while len(samples) > 3 and stamp - samples[1][0] >= _WINDOW_DURATION:
            samples.popleft()
        self._velocity = self._estimate_velocity()

    def predict_goal(self, stamp: float) -> Goal:
        sample_stamp, position = self._samples[-1]
        return Goal(extrapolate_position(position, self._velocity, stamp - sample_stamp), self._velocity)

    def _estimate_velocity(self) -> PanTilt:
        """Limit the slopes of the window's halves with minmod: a step changes only one, so it gives 0."""
        samples = list(self._samples)
        if len(samples) < 3 or samples[-1][0] - samples[0][0] < _WINDOW_DURATION / 2:
            return ZERO_VELOCITY
        middle = len(samples) // 2
        slopes = zip(_fit_velocity(samples[: middle + 1]), _fit_velocity(samples[middle:]), strict=True)
        velocity = PanTilt(
            *(min(older, newer, key=abs) if older * newer > 0 else 0.0 for older, newer in slopes)
        )
        return velocity if math.hypot(*velocity) >= _MIN_SPEED else ZERO_VELOCITY


def extrapolate_position(position: PanTilt, velocity: PanTilt, duration: float) -> PanTilt:
    return PanTilt(position.pan + velocity.pan * duration, position.tilt + velocity.tilt * duration)


def _fit_velocity(samples: list[tuple[float, PanTilt]]) -> PanTilt:
    times = [stamp - samples[0][0] for stamp, _ in samples]
    axes = zip(*(position for _, position in samples), strict=True)
    return PanTilt(*(linear_regression(times, positions).slope for positions in axes))

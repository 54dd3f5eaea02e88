"""Decides when to give up a target that lies beyond the joint limits."""

import math
from collections import deque

from stereosal_ros.control.kinematics import JointLimits, PanTilt
from stereosal_ros.control.settings import GazeSettings

#: In radians: a target this close to a limit is reachable, and a joint this close is at the limit.
LIMIT_TOLERANCE = 0.035
#: In radians: an unreachable target this close to an abandoned one is the same object.
_SAME_TARGET_RADIUS = 0.2
#: Seconds after its last ray until an abandoned target is tried again.
_RETRY_DELAY = 30.0
_MAX_ABANDONED_COUNT = 32


class ReachabilityMonitor:
    def __init__(self) -> None:
        #: The stamp and goal of the last ray to each abandoned target.
        self._abandoned: deque[tuple[float, PanTilt]] = deque(maxlen=_MAX_ABANDONED_COUNT)
        self._limit_start_stamp: float | None = None

    def match_abandoned_target(self, now: float, goal: PanTilt, settings: GazeSettings) -> bool:
        """Return whether `goal` is an abandoned target that is still unreachable, and if so, refresh it."""
        if settings.give_up_time is None or not _find_exceeded_limits(goal, settings):
            return False
        for index, (stamp, abandoned_goal) in enumerate(self._abandoned):
            if now - stamp < _RETRY_DELAY and math.dist(goal, abandoned_goal) < _SAME_TARGET_RADIUS:
                self._abandoned[index] = now, goal
                return True
        return False

    def update_limit_timer(
        self, now: float, position: PanTilt, goal: PanTilt | None, settings: GazeSettings
    ) -> bool:
        """Return whether `goal` is abandoned now, after `give_up_time` at a limit that it exceeds."""
        if goal is None or not any(
            abs(position[axis] - limit) <= LIMIT_TOLERANCE + settings.dead_band
            for axis, limit in _find_exceeded_limits(goal, settings)
        ):
            self._limit_start_stamp = None
            return False
        if self._limit_start_stamp is None:
            self._limit_start_stamp = now
        if settings.give_up_time is None or now - self._limit_start_stamp < settings.give_up_time:
            return False
        self._abandoned.append((now, goal))
        self._limit_start_stamp = None
        return True


def _find_exceeded_limits(goal: PanTilt, settings: GazeSettings) -> list[tuple[int, float]]:
    """Return (axis, limit) for each limit that `goal` exceeds."""
    clamped = JointLimits.from_settings(settings).clamp_position(goal)
    return [(axis, limit) for axis, limit in enumerate(clamped) if abs(goal[axis] - limit) > LIMIT_TOLERANCE]

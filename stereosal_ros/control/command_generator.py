"""Turns a goal into short, speed-limited joint commands. The head stops soon after the last one."""

import math
from typing import NamedTuple

from stereosal_ros.control.kinematics import JointLimits, PanTilt
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.control.target_filter import ZERO_VELOCITY, Goal, extrapolate_position

#: The maximum travel time of one command, in seconds.
_COMMAND_HORIZON = 0.25
#: Seconds between trajectory commands toward a constant goal, and the minimum between any two commands.
_COMMAND_PERIOD, _MIN_COMMAND_PERIOD = 0.05, 0.015
#: Seconds that the smallest move takes, so that the head slows down as it arrives.
_MIN_MOVE_DURATION = 0.1
#: In seconds: the limit of the lag estimate, and its time constant.
_MAX_LAG, _LAG_TIME_CONSTANT = 0.3, 0.5
#: The head is stalled if it is this many radians from its set point, and immobile for this many seconds.
_STALL_ERROR, _STALL_TIMEOUT = 0.05, 2.0


class Command(NamedTuple):
    position: PanTilt
    #: The time to reach `position`, in seconds.
    duration: float


class CommandGenerator:
    def __init__(self) -> None:
        #: The head does not follow its commands.
        self.is_stalled = False
        #: By how many seconds the servos trail a moving set point. It is learned during pursuit.
        self._lag = 0.0
        self._set_point: PanTilt | None = None
        self._last_command: tuple[float, PanTilt] | None = None
        self._last_motion: tuple[float, PanTilt] | None = None

    def clear_goal(self) -> None:
        self._set_point = self._last_command = self._last_motion = None
        self.is_stalled = False

    def create_command(
        self,
        now: float,
        position: PanTilt,
        goal: Goal,
        limits: JointLimits,
        max_speed: float,
        settings: GazeSettings,
    ) -> Command | None:
        """Return the next command from the measured `position` toward `goal`, if one is due."""
        # A position controller does not interpolate, so it needs small and frequent steps.
        is_interpolated = not settings.position_topic
        initial_step = _COMMAND_HORIZON if is_interpolated else _COMMAND_PERIOD
        command_stamp, commanded_position = self._last_command or (now - initial_step, position)
        elapsed = min(now - command_stamp, initial_step)
        if elapsed < _MIN_COMMAND_PERIOD:
            return None
        lead_time = self._lag + (_MIN_MOVE_DURATION if is_interpolated else 0.0)
        set_point = limits.clamp_position(extrapolate_position(goal.position, goal.velocity, lead_time))
        previous = self._set_point or position
        is_static = goal.velocity == ZERO_VELOCITY
        if not is_static:
            self._update_lag(position, goal, limits, elapsed)
        elif math.dist(set_point, previous) <= settings.dead_band:
            set_point = limits.clamp_position(previous)
        self._set_point = set_point
        self._update_stall(now, position, set_point, max_speed, settings)
        if (
            is_static
            and commanded_position == set_point
            and math.dist(position, set_point) <= settings.dead_band
        ):
            return None
        if is_interpolated and set_point == previous and elapsed < _COMMAND_PERIOD:
            return None
        # The steps respect max_speed too, for servos that ignore a trajectory's times.
        next_position = _step_toward(commanded_position, set_point, max_speed * elapsed)
        next_position = _step_toward(position, next_position, max_speed * _COMMAND_HORIZON)
        self._last_command = now, next_position
        next_position = JointLimits.from_settings(settings).clamp_position(next_position)
        return Command(next_position, max(math.dist(position, next_position) / max_speed, _MIN_MOVE_DURATION))

    def _update_lag(self, position: PanTilt, goal: Goal, limits: JointLimits, elapsed: float) -> None:
        """Integrate the pursuit error, as a time. It only scales the velocity, so it vanishes at rest."""
        error = goal.position.pan - position.pan, goal.position.tilt - position.tilt
        delay = (error[0] * goal.velocity.pan + error[1] * goal.velocity.tilt) / math.hypot(
            *goal.velocity
        ) ** 2
        is_saturated = abs(delay) > _MAX_LAG / 2 or limits.clamp_position(goal.position) != goal.position
        if not is_saturated:
            self._lag = min(
                max(self._lag + delay * elapsed / _LAG_TIME_CONSTANT, -_MIN_MOVE_DURATION), _MAX_LAG
            )

    def _update_stall(
        self, now: float, position: PanTilt, set_point: PanTilt, max_speed: float, settings: GazeSettings
    ) -> None:
        min_travel = min(_STALL_ERROR, max_speed * _STALL_TIMEOUT) / 4
        if (
            self._last_motion is None
            or math.dist(position, set_point) <= _STALL_ERROR + settings.dead_band
            or math.dist(position, self._last_motion[1]) > min_travel
        ):
            self._last_motion = now, position
        self.is_stalled = now - self._last_motion[0] > _STALL_TIMEOUT


def _step_toward(start: PanTilt, end: PanTilt, max_step: float) -> PanTilt:
    distance = math.dist(start, end)
    if distance <= max_step:
        return end
    return PanTilt(*(a + (b - a) * max_step / distance for a, b in zip(start, end, strict=True)))

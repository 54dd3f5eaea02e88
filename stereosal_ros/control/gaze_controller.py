"""Chooses the head's goal among commands, attention and the idle behavior. Its clock is the joints' stamps.

A ray is converted with the joint positions at its image's stamp. The goal therefore doesn't depend on how far
the head has moved since, and latency can't make the head overshoot.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from stereosal_ros.control.command_generator import Command, CommandGenerator
from stereosal_ros.control.joint_history import JointHistory
from stereosal_ros.control.kinematics import (
    JointLimits,
    Mounting,
    PanTilt,
    Vector,
    compute_goal_position,
    rotate_to_base_frame,
)
from stereosal_ros.control.reachability import LIMIT_TOLERANCE, ReachabilityMonitor
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.control.target_filter import Goal, TargetFilter
from stereosal_ros.errors import StereosalError

_MAX_PENDING_TARGETS = 64
#: Seconds of joint positions that are kept for a look_at with an old stamp.
_MIN_HISTORY_DURATION = 5.0
#: In m/s. A slower base has no direction of travel.
_MIN_TRAVEL_SPEED = 0.05
#: Seconds between two reports of abandoned targets.
_ABANDON_REPORT_PERIOD = 0.5


class GazeCommandError(StereosalError):
    """A ray or command that the head can't follow."""


class GazeState(Enum):
    """What controls the head. The value is the reason."""

    WAITING = "no joint positions yet"
    DISABLED = "commands are disabled"
    LOOK_AT = "a look_at command overrides attention"
    HOME = "a home command overrides attention"
    RECALL = "turning to a remembered object"
    TRACKING = "following the target"
    HOLDING = "no target: holding the position"
    IDLE = "no target: returning to the home position"
    SCANNING = "no target: scanning"


class TargetRay(NamedTuple):
    stamp: float
    #: In the camera's optical frame, or in the base frame if `is_in_base_frame`.
    direction: Vector
    is_in_base_frame: bool = False


@dataclass
class _TargetStream:
    #: Rays whose stamps the joint states have not yet reached.
    pending_rays: deque[TargetRay] = field(default_factory=lambda: deque(maxlen=_MAX_PENDING_TARGETS))
    filter: TargetFilter = field(default_factory=TargetFilter)
    latest_ray: TargetRay | None = None


class _Override(NamedTuple):
    state: GazeState
    get_position: Callable[[], PanTilt]
    end_stamp: float


class GazeController:
    """`add_joint_state` and `add_target` may return a command. Without joint states the head stops."""

    def __init__(self, settings: GazeSettings) -> None:
        self._settings = settings
        self.mounting = Mounting()
        self._is_enabled = True
        self.reset()

    def reset(self) -> None:
        """Discard the joint history, the targets and any command."""
        self.state = GazeState.WAITING
        self.joints = JointHistory()
        #: The joint positions that the head should have, before the limits; None without a goal.
        self.goal: PanTilt | None = None
        #: The ray of a target that was given up. The caller takes it, so that attention can move on.
        self.abandoned_ray: TargetRay | None = None
        self._last_abandon_stamp = -math.inf
        # In order of priority.
        self._streams = {GazeState.RECALL: _TargetStream(), GazeState.TRACKING: _TargetStream()}
        self._generator, self._reachability = CommandGenerator(), ReachabilityMonitor()
        self._override: _Override | None = None
        self._last_goal_stamp: float | None = None
        self._travel: tuple[float, Vector] | None = None
        self._is_scanning_up = True

    @property
    def settings(self) -> GazeSettings:
        """May be replaced at any time."""
        return self._settings

    @settings.setter
    def settings(self, settings: GazeSettings) -> None:
        names = "joint_states_topic", "pan_joint", "tilt_joint", "invert_pan", "invert_tilt"
        if any(getattr(settings, name) != getattr(self._settings, name) for name in names):
            self.reset()
        self._settings = settings

    @property
    def is_enabled(self) -> bool:
        """Whether commands are returned. Disabling also cancels a look_at or home command."""
        return self._is_enabled

    @is_enabled.setter
    def is_enabled(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        if not is_enabled:
            self.state, self._override = GazeState.DISABLED, None

    @property
    def has_override(self) -> bool:
        """Whether a look_at or home command is active."""
        return self._override is not None

    @property
    def is_stalled(self) -> bool:
        """Whether the head has ignored its commands for a while."""
        return self._generator.is_stalled

    def add_joint_state(self, stamp: float, positions: Mapping[str, float]) -> Command | None:
        """Store the head's joints among `positions`, in radians by name. A backward time jump resets."""
        timeout = self._settings.timeout
        for axis, name in enumerate(self._settings.joint_names):
            if math.isfinite(position := positions.get(name, math.nan)):
                if self.joints.get_delay(axis, stamp) > timeout:
                    self.reset()
                self.joints.add_sample(axis, stamp, position, max(timeout, _MIN_HISTORY_DURATION))
        return self._update_command()

    def add_target(
        self, stamp: float, direction: Vector, is_in_base_frame: bool = False, is_recall: bool = False
    ) -> Command | None:
        """Add a ray to the target. With `is_recall` it is to a remembered object, which has priority."""
        if all(map(math.isfinite, direction)) and any(direction):
            stream = self._streams[GazeState.RECALL if is_recall else GazeState.TRACKING]
            stream.pending_rays.append(TargetRay(stamp, direction, is_in_base_frame))
        return self._update_command()

    def set_travel_velocity(self, velocity: Vector) -> None:
        """Store the base's linear velocity, in m/s in the base frame. It is valid for `timeout`."""
        now, is_driving = self.joints.latest_stamp, _MIN_TRAVEL_SPEED <= math.hypot(*velocity) < math.inf
        self._travel = (now, velocity) if is_driving and now is not None else None

    def validate_ready(self) -> float:
        """Return the current stamp. Raises GazeCommandError if the head can't take a command."""
        if not self._is_enabled:
            raise GazeCommandError(GazeState.DISABLED.value)
        if (now := self.joints.latest_stamp) is None:
            raise GazeCommandError(GazeState.WAITING.value)
        return now

    def start_look_at(self, get_direction: Callable[[], Vector]) -> None:
        """Follow `get_direction()`, in the base frame, for `look_at_duration`. Raises GazeCommandError."""
        self._start_override(GazeState.LOOK_AT, lambda: self._compute_goal_position(get_direction()))

    def start_homing(self) -> None:
        """Move to the home position. Raises GazeCommandError."""
        self._start_override(GazeState.HOME, self._get_home_position)

    def _start_override(self, state: GazeState, get_position: Callable[[], PanTilt]) -> None:
        now, duration = self.validate_ready(), self._settings.look_at_duration
        if state is GazeState.HOME:
            duration += math.dist(self.joints.latest_position, get_position()) / self._settings.max_speed
        self.state, self._override = state, _Override(state, get_position, now + duration)

    def _update_command(self) -> Command | None:
        if (now := self.joints.latest_stamp) is None:
            return None
        settings, position = self._settings, self.joints.latest_position
        for stream in self._streams.values():
            self._convert_pending_rays(stream, now)
        limits = self._get_travel_limits(now)
        self.state, goal = self._select_goal(now, limits)
        self.goal = goal.position if goal else None
        active_stream = self._streams.get(self.state)
        if self._reachability.update_limit_timer(
            now, position, self.goal if active_stream else None, settings
        ):
            assert active_stream and active_stream.latest_ray
            self._abandon_target(active_stream, active_stream.latest_ray, now)
        if goal is None:
            self._generator.clear_goal()
            return None
        if self._override:
            limits = JointLimits.from_settings(settings)
        is_scanning = self.state is GazeState.SCANNING
        max_speed = min(settings.scan_speed, settings.max_speed) if is_scanning else settings.max_speed
        return self._generator.create_command(now, position, goal, limits, max_speed, settings)

    def _convert_pending_rays(self, stream: _TargetStream, now: float) -> None:
        settings = self._settings
        for ray in sorted(
            (ray for ray in stream.pending_rays if ray.stamp <= now), key=lambda ray: ray.stamp
        ):
            position = self.joints.interpolate_position(ray.stamp)
            if (
                position is None
                or ray.stamp <= stream.filter.latest_stamp
                or now - ray.stamp > settings.timeout
            ):
                continue
            direction = ray.direction
            if not ray.is_in_base_frame:
                direction = rotate_to_base_frame(direction, position, self.mounting, settings)
            goal = self._compute_goal_position(direction)
            if self._reachability.match_abandoned_target(now, goal, settings):
                self._abandon_target(stream, ray, now)
            else:
                stream.filter.add_sample(ray.stamp, goal, settings.timeout)
                stream.latest_ray = ray
        stream.pending_rays = deque(
            (ray for ray in stream.pending_rays if ray.stamp > now), _MAX_PENDING_TARGETS
        )

    def _abandon_target(self, stream: _TargetStream, ray: TargetRay, now: float) -> None:
        stream.filter = TargetFilter()
        if now - self._last_abandon_stamp >= _ABANDON_REPORT_PERIOD:
            self.abandoned_ray, self._last_abandon_stamp = ray, now

    def _select_goal(self, now: float, limits: JointLimits) -> tuple[GazeState, Goal | None]:
        previous_goal_stamp, self._last_goal_stamp = self._last_goal_stamp, now
        if not self._is_enabled:
            return GazeState.DISABLED, None
        if self._override and now <= self._override.end_stamp:
            return self._override.state, Goal(self._override.get_position())
        self._override = None
        for state, stream in self._streams.items():
            if now - stream.filter.latest_stamp <= self._settings.timeout:
                return state, stream.filter.predict_goal(now)
        if previous_goal_stamp is not None:
            self._last_goal_stamp = previous_goal_stamp
        return self._select_idle_goal(now - self._last_goal_stamp, limits)

    def _select_idle_goal(self, idle_duration: float, limits: JointLimits) -> tuple[GazeState, Goal | None]:
        settings, position = self._settings, self.joints.latest_position
        if settings.idle_behavior == "hold" or idle_duration < settings.idle_timeout:
            # The direction of travel must come into view without a target too.
            is_constrained = limits != JointLimits.from_settings(settings)
            return GazeState.HOLDING, Goal(position) if is_constrained else None
        if settings.idle_behavior == "home":
            return GazeState.IDLE, Goal(self._get_home_position())
        tolerance = LIMIT_TOLERANCE + settings.dead_band
        if position.pan >= limits.upper.pan - tolerance:
            self._is_scanning_up = False
        elif position.pan <= limits.lower.pan + tolerance:
            self._is_scanning_up = True
        end = limits.upper if self._is_scanning_up else limits.lower
        return GazeState.SCANNING, Goal(PanTilt(end.pan, settings.home_tilt))

    def _get_travel_limits(self, now: float) -> JointLimits:
        """Return the joint limits, narrowed so that the direction of travel stays in view if it can."""
        limits, angle = JointLimits.from_settings(self._settings), self._settings.max_travel_angle
        if angle is None or self._travel is None or now - self._travel[0] > self._settings.timeout:
            return limits
        center = self._compute_goal_position(self._travel[1])
        if math.dist(limits.clamp_position(center), center) > angle:
            return limits
        corners = (PanTilt(center.pan + offset, center.tilt + offset) for offset in (-angle, angle))
        return JointLimits(*map(limits.clamp_position, corners))

    def _get_home_position(self) -> PanTilt:
        return PanTilt(self._settings.home_pan, self._settings.home_tilt)

    def _compute_goal_position(self, direction: Vector) -> PanTilt:
        return compute_goal_position(
            direction, self.joints.latest_position.pan, self.mounting, self._settings
        )

"""The geometry of a pan-tilt head. The base frame has x forward, y left and z along the pan axis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.control.settings import GazeSettings

Vector = Sequence[float] | NDArray[np.float64]

#: In radians. Beyond this pitch, yaw and roll are ill-defined. It also detects a frame that is not optical.
_MAX_MOUNTING_PITCH = math.radians(80)


class PanTilt(NamedTuple):
    """Joint positions in radians, or joint velocities in rad/s."""

    pan: float
    tilt: float


class Mounting(NamedTuple):
    """The camera's orientation in the base frame with both joints at 0, as REP 103 angles in radians."""

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0


class JointLimits(NamedTuple):
    lower: PanTilt
    upper: PanTilt

    @classmethod
    def from_settings(cls, settings: GazeSettings) -> "JointLimits":
        return cls(PanTilt(settings.min_pan, settings.min_tilt), PanTilt(settings.max_pan, settings.max_tilt))

    def clamp_position(self, position: PanTilt) -> PanTilt:
        return PanTilt(*map(min, map(max, position, self.lower), self.upper))


def rotate_to_base_frame(
    ray: Vector, position: PanTilt, mounting: Mounting, settings: GazeSettings
) -> Vector:
    """Rotate `ray` from the optical frame of a head at `position` to the base frame."""
    pan_sign, tilt_sign = _get_joint_signs(settings)
    right, down, forward = ray
    left, up = _rotate_in_plane(-right, -down, mounting.roll)
    up, forward = _rotate_in_plane(up, forward, mounting.pitch + tilt_sign * position.tilt)
    forward, left = _rotate_in_plane(forward, left, mounting.yaw + pan_sign * position.pan)
    return forward, left, up


def compute_goal_position(
    direction: Vector, current_pan: float, mounting: Mounting, settings: GazeSettings
) -> PanTilt:
    """Return the joint positions that point the optical axis along `direction`, given in the base frame.

    The result is not clamped. Its pan is the one nearest to `current_pan`, unless only another is in range.
    """
    pan_sign, tilt_sign = _get_joint_signs(settings)
    yaw, pitch = _compute_yaw_and_pitch(direction)
    nearest = current_pan + math.remainder(pan_sign * (yaw - mounting.yaw) - current_pan, math.tau)
    candidates = nearest, nearest - math.tau, nearest + math.tau
    pan = next((pan for pan in candidates if settings.min_pan <= pan <= settings.max_pan), nearest)
    return PanTilt(pan, tilt_sign * (pitch - mounting.pitch))


def estimate_mounting(
    base_from_camera: NDArray[np.float64], position: PanTilt, settings: GazeSettings
) -> Mounting | None:
    """Return the mounting for a transform measured at `position`; None if the optical axis is vertical."""
    pan_sign, tilt_sign = _get_joint_signs(settings)
    yaw, pitch = _compute_yaw_and_pitch(base_from_camera[:3, 2])
    if abs(pitch) > _MAX_MOUNTING_PITCH:
        return None
    roll = math.atan2(-base_from_camera[2, 0], -base_from_camera[2, 1])
    return Mounting(yaw - pan_sign * position.pan, pitch - tilt_sign * position.tilt, roll)


def _get_joint_signs(settings: GazeSettings) -> tuple[int, int]:
    return -1 if settings.invert_pan else 1, -1 if settings.invert_tilt else 1


def _compute_yaw_and_pitch(direction: Vector) -> tuple[float, float]:
    forward, left, up = direction
    return math.atan2(left, forward), math.atan2(-up, math.hypot(forward, left))


def _rotate_in_plane(x: float, y: float, angle: float) -> tuple[float, float]:
    cosine, sine = math.cos(angle), math.sin(angle)
    return cosine * x - sine * y, sine * x + cosine * y

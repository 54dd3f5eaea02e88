"""The Kalman filters of a track's world position.

Stereo is far less accurate along the line of sight than across it, so each direction has its own covariance.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.geometry.pinhole import Pinhole, Vector, back_project, transform_point
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record

#: The spectral density of acceleration in m²/s³, and the speed of a new track in m/s.
_ACCELERATION_NOISE, _INITIAL_SPEED_SIGMA = 0.3, 1.5
#: The drift of a static object in the world frame, which comes from the pose, in m²/s.
_DRIFT_NOISE = 1e-4
#: How far a mask's center varies between frames, as a fraction of its size; and if the view truncates it.
_MASK_NOISE, _TRUNCATED_MASK_NOISE = 0.08, 0.5
#: The standard deviation of the center's depth inside the object, as a fraction of its size along z.
_CENTER_BIAS = 0.25
#: The same, per change of its size. The bias is half of the change, but it persists over several frames.
_SIZE_CHANGE_NOISE = 1.5
#: In meters: its limit along the line of sight, since the range is still that of the object's surface.
_MAX_RADIAL_BIAS = 0.1
#: The track's box follows that change, so that its own center moves by this fraction of it.
_CENTER_DRIFT = 0.5
#: In meters. It covers the noise of the pose.
_MIN_SIGMA = 0.005
#: Seconds without a detection after which a static object's velocity is estimated anew.
_MAX_GAP = 0.5
#: A track is at rest while less than this fraction of its recent detections have motion.
_MAX_REST_MOTION_RATE = 0.6
#: In m/s.
_MIN_SPEED = 0.04
#: The speed in standard deviations above which a track starts moving, and below which it stops.
_START_SIGNIFICANCE, _STOP_SIGNIFICANCE = 3.5, 2.0
#: In m/s. A track stops only once its speed is known this well.
_MAX_STOP_SIGMA = 0.4
#: The speed in standard deviations above which its optical flow is worth measuring.
_SUSPECT_SIGNIFICANCE = 0.6


@kernel
def get_position(track: Record) -> Vector:
    position = track.position if track.is_moving else track.rest_position
    return position[0], position[1], position[2]


@kernel
def is_at_rest(track: Record) -> bool:
    """An object that enters the view or approaches has motion long before its speed is significant."""
    return not track.is_moving and track.motion_rate < _MAX_REST_MOTION_RATE


@kernel
def compute_position_covariance(track: Record, covariance: NDArray[np.float64]) -> None:
    """Set the 3×3 `covariance` of `get_position`, including the bias of a center seen from one side."""
    lateral = track.lateral.position if track.is_moving else track.rest_lateral_variance
    radial = track.radial.position if track.is_moving else track.rest_radial_variance
    radial += (_CENTER_BIAS * track.size[2]) ** 2
    for row in range(3):
        for column in range(3):
            covariance[row, column] = (
                lateral * (row == column) + (radial - lateral) * track.ray[row] * track.ray[column]
            )


@kernel
def predict_position(track: Record, elapsed: float) -> None:
    """Advance both filters by `elapsed` seconds."""
    for axis in range(3):
        track.position[axis] += elapsed * track.velocity[axis]
    _predict_covariance(track.lateral, elapsed)
    _predict_covariance(track.radial, elapsed)
    track.rest_lateral_variance += _DRIFT_NOISE * elapsed
    track.rest_radial_variance += _DRIFT_NOISE * elapsed


@kernel
def update_position(
    track: Record, measurement: Record, camera: Pinhole, pose: NDArray[np.float64], stamp: float
) -> None:
    """Correct both filters with a measurement that has a positive parallax."""
    image = measurement.image
    z = camera.focal_baseline / image.parallax
    center = transform_point(pose, back_project(camera, image.u, image.v, z))
    dx, dy, dz = center[0] - pose[0, 3], center[1] - pose[1, 3], center[2] - pose[2, 3]
    distance = math.sqrt(dx * dx + dy * dy + dz * dz)
    track.ray[0], track.ray[1], track.ray[2] = dx / distance, dy / distance, dz / distance
    mask_noise = _TRUNCATED_MASK_NOISE if measurement.is_truncated else _MASK_NOISE
    lateral_variance = _MIN_SIGMA**2 + (mask_noise * z / camera.fx) ** 2 * image.width * image.height
    radial_variance = lateral_variance + (distance * image.parallax_sigma / image.parallax) ** 2
    if track.has_position:  # A box that changes at one side, as behind an occluder, has a biased center.
        size_change = (
            math.hypot(image.width - track.image.width, image.height - track.image.height) * z / camera.fx
        )
        lateral_variance += (_SIZE_CHANGE_NOISE * size_change) ** 2
        radial_variance += min(_SIZE_CHANGE_NOISE * size_change, _MAX_RADIAL_BIAS) ** 2
        track.lateral.position += (_CENTER_DRIFT * size_change) ** 2

    is_new = not track.has_position or (measurement.has_range and not track.has_range)
    if is_new or (not track.is_moving and stamp - track.last_seen_time > _MAX_GAP):
        for axis in range(3):
            track.position[axis], track.velocity[axis] = center[axis], 0.0
        _reset_covariance(track.lateral, lateral_variance)
        _reset_covariance(track.radial, radial_variance)
    else:
        lateral_gain, lateral_rate = _correct_covariance(track.lateral, lateral_variance)
        radial_gain, radial_rate = _correct_covariance(track.radial, radial_variance)
        _add_innovation(track.velocity, track.position, center, track.ray, lateral_rate, radial_rate)
        _add_innovation(track.position, track.position, center, track.ray, lateral_gain, radial_gain)
    track.has_position, track.has_range = True, track.has_range or measurement.has_range

    if is_new or not is_at_rest(track):
        for axis in range(3):
            track.rest_position[axis] = track.position[axis]
        track.rest_lateral_variance, track.rest_radial_variance = lateral_variance, radial_variance
    else:
        lateral_gain = track.rest_lateral_variance / (track.rest_lateral_variance + lateral_variance)
        radial_gain = track.rest_radial_variance / (track.rest_radial_variance + radial_variance)
        _add_innovation(
            track.rest_position, track.rest_position, center, track.ray, lateral_gain, radial_gain
        )
        track.rest_lateral_variance *= 1 - lateral_gain
        track.rest_radial_variance *= 1 - radial_gain


@kernel
def update_lateral_velocity(track: Record, innovation: Vector, variance: float) -> None:
    """Correct the constant-velocity filter with a measured velocity, given as its difference in m/s."""
    covariance, ray = track.lateral, track.ray
    total = covariance.velocity + variance
    position_gain, velocity_gain = covariance.cross / total, covariance.velocity / total
    radial = innovation[0] * ray[0] + innovation[1] * ray[1] + innovation[2] * ray[2]
    for axis in range(3):
        track.position[axis] += position_gain * (innovation[axis] - radial * ray[axis])
        track.velocity[axis] += velocity_gain * (innovation[axis] - radial * ray[axis])
    covariance.position -= position_gain * covariance.cross
    covariance.cross *= 1 - velocity_gain
    covariance.velocity *= 1 - velocity_gain


@kernel
def is_moving(track: Record, measurement: Record) -> bool:
    """A changing mask also shifts the center, so only motion in the image can start a track moving."""
    significance = _compute_speed_significance(track)
    if track.is_moving:
        # After an occlusion the speed is uncertain, which is no evidence of a stop.
        is_uncertain = track.lateral.velocity > _MAX_STOP_SIGMA**2
        return significance > _STOP_SIGNIFICANCE or (is_uncertain and significance > 0)
    return measurement.has_motion and significance > _START_SIGNIFICANCE


@kernel
def may_be_moving(track: Record) -> bool:
    return track.has_position and _compute_speed_significance(track) > _SUSPECT_SIGNIFICANCE


@kernel
def _compute_speed_significance(track: Record) -> float:
    """Return the speed in standard deviations, or 0 if it is negligible."""
    squared_speed = radial_speed = 0.0
    for axis in range(3):
        squared_speed += track.velocity[axis] ** 2
        radial_speed += track.velocity[axis] * track.ray[axis]
    if squared_speed < _MIN_SPEED**2:
        return 0.0
    lateral_term = (squared_speed - radial_speed**2) / track.lateral.velocity
    return math.sqrt(max(lateral_term + radial_speed**2 / track.radial.velocity, 0.0))


@kernel
def _add_innovation(
    state: NDArray[np.float64],
    prediction: NDArray[np.float64],
    center: Vector,
    ray: NDArray[np.float64],
    lateral_gain: float,
    radial_gain: float,
) -> None:
    """Add `center` − `prediction` to `state`, with one gain across `ray` and another along it."""
    innovation = center[0] - prediction[0], center[1] - prediction[1], center[2] - prediction[2]
    radial = innovation[0] * ray[0] + innovation[1] * ray[1] + innovation[2] * ray[2]
    for axis in range(3):
        state[axis] += lateral_gain * innovation[axis] + (radial_gain - lateral_gain) * radial * ray[axis]


@kernel
def _reset_covariance(covariance: Record, variance: float) -> None:
    covariance.position, covariance.cross, covariance.velocity = variance, 0.0, _INITIAL_SPEED_SIGMA**2


@kernel
def _predict_covariance(covariance: Record, elapsed: float) -> None:
    noise = _ACCELERATION_NOISE * elapsed
    covariance.position += elapsed * (2 * covariance.cross + elapsed * (covariance.velocity + noise / 3))
    covariance.cross += elapsed * (covariance.velocity + noise / 2)
    covariance.velocity += noise


@kernel
def _correct_covariance(covariance: Record, variance: float) -> tuple[float, float]:
    """Return the Kalman gains of position and velocity."""
    total = covariance.position + variance
    position_gain, velocity_gain = covariance.position / total, covariance.cross / total
    covariance.velocity -= velocity_gain * covariance.cross
    covariance.position *= 1 - position_gain
    covariance.cross *= 1 - position_gain
    return position_gain, velocity_gain

"""Assigns a frame's measurements to tracks, and corrects those tracks."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.tracking.assignment import UNASSIGNED, solve_assignment
from stereosal_ros.objects.tracking.association import NEW_TRACK_COST, compute_costs
from stereosal_ros.objects.tracking.motion_filter import is_at_rest, is_moving, update_position
from stereosal_ros.objects.tracking.records import TRACK

#: The weight of a new measurement in a track's color, size and image velocity.
_SMOOTHING = 0.3
#: The same in a mover's box that narrows, which mostly means that it is being occluded.
_SHRINK_SMOOTHING = 0.1
#: A parallax under this many of its standard deviations gives no position.
_MIN_PARALLAX_SIGNIFICANCE = 1.0
#: A track is a part of a mover if this fraction of its box lies in the mover's, within this fraction of the
#: mover's parallax and this many m/s of its velocity.
_MIN_PART_OVERLAP, _MAX_PART_PARALLAX, _MAX_PART_SPEED = 0.7, 0.08, 1.2


@kernel
def correct_tracks(
    predicted: Records,
    measurements: Records,
    camera: Pinhole,
    pose: Transform,
    shape: Shape,
    stamp: float,
    next_id: int,
) -> tuple[Records, NDArray[np.int64]]:
    """Return the corrected and the new tracks, and the index of each measurement's track."""
    indices = solve_assignment(compute_costs(predicted, measurements, camera, shape, stamp), NEW_TRACK_COST)
    tracks, count = np.zeros(len(predicted) + len(measurements), TRACK), len(predicted)
    for index in range(count):
        tracks[index] = predicted[index]
    for row in range(len(measurements)):
        if indices[row] == UNASSIGNED:
            _initialize_track(tracks[count], next_id + count - len(predicted), stamp)
            indices[row], count = count, count + 1
        track = tracks[indices[row]]
        track.measurement = measurements[row]
        _correct_track(track, track.measurement, camera, pose, stamp)
    _mark_duplicates(tracks[:count])
    return tracks[:count], indices


@kernel
def _mark_duplicates(tracks: Records) -> None:
    """Mark the tracks that follow a part of a visible mover with a longer history, such as its head."""
    for index in range(len(tracks)):
        whole = tracks[index]
        for other in range(len(tracks) if whole.is_visible and not is_at_rest(whole) else 0):
            part = tracks[other]
            if part.detection_count < whole.detection_count and part.motion_rate > 0:
                part.is_duplicate |= _is_part(part, whole)


@kernel
def _is_part(part: Record, whole: Record) -> bool:
    inner, outer = part.image, whole.image
    width = min((inner.width + outer.width) / 2 - abs(inner.u - outer.u), inner.width, outer.width)
    height = min((inner.height + outer.height) / 2 - abs(inner.v - outer.v), inner.height, outer.height)
    squared_speed = 0.0
    for axis in range(3):
        squared_speed += (part.velocity[axis] - whole.velocity[axis]) ** 2
    return (
        max(width, 0) * max(height, 0) > _MIN_PART_OVERLAP * inner.width * inner.height
        and abs(inner.parallax / outer.parallax - 1) < _MAX_PART_PARALLAX
        and (not part.is_moving or squared_speed < _MAX_PART_SPEED**2)
    )


@kernel
def update_motion_states(tracks: Records) -> None:
    """Without depth, a moving outline is the only evidence. A position without a range is too coarse."""
    for index in range(len(tracks)):
        track = tracks[index]
        if track.is_visible and track.has_position:
            track.is_moving = track.has_range and is_moving(track, track.measurement)
        elif track.is_visible:
            track.is_moving = track.measurement.has_motion


@kernel
def _initialize_track(track: Record, track_id: int, stamp: float) -> None:
    track.id, track.first_seen_time, track.last_seen_time = track_id, stamp, stamp
    track.missing_since_time = np.inf
    track.distance = track.size[0] = track.size[1] = track.size[2] = np.nan


@kernel
def _correct_track(
    track: Record, measurement: Record, camera: Pinhole, pose: Transform, stamp: float
) -> None:
    image, point = measurement.image, measurement.point
    if track.has_range and not measurement.has_range and track.image.parallax > 0:
        # The dense map often gives an occluder's depth here, so only the direction is used.
        image.parallax, image.parallax_sigma = track.image.parallax, track.image.parallax / 2
    is_usable = measurement.has_range or image.parallax > _MIN_PARALLAX_SIGNIFICANCE * image.parallax_sigma
    if is_usable and math.isfinite(pose[0, 0]):
        update_position(track, measurement, camera, pose, stamp)
    _update_appearance(track, measurement, stamp)
    if measurement.has_range:
        track.distance = math.sqrt(point[0] ** 2 + point[1] ** 2 + point[2] ** 2)
    track.detection_count, track.last_seen_time, track.is_visible = track.detection_count + 1, stamp, True


@kernel
def _update_appearance(track: Record, measurement: Record, stamp: float) -> None:
    predicted, image, gap = track.image, measurement.image, stamp - track.last_seen_time
    if measurement.has_motion and gap > 0 and math.isfinite(predicted.u):
        track.image_velocity[0] += _SMOOTHING * (image.u - predicted.u) / gap
        track.image_velocity[1] += _SMOOTHING * (image.v - predicted.v) / gap
    else:
        track.image_velocity[0] = track.image_velocity[1] = 0.0
    weight = max(1 / (track.detection_count + 1), _SMOOTHING)
    track.motion_rate += weight * (measurement.has_motion - track.motion_rate)
    for channel in range(3):
        track.color[channel] += weight * (measurement.color[channel] - track.color[channel])
    if measurement.has_range and (math.isnan(track.size[0]) or not measurement.is_truncated):
        for axis in range(3):
            size = measurement.size[axis] if math.isnan(track.size[axis]) else track.size[axis]
            track.size[axis] = size + weight * (measurement.size[axis] - size)
    if measurement.is_truncated and track.has_position:
        # The object is at least as large as its visible part.
        predicted.width, predicted.height = (
            max(predicted.width, image.width),
            max(predicted.height, image.height),
        )
    else:  # One fragment or merged mask must not redefine the object.
        box_weight = 1.0 if measurement.is_truncated else weight
        if track.has_position and track.is_moving and image.width < predicted.width:
            box_weight = _SHRINK_SMOOTHING
        predicted.width += box_weight * (image.width - predicted.width)
        predicted.height += box_weight * (image.height - predicted.height)
    predicted.u, predicted.v = image.u, image.v
    if measurement.has_range or not track.has_range:  # A predicted parallax is better than a guess.
        predicted.parallax, predicted.parallax_sigma = image.parallax, image.parallax_sigma

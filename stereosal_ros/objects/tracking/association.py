"""The cost of assigning a measurement to a track: position, depth, size, color and score."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.tracking.motion_filter import is_at_rest

#: A measurement starts a new track instead of an assignment that costs more than this.
NEW_TRACK_COST = 12.0
#: The standard deviation of a box's center: as a fraction of its size, and of the view's diagonal.
_BOX_SIGMA, _MIN_POSITION_SIGMA = 0.18, 0.008
#: Its growth in diagonals per second without a detection, and its limit: for an object whose velocity is
#: unknown, known, and zero.
_UNKNOWN_GROWTH, _MAX_UNKNOWN_SIGMA = 0.25, 0.06
_MOVING_GROWTH, _MAX_MOVING_SIGMA = 0.05, 0.03
_STATIC_GROWTH, _MAX_STATIC_SIGMA = 0.02, 0.012
#: Its limit for an object with a range, which a distant one reaches: meters, plus m/s, plus view diagonals.
_METRIC_SIGMA, _METRIC_GROWTH, _POSE_SIGMA = 0.03, 0.35, 0.002
#: Added to the measured uncertainty of a parallax: as a fraction of its value, and of the view's diagonal.
_RELATIVE_PARALLAX_SIGMA, _MIN_PARALLAX_SIGMA = 0.08, 0.0005
#: Of the logarithm of a ratio of sizes and of scores, and of the mean absolute difference of RGB.
_SIZE_SIGMA, _SCORE_SIGMA, _COLOR_SIGMA = 0.7, 1.2, 0.07
#: The limit of each of those three terms, since a mask can change abruptly.
_MAX_TERM = 4.0
#: Added per second without a detection, up to one second, so that a visible track keeps its object.
_STALENESS_COST = 2.0
#: Divided by a track's detections and added, so that a fragment's new track doesn't take over its object.
_NOVELTY_COST = 3.0
#: A moving detection must match a static track this much better, so that a passer-by doesn't take its id.
_MOTION_ONSET_FACTOR = 2.5
#: The detections after which a track's velocity is known.
_ESTABLISHED_COUNT = 3


@kernel
def compute_costs(
    tracks: Records, measurements: Records, camera: Pinhole, shape: Shape, stamp: float
) -> NDArray[np.float64]:
    """Return sums of squared normalized differences, with a row for each measurement."""
    costs = np.full((len(measurements), len(tracks)), np.inf)
    diagonal = math.hypot(shape[0], shape[1])
    for column in range(len(tracks)):
        track = tracks[column]
        u, width = clip_interval(track.image.u, track.image.width, shape[1])
        v, height = clip_interval(track.image.v, track.image.height, shape[0])
        gap = stamp - track.last_seen_time
        for row in range(len(measurements) if math.isfinite(u + v) else 0):
            measurement = measurements[row]
            image = measurement.image
            sigma = diagonal * _get_position_sigma(track, measurement, gap)
            if track.has_range and track.image.parallax > 0:
                pixels_per_meter = track.image.parallax * camera.fx / camera.focal_baseline
                sigma = min(
                    sigma,
                    pixels_per_meter * (_METRIC_SIGMA + _METRIC_GROWTH * min(gap, 1.0))
                    + _POSE_SIGMA * diagonal,
                )
            cost = ((image.u - u) / (sigma + _BOX_SIGMA * max(width, image.width))) ** 2
            cost += ((image.v - v) / (sigma + _BOX_SIGMA * max(height, image.height))) ** 2
            if cost < NEW_TRACK_COST:
                size_error = math.log(image.width / width) ** 2 + math.log(image.height / height) ** 2
                cost += min(
                    size_error / _SIZE_SIGMA**2, _MAX_TERM if measurement.is_truncated else 2 * _MAX_TERM
                )
                cost += min(
                    (math.log(measurement.score / track.measurement.score) / _SCORE_SIGMA) ** 2, _MAX_TERM / 2
                )
                cost += min((compute_color_distance(track, measurement) / _COLOR_SIGMA) ** 2, 2 * _MAX_TERM)
                cost += _compute_depth_cost(track, measurement, diagonal)
                if measurement.has_motion and _is_established_static(track):
                    cost *= _MOTION_ONSET_FACTOR
                costs[row, column] = (
                    cost + _STALENESS_COST * min(gap, 1.0) + _NOVELTY_COST / track.detection_count
                )
    return costs


@kernel
def _is_established_static(track: Record) -> bool:
    return track.has_position and is_at_rest(track) and track.detection_count >= _ESTABLISHED_COUNT


@kernel
def _get_position_sigma(track: Record, measurement: Record, gap: float) -> float:
    """In view diagonals."""
    is_new = track.detection_count < _ESTABLISHED_COUNT
    if not track.has_position or (is_new and (measurement.has_motion or track.motion_rate > 0)):
        return _MIN_POSITION_SIGMA + min(_UNKNOWN_GROWTH * gap, _MAX_UNKNOWN_SIGMA)
    if track.is_moving or measurement.has_motion:
        return _MIN_POSITION_SIGMA + min(_MOVING_GROWTH * gap, _MAX_MOVING_SIGMA)
    return _MIN_POSITION_SIGMA + min(_STATIC_GROWTH * gap, _MAX_STATIC_SIGMA)


@kernel
def clip_interval(center: float, length: float, view_length: int) -> tuple[float, float]:
    """Return the center and length of an interval's visible part. Outside the view its length is 1."""
    start, end = max(center - length / 2, -0.5), min(center + length / 2, view_length - 0.5)
    return (center, 1.0) if not end > start + 1 else ((start + end) / 2, end - start)


@kernel
def compute_color_distance(track: Record, measurement: Record) -> float:
    total = 0.0
    for channel in range(3):
        total += abs(track.color[channel] - measurement.color[channel])
    return total / 3


@kernel
def _compute_depth_cost(track: Record, measurement: Record, diagonal: float) -> float:
    """Only two verified ranges can rule an assignment out."""
    predicted, measured = track.image, measurement.image
    if not math.isfinite(predicted.parallax + measured.parallax):
        return 0.0
    margin = _RELATIVE_PARALLAX_SIGMA * max(predicted.parallax, measured.parallax)
    variance = predicted.parallax_sigma**2 + measured.parallax_sigma**2
    variance += (margin + _MIN_PARALLAX_SIGMA * diagonal) ** 2
    cost = (predicted.parallax - measured.parallax) ** 2 / variance
    return cost if track.has_range and measurement.has_range else min(cost, _MAX_TERM)

"""Decides which undetected objects are still remembered."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.cell_colors import read_rgb
from stereosal_ros.geometry.pinhole import Pinhole, Vector
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.tracking.motion_filter import is_at_rest
from stereosal_ros.objects.tracking.records import TRACK
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE

#: The memory's capacity. Beyond it, the objects that were seen longest ago are dropped.
MAX_TRACK_COUNT = 256
#: Seconds for which an undetected object keeps its id if it moves, or if it has no world position.
_MAX_COAST_TIME = 1.0
#: The detections that an object needs to be remembered beyond that.
_MIN_DETECTION_COUNT = 2
#: Seconds for which an object's position must be seen without it before it is dropped.
_MAX_MISSING_TIME = 0.3
#: A track is a spurious fragment once it was missed in plain view this many times per detection.
_MAX_MISSES_PER_DETECTION = 3
#: What is seen at an undetected object's position. An occluded one is unobserved.
_UNOBSERVED, _PRESENT, _ABSENT = range(3)
#: Samples per axis, over this central fraction of the predicted box.
_SAMPLE_COUNT, _SAMPLED_FRACTION = 5, 0.6
#: A surface is at the object's depth within this fraction of its parallax plus this fraction of the width.
_RELATIVE_TOLERANCE, _MIN_TOLERANCE = 0.06, 0.001
#: A surface at the object's depth is not the object if its largest RGB difference from the object
#: exceeds that from its surroundings by the first value, or exceeds the second.
_MIN_COLOR_DISTANCE, _MAX_COLOR_DISTANCE = 0.05, 0.18


@kernel
def record_misses(
    tracks: Records,
    camera: Pinhole,
    disparity: FloatArray,
    confidence: FloatArray,
    colors: FloatArray,
    shape: Shape,
    stamp: float,
) -> None:
    """Update the undetected tracks from what is seen at their predicted positions."""
    for index in range(len(tracks)):
        track = tracks[index]
        observation = _UNOBSERVED
        if track.last_seen_time < stamp:
            observation = _observe_position(track, camera, disparity, confidence, colors, shape)
        track.miss_count += observation != _UNOBSERVED
        track.missing_since_time = min(track.missing_since_time, stamp) if observation == _ABSENT else np.inf


@kernel
def _observe_position(
    track: Record,
    camera: Pinhole,
    disparity: FloatArray,
    confidence: FloatArray,
    colors: FloatArray,
    shape: Shape,
) -> int:
    """The object is absent if the camera sees through its box, or sees another color at its depth."""
    image = track.image
    half_width, half_height = _SAMPLED_FRACTION * image.width / 2, _SAMPLED_FRACTION * image.height / 2
    is_in_view = half_width <= image.u < shape[1] - 1 - half_width
    if not (track.has_position and is_in_view and half_height <= image.v < shape[0] - 1 - half_height):
        return _UNOBSERVED
    half_depth = min(image.width, image.height) / camera.fx / 2  # As a fraction of the range.
    tolerance = image.parallax * (_RELATIVE_TOLERANCE + half_depth) + _MIN_TOLERANCE * shape[1]
    behind_count = occluded_count = 0
    inner_color = outer_color = 0.0, 0.0, 0.0
    for row in range(_SAMPLE_COUNT):
        for column in range(_SAMPLE_COUNT):
            dx, dy = 2 * column / (_SAMPLE_COUNT - 1) - 1, 2 * row / (_SAMPLE_COUNT - 1) - 1
            x, y = (image.u + 0.5 + half_width * dx) / shape[1], (image.v + 0.5 + half_height * dy) / shape[0]
            cell = int(y * disparity.shape[0]), int(x * disparity.shape[1])
            difference = disparity[cell] - camera.disparity_at_infinity - image.parallax
            behind_count += confidence[cell] >= MIN_CONFIDENCE and difference < -tolerance
            occluded_count += difference > tolerance
            inner_color = _add_color(inner_color, colors, x, y)
            # The same grid, on both sides of the box.
            outer_color = _add_color(
                outer_color, colors, x + math.copysign(image.width, dx + dy / 4) / shape[1], y
            )
    if occluded_count > _SAMPLE_COUNT**2 / 3:
        return _UNOBSERVED
    object_distance = background_distance = 0.0
    for channel in range(3):
        object_distance = max(object_distance, abs(inner_color[channel] - track.color[channel]))
        background_distance = max(background_distance, abs(inner_color[channel] - outer_color[channel]))
    is_background = object_distance > min(background_distance + _MIN_COLOR_DISTANCE, _MAX_COLOR_DISTANCE)
    return _ABSENT if is_background or behind_count > _SAMPLE_COUNT**2 * 0.7 else _PRESENT


@kernel
def _add_color(mean: Vector, colors: FloatArray, x: float, y: float) -> Vector:
    """Add one of the grid's samples to an RGB mean. `x` and `y` are fractions of the view."""
    column = min(max(int(x * colors.shape[2]), 0), colors.shape[2] - 1)
    (red, green, blue), weight = read_rgb(colors, int(y * colors.shape[1]), column), 1 / _SAMPLE_COUNT**2
    return mean[0] + weight * red, mean[1] + weight * green, mean[2] + weight * blue


@kernel
def _is_confirmed(track: Record) -> bool:
    return track.detection_count >= _MIN_DETECTION_COUNT


@kernel
def _is_remembered(track: Record, stamp: float, memory_time: float) -> bool:
    is_landmark = track.has_position and not track.is_moving
    timeout = memory_time if is_landmark and _is_confirmed(track) else min(memory_time, _MAX_COAST_TIME)
    is_spurious = track.miss_count > _MAX_MISSES_PER_DETECTION * (track.detection_count + 1)
    is_missing = is_landmark and (is_spurious or stamp - track.missing_since_time > _MAX_MISSING_TIME)
    return (
        stamp - track.last_seen_time <= timeout
        and not is_missing
        and not (track.is_duplicate and not is_at_rest(track))
    )


@kernel
def find_remembered_tracks(tracks: Records, stamp: float, memory_time: float) -> NDArray[np.int64]:
    """Return the indices of the confirmed tracks that are not detected in this frame, and not expired."""
    indices, count = np.empty(len(tracks), np.int64), 0
    for index in range(len(tracks)):
        track, indices[count] = tracks[index], index
        count += not track.is_visible and _is_confirmed(track) and _is_remembered(track, stamp, memory_time)
    return indices[:count]


@kernel
def copy_unexpired_tracks(tracks: Records, stamp: float, memory_time: float, capacity: int) -> Records:
    """Return at most `capacity` tracks.

    One that was detected in the previous frame is kept at any frame rate, and a pinned one even without a
    position.
    """
    output, count = np.empty(len(tracks), TRACK), 0
    for index in range(len(tracks)):
        track = tracks[index]
        is_retained = track.is_pinned and not track.has_position
        if is_retained or track.is_visible or _is_remembered(track, stamp, memory_time):
            output[count], count = track, count + 1
    while count > capacity:
        oldest, count = 0, count - 1
        for index in range(count + 1):
            oldest = index if output[index].last_seen_time < output[oldest].last_seen_time else oldest
        output[oldest] = output[count]
    return output[:count]

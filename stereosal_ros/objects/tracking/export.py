"""Converts tracks to the values of their targets, in a few arrays."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.geometry.pinhole import Vector
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.tracking.motion_filter import compute_position_covariance, get_position
from stereosal_ros.objects.tracking.prediction import rotate_to_camera, transform_to_camera

#: The rows of a track's vectors. The covariance has three.
DIRECTION, POINT, SIZE, CENTER, POSITION, VELOCITY, COVARIANCE = range(7)


@kernel
def export_tracks(
    tracks: Records,
    indices: NDArray[np.int64],
    intrinsics: tuple[float, ...],
    rectification: NDArray[np.float64],
    pose: Transform,
    stamp: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.int64]]:
    """Return three arrays for the tracks at `indices`, with NaN for what is unknown.

    They are N×9×3 vectors; u, v, score, range_sigma and age; and id, is_moving, is_visible, the box, and
    whether each vector up to the position is known.
    `intrinsics` are fx, fy, cx and cy; NaN without a calibration.
    """
    (fx, fy, cx, cy), vectors = intrinsics, np.empty((len(indices), COVARIANCE + 3, 3))
    numbers, integers = np.empty((len(indices), 5)), np.empty((len(indices), 7 + VELOCITY), np.int64)
    for row in range(len(indices)):
        track = tracks[indices[row]]
        measurement = track.measurement
        u, v = (
            (measurement.pixel[0], measurement.pixel[1])
            if track.is_visible
            else (track.image.u, track.image.v)
        )
        has_point = track.is_visible and measurement.has_range and not math.isnan(fx)
        ray = (u - cx) / fx, (v - cy) / fy, 1.0
        _export_vectors(track, ray, has_point, rectification, pose, vectors[row])
        numbers[row, 0], numbers[row, 1], numbers[row, 2] = u, v, measurement.score
        numbers[row, 3] = measurement.range_sigma if has_point else np.nan
        numbers[row, 4] = stamp - track.first_seen_time
        integers[row, 0], integers[row, 1], integers[row, 2] = track.id, track.is_moving, track.is_visible
        for side in range(4):
            integers[row, 3 + side] = measurement.box[side]
        for field in range(VELOCITY):
            integers[row, 7 + field] = math.isfinite(vectors[row, field, 0])
    return vectors, numbers, integers


@kernel
def _export_vectors(
    track: Record,
    ray: Vector,
    has_point: bool,
    rectification: NDArray[np.float64],
    pose: Transform,
    vectors: NDArray[np.float64],
) -> None:
    """`ray` is that of the track's pixel. An undetected object has no point, since none is measured."""
    for row in range(len(vectors)):
        _set_row(vectors, row, (math.nan, math.nan, math.nan))
    if track.has_range and not math.isnan(pose[0, 0]):
        _set_row(vectors, POSITION, get_position(track))
        _set_row(vectors, VELOCITY, _to_tuple(track.velocity) if track.is_moving else (0.0, 0.0, 0.0))
        _set_row(vectors, SIZE, _to_tuple(track.size))
        compute_position_covariance(track, vectors[COVARIANCE:])
        if not track.is_visible:
            ray = transform_to_camera(pose, get_position(track))
            _set_row(vectors, CENTER, rotate_to_camera(rectification, ray))
    if has_point:
        _set_row(vectors, POINT, rotate_to_camera(rectification, _to_tuple(track.measurement.point)))
        _set_row(vectors, CENTER, rotate_to_camera(rectification, _to_tuple(track.measurement.center)))
        _set_row(vectors, SIZE, _to_tuple(track.measurement.size))
    length = math.sqrt(ray[0] ** 2 + ray[1] ** 2 + ray[2] ** 2)
    _set_row(
        vectors,
        DIRECTION,
        rotate_to_camera(rectification, (ray[0] / length, ray[1] / length, ray[2] / length)),
    )


@kernel
def _to_tuple(vector: NDArray[np.float64]) -> Vector:
    return vector[0], vector[1], vector[2]


@kernel
def _set_row(vectors: NDArray[np.float64], row: int, vector: Vector) -> None:
    vectors[row, 0], vectors[row, 1], vectors[row, 2] = vector

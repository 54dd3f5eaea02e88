"""Measures a moving object's velocity across the line of sight from the optical flow on its mask.

A mask's center jumps when the object is occluded, merges or moves its limbs. Its texture doesn't.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.egomotion.feature_tracking import Points, track_points
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.geometry.pinhole import Pinhole, back_project, project_point, transform_point
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.segmentation.grid import Labels
from stereosal_ros.objects.tracking.motion_filter import get_position, may_be_moving, update_lateral_velocity
from stereosal_ros.objects.tracking.prediction import rotate_to_camera, transform_to_camera

_SAMPLES_PER_AXIS = 6
#: Coarser levels would see mostly the background.
_LEVEL_COUNT = 3
_MIN_POINT_COUNT = 4
#: The speed in standard deviations that shows motion by itself, if twice as many points are tracked.
_MIN_SIGNIFICANCE = 6.0
#: The error of the median flow: in working pixels, and as a fraction of the whole flow.
_MIN_FLOW_SIGMA, _RELATIVE_FLOW_SIGMA = 0.1, 0.03
#: A mover whose box is narrower than this fraction of its usual width is partly occluded.
_MIN_VISIBLE_FRACTION = 0.7


class FlowFrame(NamedTuple):
    stamp: float
    pyramid: ImagePyramid
    pose: Transform


def correct_velocities(
    tracks: Records,
    indices: NDArray[np.int64],
    detections: Records,
    labels: Labels,
    camera: Pinhole,
    shape: Shape,
    current: FlowFrame,
    previous: FlowFrame,
) -> None:
    """Correct the filter of each detection's track if it moves or may have started to.

    `indices` has the track of each DETECTION record. `camera` and `shape` are those of the working view.
    Where the flow shows motion, `has_motion` is set.
    """
    pose, elapsed = current.pose, current.stamp - previous.stamp
    points, predictions, starts = _sample_movers(
        tracks, indices, detections, labels, camera, shape, pose, previous.pose, elapsed
    )
    if len(points):
        matches = track_points(current.pyramid, previous.pyramid, points, predictions, _LEVEL_COUNT)
        _apply_flow(tracks, indices, starts, points, predictions, matches, camera.fx, pose, elapsed)


@kernel
def _needs_flow(track: Record) -> bool:
    """An object of low contrast has no moving outline, but its mask moves."""
    measurement = track.measurement
    if track.is_moving and measurement.image.width < _MIN_VISIBLE_FRACTION * track.image.width:
        return False  # The flow would be that of the occluder's edge.
    is_candidate = measurement.has_motion or track.is_moving or may_be_moving(track)
    return bool(is_candidate and track.has_range and track.image.parallax > 0)


@kernel
def _get_surface_z(track: Record, pose: Transform) -> float:
    if track.measurement.has_range:
        return float(track.measurement.point[2])
    return transform_to_camera(pose, get_position(track))[2]


@kernel
def _sample_movers(
    tracks: Records,
    indices: NDArray[np.int64],
    detections: Records,
    labels: Labels,
    camera: Pinhole,
    shape: Shape,
    pose: Transform,
    previous_pose: Transform,
    elapsed: float,
) -> tuple[Points, Points, NDArray[np.int64]]:
    """Return working pixels on the masks, their previous positions as predicted, and each mask's start."""
    capacity, count = len(indices) * _SAMPLES_PER_AXIS**2, 0
    points, predictions, starts = (
        np.empty((capacity, 2)),
        np.empty((capacity, 2)),
        np.zeros(len(indices) + 1, np.int64),
    )
    for row in range(len(indices)):
        track, mask = tracks[indices[row]], detections[row]
        z, velocity = _get_surface_z(track, pose), track.velocity
        for sample in range(_SAMPLES_PER_AXIS**2 if _needs_flow(track) and z > 0 else 0):
            y = mask.top + (sample // _SAMPLES_PER_AXIS + 0.5) / _SAMPLES_PER_AXIS * (mask.bottom - mask.top)
            x = mask.left + (sample % _SAMPLES_PER_AXIS + 0.5) / _SAMPLES_PER_AXIS * (mask.right - mask.left)
            if labels[int(y), int(x)] == mask.label:
                u, v = x * shape[1] / labels.shape[1] - 0.5, y * shape[0] / labels.shape[0] - 0.5
                now = transform_point(pose, back_project(camera, u, v, z))
                before = (
                    now[0] - elapsed * velocity[0],
                    now[1] - elapsed * velocity[1],
                    now[2] - elapsed * velocity[2],
                )
                predictions[count, 0], predictions[count, 1] = project_point(
                    camera, transform_to_camera(previous_pose, before)
                )
                points[count, 0], points[count, 1], count = u, v, count + 1
        starts[row + 1] = count
    return points[:count], predictions[:count], starts


@kernel
def _apply_flow(
    tracks: Records,
    indices: NDArray[np.int64],
    starts: NDArray[np.int64],
    points: Points,
    predictions: Points,
    matches: Points,
    focal_length: float,
    pose: Transform,
    elapsed: float,
) -> None:
    """Correct each track's filter with the median residual of its points, if enough are matched."""
    residuals = np.empty((2, _SAMPLES_PER_AXIS**2))
    for row in range(len(indices)):
        track, count, flow = tracks[indices[row]], 0, 0.0
        for index in range(starts[row], starts[row + 1]):
            if matches[index, 0] > 0:
                for axis in range(2):
                    _insert_sorted(residuals[axis], count, predictions[index, axis] - matches[index, axis])
                if not count:
                    flow = math.hypot(
                        points[index, 0] - matches[index, 0], points[index, 1] - matches[index, 1]
                    )
                count += 1
        if count < _MIN_POINT_COUNT:
            continue
        low, middle, high = count // 4, count // 2, 3 * count // 4
        spread = math.hypot(residuals[0, high] - residuals[0, low], residuals[1, high] - residuals[1, low])
        scale = _get_surface_z(track, pose) / focal_length / elapsed
        sigma = scale * (_MIN_FLOW_SIGMA + _RELATIVE_FLOW_SIGMA * flow + spread / math.sqrt(count))
        x, y, z = transform_point(pose, (scale * residuals[0, middle], scale * residuals[1, middle], 0.0))
        update_lateral_velocity(track, (x - pose[0, 3], y - pose[1, 3], z - pose[2, 3]), sigma**2)
        x, y, _ = rotate_to_camera(pose, (track.velocity[0], track.velocity[1], track.velocity[2]))
        if count >= 2 * _MIN_POINT_COUNT and math.hypot(x, y) > _MIN_SIGNIFICANCE * sigma:
            track.measurement.has_motion = True


@kernel
def _insert_sorted(values: NDArray[np.float64], count: int, value: float) -> None:
    """Insert `value` among the first `count` ascending `values`."""
    while count and values[count - 1] > value:
        values[count], count = values[count - 1], count - 1
    values[count] = value

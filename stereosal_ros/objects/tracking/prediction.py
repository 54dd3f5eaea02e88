"""Advances the tracks to a new frame."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.egomotion.homography import Homography, transform_pixel
from stereosal_ros.egomotion.world_pose import WorldPose
from stereosal_ros.geometry.pinhole import Pinhole, Vector, project_point
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.tracking.memory import copy_unexpired_tracks
from stereosal_ros.objects.tracking.motion_filter import get_position, predict_position
from stereosal_ros.objects.tracking.records import IMAGE_STATE

#: In seconds. Across a longer gap, flow is not measured, and a mover's prediction doesn't guide detection.
MAX_GAP = 0.3
_MIN_MOVER_DETECTIONS = 3


def apply_world_change(tracks: Records, pose: WorldPose) -> None:
    """Move the positions with a world frame that has jumped, or invalidate them if the jump is unknown."""
    if pose.is_reset:
        tracks["has_position"] = tracks["has_range"] = tracks["is_moving"] = False
    elif (correction := pose.correction) is not None:
        for field in ("position", "rest_position", "velocity", "ray"):
            tracks[field] = tracks[field] @ correction[:3, :3].T
        for field in ("position", "rest_position"):
            tracks[field] += correction[:3, 3]


@kernel
def predict_tracks(
    previous: Records,
    camera: Pinhole,
    pose: Transform,
    homography: Homography,
    stamp: float,
    elapsed: float,
    memory_time: float,
    capacity: int,
) -> tuple[Records, Records]:
    """Return the unexpired tracks advanced by `elapsed` seconds, and the `image` of each known mover."""
    tracks = copy_unexpired_tracks(previous, stamp, memory_time, capacity)
    movers, count = np.empty(len(tracks), IMAGE_STATE), 0
    for index in range(len(tracks)):
        track = tracks[index]
        _predict_track(track, camera, pose, homography, elapsed)
        track.is_visible = track.is_pinned = False
        is_known = track.has_range and track.image.parallax > 0 and math.isfinite(track.image.u)
        is_current = track.detection_count >= _MIN_MOVER_DETECTIONS and stamp - track.last_seen_time < MAX_GAP
        if track.is_moving and is_known and is_current and not track.is_duplicate:
            movers[count], count = track.image, count + 1
        track.is_duplicate = False
    return tracks, movers[:count]


@kernel
def _predict_track(
    track: Record, camera: Pinhole, pose: Transform, homography: Homography, elapsed: float
) -> None:
    """Advance the filters, and set `image` to where the object is expected in this frame."""
    image = track.image
    if track.has_position:
        predict_position(track, elapsed)
    if track.has_position and math.isfinite(pose[0, 0] + camera.fx):
        center = transform_to_camera(pose, get_position(track))
        image.u, image.v = project_point(camera, center)
        if center[2] > 0:
            parallax = camera.focal_baseline / center[2]
            scale = parallax / image.parallax if image.parallax > 0 else 1.0
            image.width, image.height, image.parallax = (
                scale * image.width,
                scale * image.height,
                parallax,
            )
            variance = track.radial.position if track.is_moving else track.rest_radial_variance
            image.parallax_sigma = parallax * min(math.sqrt(variance) / center[2], 1.0)
    else:
        u, v = transform_pixel(homography, image.u, image.v)
        image.u, image.v = u + elapsed * track.image_velocity[0], v + elapsed * track.image_velocity[1]


@kernel
def rotate_to_camera(pose: NDArray[np.float64], vector: Vector) -> Vector:
    """Apply the transpose of the rotation in the top left of `pose`."""
    x, y, z = vector
    return (
        pose[0, 0] * x + pose[1, 0] * y + pose[2, 0] * z,
        pose[0, 1] * x + pose[1, 1] * y + pose[2, 1] * z,
        pose[0, 2] * x + pose[1, 2] * y + pose[2, 2] * z,
    )


@kernel
def transform_to_camera(pose: Transform, point: Vector) -> Vector:
    """Apply the inverse of `pose`."""
    return rotate_to_camera(pose, (point[0] - pose[0, 3], point[1] - pose[1, 3], point[2] - pose[2, 3]))

"""The ego-motion stage: the camera's pose, and the image motion that the pose doesn't explain."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.egomotion.homography import Homography, transform_pixel
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.egomotion.independent_motion import IndependentMotion
from stereosal_ros.egomotion.odometry import OdometryEstimate, VisualOdometry
from stereosal_ros.egomotion.travel_check import TravelCheck
from stereosal_ros.egomotion.world_pose import WorldPose, WorldPoseFilter
from stereosal_ros.features.views import Views
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.stereo.disparity_map import DisparityMap

#: In view diagonals per frame. Less image motion is vibration.
_MIN_IMAGE_MOTION = 1e-3


class CameraMotion(NamedTuple):
    """What is known of a frame's ego-motion before its depth is."""

    odometry: OdometryEstimate
    #: See `Egomotion.homography`.
    homography: Homography | None


@dataclass(frozen=True)
class Egomotion:
    """The camera's motion up to one frame."""

    #: Maps the previous frame's input pixels to this frame's; None if the camera is static or lost.
    homography: Homography | None = None
    #: Whether the image moved by more than vibration since the previous frame.
    is_rotating: bool = False
    #: The edges of moving objects from 0 to 1, in the shape of `coarse_gray`; None if nothing moves.
    moving_edges: FloatArray | None = None
    pose: WorldPose = WorldPose()  # noqa: RUF009
    #: Whether visual odometry runs, and has no pose for this frame.
    is_odometry_lost: bool = False
    #: Set while the ranges contradict the supplied poses.
    range_fault: Diagnostic | None = None
    #: The working view as visual odometry tracks it; None where that doesn't run.
    pyramid: ImagePyramid | None = None

    def transform_pixel(self, u: float, v: float) -> tuple[float, float]:
        """Map a pixel of the previous frame to this one; NaN if it is now behind the camera."""
        return (u, v) if self.homography is None else transform_pixel(self.homography, float(u), float(v))


class EgomotionEstimator:
    """Follows one stream of constant shape, whose stamps never decrease."""

    def __init__(self, initial_pose: Transform | None) -> None:
        """`initial_pose` is the first frame's pose in the frame of visual odometry."""
        self._world = WorldPoseFilter()
        self._input_format: object = None
        self._last_pose, self._segment = np.eye(4) if initial_pose is None else initial_pose, -1

    def track_camera(
        self, views: Views, working: WorkingViews, stamp: float, camera: Pinhole | None
    ) -> CameraMotion:
        """Visual odometry needs `camera`, which must be None unless the frame has depth."""
        self._allocate_stages(views, camera)
        odometry = OdometryEstimate(None, self._segment)
        if self._odometry:
            odometry = self._odometry.track_frame(working, stamp)
        return CameraMotion(odometry, self._motion.align_frame(working.coarse_gray, odometry))

    def estimate(
        self,
        views: Views,
        working: WorkingViews,
        stamp: float,
        supplied_pose: Transform | None,
        get_camera_motion: Callable[[], CameraMotion],
        get_disparity_map: Callable[[], DisparityMap | None],
    ) -> Egomotion:
        """Complete the frame whose `track_camera` result `get_camera_motion` returns."""
        odometry, homography = get_camera_motion()
        disparity_map = get_disparity_map() if self._odometry else None
        key_estimate = odometry
        if self._odometry and disparity_map:
            key_estimate = self._odometry.update_key_frame(views, working, disparity_map)
        if odometry.pose is not None:
            self._last_pose, self._segment = odometry.pose, odometry.segment
        pose = self._world.update(supplied_pose, odometry, stamp)
        if supplied_pose is not None and self._odometry:
            self._travel_check.update(
                supplied_pose, odometry, pose.correction is not None, self._odometry.is_beyond_infinity
            )
        edges = self._motion.find_edges(stamp, key_estimate, disparity_map)
        is_lost = self._odometry is not None and odometry.pose is None
        pyramid = self._odometry.pyramid if self._odometry else None
        is_rotating = _is_image_moving(homography, views.shape)
        return Egomotion(
            homography, is_rotating, edges, pose, is_lost, self._travel_check.diagnostic, pyramid
        )

    def restart_odometry(self) -> None:
        """Discard the key frames, whose depth has turned out to be invalid."""
        if self._odometry:
            self._input_format = None

    def _allocate_stages(self, views: Views, camera: Pinhole | None) -> None:
        if (input_format := (camera, views.reference.pixels.shape)) != self._input_format:
            self._input_format = input_format
            self._odometry = (
                VisualOdometry(camera, views, self._last_pose, self._segment + 1) if camera else None
            )
            self._motion, self._travel_check = IndependentMotion(views.shape, camera), TravelCheck()


def _is_image_moving(homography: Homography | None, shape: Shape) -> bool:
    if homography is None:
        return False
    pixels = (shape[1] / 4, shape[0] / 4), (3 * shape[1] / 4, 3 * shape[0] / 4)
    shift = max(math.dist(pixel, transform_pixel(homography, *pixel)) for pixel in pixels)
    return shift > _MIN_IMAGE_MOTION * math.hypot(*shape)

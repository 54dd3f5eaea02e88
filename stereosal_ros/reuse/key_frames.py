"""Decides for each frame of a stream whether the last key frame, once warped, explains it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.egomotion.estimator import CameraMotion
from stereosal_ros.egomotion.homography import IDENTITY
from stereosal_ros.egomotion.odometry import compute_relative_motion
from stereosal_ros.features.views import Views
from stereosal_ros.geometry.pinhole import Pinhole, compute_projection
from stereosal_ros.kernels.bilinear import sample_planes
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.reuse.movers import Boxes, Cells, compensate_movers
from stereosal_ros.reuse.residual import find_outliers, is_significant
from stereosal_ros.reuse.warp import Warp, project_cells
from stereosal_ros.stereo.disparity_map import DisparityMap

#: In seconds. It bounds the age of every error, such as the disparity of an object that approaches.
MAX_KEY_FRAME_AGE = 0.11
#: The residual that noise can't explain, as a multiple of `change_threshold`.
_RESIDUAL_FACTOR = 2.0
#: The most key frames between two attempts to warp. A failed attempt leaves the other threads idle.
_MAX_BACKOFF_COUNT = 7
#: The kernels need more than one vector of the widest kind in a row.
MIN_COLUMN_COUNT = 18


class KeyFrame(NamedTuple):
    """A frame that was computed in full."""

    stamp: float
    #: `WorkingViews.cell_colors`.
    colors: FloatArray
    disparity_map: DisparityMap | None
    camera_motion: CameraMotion
    #: Its moving objects, as `compensate_movers` takes them.
    labels: Cells
    objects: Boxes


class KeyFrameSelector:
    """Follows one stream. Its budget is 0.2 ms a frame."""

    def __init__(self) -> None:
        self._key_frame: KeyFrame | None = None
        self._input_format: object = None
        #: From the key frame's input pixels to the last frame's; None until a frame has been warped.
        self._homography: NDArray[np.float64] | None = None
        self._failure_count = self._backoff_count = 0

    def start_frame(self, views: Views, stamp: float, input_format: object) -> bool:
        """Return whether `predict_frame` should be tried. The key frame must have an equal `input_format`."""
        key, self._backoff_count = self._key_frame, self._backoff_count - 1
        input_format = input_format, views.reference.pixels.shape
        if (
            (key and stamp - key.stamp > MAX_KEY_FRAME_AGE)
            or input_format != self._input_format
            or self._backoff_count >= 0
            or min(views.disparity_shape[1], views.conspicuity_shape[1]) < MIN_COLUMN_COUNT
        ):
            self.set_key_frame(None)
        self._input_format, self._shape = input_format, views.shape
        return self._key_frame is not None

    def set_key_frame(self, key_frame: KeyFrame | None) -> None:
        """Store a frame that was computed in full, or discard the last one."""
        self._key_frame, self._homography = key_frame, None

    def predict_frame(
        self, colors: FloatArray, motion: CameraMotion, camera: Pinhole | None, change_threshold: float
    ) -> Warp | None:
        """Return the warp to the frame that has these cell `colors`; None if it must be a key frame."""
        key, is_first = self._key_frame, self._homography is None
        assert key
        self._homography = IDENTITY if self._homography is None else self._homography
        if motion.homography is not None:
            self._homography = motion.homography @ self._homography
        projection = self._create_projection(key, motion, camera, colors.shape[1:])
        positions, indices = (
            np.empty((4, *colors.shape[1:]), np.float32),
            np.empty(colors.shape[1:], np.int32),
        )
        disparity = key.disparity_map.disparity if key.disparity_map else colors[0]
        movers, is_explained = _compensate_motion(
            colors,
            key.colors,
            disparity,
            key.labels,
            key.objects,
            projection,
            _RESIDUAL_FACTOR * change_threshold / 255,
            motion.homography is None,
            positions,
            indices,
        )
        if is_first:
            self._failure_count = 0 if is_explained else min(self._failure_count + 1, _MAX_BACKOFF_COUNT + 1)
            self._backoff_count = self._failure_count - 1
        if is_explained:
            return Warp(
                positions, indices, movers, key.disparity_map, camera.disparity_at_infinity if camera else 0.0
            )
        self.set_key_frame(None)
        return None

    def _create_projection(
        self, key: KeyFrame, motion: CameraMotion, camera: Pinhole | None, grid_shape: Shape
    ) -> FloatArray:
        """Return the matrix for `project_cells`: from both frames' poses, or else from the homography."""
        transform = compute_relative_motion(motion.odometry, key.camera_motion.odometry)
        if camera and transform is not None:
            projection = compute_projection(camera.rescale(self._shape, grid_shape), transform)
            # From 1/z to the disparity in input pixels.
            projection[:, 3] /= camera.focal_baseline
            projection[:, 2] -= camera.disparity_at_infinity * projection[:, 3]
            return projection
        scale_y, scale_x = grid_shape[0] / self._shape[0], grid_shape[1] / self._shape[1]
        to_cells = np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])
        homography, projection = (
            to_cells @ cv2.invert(to_cells @ self._homography)[1],
            np.zeros((3, 4), np.float32),
        )
        projection[:, :3] = homography / (homography[2] @ (grid_shape[1] / 2, grid_shape[0] / 2, 1))
        return projection


@kernel
def _compensate_motion(
    colors: FloatArray,
    key_colors: FloatArray,
    key_disparity: FloatArray,
    key_labels: Cells,
    key_objects: Boxes,
    projection: FloatArray,
    threshold: float,
    is_camera_static: bool,
    positions: FloatArray,
    indices: Cells,
) -> tuple[Boxes, bool]:
    """Fill `positions` and `indices`. Return the movers, and whether they and the camera explain `colors`."""
    project_cells(projection, key_disparity, positions, indices)
    predicted = sample_planes(key_colors, positions)
    outliers = find_outliers(colors, predicted, positions, threshold)
    movers = compensate_movers(
        colors, predicted, key_labels, key_objects, positions, indices, outliers, threshold
    )
    return movers, not is_significant(outliers, is_camera_static and not len(movers))

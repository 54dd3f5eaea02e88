"""Carries the network's density along a stream, since one inference costs as much as several frames.

Optical flow moves the density from one of the core's key frames to the next, and the core's warp moves it to
the frames between.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.egomotion.feature_tracking import track_points
from stereosal_ros.egomotion.image_pyramid import LEVEL_COUNT, ImagePyramid, build_image_pyramid
from stereosal_ros.features.views import Views
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.bilinear import sample_planes
from stereosal_ros.kernels.resample import resize
from stereosal_ros.reuse.key_frames import MAX_KEY_FRAME_AGE, MIN_COLUMN_COUNT
from stereosal_ros.reuse.residual import find_outliers

#: In seconds: the largest age of an inference, and the same once the core has found something new.
_MAX_AGE, _MAX_AGE_AFTER_CHANGE = 1.0, 0.45
#: The residual from which the flow doesn't explain a cell, as a multiple of `change_threshold`.
_RESIDUAL_FACTOR = 2.0
#: The largest fraction of the cells, and of the density's sum, that may be unexplained.
_MAX_UNEXPLAINED_AREA, _MAX_UNEXPLAINED_DENSITY = 0.05, 0.25
#: In cells. The network is not shift-invariant, so its output changes over a larger mean flow.
_MAX_MEAN_FLOW = 3.0
#: In cells: the distance between flow vectors.
_FLOW_SPACING = 5


class DensityCache:
    """The density of one stream, in the conspicuity shape. `change_threshold` is the setting."""

    def __init__(self, predict_density: Callable[[Views], FloatArray], change_threshold: float) -> None:
        self._predict_density, self._max_residual = predict_density, _RESIDUAL_FACTOR * change_threshold / 255
        self._revision = self._inference_revision = 0
        self._inference_stamp = self._key_stamp = self._expiry_stamp = -math.inf
        self._was_warped = False
        self._input_format: object = None

    def update(self, frame: FrameContext) -> float:
        """Update `density`. Returns the number of inferences, which is 0 or 1."""
        was_warped, self._was_warped = self._was_warped, frame.warp is not None
        if frame.warp:
            self.density = frame.warp.warp_maps(self._key_density[None])[0]
            return 0.0
        stamp, revision = frame.stamp or 0.0, frame.working.reference.revision
        is_scheduled = was_warped and stamp - self._key_stamp > MAX_KEY_FRAME_AGE
        is_changed, self._key_stamp, self._revision = revision != self._revision, stamp, revision
        if is_changed and not is_scheduled:
            self._expiry_stamp = self._inference_stamp + _MAX_AGE_AFTER_CHANGE
        is_valid = revision == self._inference_revision or (
            stamp < self._expiry_stamp and (not is_changed or self._follow_flow(frame))
        )
        if not is_valid:
            self._run_inference(frame)
        self.density = self._key_density
        return float(not is_valid)

    def _run_inference(self, frame: FrameContext) -> None:
        shape, gray = frame.views.conspicuity_shape, frame.working.coarse_gray
        self._key_density = resize(self._predict_density(frame.views), shape)
        self._inference_revision, self._inference_stamp = self._revision, self._key_stamp
        self._input_format, self._expiry_stamp = None, self._key_stamp + _MAX_AGE
        if not frame.force_recompute and self._max_residual and shape[1] >= MIN_COLUMN_COUNT:
            self._input_format, self._pyramid = frame.views.reference.pixels.shape, build_image_pyramid(gray)
            self._inferred_planes = np.array([self._key_density, resize(gray, shape)])
            # From each cell of the last key frame to its position at the inference.
            self._flow = np.zeros((2, *shape), np.float32)

    def _follow_flow(self, frame: FrameContext) -> bool:
        """Move the density to this key frame. Returns whether the flow explains the frame."""
        if frame.force_recompute or frame.views.reference.pixels.shape != self._input_format:
            return False
        shape, gray = frame.views.conspicuity_shape, frame.working.coarse_gray
        previous, self._pyramid = self._pyramid, build_image_pyramid(gray)
        flow = _compute_flow(self._pyramid, previous, shape)
        identity = _create_positions(shape)
        self._flow = flow + sample_planes(self._flow, identity + flow)
        if 2 * np.abs(self._flow).mean() > _MAX_MEAN_FLOW:
            return False
        positions = identity + self._flow
        warped = sample_planes(self._inferred_planes, positions)
        self._key_density = warped[0]
        is_unexplained = (
            find_outliers(resize(gray, shape)[None], warped[1:], positions, self._max_residual) > 0
        )
        return bool(
            np.count_nonzero(is_unexplained) <= _MAX_UNEXPLAINED_AREA * is_unexplained.size
            and warped[0][is_unexplained].sum() <= _MAX_UNEXPLAINED_DENSITY * warped[0].sum()
        )


@lru_cache(maxsize=4)
def _create_positions(shape: Shape) -> FloatArray:
    """Return the (x, y) of each cell as 2×h×w. The array is shared, and must not be written."""
    return np.indices(shape, np.float32)[::-1].copy()


def _compute_flow(source: ImagePyramid, target: ImagePyramid, shape: Shape) -> FloatArray:
    """Return the 2×h×w flow in cells of `shape`, between images of twice that size.

    Where tracking fails, as on a plain surface, the flow is the median of the others.
    """
    grid = shape[0] // _FLOW_SPACING, shape[1] // _FLOW_SPACING
    spacing = 2 * shape[1] / grid[1], 2 * shape[0] / grid[0]
    points = np.ascontiguousarray((_create_positions(grid).reshape(2, -1).T + 0.5) * spacing - 0.5)
    flows = (track_points(source, target, points, points, LEVEL_COUNT) - points).astype(np.float32) / 2
    is_lost = np.isnan(flows[:, 0])
    flows[is_lost] = 0 if is_lost.all() else np.sort(flows[~is_lost], axis=0)[np.count_nonzero(~is_lost) // 2]
    return np.array([resize(component.reshape(grid), shape) for component in flows.T])

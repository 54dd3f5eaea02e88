"""Compares each frame with key frames from the last few tenths of a second, to find what moves."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.egomotion.homography import (
    IDENTITY,
    Homography,
    Pyramid,
    build_pyramid,
    compute_max_shift,
    create_denormalization,
    estimate_homography,
    warp_padded_image,
)
from stereosal_ros.egomotion.moving_edges import blur_and_pad, keep_new_edges, remove_sparse_edges
from stereosal_ros.egomotion.odometry import OdometryEstimate, compute_relative_motion
from stereosal_ros.egomotion.reprojection import compute_depth_bounds, reproject_bounds
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.stereo.disparity_map import DisparityMap

#: In seconds, so that a speed gives the same response at any frame rate.
_KEY_FRAME_INTERVAL = 0.11
#: As a fraction of the median depth. A fast camera takes key frames sooner, which limits the parallax.
_KEY_FRAME_TRAVEL = 0.015
#: A camera that traveled less than this fraction of the median depth has only rotated.
_MIN_RELATIVE_TRAVEL = 5e-4
_rescale_camera = lru_cache(maxsize=1)(Pinhole.rescale)


@dataclass
class _Image:
    """A coarse view, and what is derived from it on first use."""

    gray: FloatArray
    #: See `compute_depth_bounds`. A camera that only rotates needs none.
    depth_bounds: FloatArray | None = None

    @cached_property
    def blurred(self) -> FloatArray:
        return blur_and_pad(self.gray)

    @cached_property
    def pyramid(self) -> Pyramid:
        return build_pyramid(self.gray)


class _Frame(NamedTuple):
    stamp: float
    image: _Image
    #: Maps the newest key frame to this one, in normalized coordinates.
    warp: Homography
    odometry: OdometryEstimate
    disparity_map: DisparityMap | None


class IndependentMotion:
    """Aligns by pose and depth where visual odometry has a pose, and otherwise by a homography."""

    def __init__(self, input_shape: Shape, camera: Pinhole | None) -> None:
        self._input_shape, self._camera = input_shape, camera
        self._to_pixels = create_denormalization(input_shape)
        # NumPy's inverse would make Debian's OpenBLAS spin on every core.
        self._from_pixels = cv2.invert(self._to_pixels)[1]
        #: Between rays of the optical frame and normalized coordinates.
        self._from_rays = self._from_pixels @ camera.get_matrix() if camera else IDENTITY
        self._to_rays = cv2.invert(self._from_rays)[1]
        self._image = _Image(np.empty((0, 0), np.float32))
        #: Oldest first.
        self._key_frames: list[_Frame] = []
        #: From the last frame to the newest key frame. Errors then accumulate only once per key frame.
        self._warp = IDENTITY

    def align_frame(self, gray: FloatArray, odometry: OdometryEstimate) -> Homography | None:
        """Take in `WorkingViews.coarse_gray`, and return `Egomotion.homography`."""
        if gray is self._image.gray:
            return None
        self._image = _Image(gray)
        if not self._key_frames:
            return None
        key, previous_warp = self._key_frames[-1], self._warp
        warp: Homography | None
        if (motion := compute_relative_motion(odometry, key.odometry)) is not None:
            motion[:3, 2] += motion[:3, 3] / odometry.median_depth  # The frontal plane at that depth.
            warp = self._from_rays @ motion[:3, :3] @ self._to_rays
        elif (warp := estimate_homography(key.image.pyramid, self._image.pyramid, previous_warp)) is None:
            self._key_frames = []  # After a scene cut or a very fast rotation, none can be aligned.
            return None
        self._warp = warp
        if math.dist(warp.flat, previous_warp.flat) < 1e-9:
            return None
        return self._to_pixels @ cv2.invert(warp)[1] @ previous_warp @ self._from_pixels

    def find_edges(
        self, stamp: float, odometry: OdometryEstimate, disparity_map: DisparityMap | None
    ) -> FloatArray | None:
        """Return `Egomotion.moving_edges` of the last aligned frame."""
        frame = _Frame(stamp, self._image, IDENTITY, odometry, disparity_map)
        old_enough = [key for key in self._key_frames if _is_far_apart(key, frame)]
        edges = self._compare_frames(old_enough[-2:] or self._key_frames[:1], frame)
        if not self._key_frames or (old_enough and old_enough[-1] is self._key_frames[-1]):
            self._key_frames = [
                *(key._replace(warp=key.warp @ self._warp) for key in self._key_frames[-2:]),
                frame,
            ]
            self._warp = IDENTITY
        return edges

    def _compare_frames(self, key_frames: list[_Frame], frame: _Frame) -> FloatArray | None:
        """An edge must be absent from two key frames, which excludes uncovered background."""
        if not key_frames or key_frames[-1].image is frame.image:
            return None
        image, shape = frame.image.blurred, frame.image.gray.shape
        edges, threshold = np.empty_like(image), 0.0
        for key in reversed(key_frames):
            warp, is_first = key.warp @ self._warp, key is key_frames[-1]
            shift, has_traveled = (
                compute_max_shift(warp, shape),
                _has_traveled(key, frame, _MIN_RELATIVE_TRAVEL),
            )
            low = high = key.image.blurred
            if has_traveled:
                low, high = self._reproject_key_frame(key, frame, edges, is_sparse=not is_first)
            elif shift > 1e-3:
                low = high = warp_padded_image(low, warp, shape[1])
            threshold = keep_new_edges(edges, image, low, high, shift, is_first, threshold * has_traveled)
            if not threshold:
                return None
        if has_traveled and not remove_sparse_edges(edges):
            return None
        return np.ascontiguousarray(edges[:, : shape[1]])

    def _reproject_key_frame(
        self, key: _Frame, frame: _Frame, edges: FloatArray, is_sparse: bool
    ) -> tuple[FloatArray, FloatArray]:
        motion = compute_relative_motion(frame.odometry, key.odometry)
        assert self._camera and motion is not None
        camera = _rescale_camera(self._camera, self._input_shape, frame.image.gray.shape)
        depths = self._get_depth_bounds(key), self._get_depth_bounds(frame)
        return reproject_bounds(key.image.blurred, *depths, camera, motion, edges, is_sparse)

    def _get_depth_bounds(self, frame: _Frame) -> FloatArray:
        image, dense = frame.image, frame.disparity_map
        if image.depth_bounds is None:
            assert self._camera and dense
            image.depth_bounds = compute_depth_bounds(
                dense.disparity, dense.confidence, self._camera, self._input_shape[1], *image.gray.shape
            )
        return image.depth_bounds


def _is_far_apart(key: _Frame, frame: _Frame) -> bool:
    return frame.stamp - key.stamp >= _KEY_FRAME_INTERVAL or _has_traveled(key, frame, _KEY_FRAME_TRAVEL)


def _has_traveled(key: _Frame, frame: _Frame, min_fraction: float) -> bool:
    """Return whether the poses are related, and over `min_fraction` of the median depth apart."""
    earlier, current = key.odometry, frame.odometry
    if current.pose is None or earlier.pose is None or current.segment != earlier.segment:
        return False
    travel = math.dist(current.pose[:3, 3].tolist(), earlier.pose[:3, 3].tolist())
    return travel > min_fraction * current.median_depth

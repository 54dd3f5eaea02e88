"""Undistorts and rectifies raw images."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.calibration.camera_model import (
    CameraModel,
    Matrix,
    StereoCameraModel,
    flatten_to_tuple,
)
from stereosal_ros.errors import CalibrationError, ImageError
from stereosal_ros.kernels.remap import RemapTable, can_remap_image, create_remap_table, remap_image

_FISHEYE_MODELS = ("equidistant", "fisheye", "equi", "kannala_brandt")
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan", "radial-tangential", "none", "")
#: The length of OpenCV's longest pinhole distortion vector. The shorter vectors are prefixes of it.
_MAX_COEFFICIENT_COUNT = 14
#: The minimum fraction of rectified pixels whose source lies inside the raw image.
_MIN_VALID_FRACTION = 0.3


class Rectifier:
    """Undistorts and rotates one camera's images of `width`×`height` pixels.

    Raises:
        CalibrationError: The distortion model is unsupported, or the calibration does not fit the size.
    """

    def __init__(self, camera: CameraModel, width: int, height: int) -> None:
        self._opencv_module = cv2.fisheye if _is_fisheye(camera) else cv2
        self._raw_model = camera.intrinsics, _get_distortion_coefficients(camera)
        self._rotation, self._projection = camera.rotation, camera.projection[:, :3].copy()
        self._maps = self._opencv_module.initUndistortRectifyMap(
            *self._raw_model, self._rotation, self._projection, (width, height), cv2.CV_16SC2
        )
        source_pixels = self._maps[0][::8, ::8]
        valid_mask = np.all((source_pixels >= 0) & (source_pixels < (width, height)), axis=2)
        if valid_mask.mean() < _MIN_VALID_FRACTION:
            raise CalibrationError(
                f"K, D and R don't fit a raw {width}×{height} image: if the images are rectified already, "
                "set rectify to off"
            )

    def rectify_view(self, image: NDArray[Any]) -> NDArray[Any]:
        """Rectify a gray or RGB image with bilinear interpolation."""
        # Both replicate the border, since a black one would be the most salient edge in the image.
        if can_remap_image(image, self._maps[1].shape):
            return remap_image(image, self._remap_table)
        return self._remap_image(image, cv2.INTER_LINEAR, cv2.BORDER_REPLICATE)

    def rectify_depth(self, image: NDArray[Any]) -> NDArray[Any]:
        """Rectify a depth image without interpolation. Pixels outside the raw image become 0 (invalid)."""
        return self._remap_image(image, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)

    def rectify_pixels(self, raw_pixels: Matrix) -> Matrix:
        """Map N×2 pixel coordinates of the raw image to the rectified view."""
        points = np.array(raw_pixels, np.float64).reshape(-1, 1, 2)
        return self._opencv_module.undistortPoints(
            points, *self._raw_model, R=self._rotation, P=self._projection
        ).reshape(-1, 2)

    @cached_property
    def _remap_table(self) -> RemapTable:
        return create_remap_table(*self._maps)

    def _remap_image(self, image: NDArray[Any], interpolation: int, border_mode: int) -> NDArray[Any]:
        if image.dtype not in (np.uint8, np.uint16, np.float32, np.float64):
            raise ImageError(f"an image to rectify must be uint8, uint16 or float, not {image.dtype}")
        return cv2.remap(image, *self._maps, interpolation, borderMode=border_mode)


def needs_rectification(camera: CameraModel) -> bool:
    """Return False if rectification is the identity mapping."""
    return (
        _is_fisheye(camera)
        or any(camera.d)
        or not np.allclose(camera.rotation, np.eye(3))
        or (any(camera.k) and not np.allclose(camera.intrinsics, camera.projection[:, :3]))
    )


def compute_stereo_rectification(
    left: CameraModel, right: CameraModel, right_from_left: Matrix
) -> StereoCameraModel:
    """Compute R and P of both cameras from their 4×4 relative pose. All rectified pixels are valid."""
    (_, _, cx), (_, _, cy), _ = left.intrinsics.tolist()
    # Any size gives a valid rectification. It determines only the field of view.
    image_size = (left.width or round(2 * cx), left.height or round(2 * cy))
    # No plane contains a fisheye's full field of view. Ignoring its distortion keeps the center's resolution.
    raw_models = [
        matrix
        for camera in (left, right)
        for matrix in (
            camera.intrinsics,
            np.zeros(5) if _is_fisheye(camera) else _get_distortion_coefficients(camera),
        )
    ]
    rotation, translation = right_from_left[:3, :3].copy(), right_from_left[:3, 3:].copy()
    if np.linalg.norm(translation) < 1e-9:
        raise CalibrationError("both cameras have the same position, so there is no baseline")
    try:
        left_r, right_r, left_p, right_p, *_ = cv2.stereoRectify(
            *raw_models, image_size, rotation, translation, flags=cv2.CALIB_ZERO_DISPARITY, alpha=0
        )
    except (cv2.error, OverflowError):
        raise CalibrationError("the intrinsics and extrinsics have no stereo rectification") from None
    return StereoCameraModel(
        replace(left, p=flatten_to_tuple(left_p), r=flatten_to_tuple(left_r)),
        replace(right, p=flatten_to_tuple(right_p), r=flatten_to_tuple(right_r)),
    )


def _is_fisheye(camera: CameraModel) -> bool:
    return camera.distortion_model.lower() in _FISHEYE_MODELS


def _get_distortion_coefficients(camera: CameraModel) -> Matrix:
    """Return D, padded with zeros to the length that OpenCV expects."""
    count = 4 if _is_fisheye(camera) else _MAX_COEFFICIENT_COUNT
    if any(camera.d) and camera.distortion_model.lower() not in _FISHEYE_MODELS + _PINHOLE_MODELS:
        raise CalibrationError(
            f"the distortion model {camera.distortion_model!r} is not plumb_bob, rational_polynomial or "
            "equidistant: rectify the images in the driver"
        )
    if any(camera.d[count:]):
        raise CalibrationError(
            f"{camera.distortion_model} has at most {count} coefficients, not {len(camera.d)}"
        )
    return np.array((*camera.d, *(0.0,) * count)[:count])

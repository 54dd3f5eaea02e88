"""Reprojects a depth image into the view of another camera."""

import cv2
import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, Matrix
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.coordinates import rescale_coordinate
from stereosal_ros.geometry.transforms import Transform

#: The z-buffer's resolution relative to the depth camera's. Below 1, a surface has no gaps.
_BUFFER_SCALE = 0.8


def register_depth(
    depth: FloatArray, depth_camera: CameraModel, target_camera: CameraModel, target_from_depth: Transform
) -> FloatArray:
    """Return the depth that `target_camera` would measure. Lens distortion is ignored.

    Args:
        depth: H×W z values in meters, NaN where unknown.
        depth_camera: The camera that measured `depth`.
        target_camera: The camera to reproject to.
        target_from_depth: The transform from the depth camera's optical frame to the target camera's.

    Returns:
        An image of `target_camera`'s size in meters. It is NaN where the depth camera saw no surface.
    """
    height, width = depth.shape
    depth_matrix = _scale_intrinsics(depth_camera, width, height)
    scale = min(1.0, _BUFFER_SCALE * depth_matrix[0, 0] / target_camera.k[0])
    buffer_width, buffer_height = (
        max(1, round(size * scale)) for size in (target_camera.width, target_camera.height)
    )
    buffer_matrix = _scale_intrinsics(target_camera, buffer_width, buffer_height)
    # Homogeneous target pixel = z · K_target · R · K_depth⁻¹ · (u, v, 1) + K_target · t
    homography = (buffer_matrix @ target_from_depth[:3, :3] @ np.linalg.inv(depth_matrix)).astype(np.float32)
    offset = (buffer_matrix @ target_from_depth[:3, 3]).astype(np.float32)
    u, v = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    x, y, z = (
        depth * (row[0] * u + (row[1] * v + row[2])) + shift
        for row, shift in zip(homography, offset, strict=True)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        columns, rows = np.rint(x / z), np.rint(y / z)
        is_inside = (z > 0) & (columns >= 0) & (columns < buffer_width) & (rows >= 0) & (rows < buffer_height)
    z_buffer = np.full(buffer_height * buffer_width, np.inf, np.float32)
    np.minimum.at(
        z_buffer,
        rows[is_inside].astype(np.intp) * buffer_width + columns[is_inside].astype(np.intp),
        z[is_inside],
    )
    z_buffer[np.isinf(z_buffer)] = np.nan
    image_size = target_camera.width, target_camera.height
    return cv2.resize(
        z_buffer.reshape(buffer_height, buffer_width), image_size, interpolation=cv2.INTER_NEAREST_EXACT
    )


def _scale_intrinsics(camera: CameraModel, width: int, height: int) -> Matrix:
    """Return K for the camera's image resized to `width` × `height`."""
    matrix = np.diag([width / camera.width, height / camera.height, 1]) @ camera.intrinsics
    matrix[0, 2] = rescale_coordinate(camera.intrinsics[0, 2], camera.width, width)
    matrix[1, 2] = rescale_coordinate(camera.intrinsics[1, 2], camera.height, height)
    return matrix

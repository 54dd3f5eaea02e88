"""Rigid transforms as 4×4 matrices."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.errors import PoseError

Transform = NDArray[np.float64]

#: The allowed error of a quaternion's norm and of RᵀR. It admits values rounded to two or three decimals.
_UNIT_TOLERANCE = 0.01


def create_transform(translation: Sequence[float], quaternion: Sequence[float]) -> Transform:
    """Return the matrix of a translation (x, y, z) in meters and a unit quaternion (x, y, z, w).

    Raises:
        PoseError: A value is not finite, or the quaternion's norm is not 1.
    """
    if not all(map(math.isfinite, translation)):
        raise PoseError(f"translation={tuple(translation)} must be finite")
    norm = math.hypot(*quaternion)
    if not abs(norm - 1) <= _UNIT_TOLERANCE:
        raise PoseError(f"quaternion (x, y, z, w)={tuple(quaternion)} must have norm 1")
    x, y, z, w = (component / norm for component in quaternion)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation[0]],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation[1]],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def get_quaternion(transform: Transform) -> tuple[float, ...]:
    """Return the rotation of `transform` as a unit quaternion (x, y, z, w)."""
    rotation_vector = cv2.Rodrigues(transform[:3, :3])[0].ravel()
    angle = float(np.linalg.norm(rotation_vector))
    # np.sinc(x) is sin(πx)/(πx), which is defined at 0.
    return (*(rotation_vector * np.sinc(angle / (2 * np.pi)) / 2).tolist(), float(np.cos(angle / 2)))


def convert_message_to_transform(position: Any, orientation: Any) -> Transform:
    """Call `create_transform` with the two fields of a geometry_msgs Pose or Transform."""
    return create_transform(
        (position.x, position.y, position.z), (orientation.x, orientation.y, orientation.z, orientation.w)
    )


def validate_transform(matrix: ArrayLike, name: str) -> Transform:
    """Return a float64 copy of `matrix`, which the error message calls `name`.

    Raises:
        PoseError: `matrix` is not a finite 4×4 rotation and translation.
    """
    try:
        transform = np.array(matrix, np.float64)
    except (TypeError, ValueError):
        raise PoseError(f"{name} must be a 4×4 matrix of numbers, not {type(matrix).__name__}") from None
    if transform.shape != (4, 4):
        raise PoseError(f"{name} must be a 4×4 matrix, but has shape {transform.shape}")
    if not np.isfinite(transform).all():
        raise PoseError(f"{name} must be finite, but contains NaN or infinity")
    if np.abs(transform[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise PoseError(f"the last row of {name} must be [0, 0, 0, 1], not {transform[3].tolist()}")
    rotation = transform[:3, :3]
    if np.abs(rotation.T @ rotation - np.eye(3)).max() > _UNIT_TOLERANCE or np.linalg.det(rotation) < 0:
        raise PoseError(f"the upper left 3×3 block of {name} must be a rotation, without scale or reflection")
    return transform


def invert_transform(transform: Transform) -> Transform:
    """Return the inverse of a rigid transform. OpenCV is several times faster than NumPy at this size."""
    return cv2.invert(transform)[1]


def interpolate_transforms(start: Transform, end: Transform, fraction: float) -> Transform:
    """Return `start` at fraction 0 and `end` at 1, at constant linear and angular velocity."""
    rotation_vector, _ = cv2.Rodrigues(start[:3, :3].T @ end[:3, :3])
    result = start + fraction * (end - start)
    result[:3, :3] = start[:3, :3] @ cv2.Rodrigues(fraction * rotation_vector)[0]
    return result


def compute_rotation_angle(first: Transform, second: Transform) -> float:
    """Return the angle between two orientations, in radians."""
    trace = float((first[:3, :3] * second[:3, :3]).sum())
    return math.acos(min(max((trace - 1) / 2, -1.0), 1.0))

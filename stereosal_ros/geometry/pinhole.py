"""The reference view's camera model in a form that kernels can take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.geometry.coordinates import rescale_coordinate
from stereosal_ros.kernels.jit import kernel

Vector = tuple[float, float, float]


class Pinhole(NamedTuple):
    """In input pixels. Parallax is disparity − `disparity_at_infinity`, and equals `focal_baseline` / z."""

    fx: float
    fy: float
    cx: float
    cy: float
    focal_baseline: float
    disparity_at_infinity: float

    @classmethod
    def from_calibration(cls, calibration: Calibration | None, side: Side) -> "Pinhole | None":
        """Return None unless the calibration has a baseline."""
        if calibration is None or calibration.baseline is None:
            return None
        fx, offset = calibration.fx, calibration.disparity_at_infinity
        cx = calibration.cx if side == "left" else calibration.cx - offset
        return cls(*map(float, (fx, calibration.fy, cx, calibration.cy, fx * calibration.baseline, offset)))

    def rescale(self, shape: Shape, new_shape: Shape) -> "Pinhole":
        """Return the camera of the same view, resized from `shape` to `new_shape`."""
        scale_y, scale_x = new_shape[0] / shape[0], new_shape[1] / shape[1]
        return Pinhole(
            scale_x * self.fx,
            scale_y * self.fy,
            rescale_coordinate(self.cx, shape[1], new_shape[1]),
            rescale_coordinate(self.cy, shape[0], new_shape[0]),
            scale_x * self.focal_baseline,
            scale_x * self.disparity_at_infinity,
        )

    def get_matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])


@kernel
def back_project(camera: Pinhole, u: float, v: float, z: float) -> Vector:
    return (u - camera.cx) / camera.fx * z, (v - camera.cy) / camera.fy * z, z


@kernel
def project_point(camera: Pinhole, point: Vector) -> tuple[float, float]:
    """Return the pixel of a point in the optical frame; NaN behind the camera."""
    x, y, z = point
    return (camera.cx + camera.fx * x / z, camera.cy + camera.fy * y / z) if z > 0 else (np.nan, np.nan)


@kernel
def transform_point(transform: NDArray[np.float64], point: Vector) -> Vector:
    """Apply a 4×4 rigid transform."""
    x, y, z = point
    return (
        transform[0, 0] * x + transform[0, 1] * y + transform[0, 2] * z + transform[0, 3],
        transform[1, 0] * x + transform[1, 1] * y + transform[1, 2] * z + transform[1, 3],
        transform[2, 0] * x + transform[2, 1] * y + transform[2, 2] * z + transform[2, 3],
    )


@kernel
def compute_projection(camera: Pinhole, motion: NDArray[np.float64]) -> FloatArray:
    """Return the 3×4 matrix that maps (u, v, 1, 1/z) to homogeneous pixels after `motion`."""
    terms = np.empty((3, 4), np.float32)
    for column in range(4):
        terms[0, column] = camera.fx * motion[0, column] + camera.cx * motion[2, column]
        terms[1, column] = camera.fy * motion[1, column] + camera.cy * motion[2, column]
        terms[2, column] = motion[2, column]
    for row in range(3):
        x, y = terms[row, 0] / camera.fx, terms[row, 1] / camera.fy
        terms[row, 0], terms[row, 1], terms[row, 2] = x, y, terms[row, 2] - x * camera.cx - y * camera.cy
    return terms

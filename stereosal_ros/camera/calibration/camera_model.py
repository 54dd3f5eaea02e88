"""Camera models with the fields of sensor_msgs/CameraInfo (REP 104)."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.geometry.calibration import Calibration

Matrix = NDArray[np.float64]


def flatten_to_tuple(values: ArrayLike) -> tuple[float, ...]:
    """Return the values as floats, in row-major order."""
    return tuple(np.asarray(values, np.float64).ravel().tolist())


def is_rotation(matrix: Matrix) -> bool:
    """Return whether a 3×3 matrix is orthonormal, up to the rounding in a calibration file."""
    return np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01)


@dataclass(frozen=True)
class CameraModel:
    """The fields of a CameraInfo, with binning and ROI applied. Flat tuples make comparison fast."""

    #: The image size in pixels; 0 if the source does not specify it.
    width: int
    height: int
    k: tuple[float, ...]
    p: tuple[float, ...]
    r: tuple[float, ...] = flatten_to_tuple(np.eye(3))
    d: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    #: Without `width` and `height`: the approximate (width, height), if the source implies one.
    nominal_size: tuple[int, int] | None = None
    #: With an ROI: (x, y, width, height) of the full sensor, in pixels of this image.
    sensor_window: tuple[float, float, float, float] | None = None
    #: False if the source does not state that Tx is in meters.
    is_unit_known: bool = True
    #: The same camera at the other resolutions that its source describes.
    other_resolutions: tuple["CameraModel", ...] = ()

    @classmethod
    def from_intrinsics(
        cls, image_size: tuple[int, int], k: ArrayLike, d: ArrayLike, distortion_model: str = "plumb_bob"
    ) -> "CameraModel":
        """Return a camera with R = I and P = [K | 0]. `image_size` is (width, height)."""
        p = np.column_stack([np.reshape(k, (3, 3)), np.zeros(3)])
        return cls(
            *image_size,
            flatten_to_tuple(k),
            flatten_to_tuple(p),
            d=flatten_to_tuple(d),
            distortion_model=distortion_model,
        )

    @classmethod
    def from_projection(cls, image_size: tuple[int, int], p: ArrayLike) -> "CameraModel":
        """Return the distortion-free, rectified camera with the 3×4 projection `p`."""
        return cls(
            *image_size, flatten_to_tuple(np.reshape(p, (3, 4))[:, :3]), flatten_to_tuple(p), d=(0.0,) * 5
        )

    @classmethod
    def from_info(cls, info: Any) -> "CameraModel":
        """Convert a ROS 2 CameraInfo message."""
        k, p, r, d = map(flatten_to_tuple, (info.k, info.p, info.r, info.d))
        camera = cls(info.width, info.height, k, p, r, d, info.distortion_model)
        roi = info.roi
        return camera.apply_roi_and_binning(
            (roi.x_offset, roi.y_offset, roi.width, roi.height), (info.binning_x, info.binning_y)
        )

    def apply_roi_and_binning(
        self, roi: tuple[int, int, int, int], binning: tuple[int, int]
    ) -> "CameraModel":
        """Return the model of the cropped and binned image.

        Args:
            roi: (x, y, width, height) in unbinned pixels; all zero for the full image.
            binning: The horizontal and vertical factor; 0 or 1 for no binning.
        """
        (x, y, width, height), (binning_x, binning_y) = roi, (max(1, factor) for factor in binning)
        if not any(roi) and binning_x == binning_y == 1:
            return self
        transform = np.diag([1 / binning_x, 1 / binning_y, 1]) @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
        sensor_window = (-x / binning_x, -y / binning_y, self.width / binning_x, self.height / binning_y)
        return replace(
            self,
            sensor_window=sensor_window if any(roi) and self.width and self.height else None,
            width=(width or self.width) // binning_x,
            height=(height or self.height) // binning_y,
            k=flatten_to_tuple(transform @ self.intrinsics),
            p=flatten_to_tuple(transform @ self.projection),
        )

    def select_resolution(self, width: int, height: int) -> "CameraModel":
        """Return the model for this image size if `other_resolutions` has one, and otherwise this model."""
        matches = (each for each in self.other_resolutions if (each.width, each.height) == (width, height))
        return next(matches, self)

    @property
    def intrinsics(self) -> Matrix:
        """K, the 3×3 camera matrix of the raw image."""
        return np.reshape(self.k, (3, 3))

    @property
    def rotation(self) -> Matrix:
        """R, from the camera frame to the rectified frame; the identity if the driver left it zero."""
        return np.reshape(self.r, (3, 3)) if any(self.r) else np.eye(3)

    @property
    def projection(self) -> Matrix:
        """P, the 3×4 projection of the rectified image; [K | 0] if the driver left it zero."""
        return np.reshape(self.p, (3, 4)) if self.p[0] else np.column_stack([self.intrinsics, np.zeros(3)])


class StereoCameraModel(NamedTuple):
    """The two cameras of a rig; None for a camera without a calibration."""

    left: CameraModel | None = None
    right: CameraModel | None = None

    @classmethod
    def from_calibration(cls, calibration: Calibration, width: int, height: int) -> "StereoCameraModel":
        """Return the distortion-free, rectified cameras that have this calibration and image size."""
        fx, fy, cy = calibration.fx, calibration.fy, calibration.cy

        def create_camera(cx: float, tx: float) -> CameraModel:
            return CameraModel.from_projection((width, height), [fx, 0, cx, tx, 0, fy, cy, 0, 0, 0, 1, 0])

        cx_right = calibration.cx - calibration.disparity_at_infinity
        return cls(
            create_camera(calibration.cx, 0), create_camera(cx_right, -fx * (calibration.baseline or 0))
        )

    @staticmethod
    @lru_cache(maxsize=4)
    def from_focal_baseline(left: CameraModel, focal_baseline: float) -> "StereoCameraModel":
        """Return the rig in which range is `focal_baseline` divided by disparity, as in a DisparityImage."""

        def create_right_camera(camera: CameraModel) -> CameraModel:
            projection = camera.projection.astype(np.float64)
            projection[0, 3] -= focal_baseline
            return replace(
                CameraModel.from_projection((camera.width, camera.height), projection),
                nominal_size=camera.nominal_size,
                sensor_window=camera.sensor_window,
                other_resolutions=tuple(map(create_right_camera, camera.other_resolutions)),
            )

        return StereoCameraModel(left, create_right_camera(left))

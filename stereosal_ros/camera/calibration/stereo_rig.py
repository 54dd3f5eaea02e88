"""The rectification and geometry that a calibration gives for images of one size."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.camera.calibration import depthai, validation
from stereosal_ros.camera.calibration.camera_model import (
    CameraModel,
    Matrix,
    StereoCameraModel,
    flatten_to_tuple,
)
from stereosal_ros.camera.calibration.rectification import Rectifier, needs_rectification
from stereosal_ros.camera.frames import ImagePair
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.common.arrays import Shape
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.errors import CalibrationError, ImageError
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.kernels.threads import run_parallel

#: Rectifying a smaller image takes less time than waking a thread.
_MIN_PARALLEL_BYTES = 600_000


class Rig:
    """Uses the valid part of a calibration, and reports the invalid part in `diagnostic`.

    Args:
        cameras: The camera models, which may be missing or invalid.
        shape: The (height, width) of one view.
        settings: The stream settings.
        is_raw: Whether the images must be rectified.
    """

    def __init__(
        self, cameras: StereoCameraModel, shape: Shape, settings: StreamSettings, is_raw: bool
    ) -> None:
        self.settings, self.is_raw = settings, is_raw
        #: The calibration of the rectified views; None without valid left intrinsics.
        self.calibration: Calibration | None = None
        self.diagnostic: Diagnostic | None = None
        self._cameras, self._shape = cameras, shape
        self._rectifiers: dict[Side, Rectifier] = {}
        self._rotations: dict[Side, Matrix] = {}
        try:
            self._build_calibration()
        except CalibrationError as error:
            self.diagnostic = self._create_diagnostic(error)

    def matches_inputs(
        self, cameras: StereoCameraModel, shape: Shape, settings: StreamSettings, is_raw: bool
    ) -> bool:
        """Return whether the rig was created with these arguments."""
        return (cameras, shape, settings, is_raw) == (self._cameras, self._shape, self.settings, self.is_raw)

    @cached_property
    def with_rectification_toggled(self) -> "Rig | None":
        """The rig with `is_raw` inverted; None if that rig is invalid or gives the same views."""
        other = Rig(self._cameras, self._shape, self.settings, not self.is_raw)
        return other if len(other._rotations) == 2 and (self.has_rectifiers or other.has_rectifiers) else None

    @property
    def has_rectifiers(self) -> bool:
        """Whether `rectify` changes the images."""
        return bool(self._rectifiers)

    @property
    def view_key(self) -> object:
        """A value that is equal for two rigs that compute the same views from the same images."""
        return self.settings.layout, self.settings.swap_halves, self._cameras if self.has_rectifiers else None

    def rectify(self, images: ImagePair, threads: int = 1) -> ImagePair:
        """Return the rectified images. A disparity image is rectified already, and is returned unchanged.

        Raises:
            ImageError: The two images differ in size, or their type cannot be rectified.
        """
        (left, second), second_name = images, self.settings.second_image_name
        if second is not None and second.shape[:2] != left.shape[:2]:
            hint = ": align depth to the left camera" if second_name == "depth" else ""
            left_size, second_size = (f"{image.shape[1]}×{image.shape[0]}" for image in (left, second))
            raise ImageError(
                f"the images differ in size: left is {left_size}, {second_name} is {second_size}{hint}"
            )
        left_rectifier, right_rectifier = self._rectifiers.get("left"), self._rectifiers.get("right")
        tasks: list[Callable[[], Any]] = [lambda: left, lambda: second]
        if left_rectifier:
            tasks[0] = partial(left_rectifier.rectify_view, left)
        if second is not None and second_name == "depth" and left_rectifier:
            tasks[1] = partial(left_rectifier.rectify_depth, second)
        elif second is not None and second_name == "right" and right_rectifier:
            tasks[1] = partial(right_rectifier.rectify_view, second)
        is_large = self.has_rectifiers and left.nbytes >= _MIN_PARALLEL_BYTES
        left_view, second_view = run_parallel(tasks, threads if is_large else 1)
        return left_view, second_view

    def rectify_pixels(self, side: Side, pixels: Matrix) -> Matrix:
        """Map N×2 pixel coordinates of a camera's image to its rectified view."""
        return self._rectifiers[side].rectify_pixels(pixels) if side in self._rectifiers else pixels

    def has_identity_rectification(self, side: Side) -> bool:
        """Return whether the camera is calibrated, and `get_rotation` is the identity for it."""
        return side in self._rotations and side not in self._rectifiers

    def get_rotation(self, side: Side) -> Matrix | None:
        """Return R, from the frame of the image's header to the rectified frame; None if uncalibrated."""
        return self._rotations.get(side)

    def _build_calibration(self) -> None:
        """Each step extends `calibration`, so an error loses only the fields that depend on that step."""
        height, width = self._shape
        cameras = StereoCameraModel(
            *(each and each.select_resolution(width, height) for each in self._cameras)
        )
        is_depthai = self.settings.has_right_camera and depthai.is_depthai_pair(cameras)
        if is_depthai:
            cameras = depthai.convert_to_ros_convention(cameras)
        left = self._configure_camera("left", cameras.left)
        (fx, _, cx, _), (_, fy, cy, _), _ = left.projection.tolist()
        self.calibration = Calibration(fx, fy, cx, cy)
        if not self.settings.has_right_camera:
            return
        right = self._configure_camera("right", cameras.right)
        if is_depthai and self.is_raw and self.settings.has_right_view:
            depthai.validate_raw_rectification(self._cameras)
        self.calibration = replace(self.calibration, cx_right=float(right.projection[0, 2]))
        validation.validate_rectified_projections(left, right)
        if self.settings.layout == "disparity" and not self.settings.baseline and left.p == right.p:
            raise CalibrationError(
                "the baseline is missing, as Tx or the DisparityImage's t is 0: set baseline"
            )
        baseline = self.settings.baseline or validation.compute_signed_baseline(left, right)
        if baseline < 0:
            cause = "the baseline is negative, so Tx has the wrong sign or the cameras are swapped"
            if not self.settings.is_view_check_enabled:
                raise CalibrationError(f"{cause}: correct that, or set baseline")
            if len(self._rectifiers) == 2:
                validation.validate_calibration_order(
                    self._rectifiers["left"], self._rectifiers["right"], self._shape
                )
            self.diagnostic = Diagnostic(
                diagnostic_codes.NEGATIVE_BASELINE,
                f"{cause}; its absolute value is used while the view check passes",
            )
        self.calibration = replace(self.calibration, baseline=abs(baseline))

    def _configure_camera(self, side: Side, camera: CameraModel | None) -> CameraModel:
        camera = validation.validate_camera_model(side, camera, self._shape)
        if self.settings.check_views:
            validation.validate_principal_point(side, camera)
        if not self.is_raw or self.settings.layout == "depth":
            # Depth is measured along the camera's optical axis, so that axis must not rotate.
            camera = replace(camera, r=flatten_to_tuple(np.eye(3)))
        if self.is_raw and needs_rectification(camera):
            validation.validate_rectification_matrices(side, camera)
            height, width = self._shape
            self._rectifiers[side] = Rectifier(camera, width, height)
        self._rotations[side] = camera.rotation
        return camera

    def _create_diagnostic(self, error: CalibrationError) -> Diagnostic:
        if self.calibration is not None:
            return Diagnostic(diagnostic_codes.NO_BASELINE, f"no points in meters: {error}")
        is_missing = self._cameras.left is None
        code = diagnostic_codes.NO_INTRINSICS if is_missing else diagnostic_codes.INVALID_INTRINSICS
        return Diagnostic(code, f"no rays or points: {error}")

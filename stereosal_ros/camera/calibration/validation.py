"""Validates calibrations. Each CalibrationError names the invalid values and the fix."""

import math

import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, is_rotation
from stereosal_ros.camera.calibration.rectification import Rectifier
from stereosal_ros.common.arrays import Shape
from stereosal_ros.errors import CalibrationError
from stereosal_ros.geometry.calibration import Side

#: The range of baselines, in meters, that are accepted without the `baseline` setting.
MIN_BASELINE, MAX_BASELINE = 0.002, 3.0
#: Focal lengths in image widths, for a field of view from 170° to 0.3°.
_MIN_FOCAL_LENGTH, _MAX_FOCAL_LENGTH = 0.04, 200
#: Principal points that differ by less than this many pixels are equal, up to rounding.
_PRINCIPAL_POINT_TOLERANCE = 0.5
#: A longer baseline without a stated unit may be in millimeters, centimeters or chessboard squares.
_MAX_UNITLESS_BASELINE = 1.0
#: The principal point's maximum offset from the center on both axes, as a fraction of the image size.
_MAX_DIAGONAL_OFFSET = 0.12
#: The limits on both axes and on either axis, where the principal point is the only evidence of the size.
_MAX_UNSIZED_DIAGONAL_OFFSET, _MAX_UNSIZED_OFFSET = 0.04, 0.12
_NOMINAL_SIZE_TOLERANCE = 0.025
#: Swapping two calibrations is harmless below this disparity error, in pixels.
_MAX_SWAP_DISPARITY_ERROR = 0.25
#: The view check detects swapped calibrations from this row error, as a fraction of the image width.
_MIN_SWAP_ROW_ERROR = 0.006


def validate_camera_model(side: Side, camera: CameraModel | None, shape: Shape) -> CameraModel:
    """Return `camera` if it is a valid model for images of `shape`, or raise CalibrationError."""
    _, width = shape
    if camera is None:
        raise CalibrationError(
            f"no {side} camera_info or calibration file describes the {side} camera: check "
            f"{side}_info_topic, or set {'' if side == 'left' else 'right_'}calibration_file"
        )
    name = f"the {side} camera's calibration"
    if not all(map(math.isfinite, (*camera.k, *camera.p, *camera.r, *camera.d))):
        raise CalibrationError(f"{name} contains NaN or infinity: calibrate the camera")
    fx, fy, _ = np.diag(camera.projection).tolist()
    if fx == 0:
        raise CalibrationError(
            f"{name} is all zero in K and P: calibrate the camera, or set calibration_file"
        )
    _validate_image_size(name, camera, shape)
    min_focal_length, max_focal_length = _MIN_FOCAL_LENGTH * width, _MAX_FOCAL_LENGTH * width
    if not all(min_focal_length < focal_length < max_focal_length for focal_length in (fx, fy)):
        raise CalibrationError(
            f"{name}: fx={fx:g} and fy={fy:g} must be between {min_focal_length:g} and {max_focal_length:g} "
            f"pixels for image width {width}; convert the focal lengths to pixels"
        )
    return camera


def validate_rectification_matrices(side: Side, camera: CameraModel) -> None:
    """Raise CalibrationError unless K has positive focal lengths and R is a rotation."""
    focal_lengths = np.diag(camera.intrinsics)[:2]
    if focal_lengths.min() <= 0 or not is_rotation(camera.rotation):
        raise CalibrationError(
            f"the {side} camera's K is zero or its R is not a rotation, so its images can't be rectified: "
            "calibrate it, or set rectify to off"
        )


def validate_rectified_projections(left: CameraModel, right: CameraModel) -> None:
    """Raise CalibrationError unless the projections differ only in cx and Tx, as in a rectified pair."""
    left_p, right_p = left.projection, right.projection
    are_focal_lengths_equal = np.allclose(np.diag(left_p)[:2], np.diag(right_p)[:2], rtol=1e-3)
    if not are_focal_lengths_equal or abs(left_p[1, 2] - right_p[1, 2]) > _PRINCIPAL_POINT_TOLERANCE:
        raise CalibrationError(
            "the two P matrices differ in fx, fy or cy, so they give no baseline: calibrate the cameras as "
            "a stereo pair"
        )


def compute_signed_baseline(left: CameraModel, right: CameraModel) -> float:
    """Return (left Tx − right Tx)/fx in meters, since either camera or both may have a nonzero Tx.

    Raises:
        CalibrationError: The baseline is zero, vertical or out of range, or the calibrations are swapped.
    """
    left_p, right_p = left.projection, right.projection
    baseline, vertical_baseline = ((left_p[:2, 3] - right_p[:2, 3]) / np.diag(left_p)[:2]).tolist()
    has_left_tx = left_p[0, 3] != 0
    hint = "or set baseline, in meters"
    if abs(vertical_baseline) > abs(baseline):
        raise CalibrationError("the baseline is vertical (P has Ty): mount the cameras side by side")
    if baseline == 0:
        cause = "both cameras have the same Tx" if has_left_tx else "Tx is 0"
        raise CalibrationError(
            f"the baseline is missing, as {cause} in P: calibrate as a stereo pair, {hint}"
        )
    if not right.is_unit_known and (length := abs(baseline)) > _MAX_UNITLESS_BASELINE:
        raise CalibrationError(
            f"the calibration file does not state the unit of its baseline, {length:.4g}: set baseline in "
            f"meters, to {length / 1000:.4g} if the unit is millimeters or {length / 100:.4g} if centimeters"
        )
    if abs(baseline) > MAX_BASELINE:
        raise CalibrationError(
            f"the baseline of {abs(baseline):.4g} m exceeds {MAX_BASELINE:g} m, and may be in millimeters: "
            f"correct Tx, {hint}"
        )
    if abs(baseline) < MIN_BASELINE:
        raise CalibrationError(
            f"the baseline of {baseline:.2g} m is below {MIN_BASELINE:g} m: Tx must be −fx·baseline, {hint}"
        )
    # Swapped calibrations also swap the principal points, which the view check cannot detect.
    if baseline < 0 and has_left_tx and abs(left_p[0, 2] - right_p[0, 2]) > _PRINCIPAL_POINT_TOLERANCE:
        raise CalibrationError(
            "the baseline is negative, as left and right are swapped: exchange their inputs"
        )
    return baseline


def validate_principal_point(side: Side, camera: CameraModel) -> None:
    """Raise CalibrationError if P appears to be for a scaled version of the camera's stated image size."""
    if not (camera.width and camera.height):
        return
    x, y, width, height = camera.sensor_window or (0, 0, camera.width, camera.height)
    (fx, _, cx, _), (_, fy, cy, _), _ = camera.projection.tolist()
    offsets = (cx - x) / width - 0.5, (cy - y) / height - 0.5
    # Binning along one axis changes the ratio of the focal lengths, and moves one coordinate only.
    is_axis_scaled = max(fx / fy, fy / fx) > 1.5 and max(map(abs, offsets)) > 0.2
    if is_axis_scaled or _compute_diagonal_offset(*offsets) > _MAX_DIAGONAL_OFFSET:
        raise CalibrationError(
            f"the {side} camera's principal point ({cx:.0f}, {cy:.0f}) is far from the center of its "
            f"{camera.width}×{camera.height} image, so K and P are for another resolution or binning: "
            "correct them, or set check_views to false if the image is cropped"
        )


def validate_calibration_order(left: Rectifier, right: Rectifier, shape: Shape) -> None:
    """With a negative baseline, raise CalibrationError if swapped calibrations could pass the view check."""
    height, width = shape
    pixels = np.mgrid[0.2:0.81:0.15, 0.2:0.81:0.15].reshape(2, -1).T * (width, height)
    disparity_errors, row_errors = 2 * np.abs(left.rectify_pixels(pixels) - right.rectify_pixels(pixels)).T
    if (
        disparity_errors.max() > _MAX_SWAP_DISPARITY_ERROR
        and np.median(row_errors) < _MIN_SWAP_ROW_ERROR * width
    ):
        raise CalibrationError(
            "the baseline is negative, so the left and right calibrations may be swapped: exchange the "
            "calibrations along with the images, or correct the sign of Tx"
        )


def _validate_image_size(name: str, camera: CameraModel, shape: Shape) -> None:
    """The model is not rescaled, since a camera's lower resolutions may be cropped as well as downscaled."""
    height, width = shape
    if camera.width and camera.height:
        sizes = [(each.width, each.height) for each in (camera, *camera.other_resolutions)]
        is_size_valid = (width, height) in sizes
    elif camera.nominal_size:
        sizes = [camera.nominal_size]
        is_size_valid = np.allclose((width, height), camera.nominal_size, rtol=_NOMINAL_SIZE_TOLERANCE)
    else:
        _validate_unsized_model(name, camera, shape)
        return
    if not is_size_valid:
        raise CalibrationError(
            f"{name} is for {' or '.join('{}×{}'.format(*size) for size in sizes)} images, but they are "
            f"{width}×{height}: use the calibration of this resolution"
        )


def _validate_unsized_model(name: str, camera: CameraModel, shape: Shape) -> None:
    height, width = shape
    # Rectifying a verged rig moves the principal point of P, so K is the better evidence.
    raw_center = (camera.intrinsics if any(camera.k) else camera.projection)[:2, 2]
    for (cx, cy), factor in ((raw_center, 1), (camera.projection[:2, 2], 2)):
        offsets = (cx / width - 0.5) / factor, (cy / height - 0.5) / factor
        is_scaled = _compute_diagonal_offset(*offsets) > _MAX_UNSIZED_DIAGONAL_OFFSET
        if is_scaled or max(map(abs, offsets)) > _MAX_UNSIZED_OFFSET:
            raise CalibrationError(
                f"{name} has no image size, and its principal point ({cx:.0f}, {cy:.0f}) suggests that it is "
                f"not for {width}×{height} images: use the calibration of this resolution, or add "
                "image_width and image_height to it"
            )


def _compute_diagonal_offset(x_offset: float, y_offset: float) -> float:
    """Resizing an image moves the principal point off its center in the same direction on both axes."""
    return min(abs(x_offset), abs(y_offset)) if x_offset * y_offset > 0 else 0.0

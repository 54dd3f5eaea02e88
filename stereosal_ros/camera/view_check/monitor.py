"""Schedules the view check of a stream, so that 3D points are output only from valid stereo pairs."""

import math
from collections.abc import Sequence

from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.frames import ImagePair
from stereosal_ros.camera.view_check.epipolar import EpipolarCheckResult, ViewStatus, check_epipolar_geometry
from stereosal_ros.camera.view_check.frozen_camera import FrozenCameraDetector
from stereosal_ros.camera.view_check.scene_cuts import SceneCutDetector
from stereosal_ros.camera.view_check.skew import RangedTarget, SkewCheck
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.geometry.calibration import Side

#: Seconds between checks without a scene cut, before and after the range is validated.
_UNVALIDATED_CHECK_PERIOD, _VALIDATED_CHECK_PERIOD = 1.0, 5.0
#: A check with an ambiguous order includes dense matching, which is too slow for every pair.
_AMBIGUOUS_CHECK_PERIOD = 0.25
#: In seconds. With less skew, the beginning of a motion appears in both views at once.
_MIN_ONSET_SKEW = 0.0005
#: `rectify` is wrong if toggling it reduces a significant row error to this ratio, with enough matches.
_MIN_SIGNIFICANT_ROW_ERROR, _MAX_ROW_ERROR_RATIO, _MIN_COMPARISON_MATCH_COUNT = 0.25, 0.5, 12
_ALIGNED_STATUSES = (
    ViewStatus.VALID,
    ViewStatus.NO_PARALLAX,
    ViewStatus.AMBIGUOUS_ORDER,
    ViewStatus.SWAPPED,
    ViewStatus.DISPARITY_OFFSET,
)

_INCONCLUSIVE = Diagnostic(
    diagnostic_codes.VIEW_CHECK_INCONCLUSIVE,
    "waiting for a scene with enough distinct texture to check the views against each other",
)
_IDENTICAL = Diagnostic(
    diagnostic_codes.IDENTICAL_VIEWS, "the left and right views are the same image: check their inputs"
)
_NOT_RECTIFIED = Diagnostic(
    diagnostic_codes.RECTIFY_MODE_MISMATCH,
    "the images are not rectified, but are processed as rectified: set rectify to on",
)
_RECTIFIED_TWICE = Diagnostic(
    diagnostic_codes.RECTIFY_MODE_MISMATCH,
    "the images are rectified already, and rectifying them again misaligns their rows: set rectify to off",
)
_MISALIGNED = Diagnostic(
    diagnostic_codes.MISALIGNED_VIEWS,
    "the views are not rectified, as their rows are misaligned: calibrate the rig, or use rectified inputs",
)
_DISPARITY_OFFSET = Diagnostic(
    diagnostic_codes.DISPARITY_OFFSET,
    "matches lie beyond infinity, so a camera has rotated since it was calibrated, or cx is wrong: "
    "calibrate the rig again",
)
_AMBIGUOUS_ORDER = Diagnostic(
    diagnostic_codes.VIEW_CHECK_INCONCLUSIVE,
    "the left and right cameras may be swapped, as the scene is plausible in both orders: waiting for a "
    "scene with a floor or with objects at different ranges",
)
_STAMP_SKEW = Diagnostic(
    diagnostic_codes.STAMP_SKEW,
    "the left and right stamps differ, so ranges need an image that is verified as nearly static: "
    "synchronize the cameras",
)


class ViewCheckMonitor:
    """Checks each pair for a frozen camera and for skew, and schedules the epipolar check.

    That check runs on the first pair, on each pair after a scene cut, and periodically.

    Args:
        rig: The rig of the stream.
        min_disparity: The `min_disparity` setting, which bounds the disparities of an uncalibrated rig.
    """

    def __init__(self, rig: Rig, min_disparity: float | None) -> None:
        self._rig = rig
        self._is_enabled = rig.settings.is_view_check_enabled
        self._is_validated = not self._is_enabled
        self._geometry_fault: Diagnostic | None = None
        self._frozen_fault: Diagnostic | None = None
        #: Whether the geometry fault was found in a pair that may have a frozen view.
        self._is_fault_provisional = False
        self._last_status = ViewStatus.VALID
        self._is_skewed = self._is_cut_pending = self._has_targets = self._has_compared_rectify_modes = False
        self._last_check_stamp = -math.inf
        self._cut_detector, self._frozen_detector = SceneCutDetector(), FrozenCameraDetector()
        self._skew_check = SkewCheck()
        self._may_be_verged = not (rig.calibration and rig.calibration.baseline)
        self._min_valid_disparity = rig.calibration.disparity_at_infinity if rig.calibration else 0
        if self._may_be_verged:
            self._min_valid_disparity = min(self._min_valid_disparity, min_disparity or 0)

    @property
    def fault(self) -> Diagnostic | None:
        """The detected fault of the rig. It remains until a check shows that it is gone."""
        return self._frozen_fault or self._geometry_fault

    @property
    def is_range_valid(self) -> bool:
        """Whether 3D points may be output for the last pair."""
        return self._is_validated and not (self._frozen_fault or self._is_skewed)

    @property
    def diagnostic(self) -> Diagnostic | None:
        """The fault, or another reason why a point was suppressed in the last pair."""
        if self._may_be_verged:
            return self.fault
        cause = self.fault or (_STAMP_SKEW if self._is_skewed else None)
        if cause is None and self._has_targets and not self._is_validated:
            causes = {ViewStatus.INCONCLUSIVE: _INCONCLUSIVE, ViewStatus.AMBIGUOUS_ORDER: _AMBIGUOUS_ORDER}
            cause = causes.get(self._last_status)
        return cause and Diagnostic(cause.code, f"no points in meters: {cause.message}")

    def update(
        self,
        raw_images: ImagePair,
        views: ImagePair,
        stamp: float,
        skew: float,
        targets: Sequence[RangedTarget],
    ) -> None:
        """Run the checks that are due, and update `is_range_valid` and `fault`.

        Args:
            raw_images: The images before rectification.
            views: The rectified images.
            stamp: The left stamp in seconds.
            skew: The right stamp minus the left stamp, in seconds.
            targets: The targets that would get a 3D point. They trigger a check while the range is not
                validated.
        """
        left, right = views
        if not self._is_enabled or right is None:
            return
        self._has_targets = bool(targets)
        self._is_cut_pending |= self._cut_detector.detect_cut(left, right)
        self._is_skewed = self._skew_check.is_error_significant(left, right, stamp, skew, targets)
        frozen_side = self._frozen_detector.detect_frozen_side(left, right)
        # With skew, the later camera alone sees the beginning of a motion.
        if abs(skew) > _MIN_ONSET_SKEW and frozen_side == ("left" if skew > 0 else "right"):
            self._is_skewed = True
        if frozen_side and (self._frozen_detector.is_confirmed or not self._is_skewed):
            self._update_frozen_fault(frozen_side, raw_images, views)
            return
        self._frozen_fault, self._is_fault_provisional = None, False
        # Views of different times would fail the epipolar check, and be reported as swapped or misaligned.
        if not self._is_skewed and self._is_check_due(stamp):
            self._last_check_stamp = stamp
            self._update_geometry_fault(raw_images, views, targets)

    def _is_check_due(self, stamp: float) -> bool:
        period = _VALIDATED_CHECK_PERIOD if self._is_validated else _UNVALIDATED_CHECK_PERIOD
        if self._has_targets and not self._is_validated and not self._geometry_fault:
            period = _AMBIGUOUS_CHECK_PERIOD if self._last_status is ViewStatus.AMBIGUOUS_ORDER else 0
        return self._is_cut_pending or not 0 <= stamp - self._last_check_stamp < period

    def _update_geometry_fault(
        self, raw_images: ImagePair, views: ImagePair, targets: Sequence[RangedTarget]
    ) -> None:
        result, had_fault = self._check_views(views, targets), self._geometry_fault is not None
        self._geometry_fault = self._diagnose_fault(result, raw_images)
        if result.status is ViewStatus.VALID:
            # One valid result may be a false negative, so a rig with a fault must pass two checks.
            self._is_validated = not (self._geometry_fault or had_fault)
        elif self._geometry_fault or self._is_cut_pending:
            self._is_validated = False
        self._last_status, self._is_cut_pending = result.status, False

    def _update_frozen_fault(self, side: Side, raw_images: ImagePair, views: ImagePair) -> None:
        """One change in one view may also be a new fault of the geometry, which then takes precedence."""
        if self._frozen_detector.is_confirmed:
            if self._is_fault_provisional:
                self._geometry_fault, self._is_fault_provisional = None, False
        elif not self.fault:
            result = self._check_views(views)
            if result.status in (ViewStatus.MISALIGNED, ViewStatus.IDENTICAL):
                fault = self._diagnose_fault(result, raw_images)
                if fault and result.status is ViewStatus.MISALIGNED:
                    fault = Diagnostic(fault.code, f"either the {side} camera is frozen, or {fault.message}")
                self._geometry_fault, self._is_validated, self._is_fault_provisional = fault, False, True
        self._is_cut_pending = True
        other_side = "right" if side == "left" else "left"
        message = (
            f"the {side} camera is frozen: its image stays the same while the {other_side} image "
            "moves; restart its driver"
        )
        self._frozen_fault = (
            None if self._geometry_fault else Diagnostic(diagnostic_codes.FROZEN_CAMERA, message)
        )

    def _check_views(self, views: ImagePair, targets: Sequence[RangedTarget] = ()) -> EpipolarCheckResult:
        left, right = views
        assert right is not None
        height, width = left.shape[:2]
        roi_centers = [(target.u / width, target.v / height) for target in targets]
        max_disparity = max((target.disparity for target in targets), default=-math.inf)
        return check_epipolar_geometry(
            left, right, self._min_valid_disparity, self._may_be_verged, roi_centers, max_disparity
        )

    def _diagnose_fault(self, result: EpipolarCheckResult, raw_images: ImagePair) -> Diagnostic | None:
        status = result.status
        is_order_unresolved = status in (
            ViewStatus.NO_PARALLAX,
            ViewStatus.AMBIGUOUS_ORDER,
        ) and self._has_fault(diagnostic_codes.SWAPPED_VIEWS)
        if status is ViewStatus.INCONCLUSIVE or is_order_unresolved:
            return self._geometry_fault
        if status is ViewStatus.DISPARITY_OFFSET:
            return _DISPARITY_OFFSET
        if status is ViewStatus.IDENTICAL:
            return _IDENTICAL
        if status is ViewStatus.SWAPPED:
            return self._swap_diagnostic
        if status is ViewStatus.MISALIGNED:
            return self._geometry_fault or self._diagnose_misalignment(raw_images)
        return self._rectify_mode_diagnostic if self._is_rectify_mode_wrong(result, raw_images) else None

    def _diagnose_misalignment(self, raw_images: ImagePair) -> Diagnostic:
        """Identify the cause by checking the same images with `rectify` toggled, and then swapped."""
        rig, (left, right) = self._rig, raw_images
        toggled_rig = rig.with_rectification_toggled
        if toggled_rig and self._are_rows_aligned(toggled_rig.rectify(raw_images)):
            return self._rectify_mode_diagnostic
        if rig.has_rectifiers and right is not None and self._are_rows_aligned(rig.rectify((right, left))):
            return self._swap_diagnostic
        return _MISALIGNED

    def _are_rows_aligned(self, views: ImagePair) -> bool:
        return self._check_views(views).status in _ALIGNED_STATUSES

    def _is_rectify_mode_wrong(self, result: EpipolarCheckResult, raw_images: ImagePair) -> bool:
        """Equal lenses distort both views alike, so rows can be nearly aligned while ranges are wrong."""
        is_rectify_error_active = self._has_fault(diagnostic_codes.RECTIFY_MODE_MISMATCH)
        should_compare_rectify_modes = is_rectify_error_active or (
            not self._has_compared_rectify_modes and result.row_error >= _MIN_SIGNIFICANT_ROW_ERROR
        )
        if result.match_count < _MIN_COMPARISON_MATCH_COUNT or not should_compare_rectify_modes:
            return is_rectify_error_active
        if not (toggled_rig := self._rig.with_rectification_toggled):
            return is_rectify_error_active
        self._has_compared_rectify_modes = True
        toggled_result = self._check_views(toggled_rig.rectify(raw_images))
        if toggled_result.match_count < _MIN_COMPARISON_MATCH_COUNT:
            return is_rectify_error_active
        max_ratio = 1 if is_rectify_error_active else _MAX_ROW_ERROR_RATIO
        return toggled_result.row_error < result.row_error * max_ratio

    def _has_fault(self, code: str) -> bool:
        return self._geometry_fault is not None and self._geometry_fault.code == code

    @property
    def _rectify_mode_diagnostic(self) -> Diagnostic:
        return _RECTIFIED_TWICE if self._rig.is_raw else _NOT_RECTIFIED

    @property
    def _swap_diagnostic(self) -> Diagnostic:
        fix = "change swap_halves" if self._rig.settings.layout == "side_by_side" else "exchange their inputs"
        hint = " (or, for a verged rig, set min_disparity below 0)" if self._may_be_verged else ""
        return Diagnostic(
            diagnostic_codes.SWAPPED_VIEWS, f"the left and right cameras are swapped: {fix}{hint}"
        )

"""Checks the scale of stereo ranges against the travel that the robot reports."""

import math

from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.egomotion.odometry import OdometryEstimate
from stereosal_ros.geometry.transforms import Transform

#: The ranges disagree with the distance that the supplied poses have traveled, or lie beyond infinity.
RANGE_SCALE_MISMATCH = "range_scale_mismatch"
_BEYOND_INFINITY = Diagnostic(
    RANGE_SCALE_MISMATCH,
    "no points in meters: much of the scene lies beyond infinity. A camera has yawed since calibration, or "
    "the views are swapped",
)

#: One comparison covers at least this travel: in meters, and as a fraction of the scene's median depth.
_MIN_TRAVEL, _MIN_RELATIVE_TRAVEL = 0.12, 0.03
#: The ratio of the two distances that raises the fault, and that clears it.
_FAULT_RATIO, _CLEAR_RATIO = 1.12, 1.08
#: Consecutive comparisons that must agree, so that one slip of a wheel raises nothing.
_COMPARISON_COUNT = 2


class TravelCheck:
    """Visual odometry has the scale of the ranges, so a wrong baseline or a yaw changes its travel."""

    def __init__(self) -> None:
        #: Set while ranges must be withheld.
        self.diagnostic: Diagnostic | None = None
        self._start: tuple[Transform, Transform, int] | None = None
        self._log_ratios: list[float] = []

    def update(
        self, supplied_pose: Transform, odometry: OdometryEstimate, has_jumped: bool, is_beyond_infinity: bool
    ) -> None:
        if is_beyond_infinity:
            self.diagnostic, self._start, self._log_ratios = _BEYOND_INFINITY, None, []
            return
        if odometry.pose is None:
            self._start = None
            return
        if self._start and self._start[2] == odometry.segment and not has_jumped:
            travel = math.dist(supplied_pose[:3, 3], self._start[0][:3, 3])
            visual_travel = math.dist(odometry.pose[:3, 3], self._start[1][:3, 3])
            if travel < _MIN_TRAVEL or visual_travel < _MIN_RELATIVE_TRAVEL * odometry.median_depth:
                return
            self._add_ratio(visual_travel / travel)
        self._start = supplied_pose, odometry.pose, odometry.segment

    def _add_ratio(self, ratio: float) -> None:
        self._log_ratios = log_ratios = [*self._log_ratios[1 - _COMPARISON_COUNT :], math.log(ratio)]
        if len(log_ratios) < _COMPARISON_COUNT:
            return
        if max(map(abs, log_ratios)) < math.log(_CLEAR_RATIO):
            self.diagnostic = None
        elif not self.diagnostic and max(min(log_ratios), -max(log_ratios)) > math.log(_FAULT_RATIO):
            self.diagnostic = Diagnostic(
                RANGE_SCALE_MISMATCH,
                f"no points in meters: ranges are {ratio:.2f} times what the supplied poses imply. The "
                "baseline is wrong, a camera has yawed since calibration, or the poses have the wrong scale",
            )

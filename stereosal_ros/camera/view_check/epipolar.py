"""Determines from one pair whether the views are rectified and not swapped."""

import math
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.view_check.corner_matching import (
    CornerMatcher,
    Matches,
    NormalizedPoint,
    downsample_to_gray,
)
from stereosal_ros.camera.view_check.occlusion_order import compute_occlusion_order_score
from stereosal_ros.common.arrays import FloatArray

# The next three are in pixels of the downsampled views.
#: A larger row error degrades stereo matching.
_MAX_ROW_ERROR = 0.7
#: A larger parallax is significantly above 0.
_MIN_SIGNIFICANT_PARALLAX = 1.0
#: Calibration drift does not explain a smaller parallax.
_MIN_PLAUSIBLE_PARALLAX = -2.0
#: The match counts that validate and that reject a rig. An untextured box gives only its four corners.
_MIN_INLIER_COUNT, _MIN_OUTLIER_COUNT = 3, 6
#: With this many matches in the whole view, a valid result needs none on the targets.
_DECISIVE_MATCH_COUNT = 12
#: Each pyramid level doubles the largest detectable row error.
_PYRAMID_LEVEL_COUNT = 3
#: The order score that validates a rig, and the score that makes the slow occlusion test unnecessary.
_MIN_ORDER_SCORE, _DECISIVE_SCORE = 1.25, 3.0
#: The weights of a match beyond infinity, of the correlation of disparity with the row, and of the logarithm
#: of the ratio of the background's ranges in the two orders.
_INVALID_MATCH_WEIGHT, _GROUND_WEIGHT, _BACKGROUND_WEIGHT = 1.25, 4.0, 1.25
#: Swapped cameras are rare, so a near background alone is weak evidence.
_MIN_PRIOR = -2.0


class ViewStatus(Enum):
    """The outcome of the check."""

    INCONCLUSIVE = auto()
    VALID = auto()
    #: The rows are aligned, but no match is near enough to determine the order of the views.
    NO_PARALLAX = auto()
    #: The rows are aligned, but the scene is plausible in both orders of the views.
    AMBIGUOUS_ORDER = auto()
    SWAPPED = auto()
    MISALIGNED = auto()
    #: The rows are aligned, but matches lie beyond infinity in both orders of the views.
    DISPARITY_OFFSET = auto()
    IDENTICAL = auto()


class EpipolarCheckResult(NamedTuple):
    status: ViewStatus
    match_count: int = 0
    #: The upper quartile of the matches' row errors, in pixels of the downsampled views.
    row_error: float = 0.0


def check_epipolar_geometry(
    left: NDArray[Any],
    right: NDArray[Any],
    min_valid_disparity: float = 0,
    may_be_verged: bool = False,
    roi_centers: Sequence[NormalizedPoint] = (),
    max_target_disparity: float = -math.inf,
) -> EpipolarCheckResult:
    """Check the row alignment and the order of two views.

    Args:
        left: The left view, gray or RGB.
        right: The right view, of the same size.
        min_valid_disparity: The smallest disparity that a scene can have, in input pixels.
        may_be_verged: Whether `min_valid_disparity` is only an estimate, as for an uncalibrated rig.
        roi_centers: Positions around which additional corners are matched if necessary.
        max_target_disparity: The greatest disparity of a target, in input pixels.
    """
    views = downsample_to_gray(left), downsample_to_gray(right)
    if np.array_equal(*views):
        return EpipolarCheckResult(ViewStatus.IDENTICAL if np.ptp(views[0]) else ViewStatus.INCONCLUSIVE)
    view_scale = views[0].shape[1] / left.shape[1]
    min_valid_disparity *= view_scale
    is_swap_excluded = -max_target_disparity * view_scale - min_valid_disparity < 2 * _MIN_PLAUSIBLE_PARALLAX
    for level in range(_PYRAMID_LEVEL_COUNT):
        scale = 2**level
        matcher = CornerMatcher(*views)
        matches = matcher.match_view_corners()
        status = _classify_matches(matches, scale, min_valid_disparity, may_be_verged)
        is_decisive = status is ViewStatus.VALID and len(matches.rows) >= _DECISIVE_MATCH_COUNT
        if level == 0 and roi_centers and not (is_decisive and min_valid_disparity >= 0):
            # The targets may have all the texture or all the parallax.
            matches = matcher.match_roi_corners(roi_centers)
            status = _classify_matches(matches, scale, min_valid_disparity, may_be_verged)
        if status is ViewStatus.VALID and not is_swap_excluded:
            status = _resolve_order(views, matches, min_valid_disparity / scale, may_be_verged)
        if status is not ViewStatus.INCONCLUSIVE:
            row_errors = np.sort(np.abs(matches.vertical_disparity)) * scale
            return EpipolarCheckResult(status, len(row_errors), float(row_errors[3 * len(row_errors) // 4]))
        views = cv2.pyrDown(views[0]), cv2.pyrDown(views[1])
    return EpipolarCheckResult(ViewStatus.INCONCLUSIVE)


def _classify_matches(
    matches: Matches, scale: int, min_valid_disparity: float, may_be_verged: bool
) -> ViewStatus:
    """Matches from a coarser level are `scale` times less accurate, so both thresholds become stricter."""
    row_errors = np.abs(matches.vertical_disparity)
    inlier_mask, outlier_mask = row_errors * scale <= _MAX_ROW_ERROR, row_errors > _MAX_ROW_ERROR
    if outlier_mask.sum() >= max(_MIN_OUTLIER_COUNT, matches.corner_count / 8, 2 / 3 * len(row_errors)):
        return ViewStatus.MISALIGNED
    if inlier_mask.sum() < max(_MIN_INLIER_COUNT, 2 / 3 * len(row_errors)):
        return ViewStatus.INCONCLUSIVE
    disparities = matches.disparity[inlier_mask] * scale
    negative_count = np.sum(disparities - min_valid_disparity < _MIN_PLAUSIBLE_PARALLAX)
    positive_count = np.sum(disparities - min_valid_disparity > _MIN_SIGNIFICANT_PARALLAX)
    if may_be_verged:
        return ViewStatus.SWAPPED if negative_count >= 0.9 * len(disparities) else ViewStatus.VALID
    if negative_count <= positive_count / 4:
        return ViewStatus.VALID if positive_count else ViewStatus.NO_PARALLAX
    if negative_count < _MIN_INLIER_COUNT:
        return ViewStatus.INCONCLUSIVE
    # The calibrations may or may not have been swapped together with the views.
    swapped_negative_count = np.sum(abs(min_valid_disparity) - disparities < _MIN_PLAUSIBLE_PARALLAX)
    return ViewStatus.SWAPPED if swapped_negative_count <= negative_count / 4 else ViewStatus.DISPARITY_OFFSET


def _resolve_order(
    views: tuple[FloatArray, FloatArray], matches: Matches, min_valid_disparity: float, may_be_verged: bool
) -> ViewStatus:
    """Determine the order where disparities can be valid in both, which needs a right cx above the left one.

    Each cue adds to a score in standard deviations, which is positive for the correct order.
    """
    if min_valid_disparity > -_MIN_SIGNIFICANT_PARALLAX:
        return ViewStatus.VALID
    parallaxes = np.array([matches.disparity, -matches.disparity]) - min_valid_disparity
    invalid_count, swapped_invalid_count = np.sum(parallaxes < _MIN_PLAUSIBLE_PARALLAX, axis=1)
    if swapped_invalid_count > 0.2 * len(matches.disparity):
        return ViewStatus.VALID
    score = _INVALID_MATCH_WEIGHT * float(swapped_invalid_count - invalid_count)
    if matches.disparity.std() > _MIN_SIGNIFICANT_PARALLAX and np.ptp(matches.rows):
        # A floor or a table makes disparity increase downward.
        score += _GROUND_WEIGHT * np.corrcoef(matches.rows, matches.disparity)[0, 1]
    # The order that gives the more distant background is the more probable.
    background, swapped_background = np.maximum(
        np.percentile(parallaxes, 10, axis=1), _MIN_SIGNIFICANT_PARALLAX
    )
    prior = 0 if may_be_verged else _BACKGROUND_WEIGHT * math.log(swapped_background / background)
    prior = max(prior, _MIN_PRIOR)
    if min(score, score + prior) < _DECISIVE_SCORE:
        score += compute_occlusion_order_score(*views, matches.disparity)
    if max(score, score + prior) < -_MIN_ORDER_SCORE and score + prior < -2 * _MIN_ORDER_SCORE:
        return ViewStatus.SWAPPED
    return (
        ViewStatus.VALID if may_be_verged or score + prior > _MIN_ORDER_SCORE else ViewStatus.AMBIGUOUS_ORDER
    )

"""Determines the order of two views from half-occlusions, where the disparities are valid in both orders.

Beside a near object lies a strip that the other camera does not see. It is background, so its intensity is
that of the farther surface. In swapped views depth is inverted, and the strip resembles the nearer surface.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray

#: In pixels: the smallest disparity step that votes, and the search margin around the matched disparities.
_MIN_DISPARITY_STEP, _SEARCH_MARGIN = 3, 8
#: A surface is sampled from 1 to 2 times this many pixels from the strip, outside the edge's blur.
_SAMPLE_OFFSET = 3


def compute_occlusion_order_score(left: FloatArray, right: FloatArray, disparities: FloatArray) -> float:
    """Return a score in standard deviations: positive for the correct order, negative for swapped views.

    Args:
        left: The gray left view.
        right: The gray right view.
        disparities: The disparities of sparse matches, which determine the search range.
    """
    min_disparity = math.floor(disparities.min()) - _SEARCH_MARGIN
    disparity_count = 16 * math.ceil((disparities.max() + _SEARCH_MARGIN - min_disparity) / 16)
    if left.shape[1] <= 2 * (abs(min_disparity) + disparity_count):
        return 0
    matcher = cv2.StereoSGBM_create(
        minDisparity=min_disparity,
        numDisparities=disparity_count,
        blockSize=3,
        P1=72,
        P2=288,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=60,
        speckleRange=1,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    views = [cv2.normalize(view, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for view in (left, right)]
    votes = []
    # The mirrored right view is the left view of the mirrored pair.
    for reference, other in (views, [cv2.flip(view, 1) for view in reversed(views)]):
        disparity = matcher.compute(reference, other) / 16
        votes += _compute_votes(reference, np.where(disparity >= min_disparity, disparity, np.nan)).tolist()
    return sum(votes) / math.sqrt(len(votes) + 1)


def _compute_votes(view: NDArray[np.uint8], disparity: NDArray[np.float64]) -> NDArray[np.float64]:
    """Vote for each hole that is as wide as its disparity step: 1 if it resembles the far side, else −1."""
    border = 2 * _SAMPLE_OFFSET + 1
    y, x = np.nonzero(np.isfinite(disparity[:, border:-border]))
    is_hole = (np.diff(y) == 0) & (np.diff(x) > 1)
    y, far_x, near_x = y[1:][is_hole], x[:-1][is_hole] + border, x[1:][is_hole] + border
    step = disparity[y, near_x] - disparity[y, far_x]
    hole_width = near_x - far_x - 1
    is_occlusion = (step >= _MIN_DISPARITY_STEP) & (abs(hole_width - step) <= np.maximum(2, 0.4 * step))
    row_sums = np.cumsum(view, axis=1, dtype=np.float64)

    def compute_mean(first_x: NDArray[np.intp], last_x: NDArray[np.intp]) -> NDArray[np.float64]:
        return (row_sums[y, last_x] - row_sums[y, first_x - 1]) / (last_x - first_x + 1)

    strip_mean = compute_mean(far_x + 1, near_x - 1)
    far_mean = compute_mean(far_x - 2 * _SAMPLE_OFFSET, far_x - _SAMPLE_OFFSET)
    near_mean = compute_mean(near_x + _SAMPLE_OFFSET, near_x + 2 * _SAMPLE_OFFSET)
    return np.sign(abs(strip_mean - near_mean) - abs(strip_mean - far_mean))[is_occlusion]

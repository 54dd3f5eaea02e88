"""Matches a few corners of the left view in the right view, without assuming that the pair is rectified."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.view_check.patch_search import PATCH_RADIUS, IntArray, PatchSearch
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.io.bit_depth import remove_hot_pixels

#: A position in the left view, as fractions of its width and height.
NormalizedPoint = tuple[float, float]

#: Approximately the area at which the models match views, so that errors are measured at that scale.
_WORKING_AREA = 320 * 240
_CORNER_COUNT = 40
#: Additional corners are detected in the first regions of interest.
_MAX_ROI_COUNT, _ROI_RADIUS, _ROI_CORNER_COUNT = 3, 20, 10


class Matches(NamedTuple):
    """The unique matches. Disparities are the left position minus the right position, in pixels."""

    disparity: FloatArray
    vertical_disparity: FloatArray
    #: The row of each match in the left view.
    rows: IntArray
    #: The number of corners that were searched for, including unmatched ones.
    corner_count: int


def downsample_to_gray(view: NDArray[Any]) -> FloatArray:
    """Return the view at the matching size. A large view is subsampled first, which is faster."""
    if view.dtype == np.uint16:  # A hot pixel would suppress all other corners.
        view, _ = remove_hot_pixels(view)
    height, width = view.shape[:2]
    scale = min(1, math.sqrt(_WORKING_AREA / (height * width)))
    new_width, new_height = max(1, round(width * scale)), max(1, round(height * scale))
    if view.dtype.kind == "f":
        view = view.astype(np.float32, copy=False)
    gray = cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if view.ndim == 3 else view
    if scale < 0.5:
        gray = cv2.resize(gray, (2 * new_width, 2 * new_height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(gray.astype(np.float32), (new_width, new_height), interpolation=cv2.INTER_AREA)


class CornerMatcher:
    """Matches two gray views by normalized cross-correlation, which is invariant to their exposures."""

    def __init__(self, left: FloatArray, right: FloatArray) -> None:
        # Smoothing makes the correlation of a match nearly independent of its subpixel position.
        left, right = (cv2.GaussianBlur(view - cv2.mean(view)[0], (3, 3), 0.8) for view in (left, right))
        self._left, self._search = left, PatchSearch(left, right)
        self._corners: list[tuple[int, int]] = []
        self._shifts = np.empty((0, 2), np.float32)

    def match_view_corners(self) -> Matches:
        """Match the strongest corners of the whole view, and return all matches so far."""
        (height, width), spacing = self._left.shape, math.sqrt(self._left.size / _CORNER_COUNT) / 3
        return self._match_corners(self._detect_corners((0, 0, width, height), _CORNER_COUNT, spacing))

    def match_roi_corners(self, roi_centers: Sequence[NormalizedPoint]) -> Matches:
        """Match the strongest corners of each ROI, and return all matches so far."""
        (height, width), corners = self._left.shape, set()
        for x_fraction, y_fraction in roi_centers[:_MAX_ROI_COUNT]:
            x, y = round(x_fraction * width), round(y_fraction * height)
            box = x - _ROI_RADIUS, y - _ROI_RADIUS, x + _ROI_RADIUS, y + _ROI_RADIUS
            corners |= self._detect_corners(box, _ROI_CORNER_COUNT, PATCH_RADIUS + 2)
        return self._match_corners(corners)

    def _detect_corners(
        self, box: tuple[int, int, int, int], count: int, spacing: float
    ) -> set[tuple[int, int]]:
        """Return (x, y) of up to `count` corners in `box`, which is (left, top, right, bottom)."""
        (height, width), margin = self._left.shape, PATCH_RADIUS + 2
        left, top = max(box[0], margin), max(box[1], margin)
        right, bottom = min(box[2], width - margin), min(box[3], height - margin)
        if left >= right or top >= bottom:
            return set()
        points = cv2.goodFeaturesToTrack(
            self._left[top:bottom, left:right], count, 0.003, spacing, blockSize=5
        )
        return set() if points is None else {(left + int(x), top + int(y)) for x, y in points[:, 0].tolist()}

    def _match_corners(self, corners: set[tuple[int, int]]) -> Matches:
        new_corners = sorted(corners.difference(self._corners))
        new_shifts = self._search.search_corners(np.array(new_corners, np.int64).reshape(-1, 2))
        self._corners += new_corners
        self._shifts = np.concatenate([self._shifts, new_shifts])
        is_matched = np.isfinite(self._shifts[:, 0])
        disparity, vertical_disparity = self._shifts[is_matched].T
        rows = np.array([y for _, y in self._corners], np.int64)[is_matched]
        return Matches(disparity, vertical_disparity, rows, len(self._corners))

"""Finds patches of the left view in a band of rows of the right view, by normalized cross-correlation."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.buffers import round_up
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    allocate_registers,
    load,
    load_broadcast,
    maximum,
    reduce_any,
    reduce_max,
    splat,
    sqrt,
    store,
)

IntArray = NDArray[np.int64]

PATCH_RADIUS = 4
_PATCH_SIZE = 2 * PATCH_RADIUS + 1
#: The number of rows that are searched above and below a corner.
_VERTICAL_SEARCH_RADIUS = 8
_MIN_CORRELATION = 0.8
#: The best match's maximum cost (1 − correlation) relative to the second best, and its minimum margin.
_UNIQUENESS_RATIO, _UNIQUENESS_MARGIN = 0.6, 0.04
#: In pixels. Scores this close to a peak belong to that peak.
_PEAK_RADIUS = 3
#: A match is verified with a larger window and a lower threshold.
_CONTEXT_RADIUS, _MIN_CONTEXT_CORRELATION = 10, 0.6
#: The scores that are accumulated in registers: rows, and vectors of each row.
_BLOCK_HEIGHT, _BLOCK_VECTOR_COUNT = 3, 4
_BLOCK_WIDTH = _BLOCK_VECTOR_COUNT * LANES
_SCORE_ROW_COUNT = round_up(2 * _VERTICAL_SEARCH_RADIUS + 1, _BLOCK_HEIGHT)


class _SearchImage(NamedTuple):
    """Both arrays are padded with zeros to whole blocks."""

    pixels: FloatArray
    #: 1/‖patch − mean(patch)‖, indexed by the patch's top left pixel, as scores are.
    inverse_norms: FloatArray


class PatchSearch:
    """Prepares two gray views of zero mean once, for any number of searches."""

    def __init__(self, left: FloatArray, right: FloatArray) -> None:
        self._images, self._shape = (_create_search_image(left), _create_search_image(right)), left.shape

    def search_corners(self, corners: IntArray) -> FloatArray:
        """Return N×2 shifts (dx, dy) of N×2 corners (x, y); NaN without a unique match."""
        shifts = np.full((len(corners), 2), np.nan, np.float32)
        (left, right), (height, width) = self._images, self._shape
        _search_corners(left, right, height, width, corners, shifts)
        return shifts


def _create_search_image(view: FloatArray) -> _SearchImage:
    height, width = view.shape
    score_width = round_up(max(1, width - _PATCH_SIZE + 1), _BLOCK_WIDTH)
    pixels = np.zeros((height + _BLOCK_HEIGHT, score_width + LANES), np.float32)
    pixels[:height, :width] = view
    inverse_norms = np.zeros((height, score_width), np.float32)
    _compute_inverse_norms(pixels, inverse_norms[: max(0, height - _PATCH_SIZE + 1)])
    inverse_norms[:, width - _PATCH_SIZE + 1 :] = 0
    return _SearchImage(pixels, inverse_norms)


@kernel
def _compute_inverse_norms(pixels: FloatArray, inverse_norms: FloatArray) -> None:
    """Patches whose variance is rounding noise get a floor, relative to the largest mean square."""
    row_count, width = inverse_norms.shape
    column_sums, max_energy = np.empty((2, pixels.shape[1]), np.float32), splat(0)
    for y in range(row_count):
        for x in range(0, pixels.shape[1], LANES):
            total = energy = splat(0)
            for row in range(_PATCH_SIZE):
                values = load(pixels, (y + row, x))
                total, energy = total + values, energy + values * values
            store(column_sums, (0, x), total)
            store(column_sums, (1, x), energy)
        for x in range(0, width, LANES):
            total = energy = splat(0)
            for column in range(_PATCH_SIZE):
                total += load(column_sums, (0, x + column))
                energy += load(column_sums, (1, x + column))
            max_energy = maximum(max_energy, energy)
            store(inverse_norms, (y, x), energy - total * total * (1 / _PATCH_SIZE**2))
    min_energy = 1e-5 * reduce_max(max_energy) + 1e-10
    for y in range(row_count):
        for x in range(0, width, LANES):
            store(inverse_norms, (y, x), 1 / sqrt(maximum(load(inverse_norms, (y, x)), min_energy)))


@kernel
def _search_corners(
    left: _SearchImage, right: _SearchImage, height: int, width: int, corners: IntArray, shifts: FloatArray
) -> None:
    """Fill `shifts` where a corner has a unique match. `height` and `width` exclude the padding."""
    scores = np.empty((_SCORE_ROW_COUNT, left.inverse_norms.shape[1]), np.float32)
    patch = np.zeros((_PATCH_SIZE + 2 * (_BLOCK_HEIGHT - 1), _PATCH_SIZE), np.float32)
    for index in range(len(corners)):
        x, y = corners[index, 0] - PATCH_RADIUS, corners[index, 1] - PATCH_RADIUS
        top = max(0, y - _VERTICAL_SEARCH_RADIUS)
        row_count = min(height - _PATCH_SIZE, y + _VERTICAL_SEARCH_RADIUS) + 1 - top
        _extract_normalized_patch(left, x, y, patch)
        _correlate_patch(patch, right, top, row_count, scores)
        best_score = _find_max_score(scores, row_count)
        if not best_score >= _MIN_CORRELATION:
            continue
        column, row = _locate_score(scores, row_count, best_score)
        if not (0 < column < width - _PATCH_SIZE and 0 < row < row_count - 1):
            continue
        peak_x, peak_y = _refine_peak(scores, column, row)
        threshold = min(1 - (1 - best_score) / _UNIQUENESS_RATIO, best_score - _UNIQUENESS_MARGIN)
        if math.isnan(peak_x) or _find_second_peak(scores, row_count, column, row) > threshold:
            continue
        dx, dy = x - peak_x, y - top - peak_y
        center_x, center_y = corners[index, 0], corners[index, 1]
        context_correlation = _correlate_contexts(
            left.pixels, right.pixels, height, width, center_x, center_y, round(dx), round(dy)
        )
        if context_correlation < _MIN_CONTEXT_CORRELATION:
            continue
        # A patch that repeats in its own view can match another repetition where its true match is occluded.
        _correlate_patch(patch, left, top, row_count, scores)
        if _find_second_peak(scores, row_count, x, y - top) <= threshold:
            shifts[index, 0], shifts[index, 1] = dx, dy


@kernel
def _extract_normalized_patch(image: _SearchImage, x: int, y: int, patch: FloatArray) -> None:
    """Fill the middle rows of `patch` from top left pixel (x, y), with zero mean and unit norm."""
    total = energy = 0.0
    for row in range(_PATCH_SIZE):
        for column in range(_PATCH_SIZE):
            value = np.float64(image.pixels[y + row, x + column])
            total, energy = total + value, energy + value * value
    mean = total / _PATCH_SIZE**2
    scale = 1 / (math.sqrt(max(energy - mean * total, 0.0)) + 1e-20)
    for row in range(_PATCH_SIZE):
        for column in range(_PATCH_SIZE):
            patch[row + _BLOCK_HEIGHT - 1, column] = (image.pixels[y + row, x + column] - mean) * scale


@kernel
def _correlate_patch(
    patch: FloatArray, image: _SearchImage, top: int, row_count: int, scores: FloatArray
) -> None:
    """Set scores[y, x] to the correlation of `patch` with the image patch whose top left is (x, top + y).

    The zero rows around `patch` let each load of the image serve all rows of a block.
    """
    pixels, inverse_norms = image
    sums = allocate_registers()
    for y in range(0, row_count, _BLOCK_HEIGHT):
        for x in range(0, scores.shape[1], _BLOCK_WIDTH):
            for register in range(_BLOCK_HEIGHT * _BLOCK_VECTOR_COUNT):
                store(sums, (register, 0), splat(0))
            for row in range(len(patch) - _BLOCK_HEIGHT + 1):
                for column in range(patch.shape[1]):
                    for register in range(_BLOCK_HEIGHT * _BLOCK_VECTOR_COUNT):
                        vector, block_row = register // _BLOCK_HEIGHT, register % _BLOCK_HEIGHT
                        tap = load_broadcast(patch, (row + _BLOCK_HEIGHT - 1 - block_row, column))
                        values = load(pixels, (top + y + row, x + vector * LANES + column))
                        store(sums, (register, 0), load(sums, (register, 0)) + tap * values)
            for register in range(_BLOCK_HEIGHT * _BLOCK_VECTOR_COUNT):
                score_x, score_y = x + register // _BLOCK_HEIGHT * LANES, y + register % _BLOCK_HEIGHT
                norms = load(inverse_norms, (top + score_y, score_x))
                store(scores, (score_y, score_x), load(sums, (register, 0)) * norms)


@kernel
def _find_max_score(scores: FloatArray, row_count: int) -> float:
    result = splat(0)
    for y in range(row_count):
        for x in range(0, scores.shape[1], LANES):
            result = maximum(load(scores, (y, x)), result)
    return reduce_max(result)


@kernel
def _locate_score(scores: FloatArray, row_count: int, score: float) -> tuple[int, int]:
    """Return the first (x, y) at which `scores` equals `score`."""
    for y in range(row_count):
        for start in range(0, scores.shape[1], LANES):
            if reduce_any(load(scores, (y, start)) == score):
                for x in range(start, start + LANES):
                    if scores[y, x] == score:
                        return x, y
    return 0, 0


@kernel
def _find_second_peak(scores: FloatArray, row_count: int, x: int, y: int) -> float:
    """Erase the peak at (x, y), and return the highest remaining score."""
    for row in range(max(0, y - _PEAK_RADIUS), min(row_count, y + _PEAK_RADIUS + 1)):
        for column in range(max(0, x - _PEAK_RADIUS), min(scores.shape[1], x + _PEAK_RADIUS + 1)):
            scores[row, column] = 0
    return _find_max_score(scores, row_count)


@kernel
def _correlate_contexts(
    left: FloatArray, right: FloatArray, height: int, width: int, x: int, y: int, dx: int, dy: int
) -> float:
    """Correlate the window around (x, y) in `left` with that around (x − dx, y − dy) in `right`."""
    left_sum = right_sum = left_energy = right_energy = product = 0.0
    for row in range(y - _CONTEXT_RADIUS, y + _CONTEXT_RADIUS + 1):
        left_row, right_row = min(max(row, 0), height - 1), min(max(row - dy, 0), height - 1)
        for column in range(x - _CONTEXT_RADIUS, x + _CONTEXT_RADIUS + 1):
            a = np.float64(left[left_row, min(max(column, 0), width - 1)])
            b = np.float64(right[right_row, min(max(column - dx, 0), width - 1)])
            left_sum, right_sum, product = left_sum + a, right_sum + b, product + a * b
            left_energy, right_energy = left_energy + a * a, right_energy + b * b
    count = (2 * _CONTEXT_RADIUS + 1) ** 2
    variances = (left_energy - left_sum * left_sum / count) * (right_energy - right_sum * right_sum / count)
    return (product - left_sum * right_sum / count) / (math.sqrt(max(variances, 0.0)) + 1e-20)


@kernel
def _refine_peak(scores: FloatArray, x: int, y: int) -> tuple[float, float]:
    """Return the subpixel (x, y) of the peak at scores[y, x], which is not at the border; NaN on a ridge."""
    peak = scores[y, x]
    # One Newton step. Without the mixed term, a slanted edge would convert disparity into a row error.
    left, right, top, bottom = scores[y, x - 1], scores[y, x + 1], scores[y - 1, x], scores[y + 1, x]
    dx, dy = (right - left) / 2, (bottom - top) / 2
    dxx, dyy = right + left - 2 * peak, bottom + top - 2 * peak
    dxy = (scores[y + 1, x + 1] + scores[y - 1, x - 1] - scores[y - 1, x + 1] - scores[y + 1, x - 1]) / 4
    determinant = dxx * dyy - dxy * dxy
    if determinant <= 0.03 * (dxx + dyy) ** 2:  # The patch contains only an edge: the aperture problem.
        return np.nan, np.nan
    return x + (dxy * dy - dyy * dx) / determinant, y + (dxy * dx - dxx * dy) / determinant

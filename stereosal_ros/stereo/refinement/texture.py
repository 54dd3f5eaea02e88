"""Matches a pixel by the texture of its own surface."""

import math
from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.refinement.alignment import ROW_MARGIN, align_window
from stereosal_ros.stereo.refinement.correlation import MAX_COST, compute_costs, filter_strip, find_minimum
from stereosal_ros.stereo.refinement.search import Search, get_backward_range, get_forward_range
from stereosal_ros.stereo.refinement.strips import PixelBuffer, read_strip
from stereosal_ros.stereo.refinement.support import RADIUS, compute_support_weights, estimate_surface_color

#: The extents of a search. A full one covers the whole range in both views. The dense map has done that for
#: its own shift, so a local one compares a good match at that shift with nearby shifts only.
LOCAL, LOCAL_THEN_FULL, FULL = range(3)
#: A window with a higher cost has no match, and is neither checked backward nor aligned.
_MAX_MATCH_COST = 0.48
#: A search near the dense map's shift extends this many cells to each side, and suffices below this cost.
_LOCAL_RADIUS, _MAX_LOCAL_COST = 7, 0.3
#: A smaller support is not matched.
_MIN_SUPPORT_AREA, _MIN_CENTER_WEIGHT = 10.0, 0.15
#: The minimum near the expected shift is preferred unless another one is lower by this much.
_EXPECTED_SHIFT_BONUS = 0.05
#: Columns after the last candidate, into which the alignment may move.
_COLUMN_MARGIN = 6
_NO_INDEX = -2


class TextureMatch(NamedTuple):
    """Lengths are in pixels. Costs are those of `compute_costs`."""

    #: NaN without a match.
    shift: float
    cost: float
    #: The lowest cost of another match: for this pixel in the other view, or for its match in this view.
    competing_cost: float
    #: See `Alignment`.
    sigma: float
    row_offset: float
    center_error: float
    #: The mean weight of the support's 3×3 cells at the center.
    center_weight: float


_NO_MATCH = TextureMatch(np.nan, MAX_COST, 0.0, 0.0, 0.0, 0.0, 0.0)


@kernel
def match_texture(
    reference: PixelBuffer, other: PixelBuffer, search: Search, min_weights: FloatArray, extent: int
) -> TextureMatch:
    """Match the window around a pixel, on the cells that have its color or a weight in `min_weights`.

    `extent` is `LOCAL`, `LOCAL_THEN_FULL` or `FULL`.
    """
    u, v, scale, radius, width = search.u, search.v, search.scale, RADIUS + 1, reference.source.width
    plane_count = len(reference.coefficients)
    color_patch = patch = read_strip(reference, plane_count, u, v, radius, -radius, radius + 1, scale)
    if scale != search.color_scale:
        color_patch = read_strip(reference, plane_count, u, v, radius, -radius, radius, search.color_scale)
    color = estimate_surface_color(color_patch, radius, radius)
    weights, support_area, center_weight = compute_support_weights(patch, color, min_weights)
    window, is_local = filter_strip(patch), search.expected_radius > 0 and extent != FULL
    while True:
        first, last = get_forward_range(search, width)
        if is_local:
            center = math.floor(search.expected_shift / scale + 0.5)
            first, last = max(first, center - _LOCAL_RADIUS), min(last, center + _LOCAL_RADIUS)
        if last - first < 2 or support_area < _MIN_SUPPORT_AREA or center_weight < _MIN_CENTER_WEIGHT:
            return _NO_MATCH
        left, right = first - radius, last + radius + _COLUMN_MARGIN
        target = filter_strip(read_strip(other, 1, u, v, radius + ROW_MARGIN, left, right, scale))
        costs = compute_costs(window, 0, 0, weights, target, ROW_MARGIN, last - first + 1)
        best, cost = _select_candidate(costs, search, first)
        is_expected = abs((first + best) * scale - search.expected_shift) < search.expected_radius
        if not is_local or (is_expected and cost < _MAX_LOCAL_COST):
            break
        if extent == LOCAL:
            return _NO_MATCH
        is_local = False
    _, competing_cost = find_minimum(costs, 0, len(costs), best)
    if cost > min(_MAX_MATCH_COST, competing_cost + _EXPECTED_SHIFT_BONUS):
        return _NO_MATCH
    if not is_local:
        before, after = get_backward_range(search, width, first + best)
        source = filter_strip(read_strip(reference, 1, u, v, radius, before - radius, after + radius, scale))
        costs = compute_costs(target, ROW_MARGIN, best, weights, source, 0, after - before + 1)
        competing_cost = min(competing_cost, find_minimum(costs, 0, len(costs), -before)[1])
    shift, sigma, row_offset, center_error = align_window(patch, window, weights, target, best)
    return TextureMatch(
        (first + best + shift) * scale if abs(shift) < 2 else np.nan,
        cost,
        competing_cost,
        sigma * scale,
        row_offset * scale,
        center_error,
        center_weight,
    )


@kernel
def _select_candidate(costs: FloatArray, search: Search, first: int) -> tuple[int, float]:
    best, cost = find_minimum(costs, 0, len(costs), _NO_INDEX)
    if search.expected_radius > 0:
        center, radius = search.expected_shift / search.scale - first, search.expected_radius / search.scale
        begin, end = int(center - radius + 0.5), int(center + radius + 1.5)
        expected, expected_cost = find_minimum(costs, begin, end, _NO_INDEX)
        if expected_cost < cost + _EXPECTED_SHIFT_BONUS:
            return expected, expected_cost
    return best, cost

"""Matches a pixel of a plain surface by the surface's left and right outline."""

import math
from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, maximum, minimum, splat, store
from stereosal_ros.stereo.refinement.edges import (
    CONTRAST,
    EDGE_MARGIN,
    MAX_ARM,
    MIN_ROW_COUNT,
    POSITION,
    ROW_COUNT,
    ROW_RADIUS,
    Edges,
    find_edge,
    find_outline,
)
from stereosal_ros.stereo.refinement.search import Search, get_backward_range, get_forward_range
from stereosal_ros.stereo.refinement.strips import PixelBuffer, read_strip
from stereosal_ros.stereo.refinement.support import estimate_surface_color

#: A match needs this cost at most, and every competitor needs this much more. One edge alone costs 0.5.
_MAX_COST, _MIN_COST_MARGIN = 0.25, 0.2
#: An edge is compared this many cells inside and outside of it, so its cost is flat for about as many.
_EDGE_OFFSET = 2
#: The shifts of the two edges may differ by one cell for this much width, up to a limit.
_WIDTH_PER_SLANT, _MAX_SLANT, _SLANT_COST = 20, 3, 0.01
_SHADING_SEGMENT_COUNT = 5


class OutlineSide(NamedTuple):
    """One edge, in cells."""

    #: Relative to the pixel.
    column: float
    shift: float
    #: The interquartile range of the rows' shifts; infinite if too few rows match.
    spread: float
    #: Columns per row.
    slope: float
    #: The mean color step, in tolerances.
    contrast: float


_NO_SIDE = OutlineSide(0.0, 0.0, math.inf, 0.0, 0.0)


class OutlineMatch(NamedTuple):
    left: OutlineSide
    right: OutlineSide
    #: The variation of the luminance between the edges, as a fraction of it.
    shading: float


@kernel
def match_outline(reference: PixelBuffer, other: PixelBuffer, search: Search) -> OutlineMatch:
    """The spreads are infinite unless the surface has both edges, and they match uniquely in both views."""
    u, v, scale, plane_count = search.u, search.v, search.scale, len(reference.coefficients)
    center, radius = MAX_ARM + EDGE_MARGIN, ROW_RADIUS
    source = read_strip(reference, plane_count, u, v, radius, -center, center, scale)
    color = estimate_surface_color(source, radius, center)
    edges, row_count = find_outline(source, color, center)
    first, last = get_forward_range(search, reference.source.width)
    if row_count < MIN_ROW_COUNT or last - first < 2:
        return OutlineMatch(_NO_SIDE, _NO_SIDE, 0.0)
    begin = end = center
    for row in range(ROW_COUNT):
        if edges[0, row, CONTRAST]:
            begin, end = min(begin, int(edges[0, row, POSITION])), max(end, int(edges[1, row, POSITION]))
    slant = min((end - begin) // _WIDTH_PER_SLANT, _MAX_SLANT)
    origin, radius_excluded = begin - EDGE_MARGIN, 2 * _EDGE_OFFSET + slant
    left, right = origin - center, end + EDGE_MARGIN - center
    target = read_strip(other, plane_count, u, v, radius, left + first, right + last, scale)
    costs = _compute_edge_costs(source, edges, row_count, color, target, origin, last - first + 1)
    best_left, best_right, cost = _find_best_pair(costs, slant, 0, -1)
    if (
        cost > _MAX_COST
        or _find_best_pair(costs, slant, best_left, radius_excluded)[2] < cost + _MIN_COST_MARGIN
    ):
        return OutlineMatch(_NO_SIDE, _NO_SIDE, 0.0)
    before, after = get_backward_range(search, reference.source.width, first + best_left)
    own_rows = read_strip(reference, plane_count, u, v, radius, left + before, right + after, scale)
    costs = _compute_edge_costs(source, edges, row_count, color, own_rows, origin, after - before + 1)
    if _find_best_pair(costs, slant, -before, radius_excluded)[2] < cost + _MIN_COST_MARGIN:
        return OutlineMatch(_NO_SIDE, _NO_SIDE, 0.0)
    return OutlineMatch(
        _refine_side(edges, 0, color, target, best_left - origin, first + best_left),
        _refine_side(edges, 1, color, target, best_right - origin, first + best_right),
        _measure_shading(source, edges),
    )


@kernel
def _compute_edge_costs(
    source: FloatArray,
    edges: Edges,
    row_count: int,
    color: FloatArray,
    target: FloatArray,
    origin: int,
    count: int,
) -> FloatArray:
    """Return [side, shift] costs from 0 to 1, plus LANES columns. Shift 0 maps `origin` to target column 0.

    An edge matches where the target has the surface's color inside it, and any other color outside.
    """
    costs = np.empty((2, count + LANES), np.float32)
    for side in range(2):
        direction = 2 * side - 1
        for x in range(0, count, LANES):
            store(costs, (side, x), splat(0))
        for row in range(ROW_COUNT):
            position, contrast = edges[side, row, POSITION], edges[side, row, CONTRAST]
            inner = int(position - _EDGE_OFFSET * direction + 0.5)
            outer, middle = (
                inner + 2 * _EDGE_OFFSET * direction,
                int((2 * position + edges[1 - side, row, POSITION]) / 3 + 0.5),
            )
            mismatch_scale, step_scale = (
                1 / max(contrast * contrast / 2, 6),
                1 / max(contrast * contrast / 9, 1),
            )
            for x in range(0, count if contrast else 0, LANES):
                inner_error = middle_error = step = splat(0)
                for plane in range(len(source)):
                    inverse, value = color[plane, 1], load(target, (plane, row, inner - origin + x))
                    difference = (value - source[plane, row, np.uintp(inner)]) * inverse
                    inner_error += difference * difference
                    difference = (value - load(target, (plane, row, outer - origin + x))) * inverse
                    step += difference * difference
                    value = load(target, (plane, row, middle - origin + x))
                    difference = (value - source[plane, row, np.uintp(middle)]) * inverse
                    middle_error += difference * difference
                mismatch = minimum(maximum(inner_error, middle_error) * mismatch_scale, 1)
                cost = maximum(mismatch, 1 - step * step_scale)
                store(costs, (side, x), load(costs, (side, x)) + cost * (1 / row_count))
    return costs


@kernel
def _find_best_pair(costs: FloatArray, slant: int, excluded: int, radius: int) -> tuple[int, int, float]:
    """Return the left and right index of the lowest mean cost, with left over `radius` from `excluded`."""
    best_left, best_right, best_cost, count = 0, 0, 1.0, costs.shape[1] - LANES
    for left in range(count):
        if costs[0, left] < 2 * best_cost and abs(left - excluded) > radius:
            for right in range(max(left - slant, 0), min(left + slant + 1, count)):
                cost = (costs[0, left] + costs[1, right]) / 2 + _SLANT_COST * abs(right - left)
                if cost < best_cost:
                    best_left, best_right, best_cost = left, right, cost
    return best_left, best_right, best_cost


@kernel
def _refine_side(
    edges: Edges, side: int, color: FloatArray, target: FloatArray, offset: int, shift: int
) -> OutlineSide:
    """Locate one edge on each row of `target`, whose columns are those of `edges` + `offset` at `shift`."""
    shifts, current = np.empty(ROW_COUNT), np.empty((len(color), 2), np.float32)
    direction, count, first_row, last_row, column, contrast = 2 * side - 1, 0, ROW_COUNT, 0, 0.0, 0.0
    for row in range(ROW_COUNT):
        if edges[side, row, CONTRAST]:
            position, width = edges[side, row, POSITION], edges[1, row, POSITION] - edges[0, row, POSITION]
            inset = min(2 * _EDGE_OFFSET, int(width / 2))
            start = int(position + 0.5) + offset - inset * direction
            matched, step = find_edge(
                target, row, start, direction, inset + 2 * _EDGE_OFFSET + 1, color, current
            )
            if step:
                value, index = matched - offset - position + shift, count
                while index and shifts[index - 1] > value:
                    shifts[index] = shifts[index - 1]
                    index -= 1
                shifts[index] = value
                count, first_row, last_row = count + 1, min(first_row, row), row
                column, contrast = column + position, contrast + min(step, edges[side, row, CONTRAST])
    if count < MIN_ROW_COUNT:
        return _NO_SIDE
    trimmed, total = count // 4, 0.0
    for index in range(trimmed, count - trimmed):
        total += shifts[index]
    return OutlineSide(
        column / count - (MAX_ARM + EDGE_MARGIN),
        total / (count - 2 * trimmed),
        shifts[count - 1 - trimmed] - shifts[trimmed],
        (edges[side, last_row, POSITION] - edges[side, first_row, POSITION]) / (last_row - first_row),
        contrast / count,
    )


@kernel
def _measure_shading(source: FloatArray, edges: Edges) -> float:
    """Compare the mean luminance of a few segments across the surface."""
    lowest, highest = math.inf, 0.0
    for segment in range(_SHADING_SEGMENT_COUNT):
        total, count = 0.0, 0
        for row in range(ROW_COUNT):
            if edges[0, row, CONTRAST]:
                left = edges[0, row, POSITION] + _EDGE_OFFSET
                length = (edges[1, row, POSITION] - _EDGE_OFFSET - left) / _SHADING_SEGMENT_COUNT
                for x in range(int(left + segment * length + 0.5), int(left + (segment + 1) * length + 1.5)):
                    total, count = total + source[0, row, x], count + 1
        lowest, highest = min(lowest, total / count), max(highest, total / count)
    return (highest - lowest) / (highest + 10)

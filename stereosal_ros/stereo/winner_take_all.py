"""Selects each cell's match, with a left-right check, and measures it against its best alternative.

The kernels take one row of transposed tiles, as [x, plane · BYTE_LANES + row]. A lookup by each lane's own
disparity is a pass over all planes with a mask, which is several times faster than scalar code. The searches
run on pairs of adjacent planes, which match the same cell of the other view.
"""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    BYTE_LANES,
    LANES,
    absolute,
    average,
    iota,
    load,
    load_bytes,
    maximum,
    minimum,
    splat_bytes,
    store,
    where,
)
from stereosal_ros.stereo.aggregation import transpose_planes
from stereosal_ros.stereo.volume import BORDER, MAX_COST, ByteArray, VolumeShape

#: The padded maps of the matches. DISPARITY is in working pixels, and the others are in cost units.
#: MARGIN is the aggregated cost of the alternative minus that of the match; −1 if the match is invalid.
#: The prominences are the diagonal cost two disparities from the match, minus that at the match, and minus
#: that at the alternative. A diagonal cost is that of two neighbors on no path of the cell, and so unbiased.
DISPARITY, MARGIN, PROMINENCE, ALTERNATIVE_PROMINENCE = range(4)
MATCH_MAP_COUNT = 4

_REFERENCE, _OTHER = range(2)
#: The offsets in a column's results. Each view has the first four: its lowest aggregated cost, that pair's
#: index modulo 256, and the aggregated and the diagonal cost of its alternative.
_COST, _PAIR, _ALTERNATIVE_COST, _AT_ALTERNATIVE = range(0, 4 * BYTE_LANES, BYTE_LANES)
#: The two bytes of the reference's plane index.
_INDEX_LOW, _INDEX_HIGH = _PAIR, 4 * BYTE_LANES
#: The reference also has the fit costs around its match, and the diagonal costs beside it and at it.
_BELOW, _CENTER, _ABOVE, _AT_FLANKS, _AT_MATCH = range(5 * BYTE_LANES, 10 * BYTE_LANES, BYTE_LANES)
_FIELD_COUNT = 10
#: The offsets in one plane of a column's scratch memory, which has two more planes at each end.
_AGGREGATED, _FIT, _DIAGONAL, _PLANE_SIZE = range(0, 4 * BYTE_LANES, BYTE_LANES)
_PAIR_SIZE = 2 * BYTE_LANES
#: `average` rounds up.
_ROUNDING_BIAS = 0.25
_LANE_INDICES = np.arange(BYTE_LANES, dtype=np.uint8)


@kernel
def select_matches(
    costs: ByteArray, messages: ByteArray, top: int, shape: VolumeShape, matches: FloatArray
) -> None:
    """Fill up to BYTE_LANES rows of `matches` from row `top`. Overwrites `messages`."""
    results = np.empty((2, matches.shape[2] - LANES, _FIELD_COUNT * BYTE_LANES), np.uint8)
    column = np.empty((shape.disparity_count + 4) * _PLANE_SIZE, np.uint8)
    for x in range(shape.column_count):
        _combine_costs(costs, messages, shape, x, column)
        _find_minima(messages, shape, _REFERENCE, x, results)
        _gather_match(column, shape.disparity_count, x, results)
    for x in range(shape.column_count - 1, -1, -1):
        _find_minima(messages, shape, _OTHER, x, results)
    for x in range(shape.column_count):
        _check_other_view(messages, shape, x, results)
    for x in range(0, shape.column_count, BYTE_LANES):
        transpose_planes(results[_REFERENCE], x, _FIELD_COUNT)
    _convert_results(results[_REFERENCE], top, shape, matches)


@kernel
def _combine_costs(
    costs: ByteArray, messages: ByteArray, shape: VolumeShape, x: int, column: ByteArray
) -> None:
    """Fill `column`, and replace each pair's messages by the aggregated and diagonal cost of its best plane.

    Aggregated costs alone lock to integer disparities, and matching costs alone are noisy: the fit has both.
    """
    lanes, left, right = load_bytes(_LANE_INDICES, (0,)), max(x - 1, 0), min(x + 1, shape.column_count - 1)
    is_first, is_last, count = lanes == 0, lanes == BYTE_LANES - 1, shape.disparity_count
    for pair in range(count // 2):
        aggregated = diagonal = even_aggregated = even_diagonal = lanes
        for parity in range(2):
            index = 2 * pair + parity
            even_aggregated, even_diagonal, offset = aggregated, diagonal, index * BYTE_LANES
            lower, upper = load_bytes(costs, (left, offset + 1)), load_bytes(costs, (right, offset - 1))
            cost, diagonal = (
                load_bytes(costs, (x, offset)),
                where(is_first, lower, upper) + where(is_last, upper, lower),
            )
            aggregated = cost + average(average(load_bytes(messages, (x, offset)), 0), 0)
            store(column, ((index + 2) * _PLANE_SIZE + _AGGREGATED,), aggregated)
            store(column, ((index + 2) * _PLANE_SIZE + _FIT,), average(average(cost, diagonal), aggregated))
            store(column, ((index + 2) * _PLANE_SIZE + _DIAGONAL,), diagonal)
        store(messages, (x, pair * _PAIR_SIZE), minimum(even_aggregated, aggregated))
        store(
            messages,
            (x, pair * _PAIR_SIZE + BYTE_LANES),
            where(even_aggregated <= aggregated, even_diagonal, diagonal),
        )
    for plane, nearest in ((0, 2), (1, 2), (count + 2, count + 1), (count + 3, count + 1)):
        store(
            column,
            (plane * _PLANE_SIZE + _DIAGONAL,),
            load_bytes(column, (nearest * _PLANE_SIZE + _DIAGONAL,)),
        )


@kernel
def _get_first_shift(shape: VolumeShape) -> int:
    """Return the disparity of pair 0 in cells."""
    return (shape.min_disparity + 1) >> 1


@kernel
def _find_minima(pairs: ByteArray, shape: VolumeShape, view: int, x: int, results: ByteArray) -> None:
    """Search column `x` of a view for its best pair, and for the alternative: the best nonadjacent pair."""
    begin, end, origin = 0, shape.disparity_count // 2, x
    if view == _OTHER:
        origin += _get_first_shift(shape)
        begin, end = max(-origin, 0), min(shape.column_count - origin, end)
    # Each pair lies one column further in the other view.
    stride = _PAIR_SIZE + view * pairs.shape[1]
    lowest, best, counter = splat_bytes(MAX_COST), splat_bytes(0), splat_bytes(begin)
    for pair in range(begin, end):
        cost = load_bytes(pairs, (origin, pair * stride))
        best, lowest, counter = where(lowest <= cost, best, counter), minimum(cost, lowest), counter + 1
    store(results, (view, x, _COST), lowest)
    store(results, (view, x, _PAIR), best)
    lowest, diagonal, distance = splat_bytes(MAX_COST), splat_bytes(0), (begin + 1) - best
    for pair in range(begin, end):
        cost = where(distance <= 2, MAX_COST, load_bytes(pairs, (origin, pair * stride)))
        diagonal = where(lowest <= cost, diagonal, load_bytes(pairs, (origin, pair * stride + BYTE_LANES)))
        lowest, distance = minimum(cost, lowest), distance + 1
    store(results, (view, x, _ALTERNATIVE_COST), lowest)
    store(results, (view, x, _AT_ALTERNATIVE), diagonal)


@kernel
def _gather_match(column: ByteArray, count: int, x: int, results: ByteArray) -> None:
    """Store the index and the neighboring costs of the first plane that has the reference's lowest cost."""
    lowest, counter = load_bytes(results, (_REFERENCE, x, _COST)), splat_bytes(count)
    low = high = below = center = above = at_flanks = at_match = splat_bytes(0)
    for index in range(count - 1, -1, -1):
        offset = (index + 2) * _PLANE_SIZE
        is_match, counter = load_bytes(column, (offset + _AGGREGATED,)) == lowest, counter - 1
        low = where(is_match, counter, low)
        below = where(is_match, load_bytes(column, (offset + _FIT - _PLANE_SIZE,)), below)
        center = where(is_match, load_bytes(column, (offset + _FIT,)), center)
        above = where(is_match, load_bytes(column, (offset + _FIT + _PLANE_SIZE,)), above)
        at_match = where(is_match, load_bytes(column, (offset + _DIAGONAL,)), at_match)
        lower_flank = load_bytes(column, (offset + _DIAGONAL - 2 * _PLANE_SIZE,))
        upper_flank = load_bytes(column, (offset + _DIAGONAL + 2 * _PLANE_SIZE,))
        at_flanks = where(is_match, average(lower_flank, upper_flank), at_flanks)
    for index in range(count - 1 if count > 256 else -1, -1, -1):
        high = where(
            load_bytes(column, ((index + 2) * _PLANE_SIZE + _AGGREGATED,)) == lowest, index >> 8, high
        )
    store(results, (_REFERENCE, x, _INDEX_LOW), low)
    store(results, (_REFERENCE, x, _INDEX_HIGH), high)
    store(results, (_REFERENCE, x, _BELOW), below)
    store(results, (_REFERENCE, x, _CENTER), center)
    store(results, (_REFERENCE, x, _ABOVE), above)
    store(results, (_REFERENCE, x, _AT_FLANKS), at_flanks)
    store(results, (_REFERENCE, x, _AT_MATCH), at_match)


@kernel
def _check_other_view(pairs: ByteArray, shape: VolumeShape, x: int, results: ByteArray) -> None:
    """Take the cheaper of both views' alternatives. Set the cost to `MAX_COST` unless their pairs adjoin."""
    lowest, origin = load_bytes(results, (_REFERENCE, x, _COST)), x - _get_first_shift(shape)
    distance, other_cost, other_diagonal = splat_bytes(128), splat_bytes(MAX_COST), splat_bytes(0)
    # The other view's first column has one-sided gradients, and attracts cells whose match is outside.
    begin, end = max(origin - shape.column_count + 1, 0), min(origin, shape.disparity_count // 2)
    counter = splat_bytes(end)
    for pair in range(end - 1, begin - 1, -1):
        is_match, other_x, counter = (
            load_bytes(pairs, (x, pair * _PAIR_SIZE)) == lowest,
            origin - pair,
            counter - 1,
        )
        distance = where(is_match, load_bytes(results, (_OTHER, other_x, _PAIR)) - counter, distance)
        other_cost = where(is_match, load_bytes(results, (_OTHER, other_x, _ALTERNATIVE_COST)), other_cost)
        other_diagonal = where(
            is_match, load_bytes(results, (_OTHER, other_x, _AT_ALTERNATIVE)), other_diagonal
        )
    own_cost = load_bytes(results, (_REFERENCE, x, _ALTERNATIVE_COST))
    own_diagonal = load_bytes(results, (_REFERENCE, x, _AT_ALTERNATIVE))
    store(results, (_REFERENCE, x, _COST), where(distance + 1 <= 2, lowest, MAX_COST))
    store(results, (_REFERENCE, x, _ALTERNATIVE_COST), minimum(own_cost, other_cost))
    store(
        results, (_REFERENCE, x, _AT_ALTERNATIVE), where(other_cost < own_cost, other_diagonal, own_diagonal)
    )


@kernel
def _convert_results(results: ByteArray, top: int, shape: VolumeShape, matches: FloatArray) -> None:
    """`results` are the reference's, in tiles whose lines are rows. Prominences outside the grid are 0."""
    for row in range(min(shape.row_count - top, BYTE_LANES)):
        for x in range(0, shape.column_count, LANES):
            line, lane = x // BYTE_LANES * BYTE_LANES + row, x % BYTE_LANES
            index = load(results, (line, _INDEX_LOW + lane)) + 256 * load(results, (line, _INDEX_HIGH + lane))
            cost, column = load(results, (line, _COST + lane)), iota() + x
            margin = maximum(load(results, (line, _ALTERNATIVE_COST + lane)) - cost, 0)
            # A minimum at an end of the range may be the slope of one outside it.
            is_interior = (index > 0) & (index < shape.disparity_count - 1)

            # Absolute differences make a V-shaped minimum, so two lines of opposite slope are fitted.
            below, above = load(results, (line, _BELOW + lane)), load(results, (line, _ABOVE + lane))
            slope = maximum(
                maximum(below, above) - load(results, (line, _CENTER + lane)), absolute(below - above)
            )
            disparity = index + shape.min_disparity
            offset = where(is_interior, (below - above) / (2 * maximum(slope, 1)), 0)

            # Next to the other view's border a flank has the cost of the outside, which is no evidence.
            other_x = 2 * column - disparity
            is_inside = (
                (other_x >= 3) & (other_x <= 2 * shape.column_count - 6) & (column < shape.column_count)
            )
            gain, at_flanks = (
                where(is_inside, 0.5, 0),
                load(results, (line, _AT_FLANKS + lane)) - _ROUNDING_BIAS,
            )
            y, left = top + row + BORDER, x + BORDER
            store(matches, (DISPARITY, y, left), disparity + offset)
            store(matches, (MARGIN, y, left), where(is_interior & (cost < MAX_COST), margin, -1))
            store(
                matches, (PROMINENCE, y, left), (at_flanks - load(results, (line, _AT_MATCH + lane))) * gain
            )
            at_alternative = load(results, (line, _AT_ALTERNATIVE + lane))
            store(matches, (ALTERNATIVE_PROMINENCE, y, left), (at_flanks - at_alternative) * gain)

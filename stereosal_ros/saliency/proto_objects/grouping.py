"""Grouping cells: each sums the borders that are owned from its side, and so marks a proto-object."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.receptive_fields import VON_MISES_RADIUS, create_grouping_fields
from stereosal_ros.kernels.buffers import allocate_aligned
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import LEFT_PADDING, PyramidLayout, pad_levels
from stereosal_ros.kernels.simd import (
    LANES,
    allocate_registers,
    iota,
    load,
    load_broadcast,
    load_scalar,
    maximum,
    reduce_max,
    splat,
    store,
    store_scalar,
    to_bitmask,
    where,
)
from stereosal_ros.saliency.proto_objects.border_ownership import BorderOwnership
from stereosal_ros.saliency.proto_objects.lookup_tables import BorderWeights

_CELL_COUNT, _FIELD_SIZE, _ALL_CELLS = 8, 2 * VON_MISES_RADIUS + 1, 8
#: The number of pixels in a row that contribute to one vector of cells.
_WINDOW_WIDTH = LANES + 2 * VON_MISES_RADIUS
_WINDOW_MASK = (1 << _WINDOW_WIDTH) - 1
#: The elements of the vote table for a group of `LANES` window columns, and for one cell.
_GROUP_SIZE = _FIELD_SIZE * 2 * LANES
_GROUP_COUNT = -(-_WINDOW_WIDTH // LANES)
_CELL_SIZE = _GROUP_COUNT * _GROUP_SIZE
#: The offset of each window column's votes within a cell's table.
_COLUMN_OFFSETS = np.array(
    [x // LANES * _GROUP_SIZE + LANES - 1 - x % LANES for x in range(_GROUP_COUNT * LANES)], np.float32
)


class Voters(NamedTuple):
    """The pixels that contribute to a strip one vector wide, by row of the plane."""

    #: [y, window column]: the margin, and the offset in the vote table.
    strengths: FloatArray
    offsets: NDArray[np.int32]
    #: [y, cell or `_ALL_CELLS`]: one bit for each window column.
    masks: NDArray[np.int64]


def create_vote_table() -> FloatArray:
    """Return the contribution of a pixel to a vector of cells, as flattened [cell, column group, row, x].

    The votes of adjacent window columns overlap, so that the table fits in the L1 cache.
    """
    flipped = np.pad(create_grouping_fields()[:, ::-1, ::-1], ((0, 0), (0, 0), (2 * LANES, 2 * LANES)))
    table = allocate_aligned((_CELL_COUNT, _GROUP_COUNT, _FIELD_SIZE, 2 * LANES))
    for group in range(_GROUP_COUNT):
        first = _FIELD_SIZE + (1 - group) * LANES
        table[:, group] = flipped[:, :, first : first + 2 * LANES]
    return table.ravel()


@kernel
def group_borders(
    ownership: BorderOwnership,
    grouping: FloatArray,
    votes: FloatArray,
    layout: PyramidLayout,
    border_weights: BorderWeights,
) -> None:
    """G = Σ ⌊filter(m·own, V) − Fₘ(m·opposite, V)⌋ over the eight cells, where m is the cell's mask.

    By linearity, each term is one filter of m·margin, minus max(m·opposite) times the filter weight
    outside the level. Where that weight is 0 no term is negative, so that one sum serves all cells.
    """
    pad_levels(ownership.winner, ownership.winner, layout, 1.0)
    pad_levels(ownership.margin, ownership.response, layout, 1.0)
    shape = layout.row_count, _GROUP_COUNT * LANES
    masks = np.empty((layout.row_count, _CELL_COUNT + 1), np.int64)
    voters = Voters(np.empty(shape, np.float32), np.empty(shape, np.int32), masks)
    for level in range(len(layout.levels)):
        top, height, width = layout.levels[level]
        padding, bottom = _get_max_opposite_responses(ownership, top, height, width), top + height
        for x in range(LEFT_PADDING, LEFT_PADDING + width, LANES):
            # The rows [first, end) are farther than the radius from every border.
            first = end = top
            if (
                VON_MISES_RADIUS <= x - LEFT_PADDING <= width - VON_MISES_RADIUS - LANES
                and height > _FIELD_SIZE
            ):
                first, end = top + VON_MISES_RADIUS, bottom - VON_MISES_RADIUS
            for y in range(top - VON_MISES_RADIUS, bottom + VON_MISES_RADIUS):
                _gather_voters(
                    ownership, y, x, not first + VON_MISES_RADIUS <= y < end - VON_MISES_RADIUS, voters
                )
            _accumulate_votes(voters, votes, _ALL_CELLS, first, end, x, padding, border_weights, grouping)
            for cell in range(_CELL_COUNT):
                _accumulate_votes(voters, votes, cell, top, first, x, padding, border_weights, grouping)
                _accumulate_votes(voters, votes, cell, end, bottom, x, padding, border_weights, grouping)


@kernel
def _gather_voters(ownership: BorderOwnership, y: int, x: int, with_cell_masks: bool, voters: Voters) -> None:
    """Fill row `y` of `voters` for the strip at `x`."""
    left, mask = x - VON_MISES_RADIUS, 0
    prefetch(ownership.margin, (y, left + _WINDOW_WIDTH + 2 * LANES))
    prefetch(ownership.winner, (y, left + _WINDOW_WIDTH + 2 * LANES))
    for column in range(0, _WINDOW_WIDTH, LANES):
        margin, winner = (
            load(ownership.margin, (y, left + column)),
            load(ownership.winner, (y, left + column)),
        )
        store(voters.strengths, (y, column), margin)
        store(voters.offsets, (y, column), winner * _CELL_SIZE + load(_COLUMN_OFFSETS, (column,)))
        mask |= to_bitmask(margin > 0) << column
    mask &= _WINDOW_MASK
    # A constant trip count saves more time than the few pixels without a margin cost.
    store_scalar(voters.masks, (y, _ALL_CELLS), _WINDOW_MASK if mask else 0)
    for cell in range(_CELL_COUNT if with_cell_masks else 0):
        cell_mask = 0
        for column in range(0, _WINDOW_WIDTH, LANES):
            cell_mask |= to_bitmask(load(ownership.winner, (y, left + column)) == cell) << column
        store_scalar(voters.masks, (y, cell), mask & cell_mask)


@kernel
def _accumulate_votes(
    voters: Voters,
    votes: FloatArray,
    cell: int,
    first: int,
    end: int,
    x: int,
    padding: FloatArray,
    border_weights: BorderWeights,
    grouping: FloatArray,
) -> None:
    """Add the term of `cell`, or of `_ALL_CELLS`, to rows [`first`, `end`) of one vector of `grouping`.

    A pixel contributes to only one cell, so this scatters from pixels instead of gathering for each cell.
    The sums of the rows that a pixel reaches are in registers.
    """
    if first == end:
        return
    sums = allocate_registers()
    for tap in range(_FIELD_SIZE):
        store(sums, (tap, 0), splat(0))
    for y in range(first - VON_MISES_RADIUS, end + VON_MISES_RADIUS):
        mask = load_scalar(voters.masks, (y, cell))
        while mask:
            column, mask = trailing_zeros(mask), mask & (mask - 1)
            strength, offset = (
                load_broadcast(voters.strengths, (y, column)),
                load_scalar(voters.offsets, (y, column)),
            )
            for tap in range(_FIELD_SIZE):
                store(
                    sums, (tap, 0), load(sums, (tap, 0)) + strength * load(votes, (offset + tap * 2 * LANES,))
                )
        row = y - VON_MISES_RADIUS
        if row >= first:
            activity = load(sums, (0, 0))
            if cell != _ALL_CELLS:
                outside = load(
                    border_weights.outside_weights, (cell, load_scalar(border_weights.rows, (row,)), x)
                )
                activity = maximum(activity - load_broadcast(padding, (cell,)) * outside, 0)
                if cell:
                    activity += load(grouping, (row, x))
            store(grouping, (row, x), activity)
        for tap in range(_FIELD_SIZE):
            store(sums, (tap, 0), load(sums, (tap + 1, 0)) if tap + 1 < _FIELD_SIZE else splat(0))


@kernel
def _get_max_opposite_responses(ownership: BorderOwnership, top: int, height: int, width: int) -> FloatArray:
    """Return max(m·opposite) for each cell."""
    maxima = allocate_registers()
    for cell in range(_CELL_COUNT):
        store(maxima, (cell, 0), splat(0))
    for y in range(top, top + height):
        for x in range(LEFT_PADDING, LEFT_PADDING + width, LANES):
            winner, inside = load(ownership.winner, (y, x)), iota() < splat(LEFT_PADDING + width - x)
            opposite = where(inside, load(ownership.response, (y, x)) - load(ownership.margin, (y, x)), 0)
            for cell in range(_CELL_COUNT):
                masked = where(winner == splat(cell), opposite, 0)
                store(maxima, (cell, 0), maximum(load(maxima, (cell, 0)), masked))
    result = np.empty(_CELL_COUNT, np.float32)
    for cell in range(_CELL_COUNT):
        result[cell] = reduce_max(load(maxima, (cell, 0)))
    return result

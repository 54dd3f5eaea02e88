"""Semi-global cost aggregation (Hirschmüller 2008) along four paths, in uint8.

L(p, d) = C(p, d) + M(p, d), with the message M = min(L(q, d), L(q, d ± 1) + p1, min L(q) + p2) − min L(q),
where q precedes p. A message is at most p2, so the sum of all four fits in one byte.
"""

from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    BYTE_LANES,
    LANES,
    absolute,
    add_saturated,
    load,
    load_bytes,
    minimum,
    select_even_lanes,
    select_odd_lanes,
    splat_bytes,
    store,
)
from stereosal_ros.kernels.transpose import transpose_tile
from stereosal_ros.stereo.volume import MAX_COST, ByteArray, get_line_index


class Penalties(NamedTuple):
    """In cost units."""

    #: For a change of one disparity between adjacent cells.
    p1: int
    #: For a larger change, between cells of equal intensity and across a strong intensity edge.
    p2: int
    edge_p2: int


VERTICAL, HORIZONTAL = range(2)
#: By direction. The disparity of a floor changes from row to row, so vertical changes cost less.
PENALTIES = Penalties(10, 45, 25), Penalties(20, 70, 35)
#: The intensity difference that halves p2 − edge_p2, as a fraction of the white level.
_EDGE_CONTRAST = 5 / 255


@kernel
def compute_jump_penalties(gray: FloatArray, guide: FloatArray, p2: ByteArray) -> None:
    """Set p2[direction, y, x] to the penalty between a cell and the next. `guide` is a scratch map."""
    row_count, column_count = gray.shape[0] // 2, gray.shape[1] // 2
    for y in range(row_count):
        for start in range(0, column_count, LANES):
            x = min(start, column_count - LANES)
            first = load(gray, (2 * y, 2 * x)) + load(gray, (2 * y + 1, 2 * x))
            second = load(gray, (2 * y, 2 * x + LANES)) + load(gray, (2 * y + 1, 2 * x + LANES))
            store(guide, (y, x), (select_even_lanes(first, second) + select_odd_lanes(first, second)) * 0.25)
    for direction in range(2):
        _, max_p2, edge_p2 = PENALTIES[direction]
        for y in range(row_count):
            for x in range(0, column_count, LANES):
                contrast = absolute(load(guide, (y + 1 - direction, x + direction)) - load(guide, (y, x)))
                excess = (max_p2 - edge_p2) * _EDGE_CONTRAST / (contrast + _EDGE_CONTRAST)
                store(p2, (direction, y, x), excess + (edge_p2 + 0.5))


@kernel
def aggregate_paths(
    costs: ByteArray,
    messages: ByteArray,
    disparity_count: int,
    direction: int,
    first_line: int,
    tile_stride: int,
    step_count: int,
) -> None:
    """Add the messages of two opposite paths along a sequence of tiles. `VERTICAL` starts the sums at 0.

    Plane `disparity_count` + `direction` of `costs` holds p2.
    """
    end, p1 = disparity_count * BYTE_LANES, PENALTIES[direction].p1
    # L(q), and one plane of MAX_COST.
    memory = np.empty(end + 2 * BYTE_LANES, np.uint8)
    state = memory[-np.int64(memory.ctypes.data) % BYTE_LANES :]
    for is_backward in range(2):
        for offset in range(0, end + 1, BYTE_LANES):
            store(state, (offset,), splat_bytes(MAX_COST if offset == end else 0))
        previous_minimum, previous_line = splat_bytes(0), first_line
        for count in range(step_count):
            line = get_line_index(first_line, tile_stride, step_count - 1 - count if is_backward else count)
            p2 = load_bytes(costs, (line if is_backward else previous_line, end + direction * BYTE_LANES))
            below, current, new_minimum = (
                splat_bytes(MAX_COST),
                load_bytes(state, (0,)),
                splat_bytes(MAX_COST),
            )
            for index in range(disparity_count):
                offset = index * BYTE_LANES
                above = load_bytes(state, (offset + BYTE_LANES,))
                smooth = minimum(current, add_saturated(minimum(below, above), p1))
                message = minimum(smooth - previous_minimum, p2)
                path = message + load_bytes(costs, (line, offset))
                store(state, (offset,), path)
                below, current, new_minimum = current, above, minimum(new_minimum, path)
                if is_backward or direction != VERTICAL:
                    message += load_bytes(messages, (line, offset))
                store(messages, (line, offset), message)
            previous_minimum, previous_line = new_minimum, line


@kernel
def transpose_planes(volume: ByteArray, first_line: int, plane_count: int) -> None:
    """Exchange the lines and the lanes of the tile that starts at `first_line`."""
    for plane in range(plane_count):
        transpose_tile(volume, (first_line, plane * BYTE_LANES))

"""Downsampling with a triangle filter. Each input is read once, and adds to its two nearest outputs."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, load_scalar, splat, store
from stereosal_ros.kernels.vector_types import (
    FLOATS,
    emit_element_pointer,
    emit_load,
    emit_shuffle,
)

#: The floats of a 128-bit register, within which every CPU shuffles in one instruction.
_TILE_WIDTH = 4
#: In rows. A new image is not in the cache, and the CPU does not predict reads of several short rows.
_PREFETCH_DISTANCE = 6
#: The smallest height and width of a result.
MIN_SIDE = 2 * LANES
NO_PLANES = np.empty((0, 0, 0), np.float32)


class AxisIntervals(NamedTuple):
    """The inputs from `starts[i]` to `starts[i + 1]` lie between the outputs i and i + 1."""

    starts: NDArray[np.int64]
    #: [input, 2]: its weight in each of the two.
    weights: FloatArray


@lru_cache(maxsize=32)
def get_axis_intervals(length: int, new_length: int, gain: float = 1.0) -> AxisIntervals:
    """Return the weights of an axis with mirrored borders. Those of each output sum to `gain`."""
    positions = np.clip((np.arange(length) + 0.5) * new_length / length - 0.5, 0, new_length - 1)
    indices = positions.astype(np.int64)
    outputs = np.column_stack([indices, np.minimum(indices + 1, new_length - 1)])
    weights = np.column_stack([1 + indices - positions, positions - indices])
    weights *= gain / np.bincount(outputs.ravel(), weights.ravel())[outputs]
    return AxisIntervals(np.searchsorted(indices, np.arange(new_length + 1)), weights.astype(np.float32))


@kernel
def downsample_planes(
    source: NDArray[Any],
    planes: FloatArray,
    binned: FloatArray,
    row_starts: NDArray[np.int64],
    row_weights: FloatArray,
    column_starts: NDArray[np.int64],
    column_weights: FloatArray,
) -> None:
    """Filter `source`, [y, x·channel] with 1 or 3 channels, into [channel, y, x]. One plane gets their sum.

    Unless it is empty, `binned` gets each channel at half the size, on the scale of `planes`.
    Each block of `LANES` output rows is transposed, so that the horizontal pass has one row in each lane.
    """
    (plane_count, height, width), length = planes.shape, source.shape[1]
    lines, carry = np.zeros((LANES, length + _TILE_WIDTH), np.float32), np.zeros(length, np.float32)
    columns = np.empty((length + _TILE_WIDTH, LANES), np.float32)
    filtered = np.empty((3 * width, LANES), np.float32)
    for top in range(0, height, LANES):
        row_count = min(LANES, height - top)
        for row in range(row_count):
            _filter_row(
                source, row_starts[top + row], row_starts[top + row + 1], row_weights, carry, lines, row
            )
        for x in range(0, length, _TILE_WIDTH):
            a, b, c, d = _load_transposed(lines, (0, x))
            store(columns, (x, 0), a)
            store(columns, (x + 1, 0), b)
            store(columns, (x + 2, 0), c)
            store(columns, (x + 3, 0), d)
        channel_count, filtered_count = length // len(column_weights), max(plane_count, len(binned))
        _filter_columns(columns, channel_count, filtered_count, column_starts, column_weights, filtered)
        _bin_block(filtered, columns, channel_count / plane_count, binned, top // 2)
        for x in range(width if filtered_count > plane_count else 0):
            total = (
                load(filtered, (x, 0)) + load(filtered, (width + x, 0)) + load(filtered, (2 * width + x, 0))
            )
            store(filtered, (x, 0), total)
        for plane in range(plane_count):
            for row in range(0, row_count, _TILE_WIDTH):
                # Past the last row, the earlier store is overwritten.
                y, last = top + row, height - 1
                for start in range(0, width, LANES):
                    x = min(start, width - LANES)
                    a, b, c, d = _load_transposed(filtered, (plane * width + x, row))
                    store(planes, (plane, min(y + 3, last), x), d)
                    store(planes, (plane, min(y + 2, last), x), c)
                    store(planes, (plane, min(y + 1, last), x), b)
                    store(planes, (plane, y, x), a)


@kernel
def _bin_block(filtered: FloatArray, scratch: FloatArray, gain: float, binned: FloatArray, top: int) -> None:
    """Write the 2×2 means of a transposed block, times `gain`, to the rows of `binned` from `top`."""
    channel_count, height, width = binned.shape
    for x in range(channel_count * width):
        store(scratch, (x, 0), (load(filtered, (2 * x, 0)) + load(filtered, (2 * x + 1, 0))) * (gain / 4))
    for channel in range(channel_count):
        for y in range(top, min(top + LANES // 2, height), 2):
            for start in range(0, width, LANES):
                x = min(start, width - LANES)
                a, b, c, d = _load_transposed(scratch, (channel * width + x, 2 * (y - top)))
                store(binned, (channel, min(y + 1, height - 1), x), c + d)
                store(binned, (channel, y, x), a + b)


@kernel
def _filter_row(
    source: NDArray[Any],
    start: int,
    end: int,
    weights: FloatArray,
    carry: FloatArray,
    lines: FloatArray,
    row: int,
) -> None:
    """Set `lines[row]` from `carry` and source rows `start` to `end`, and update `carry` for the next."""
    length = len(carry)
    for x in range(0, length - 4 * LANES + 1, 4 * LANES):
        a, b = load(carry, (x,)), load(carry, (x + LANES,))
        c, d = load(carry, (x + 2 * LANES,)), load(carry, (x + 3 * LANES,))
        next_a = next_b = next_c = next_d = splat(0)
        y = start
        while y < end:
            weight, next_weight = load_broadcast(weights, (y, 0)), load_broadcast(weights, (y, 1))
            p, q = load(source, (y, x)), load(source, (y, x + LANES))
            a, b, next_a, next_b = (
                a + weight * p,
                b + weight * q,
                next_a + next_weight * p,
                next_b + next_weight * q,
            )
            p, q = load(source, (y, x + 2 * LANES)), load(source, (y, x + 3 * LANES))
            c, d, next_c, next_d = (
                c + weight * p,
                d + weight * q,
                next_c + next_weight * p,
                next_d + next_weight * q,
            )
            prefetch(source, (y + _PREFETCH_DISTANCE, x))
            y += 1
        for index, (total, rest) in enumerate(((a, next_a), (b, next_b), (c, next_c), (d, next_d))):
            store(lines, (row, x + index * LANES), total)
            store(carry, (x + index * LANES,), rest)
    for x in range(length - length % (4 * LANES), length):
        lines[row, x], carry[x] = carry[x], 0
        for y in range(start, end):
            lines[row, x] += weights[y, 0] * np.float32(source[y, x])
            carry[x] += weights[y, 1] * np.float32(source[y, x])


@kernel
def _filter_columns(
    columns: FloatArray,
    channel_count: int,
    plane_count: int,
    starts: NDArray[np.int64],
    weights: FloatArray,
    filtered: FloatArray,
) -> None:
    """Filter [x·channel, lane] into [plane·x, lane]."""
    width, x = len(starts) - 1, 0
    next_red = next_green = next_blue = splat(0)
    for output in range(width):
        red, green, blue = next_red, next_green, next_blue
        next_red = next_green = next_blue = splat(0)
        end = load_scalar(starts, (output + 1,))
        while x < end:
            weight, next_weight = load_broadcast(weights, (x, 0)), load_broadcast(weights, (x, 1))
            value = load(columns, (channel_count * x, 0))
            if plane_count == 3:
                second, third = load(columns, (3 * x + 1, 0)), load(columns, (3 * x + 2, 0))
                green, next_green = green + weight * second, next_green + next_weight * second
                blue, next_blue = blue + weight * third, next_blue + next_weight * third
            elif channel_count == 3:
                value += load(columns, (3 * x + 1, 0)) + load(columns, (3 * x + 2, 0))
            red, next_red, x = red + weight * value, next_red + next_weight * value, x + 1
        store(filtered, (output, 0), red)
        if plane_count == 3:
            store(filtered, (width + output, 0), green)
            store(filtered, (2 * width + output, 0), blue)


@intrinsic
def _load_transposed(_: Any, array: Any, index: Any) -> Any:
    """Load `LANES` rows and 4 columns of a 2D float32 array, as one vector for each column."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        stride = builder.extract_value(context.make_array(array)(context, builder, values[0]).shape, 1)
        pointer = emit_element_pointer(context, builder, array, values[0], index, values[1])
        row_type = ir.VectorType(ir.FloatType(), _TILE_WIDTH)
        vectors = [
            emit_load(builder, builder.gep(pointer, [builder.mul(stride, cgutils.intp_t(row))]), row_type)
            for row in range(LANES)
        ]
        while (half := len(vectors) // 2) >= _TILE_WIDTH:
            order = list(range(2 * vectors[0].type.count))
            pairs = [index for index in range(2 * half) if not index & _TILE_WIDTH]
            vectors = [emit_shuffle(builder, vectors[i], vectors[i + _TILE_WIDTH], order) for i in pairs]
        # Two perfect shuffles transpose the 4×4 floats in each 128 bits.
        for _ in range(2):
            vectors = [
                emit_shuffle(builder, vectors[row], vectors[row + 2], _get_interleave_order(start))
                for row in (0, 1)
                for start in (0, 2)
            ]
        return cgutils.pack_array(builder, vectors)

    return types.UniTuple(FLOATS, _TILE_WIDTH)(array, index), generate_code


def _get_interleave_order(start: int) -> list[int]:
    tiles = range(0, LANES, _TILE_WIDTH)
    return [operand + tile + start + lane for tile in tiles for lane in (0, 1) for operand in (0, LANES)]

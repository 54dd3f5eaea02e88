"""Bilinear remapping of integer images, as `cv2.remap` with fixed-point maps and replicated borders.

A rectification map is locally close to a translation. So it is split into runs, in which consecutive output
pixels read consecutive source pixels, and each run needs four vector loads instead of a gather.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.vector_types import (
    INT32,
    emit_load,
    emit_shuffle,
    emit_store,
    lower_intrinsic,
)

Bytes = NDArray[np.uint8]
#: Of uint8 or uint16.
Image = NDArray[Any]

#: In elements: the vectors of an RGB run, and those of a gray run and of the weights.
_RGB_VECTOR_SIZE, _GRAY_VECTOR_SIZE = 32, 16
_BYTES, _WORDS = (ir.VectorType(ir.IntType(bits), _GRAY_VECTOR_SIZE) for bits in (8, 16))
_MAX_RUN_LENGTH = _RGB_VECTOR_SIZE // 3
#: OpenCV's `INTER_BITS`: positions have a resolution of 1/32 pixel.
_FRACTION_BITS = 5
_UNIT_WEIGHT = 1 << _FRACTION_BITS


class RemapTable(NamedTuple):
    """Pixels are indexed in row-major order. Each output pixel interpolates 2×2 source pixels."""

    #: N×2: each run's first output pixel, and the top left source pixel of that.
    runs: NDArray[np.uint32]
    #: For each output pixel, the weights of the right and of the bottom ones, from 0 to `_UNIT_WEIGHT`.
    x_weights: Bytes
    y_weights: Bytes


def create_remap_table(positions: NDArray[np.int16], fractions: NDArray[np.uint16]) -> RemapTable:
    """Convert a pair of `CV_16SC2` maps whose source has the size of their output."""
    runs = np.empty((fractions.size, 2), np.uint32)
    x_weights, y_weights = np.zeros((2, fractions.size + _GRAY_VECTOR_SIZE), np.uint8)
    run_count = _fill_table(positions, fractions, runs, x_weights, y_weights)
    return RemapTable(runs[:run_count].copy(), x_weights, y_weights)


def can_remap_image(image: NDArray[Any], map_shape: Shape) -> bool:
    """Return whether `image` is 8- or 16-bit gray or RGB, of the size of the maps, and at least 2×2."""
    return (
        image.dtype in (np.uint8, np.uint16)
        and image.shape in (map_shape, (*map_shape, 3))
        and min(map_shape) >= 2
    )


def remap_image(image: Image, table: RemapTable) -> Image:
    """Return the remapped `image`. `can_remap_image` must be true, since the kernel has no bounds checks."""
    source, stride = np.ascontiguousarray(image).reshape(-1), image[0].size
    # Vectors extend past a run's end. So the result is padded, and the last runs read a padded copy.
    tail_start = max(0, len(source) - stride - 2 * _RGB_VECTOR_SIZE)
    tail = np.concatenate([source[tail_start:], np.zeros(_RGB_VECTOR_SIZE, image.dtype)])
    result = np.empty(len(source) + _RGB_VECTOR_SIZE, image.dtype)
    source.flags.writeable = tail.flags.writeable = False  # Numba specializes on writability.
    _remap_runs(source, tail, tail_start, stride, image[0, 0].size, *table, result)
    return result[: len(source)].reshape(image.shape)


@kernel
def _fill_table(
    positions: NDArray[np.int16],
    fractions: NDArray[np.uint16],
    runs: NDArray[np.uint32],
    x_weights: Bytes,
    y_weights: Bytes,
) -> int:
    """Return the number of runs."""
    height, width = fractions.shape
    run_count = run_offset = run_end = 0
    for y in range(height):
        for x in range(width):
            pixel = y * width + x
            left, x_weights[pixel] = _clamp_position(
                positions[y, x, 0], fractions[y, x] % _UNIT_WEIGHT, width
            )
            top, y_weights[pixel] = _clamp_position(
                positions[y, x, 1], fractions[y, x] // _UNIT_WEIGHT, height
            )
            source_pixel = top * width + left
            if pixel == run_end or source_pixel - pixel != run_offset:
                runs[run_count, 0], runs[run_count, 1] = pixel, source_pixel
                run_count, run_offset, run_end = run_count + 1, source_pixel - pixel, pixel + _MAX_RUN_LENGTH
    return run_count


@kernel
def _clamp_position(position: int, fraction: int, length: int) -> tuple[int, int]:
    """Return the first of two neighbors inside `length`, and the weight of the second."""
    fixed_point = min(max(position * _UNIT_WEIGHT + fraction, 0), (length - 1) * _UNIT_WEIGHT)
    first = min(fixed_point // _UNIT_WEIGHT, length - 2)
    return first, fixed_point - first * _UNIT_WEIGHT


@kernel
def _remap_runs(
    source: Image,
    tail: Image,
    tail_start: int,
    stride: int,
    channel_count: int,
    runs: NDArray[np.uint32],
    x_weights: Bytes,
    y_weights: Bytes,
    result: Image,
) -> None:
    """Each run overwrites what the previous one stored past its end. `tail` is `source[tail_start:]`."""
    for run in range(len(runs)):
        pixel, start = np.int64(runs[run, 0]), runs[run, 1] * channel_count
        rows, top = (source, start) if start < tail_start else (tail, start - tail_start)
        at, bottom, output = (pixel,), (top + stride,), (pixel * channel_count,)
        # Runs step through the source's rows diagonally, which the hardware's prefetcher does not follow.
        prefetch(rows, (top + 3 * stride,))
        if channel_count == 1:
            _remap_gray(rows, (top,), rows, bottom, x_weights, at, y_weights, at, result, output)
        else:
            _remap_rgb(rows, (top,), rows, bottom, x_weights, at, y_weights, at, result, output)


def _emit_bilinear(builder: Any, corners: list[Any], x_weights: Any, y_weights: Any) -> Any:
    """Interpolate 16-bit lanes between the top left, top right, bottom left and bottom right values."""
    products = ir.VectorType(ir.IntType(32), _WORDS.count)
    top_weights = builder.sub(_WORDS(_UNIT_WEIGHT), y_weights)
    left, right = (
        builder.add(builder.mul(top, top_weights), builder.mul(bottom, y_weights))
        for top, bottom in (corners[::2], corners[1::2])
    )
    # (right − left)·weight needs 19 bits. Scaled by 2¹¹, the product's high word is its quotient by 32.
    factors = builder.shl(builder.sub(right, left), _WORDS(2)), builder.shl(x_weights, _WORDS(9))
    product = builder.mul(*(builder.sext(factor, products) for factor in factors))
    step = builder.trunc(builder.lshr(product, products(16)), _WORDS)
    rounded = builder.add(builder.add(left, step), _WORDS(_UNIT_WEIGHT // 2))
    return builder.lshr(rounded, _WORDS(_FRACTION_BITS))


def _emit_gray_run(builder: Any, top: Any, bottom: Any, x_weights: Any, y_weights: Any, output: Any) -> None:
    corners = [builder.gep(row, [INT32(offset)]) for row in (top, bottom) for offset in (0, 1)]
    *corners, x_weights, y_weights = (
        builder.zext(emit_load(builder, pointer, _BYTES), _WORDS)
        for pointer in (*corners, x_weights, y_weights)
    )
    emit_store(builder, output, builder.trunc(_emit_bilinear(builder, corners, x_weights, y_weights), _BYTES))


def _emit_rgb_run(builder: Any, top: Any, bottom: Any, x_weights: Any, y_weights: Any, output: Any) -> None:
    """Each 16-bit lane holds two bytes. Masking and shifting them is faster than widening them."""
    corners = [
        emit_load(builder, builder.gep(row, [INT32(offset)]), _WORDS)
        for row in (top, bottom)
        for offset in (0, 3)
    ]

    def load_weights(pointer: Any, parity: int) -> Any:
        indices = [
            index for lane in range(_WORDS.count) for index in ((2 * lane + parity) // 3, _BYTES.count)
        ]
        weights = emit_shuffle(builder, emit_load(builder, pointer, _BYTES), _BYTES(0), indices)
        return builder.bitcast(weights, _WORDS)

    even_values, odd_values = (
        _emit_bilinear(
            builder,
            [
                builder.lshr(each, _WORDS(8)) if parity else builder.and_(each, _WORDS(255))
                for each in corners
            ],
            load_weights(x_weights, parity),
            load_weights(y_weights, parity),
        )
        for parity in (0, 1)
    )
    emit_store(builder, output, builder.or_(even_values, builder.shl(odd_values, _WORDS(8))))


def _emit_uint16_run(channel_count: int, lane_count: int, builder: Any, *pointers: Any) -> None:
    top, bottom, *weight_pointers, output = pointers
    elements, lanes = (ir.VectorType(ir.IntType(bits), lane_count) for bits in (16, 32))
    pixels = [lane // channel_count for lane in range(lane_count)]
    x_weights, y_weights = (
        builder.zext(emit_shuffle(builder, emit_load(builder, pointer, _BYTES), _BYTES(0), pixels), lanes)
        for pointer in weight_pointers
    )

    def load_row(row: Any, offset: int) -> Any:
        return builder.zext(emit_load(builder, builder.gep(row, [INT32(offset)]), elements), lanes)

    def interpolate(first: Any, second: Any, weights: Any) -> Any:
        step = builder.mul(builder.sub(second, first), weights)
        return builder.add(builder.shl(first, lanes(_FRACTION_BITS)), step)

    left, right = (interpolate(load_row(top, x), load_row(bottom, x), y_weights) for x in (0, channel_count))
    rounded = builder.add(interpolate(left, right, x_weights), lanes(_UNIT_WEIGHT * _UNIT_WEIGHT // 2))
    emit_store(builder, output, builder.trunc(builder.lshr(rounded, lanes(2 * _FRACTION_BITS)), elements))


def _define_run_intrinsic(emit_uint8_run: Callable[..., None], channel_count: int, lane_count: int) -> Any:
    emitters: dict[Any, Callable[..., None]] = {
        types.uint8: emit_uint8_run,
        types.uint16: partial(_emit_uint16_run, channel_count, lane_count),
    }
    # Each operand is an array and an index. Numba needs a fixed signature.
    return intrinsic(
        lambda _, a, i, b, j, c, k, d, m, e, n: lower_intrinsic(
            types.none, (a, i, b, j, c, k, d, m, e, n), emitters[a.dtype]
        )
    )


_remap_gray = _define_run_intrinsic(_emit_gray_run, 1, _GRAY_VECTOR_SIZE)
_remap_rgb = _define_run_intrinsic(_emit_rgb_run, 3, _RGB_VECTOR_SIZE)

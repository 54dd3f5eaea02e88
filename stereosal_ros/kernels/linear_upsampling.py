"""Bilinear upsampling at the speed of writing the result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.cache_hints import flush_streaming_stores, store_streaming
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, permute, store


@kernel
def upsample_linear(source: FloatArray, image: NDArray[Any]) -> None:
    """Interpolate `source` into `image`, which is at least as wide as it and as a vector."""
    (rows, columns), (height, width) = source.shape, image.shape
    vector_count = -(-width // LANES)
    # For each vector of a row: its first input, and each lane's input from there and weight of the next.
    firsts, lanes = np.empty(vector_count, np.int64), np.empty((vector_count, 2, LANES), np.float32)
    for index in range(vector_count):
        for lane in range(LANES):
            u = _get_source_position(min(index * LANES, width - LANES) + lane, width, columns)
            firsts[index] = firsts[index] if lane else int(u)
            lanes[index, 0, lane], lanes[index, 1, lane] = int(u) - firsts[index], u - int(u)
    padded, lines = np.zeros(columns + LANES, np.float32), np.empty((2, vector_count * LANES), np.float32)
    last_row = -1
    for y in range(height):
        v = _get_source_position(y, height, rows)
        top, bottom = int(v), min(int(v) + 1, rows - 1)
        for row in range(max(last_row + 1, top), bottom + 1):
            for x in range(columns):
                padded[x] = source[row, x]
            for index in range(vector_count):
                order = load(lanes, (index, 0, 0))
                left = permute(load(padded, (firsts[index],)), order)
                right = permute(load(padded, (firsts[index] + 1,)), order)
                values = left + load(lanes, (index, 1, 0)) * (right - left)
                store(lines, (row % 2, min(index * LANES, width - LANES)), values)
        last_row = bottom
        _blend_rows(lines[top % 2], lines[bottom % 2], v - top, image[y])
    flush_streaming_stores()


@kernel
def _blend_rows(upper: FloatArray, lower: FloatArray, weight: float, row: NDArray[Any]) -> None:
    """A float32 image is larger than the cache, from which it would only evict the next frame's data."""
    width, is_streaming = len(row), row.itemsize == 4
    start = -np.int64(row.ctypes.data) // 4 % LANES if is_streaming else 0
    for x in range(start, width - LANES + 1, LANES):
        if is_streaming:
            store_streaming(row, (x,), _interpolate(upper, lower, weight, x))
        else:
            store(row, (x,), _interpolate(upper, lower, weight, x))
    if start:
        store(row, (0,), _interpolate(upper, lower, weight, 0))
    if (width - start) % LANES:
        store(row, (width - LANES,), _interpolate(upper, lower, weight, width - LANES))


@kernel
def _interpolate(upper: FloatArray, lower: FloatArray, weight: float, x: int) -> Any:
    return load(upper, (x,)) + (load(lower, (x,)) - load(upper, (x,))) * weight


@kernel
def _get_source_position(index: int, length: int, source_length: int) -> float:
    return min(max((index + 0.5) * source_length / length - 0.5, 0.0), source_length - 1.0)

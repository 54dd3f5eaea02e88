"""The matching cost: the sum of absolute differences of saturated gradients over a cell.

g/(|g| + ε) is close to the sign of a gradient g, as in a census transform, so gain and offset hardly change
it. Unlike a sign it is continuous, which suppresses noise and supports subpixel interpolation.
"""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.buffers import allocate_aligned, round_up
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    BYTE_LANES,
    LANES,
    absolute,
    average,
    load,
    load_bytes,
    minimum,
    select_even_lanes,
    select_odd_lanes,
    splat_bytes,
    store,
)
from stereosal_ros.stereo.volume import ByteArray, VolumeShape

#: ε, as a multiple of the noise level.
_SEMISATURATION = 4
#: The eight features of a cell must sum to less than 256.
_MAX_FEATURE = 31
_FEATURE_GAIN, _FEATURE_BIAS = _MAX_FEATURE / 2, (_MAX_FEATURE + 1) / 2
#: The feature outside a view. It costs more than a match and less than a typical mismatch.
_OUTSIDE_FEATURE = 23
#: The horizontal and the vertical gradient, in each of a cell's two rows.
_FEATURE_COUNT = 4


def allocate_features(shape: VolumeShape) -> ByteArray:
    """Return [view, cell row, pixel column parity, feature, cell column], with equal side margins."""
    max_disparity = max(-shape.min_disparity, shape.min_disparity + shape.disparity_count)
    margin = round_up(max_disparity // 2 + 2, BYTE_LANES)
    features = allocate_aligned(
        (2, shape.row_count, 2, _FEATURE_COUNT, shape.padded_width + 2 * margin), np.uint8
    )
    features[:] = _OUTSIDE_FEATURE
    return features


@kernel
def compute_features(
    gray: FloatArray, row_offset: float, noise_level: float, margin: int, features: ByteArray
) -> None:
    """Fill `features` from a C-contiguous view in [0, 1], sampled at y + `row_offset`, which is within ±1."""
    (height, width), epsilon = gray.shape, _SEMISATURATION * noise_level
    # A ring buffer of sampled rows with a replicated border: pixel (y, x) is at [y % 4, x + 1].
    rows = np.empty((4, width + 2), np.float32)
    lines = np.empty((_FEATURE_COUNT, width + 2 * BYTE_LANES), np.uint8)
    for y in range(-1, height + 1):
        source_y = min(max(y, 0), height - 1)
        neighbor_y = min(max(source_y + (1 if row_offset > 0 else -1), 0), height - 1)
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            pixels = load(gray, (source_y, x))
            store(rows, (y & 3, x + 1), pixels + abs(row_offset) * (load(gray, (neighbor_y, x)) - pixels))
        if y < 1:
            continue
        above, center, below, feature = (y - 2) & 3, (y - 1) & 3, y & 3, 2 * ((y - 1) & 1)
        rows[center, 0], rows[center, width + 1] = rows[center, 1], rows[center, width]
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            dx = load(rows, (center, x + 2)) - load(rows, (center, x))
            dy = load(rows, (below, x + 1)) - load(rows, (above, x + 1))
            store(lines, (feature, x), dx / (absolute(dx) + epsilon) * _FEATURE_GAIN + _FEATURE_BIAS)
            store(lines, (feature + 1, x), dy / (absolute(dy) + epsilon) * _FEATURE_GAIN + _FEATURE_BIAS)
        for index in range(_FEATURE_COUNT if feature else 0):
            row = y // 2 - 1
            for x in range(0, width // 2, BYTE_LANES):
                first = load_bytes(lines, (index, 2 * x))
                second = load_bytes(lines, (index, 2 * x + BYTE_LANES))
                store(features, (row, 0, index, margin + x), select_even_lanes(first, second))
                store(features, (row, 1, index, margin + x), select_odd_lanes(first, second))
            store(features, (row, 0, index, margin + width // 2), splat_bytes(_OUTSIDE_FEATURE))
            store(features, (row, 1, index, margin + width // 2), splat_bytes(_OUTSIDE_FEATURE))


@kernel
def compute_line_costs(
    reference: ByteArray, other: ByteArray, y: int, x: int, shape: VolumeShape, costs: ByteArray, line: int
) -> None:
    """Set a line of `costs` to Σ|reference(x) − other(x − d)| / 2, at most 124. `x` includes the margin.

    Σ|a − b| = Σa + Σb − 2Σmin(a, b). A pixel column of `other` is matched to the cell's left column at one
    disparity and to its right column at the next, so it is loaded once.
    """
    left, right = _load_features(reference, y, 2 * x), _load_features(reference, y, 2 * x + 1)
    reference_sum = _sum_features(left) + _sum_features(right)
    column = _load_features(other, y, 2 * x - shape.min_disparity + 1)
    right_sum, right_overlap = _sum_features(column), _sum_minima(right, column)
    for index in range(shape.disparity_count):
        column = _load_features(other, y, 2 * x - shape.min_disparity - index)
        left_sum = _sum_features(column)
        overlap = _sum_minima(left, column) + right_overlap
        store(
            costs, (line, index * BYTE_LANES), average(reference_sum + left_sum + right_sum - 2 * overlap, 0)
        )
        right_sum, right_overlap = left_sum, _sum_minima(right, column)


@kernel
def _load_features(features: ByteArray, y: int, pixel_x: int) -> tuple[Any, Any, Any, Any]:
    parity, x = pixel_x & 1, pixel_x >> 1
    return (
        load_bytes(features, (y, parity, 0, x)),
        load_bytes(features, (y, parity, 1, x)),
        load_bytes(features, (y, parity, 2, x)),
        load_bytes(features, (y, parity, 3, x)),
    )


@kernel
def _sum_features(a: Any) -> Any:
    return (a[0] + a[1]) + (a[2] + a[3])


@kernel
def _sum_minima(a: Any, b: Any) -> Any:
    return (minimum(a[0], b[0]) + minimum(a[1], b[1])) + (minimum(a[2], b[2]) + minimum(a[3], b[3]))

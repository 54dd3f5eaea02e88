"""Compares a window with every position along its rows in another strip."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    load,
    load_broadcast,
    load_scalar,
    maximum,
    minimum,
    splat,
    store,
)
from stereosal_ros.stereo.refinement.strips import ROW_PADDING
from stereosal_ros.stereo.refinement.support import SIDE

#: The planes that `filter_strip` returns.
INTENSITY, GRADIENT = range(2)
_MIN_WEIGHT = 0.05
#: The squared gradient of sensor noise, which keeps a uniform window from matching.
_NOISE_ENERGY = 0.3
#: A relative difference in mean intensity, (a − b) / (a + b + offset), costs nothing up to the tolerance.
_INTENSITY_OFFSET, _INTENSITY_TOLERANCE, _INTENSITY_PENALTY = 40.0, 0.06, 3.0
#: The mean intensity is that of every so many samples.
_INTENSITY_STEP = 3
#: Higher than any cost.
MAX_COST = 3.0


@kernel
def filter_strip(strip: FloatArray) -> FloatArray:
    """Return [plane, row, column]: the luminance after 3×3 binomial and horizontal Sobel filters.

    The result lacks the strip's outermost cells.
    """
    row_count, column_count = strip.shape[1] - 2, strip.shape[2] - 2
    planes = np.empty((2, row_count, column_count), np.float32)
    for y in range(row_count):
        for x in range(0, column_count - ROW_PADDING, LANES):
            left = load(strip, (0, y, x)) + 2 * load(strip, (0, y + 1, x)) + load(strip, (0, y + 2, x))
            middle = (
                load(strip, (0, y, x + 1))
                + 2 * load(strip, (0, y + 1, x + 1))
                + load(strip, (0, y + 2, x + 1))
            )
            right = (
                load(strip, (0, y, x + 2))
                + 2 * load(strip, (0, y + 1, x + 2))
                + load(strip, (0, y + 2, x + 2))
            )
            store(planes, (INTENSITY, y, x), (left + 2 * middle + right) * 0.0625)
            store(planes, (GRADIENT, y, x), (right - left) * 0.125)
    return planes


@kernel
def compute_costs(
    source: FloatArray,
    row: int,
    column: int,
    weights: FloatArray,
    target: FloatArray,
    target_row: int,
    count: int,
) -> FloatArray:
    """Return the cost of the window at (row, column) of `source` at the first `count` columns of `target`.

    cost = Σw(s − t)² / Σw(s² + t²) on the gradient: 0 for equal windows and 1 for unrelated ones. A
    difference in mean intensity adds up to 1. Positions are those of a window's top left cell.
    """
    samples, offsets = np.empty((SIDE * SIDE, 2), np.float32), np.empty(SIDE * SIDE, np.int64)
    sample_count, energy, intensity, weight_sum = 0, 0.0, 0.0, 1e-6
    for y in range(SIDE):
        # The filters correlate adjacent cells, so a checkerboard of them has nearly all the information.
        for x in range(y % 2, SIDE, 2):
            weight, value = load_scalar(weights, (y, x)), load_scalar(source, (GRADIENT, row + y, column + x))
            if weight > _MIN_WEIGHT:
                samples[sample_count, 0], samples[sample_count, 1] = weight, value
                offsets[sample_count] = (target_row + y) * target.shape[2] + x
                energy += weight * (value * value + _NOISE_ENERGY / 4)
                if sample_count % _INTENSITY_STEP == 0:
                    intensity += weight * load_scalar(source, (INTENSITY, row + y, column + x))
                    weight_sum += weight
                sample_count += 1
    costs = np.empty(count + 2 * LANES, np.float32)
    for x in range(0, count, 2 * LANES):
        products_0 = products_1 = squares_0 = squares_1 = sums_0 = sums_1 = splat(0)
        for index in range(sample_count):
            offset = load_scalar(offsets, (index,)) + x
            weight, value = load_broadcast(samples, (index, 0)), load_broadcast(samples, (index, 1))
            first, second = load(target, (GRADIENT, 0, offset)), load(target, (GRADIENT, 0, offset + LANES))
            products_0 += weight * first * value
            products_1 += weight * second * value
            squares_0 += weight * first * first
            squares_1 += weight * second * second
        for index in range(0, sample_count, _INTENSITY_STEP):
            offset, weight = load_scalar(offsets, (index,)) + x, load_broadcast(samples, (index, 0))
            sums_0 += weight * load(target, (INTENSITY, 0, offset))
            sums_1 += weight * load(target, (INTENSITY, 0, offset + LANES))
        for half in range(2):
            products, squares, sums = (
                (products_1, squares_1, sums_1) if half else (products_0, squares_0, sums_0)
            )
            difference = absolute(sums - intensity) / (
                absolute(sums + intensity) + _INTENSITY_OFFSET * weight_sum
            )
            penalty = minimum(maximum(difference - _INTENSITY_TOLERANCE, 0) * _INTENSITY_PENALTY, 1)
            store(costs, (x + half * LANES,), 1 - 2 * products / (squares + (energy + 1e-6)) + penalty)
    return costs[:count]


@kernel
def find_minimum(costs: FloatArray, begin: int, end: int, excluded: int) -> tuple[int, float]:
    """Return the index and cost of the lowest local minimum in [begin, end) that is not beside `excluded`.

    Costs are interpolated, or else the repetitions of a periodic pattern would differ by their sampling.
    """
    best_index, best_cost, last = 0, MAX_COST, len(costs) - 1
    for index in range(max(begin, 0), min(end, last + 1)):
        cost = load_scalar(costs, (index,))
        if cost < best_cost + 0.25 and abs(index - excluded) > 1:
            before, after = (
                load_scalar(costs, (abs(index - 1),)),
                load_scalar(costs, (last - abs(last - index - 1),)),
            )
            if cost <= before and cost <= after:
                interpolated = max(
                    cost - (after - before) * (after - before) / (8 * (before + after - 2 * cost) + 1e-6), 0
                )
                if interpolated < best_cost:
                    best_index, best_cost = index, interpolated
    return best_index, best_cost

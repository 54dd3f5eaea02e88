"""Estimates the vertical offset between two views, which an imperfect rectification leaves."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    iota,
    load,
    load_broadcast,
    reduce_max,
    reduce_sum,
    splat,
    store,
    where,
)
from stereosal_ros.stereo.volume import VolumeShape

_PATCH_HEIGHT, _PATCH_WIDTH = 6, 16
#: The patches lie on a square grid of this many rows and columns.
_GRID_SIZE = 7
_MIN_CORRELATION, _MIN_PATCH_COUNT = 0.7, 5
#: The correlation must fall by this much one row away, or the patch is an edge that says nothing about rows.
_MIN_CURVATURE = 0.05
#: The estimate is quantized, so that it is 0 for aligned views and rarely changes. It is at most one pixel.
_STEPS_PER_PIXEL = 8


@kernel
def estimate_row_offset(reference: FloatArray, other: FloatArray, shape: VolumeShape) -> float:
    """Return the median y in `other` minus y in `reference`, in pixels; 0 if too few patches match."""
    height, width = reference.shape
    last_y, last_x = height - _PATCH_HEIGHT - 2, width - _PATCH_WIDTH - 3
    histogram, patch_count = np.zeros(2 * _STEPS_PER_PIXEL + 1, np.int64), 0
    # The horizontal gradients of a row of patches in both views, with one more row above and below.
    strips = np.zeros((2, _PATCH_HEIGHT + 2, width + LANES), np.float32)
    energies, scores = np.zeros(width + LANES, np.float32), np.empty((3, 3), np.float32)
    for row in range(_GRID_SIZE):
        _fill_strips(reference, other, (2 * row + 1) * last_y // (2 * _GRID_SIZE), strips, energies)
        for column in range(_GRID_SIZE):
            x = (column + 1) * last_x // _GRID_SIZE
            first_x = max(x - shape.min_disparity - shape.disparity_count + 1, 1)
            other_x = _find_best_column(strips, energies, x, first_x, min(x - shape.min_disparity, last_x))
            offset = _fit_row_offset(strips, x, other_x, scores) if other_x else np.nan
            if abs(offset) <= 1:
                histogram[int((offset + 1) * _STEPS_PER_PIXEL + 0.5)] += 1
                patch_count += 1
    step, cumulative_count = 0, histogram[0]
    while 2 * cumulative_count < patch_count:
        step += 1
        cumulative_count += histogram[step]
    return step / _STEPS_PER_PIXEL - 1 if patch_count >= _MIN_PATCH_COUNT else 0.0


@kernel
def _fill_strips(
    reference: FloatArray, other: FloatArray, top: int, strips: FloatArray, energies: FloatArray
) -> None:
    """`energies[x]` becomes the sum of the squared gradients of the other view's patch at x."""
    width = reference.shape[1]
    for start in range(0, width - 2, LANES):
        x, energy = min(start, width - 2 - LANES), splat(0)
        for y in range(_PATCH_HEIGHT + 2):
            store(strips, (0, y, x), load(reference, (top + y, x + 2)) - load(reference, (top + y, x)))
            gradient = load(other, (top + y, x + 2)) - load(other, (top + y, x))
            store(strips, (1, y, x), gradient)
            if 0 < y <= _PATCH_HEIGHT:
                energy += gradient * gradient
        store(energies, (x,), energy)
    for x in range(0, width - _PATCH_WIDTH, LANES):
        energy = splat(0)
        for dx in range(_PATCH_WIDTH):
            energy += load(energies, (x + dx,))
        store(energies, (x,), energy)


@kernel
def _find_best_column(strips: FloatArray, energies: FloatArray, x: int, first_x: int, last_x: int) -> int:
    """Return the column from `first_x` to `last_x` that correlates best with the patch at `x`; 0 if none."""
    best_scores, best_columns = splat(0), splat(0)
    for start in range(first_x, last_x + 1, LANES):
        products = splat(0)
        for y in range(1, _PATCH_HEIGHT + 1):
            row_products = splat(0)
            for dx in range(_PATCH_WIDTH):
                row_products += load_broadcast(strips, (0, y, x + dx)) * load(strips, (1, y, start + dx))
            products += row_products
        scores, columns = products * absolute(products) / load(energies, (start,)), iota() + start
        is_better = (scores > best_scores) & (columns <= last_x)
        best_scores, best_columns = (
            where(is_better, scores, best_scores),
            where(is_better, columns, best_columns),
        )
    return int(reduce_max(where(best_scores == reduce_max(best_scores), best_columns, 0)))


@kernel
def _fit_row_offset(strips: FloatArray, x: int, other_x: int, scores: FloatArray) -> float:
    """Return the peak's row in a quadratic fit to the normalized correlations around a match; NaN if poor."""
    for index in range(9):
        row, column = index // 3, index % 3
        products = reference_energy = other_energy = splat(0)
        for y in range(_PATCH_HEIGHT):
            for dx in range(0, _PATCH_WIDTH, LANES):
                a, b = load(strips, (0, y + 1, x + dx)), load(strips, (1, y + row, other_x + column - 1 + dx))
                products += a * b
                reference_energy += a * a
                other_energy += b * b
        scores[row, column] = reduce_sum(products) / np.sqrt(
            reduce_sum(reference_energy) * reduce_sum(other_energy)
        )
    slope_x, slope_y = (scores[1, 2] - scores[1, 0]) / 2, (scores[2, 1] - scores[0, 1]) / 2
    curvature_x = 2 * scores[1, 1] - scores[1, 0] - scores[1, 2]
    curvature_y = 2 * scores[1, 1] - scores[0, 1] - scores[2, 1]
    mixed = (scores[0, 2] + scores[2, 0] - scores[0, 0] - scores[2, 2]) / 4
    curvature = curvature_y - mixed * mixed / curvature_x
    if scores[1, 1] > _MIN_CORRELATION and min(curvature, curvature_x) > 2 * _MIN_CURVATURE:
        return float((slope_y - mixed * slope_x / curvature_x) / curvature)
    return np.nan

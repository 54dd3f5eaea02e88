"""Disparity relative to a fitted background."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    iota,
    load,
    load_broadcast,
    load_scalar,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    select_even_lanes,
    select_odd_lanes,
    splat,
    store,
    store_scalar,
    where,
)

#: The fraction of each row that is assumed to lie at or behind its background.
_BACKGROUND_QUANTILE = 0.3
#: Added to the summed confidence of 2×2 cells, so that uncertain cells shrink toward 0.
_CONFIDENCE_PRIOR = 1.0
_BISECTION_COUNT = 12
#: The planes of a set of samples.
_VALUES, _WEIGHTS = range(2)


def compute_relative_disparity(
    disparity: FloatArray, confidence: FloatArray, half_step: float
) -> tuple[FloatArray, float]:
    """Return disparity minus its background at half the resolution, and the mean confidence.

    The result is 0 in holes and ½ at `half_step` pixels. It saturates at ±1, so that one very near object
    doesn't hide the others. The background is one horizontal slope plus an offset for each row, which fits a
    slanted floor, a wall and the crease between them.
    """
    height, width = disparity.shape[0] // 2, disparity.shape[1] // 2
    if width < LANES:
        disparity, confidence = (np.pad(each, ((0, 0), (0, 2 * LANES))) for each in (disparity, confidence))
    relative = np.empty((height, disparity.shape[1] // 2), np.float32)
    samples, slopes = np.zeros((2, 2, width * -(-2 * height // LANES), LANES), np.float32)
    confidence_sum = _subtract_background(disparity, confidence, half_step, width, samples, slopes, relative)
    return np.ascontiguousarray(relative[:, :width]), confidence_sum / (4 * height * width)


@kernel
def _subtract_background(
    disparity: FloatArray,
    confidence: FloatArray,
    half_step: float,
    width: int,
    samples: FloatArray,
    slopes: FloatArray,
    relative: FloatArray,
) -> float:
    """Write the first `width` columns of `relative`, and return the sum of `confidence`.

    `samples` and `slopes` are zeroed [values or weights, block of rows · column, row in the block]. Each
    lane thus fits one row.
    """
    height, padded_width = relative.shape
    confidence_sum = _sample_rows(disparity, confidence, 2 * height, width, samples)
    slope = _fit_slope(samples, width, half_step, slopes)
    for top in range(0, 2 * height, LANES):
        first = top // LANES * width
        for x in range(width):
            index = _VALUES, first + x, 0
            store(samples, index, load(samples, index) - slope * (2 * x + 0.5))
        offsets = _compute_soft_quantiles(
            samples, first, first + width, _BACKGROUND_QUANTILE, half_step / 2, False
        )
        store(slopes, (_VALUES, 0, 0), offsets)
        for y in range(top, min(top + LANES, 2 * height), 2):
            for start in range(0, width, LANES):
                x = min(start, padded_width - LANES)
                total, weight = splat(0), splat(_CONFIDENCE_PRIOR)
                for row in range(y, y + 2):
                    background = load_broadcast(slopes, (_VALUES, 0, row - top)) + slope * 2 * (iota() + x)
                    values, weights = _load_pairs(disparity, row, x), _load_pairs(confidence, row, x)
                    for parity in range(2):
                        residual = values[parity] - background - slope * parity
                        total += weights[parity] * residual / (absolute(residual) + half_step)
                        weight += weights[parity]
                store(relative, (y // 2, x), total / weight)
    return confidence_sum


@kernel
def _load_pairs(image: FloatArray, y: int, x: int) -> tuple[Any, Any]:
    """Return the even and the odd columns from 2·`x`."""
    left, right = load(image, (y, 2 * x)), load(image, (y, 2 * x + LANES))
    return select_even_lanes(left, right), select_odd_lanes(left, right)


@kernel
def _sample_rows(
    disparity: FloatArray, confidence: FloatArray, height: int, width: int, samples: FloatArray
) -> float:
    """Keep the more confident of each two adjacent cells, with their mean confidence. Return its total."""
    confidence_sum = 0.0
    for y in range(height):
        row_sum = np.float32(0)
        for x in range(width):
            left, right = load_scalar(confidence, (y, 2 * x)), load_scalar(confidence, (y, 2 * x + 1))
            sample, value = y // LANES * width + x, load_scalar(disparity, (y, 2 * x + (right > left)))
            store_scalar(samples, (_VALUES, sample, y % LANES), value)
            store_scalar(samples, (_WEIGHTS, sample, y % LANES), left + right)
            row_sum += left + right
        confidence_sum += float(row_sum)
    return confidence_sum


@kernel
def _fit_slope(samples: FloatArray, width: int, half_step: float, slopes: FloatArray) -> Any:
    """Return the median horizontal slope in pixels per cell, in every lane."""
    span, count = max(width // 10, 1), 0
    for first in range(0, samples.shape[1], width):
        for left in range(first, first + width - span, span // 2 + 1):
            difference = load(samples, (_VALUES, left + span, 0)) - load(samples, (_VALUES, left, 0))
            weight = load(samples, (_WEIGHTS, left + span, 0)) * load(samples, (_WEIGHTS, left, 0))
            store(slopes, (_VALUES, count, 0), difference * (0.5 / span))
            store(slopes, (_WEIGHTS, count, 0), weight)
            count += 1
    return _compute_soft_quantiles(slopes, 0, count, 0.5, half_step / width / 4, True)


@kernel
def _compute_soft_quantiles(
    samples: FloatArray, begin: int, end: int, quantile: float, softness: float, is_pooled: bool
) -> Any:
    """Return the weighted quantile of each lane or, if `is_pooled`, of all lanes together.

    Values within `softness` of it count in part, since a plain quantile would jump between two surfaces with
    noise. The result is near 0 if all weights are 0.
    """
    low = high = splat(0)
    for index in range(begin, end):
        values = load(samples, (_VALUES, index, 0))
        low, high = minimum(low, values), maximum(high, values)
    if is_pooled:
        low, high = splat(reduce_min(low)), splat(reduce_max(high))
    for _ in range(_BISECTION_COUNT):
        estimate = (low + high) * 0.5
        gradient = estimate * -1e-12
        for index in range(begin, end):
            residual = load(samples, (_VALUES, index, 0)) - estimate
            weight = load(samples, (_WEIGHTS, index, 0)) * where(residual > 0, quantile, 1 - quantile)
            gradient += weight * residual / (absolute(residual) + softness)
        is_below = (splat(reduce_sum(gradient)) if is_pooled else gradient) > 0
        low, high = where(is_below, estimate, low), where(is_below, high, estimate)
    return (low + high) * 0.5

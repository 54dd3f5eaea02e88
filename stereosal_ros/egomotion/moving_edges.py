"""Finds the edges that neither the camera's motion nor a change of lighting explains.

All images are padded to whole vectors. Their padding and their border are NaN, or 0 in `edges`.
"""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.robust_fit import bisect_median
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    load,
    maximum,
    minimum,
    reduce_any,
    reduce_max,
    reduce_sum,
    splat,
    store,
    where,
)

#: An edge must change by this much, plus this multiple of the view's mean change. White is 1.
_MIN_CHANGE, _MEAN_CHANGE_FACTOR = 3 / 255, 5.0
#: A pixel's largest contribution to that mean with a static camera, so that a large object can't mask itself.
_MAX_NOISE = 5 / 255
#: In the first comparison that mean is limited to this multiple of its median over columns. In the second,
#: a higher threshold removes more of the background that a large object has uncovered.
_MAX_MEAN_PER_MEDIAN = 1.2
#: The contrast at which a new edge counts in full.
_FULL_CONTRAST = 20 / 255
#: The alignment error to tolerate in pixels: always, during any camera motion, and per pixel of image motion.
_STATIC_TOLERANCE, _MOVING_TOLERANCE, _TOLERANCE_PER_PIXEL = 0.3, 0.5, 0.03
#: Added to intensities before they are divided, so that noise in dark areas isn't a change of gain.
_GAIN_OFFSET, _DARK_LEVEL = 0.05, 1e-3
#: The largest change of a row's gain that is compensated.
_MAX_GAIN_CHANGE = 0.8
#: The window's radii in pixels, and the fraction of it that edges must cover; from twice that, they count in
#: full. Errors of depth give small clusters of high contrast, so an edge covers its pixel from a low novelty.
_DENSITY_RADIUS_X, _DENSITY_RADIUS_Y, _MIN_DENSITY, _COVERING_NOVELTY = 6, 8, 0.08, 1 / 16


@kernel
def blur_and_pad(gray: FloatArray) -> FloatArray:
    """Apply a 3×3 binomial filter."""
    rows, columns = gray.shape
    image = np.empty((rows, -(-columns // LANES) * LANES), np.float32)
    for y in range(rows):
        for x in range(0, image.shape[1], LANES):
            store(image, (y, x), splat(np.nan))
        for start in range(1, columns - 1 if 0 < y < rows - 1 else 0, LANES):
            x, total = min(start, columns - 1 - LANES), splat(0)
            for dy in range(-1, 2):
                row = (
                    load(gray, (y + dy, x - 1)) + load(gray, (y + dy, x)) * 2.0 + load(gray, (y + dy, x + 1))
                )
                total += row * (1 / 16 if dy else 1 / 8)
            store(image, (y, x), total)
    return image


@kernel
def remove_sparse_edges(edges: FloatArray) -> bool:
    """Remove isolated edges, which errors of depth cause during travel. Returns whether any is left."""
    rows, columns = edges.shape
    # Row y sums the coverage above y.
    sums = np.zeros((rows + 1, columns + 2 * _DENSITY_RADIUS_X), np.float32)
    for y in range(rows):
        for x in range(0, columns, LANES):
            column, coverage = _DENSITY_RADIUS_X + x, minimum(load(edges, (y, x)), _COVERING_NOVELTY)
            store(sums, (y + 1, column), load(sums, (y, column)) + coverage)
    area, peak = (2 * _DENSITY_RADIUS_X + 1) * (2 * _DENSITY_RADIUS_Y + 1), splat(0)
    scale = 1 / (_MIN_DENSITY * _COVERING_NOVELTY * area)
    for y in range(rows):
        top, bottom = max(y - _DENSITY_RADIUS_Y, 0), min(y + _DENSITY_RADIUS_Y + 1, rows)
        for x in range(0, columns, LANES):
            values, total = load(edges, (y, x)), splat(0)
            if reduce_any(values > splat(0)):
                for column in range(x, x + 2 * _DENSITY_RADIUS_X + 1):
                    total += load(sums, (bottom, column)) - load(sums, (top, column))
                values *= minimum(maximum(total * scale - 1.0, 0.0), 1.0)
                store(edges, (y, x), values)
                peak = maximum(peak, values)
    return bool(reduce_max(peak) > 0)


@kernel
def keep_new_edges(
    edges: FloatArray,
    image: FloatArray,
    low: FloatArray,
    high: FloatArray,
    shift: float,
    is_first: bool,
    fixed_threshold: float,
) -> float:
    """Limit `edges` to each edge's novelty, from 0 to 1. Returns the threshold, or 0 if no edge is left.

    `low` and `high` bound what an earlier frame, `shift` pixels away, showed at each pixel of `image`.
    The first comparison initializes `edges`. Where the bounds are NaN it gives 0, and a later one no limit.
    Sparse bounds give neither the rows' gains nor the noise, so they need a `fixed_threshold` other than 0.
    """
    tolerance = _STATIC_TOLERANCE + min(shift, _MOVING_TOLERANCE) + _TOLERANCE_PER_PIXEL * shift
    expected, gain_change = _compute_closest_image(image, low, high, not fixed_threshold)
    change, threshold = _compute_edge_change(
        image, expected, tolerance, _MAX_NOISE * (1 + shift), gain_change, is_first
    )
    threshold = fixed_threshold or threshold
    peak = splat(0)
    for y in range(image.shape[0]):
        for x in range(0, image.shape[1], LANES):
            novelty = (load(change, (y, x)) - threshold) * (1 / _FULL_CONTRAST)
            novelty = minimum(1.0, novelty) if is_first else minimum(novelty, load(edges, (y, x)))
            store(edges, (y, x), maximum(novelty, 0.0))
            peak = maximum(novelty, peak)
    return threshold if reduce_max(peak) > 0 else 0.0


@kernel
def _compute_closest_image(
    image: FloatArray, low: FloatArray, high: FloatArray, fit_gains: bool
) -> tuple[FloatArray, float]:
    """Clip `image` to the bounds, after each row of them is scaled to its brightness.

    A rolling shutter under a flickering lamp gives each row its own gain. The gain is a median, so that it
    ignores moving objects. Also returns the mean of (gain − 1)/(gain + 1).
    """
    rows, columns = image.shape
    result, ratios = np.empty((rows, columns), np.float32), np.empty(columns, np.float32)
    gain_change = 0.0
    for y in range(rows):
        gain = 1.0
        if fit_gains:
            for x in range(0, columns, LANES):
                middle = (load(low, (y, x)) + load(high, (y, x))) * 0.5
                store(ratios, (x,), (load(image, (y, x)) + _DARK_LEVEL) / (middle + _DARK_LEVEL))
            gain = bisect_median(ratios, 1.0, _MAX_GAIN_CHANGE)
        gain_change += (gain - 1) / (gain + 1) / rows
        for x in range(0, columns, LANES):
            lower, upper = load(low, (y, x)) * gain, load(high, (y, x)) * gain
            store(result, (y, x), minimum(maximum(load(image, (y, x)), lower), upper))
    return result, gain_change


@kernel
def _compute_edge_change(
    image: FloatArray,
    previous_image: FloatArray,
    tolerance: float,
    max_noise: float,
    gain_change: float,
    is_first: bool,
) -> tuple[FloatArray, float]:
    """Return min(|∇I|, |∇I − gain·∇previous|) − tolerance·|∇²I|, and the threshold for a moving edge.

    The gain is local, so shadows don't count. A change of the whole view raises the threshold.
    """
    rows, columns = image.shape
    result = np.empty((rows, columns), np.float32)
    column_changes, column_counts = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    total_change = total_gain = valid_count = splat(0)
    for x in range(0, columns, LANES):
        store(result, (0, x), splat(0))
        store(result, (rows - 1, x), splat(0))
    for y in range(1, rows - 1):
        for x in range(0, columns, LANES):
            center, left, right = load(image, (y, x)), load(image, (y, x - 1)), load(image, (y, x + 1))
            above, below = load(image, (y - 1, x)), load(image, (y + 1, x))
            current, previous = center + _GAIN_OFFSET, load(previous_image, (y, x)) + _GAIN_OFFSET
            gain, dx, dy = current / previous, right - left, below - above
            previous_dx = load(previous_image, (y, x + 1)) - load(previous_image, (y, x - 1))
            previous_dy = load(previous_image, (y + 1, x)) - load(previous_image, (y - 1, x))
            difference = absolute(dx - gain * previous_dx) + absolute(dy - gain * previous_dy)
            gradient = absolute(dx) + absolute(dy)
            change = minimum(gradient, difference)
            curvature = absolute(left + right - center * 2.0) + absolute(above + below - center * 2.0)
            store(result, (y, x), change - curvature * tolerance - gradient * 0.2)
            is_valid = change < splat(np.inf)
            store(
                column_changes,
                (x,),
                load(column_changes, (x,)) + where(is_valid, minimum(change, max_noise), 0.0),
            )
            total_gain += where(is_valid, (current - previous) / (current + previous), 0.0)
            store(column_counts, (x,), load(column_counts, (x,)) + where(is_valid, 1.0, 0.0))
    for x in range(0, columns, LANES):
        changes, counts = load(column_changes, (x,)), load(column_counts, (x,))
        total_change, valid_count = total_change + changes, valid_count + counts
        store(column_changes, (x,), changes / counts)
    # Highlights and shadows gain texture when a light is switched.
    lighting_change = (gain_change + reduce_sum(total_gain) / (reduce_sum(valid_count) + 1)) / 0.1
    mean_change = reduce_sum(total_change) / (reduce_sum(valid_count) + 1)
    if is_first:
        median_change = bisect_median(column_changes, mean_change, mean_change)
        mean_change = min(mean_change, _MAX_MEAN_PER_MEDIAN * median_change)
    lighting_margin = lighting_change * lighting_change * _FULL_CONTRAST
    return result, _MIN_CHANGE + _MEAN_CHANGE_FACTOR * mean_change + lighting_margin

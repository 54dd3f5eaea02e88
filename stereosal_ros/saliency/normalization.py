"""Normalization operators, which weight a map with one peak above a map with many."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import LEFT_PADDING, PyramidLayout
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    iota,
    load,
    load_broadcast,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    splat,
    where,
)


def normalize_min_max(image: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """Scale `image` to [0, 1]. A constant image gives zeros."""
    low, high = image.min(), image.max()
    out = np.subtract(image, low, out=out)
    return np.divide(out, high - low, out=out) if high > low else out


def normalize_by_peaks(image: FloatArray) -> FloatArray:
    """Apply the published operator N to `image`."""
    layout = PyramidLayout.from_shapes([(image.shape[0], image.shape[1])])
    plane = layout.allocate_planes()
    rectified = np.maximum(image, 0, out=layout.get_level(plane, 0))
    low, high, _ = compute_level_range(plane, layout, 0)
    gain = compute_peak_gain(plane, layout, 0, low, high)
    return (rectified - np.float32(low)) * np.float32(gain)


@kernel
def compute_level_range(plane: FloatArray, layout: PyramidLayout, level: int) -> tuple[float, float, float]:
    """Return the minimum, the maximum and the smallest magnitude of one pyramid level."""
    top, height, width = layout.levels[level]
    low = high = first = load_broadcast(plane, (top, LEFT_PADDING))
    min_magnitude = absolute(first)
    for y in range(top, top + height):
        for x in range(0, width, LANES):
            values = where(iota() < width - x, load(plane, (y, LEFT_PADDING + x)), first)
            low, high = minimum(low, values), maximum(high, values)
            min_magnitude = minimum(min_magnitude, absolute(values))
    return reduce_min(low), reduce_max(high), reduce_min(min_magnitude)


@kernel
def compute_peak_gain(plane: FloatArray, layout: PyramidLayout, level: int, low: float, high: float) -> float:
    """Return the gain in the published N(a) = gain·(a − `low`), for a level's magnitude a in [`low`, `high`].

    N scales to [0, 10] and multiplies by (10 − the mean of the local maxima ≥ 1)², or by 100 for a single
    maximum.
    """
    if high <= low:
        return 0.0
    top, height, width = layout.levels[level]
    threshold, end = low + (high - low) / 10, LEFT_PADDING + width - 1
    peak_count = peak_sum = 0.0
    for y in range(top + 1, top + height - 1):
        row_peak_count = row_peak_sum = splat(0)
        for x in range(LEFT_PADDING + 1, end, LANES):
            center = absolute(load(plane, (y, x)))
            horizontal_max = maximum(absolute(load(plane, (y, x - 1))), absolute(load(plane, (y, x + 1))))
            vertical_max = maximum(absolute(load(plane, (y - 1, x))), absolute(load(plane, (y + 1, x))))
            is_peak = (center >= maximum(maximum(horizontal_max, vertical_max), threshold)) & (
                iota() < end - x
            )
            row_peak_count += where(is_peak, 1, 0)
            row_peak_sum += where(is_peak, center - low, 0)
        peak_count, peak_sum = peak_count + reduce_sum(row_peak_count), peak_sum + reduce_sum(row_peak_sum)
    scale = 10 / (high - low)
    if peak_count <= 1:
        return scale * (100 if peak_count else 1)
    difference = 10 - scale * peak_sum / peak_count
    return scale * difference * difference

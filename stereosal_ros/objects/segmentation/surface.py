"""Prepares a disparity map for segmentation: parallax, its noise, and holes filled by color."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask, find_nonzero
from stereosal_ros.kernels.simd import LANES, load, load_scalar, maximum, store, store_scalar, where
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE

#: A hole is filled along paths whose summed color steps, plus a cost for each cell, are below the maximum.
_CELL_COST, _MAX_PATH_COST = 0.01, 0.3
#: A hole beside a nearer surface is probably occluded by it: their parallax ratio, and the extra cost.
_OCCLUDER_RATIO, _OCCLUDER_COST = 1.1, 0.05


@kernel
def compute_parallax(
    disparity: FloatArray, confidence: FloatArray, disparity_at_infinity: float
) -> FloatArray:
    """Return the parallax: NaN in holes, and positive elsewhere."""
    rows, columns = disparity.shape
    parallax = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for start in range(0, columns, LANES):
            index = y, min(start, columns - LANES)
            values = maximum(load(disparity, index) - disparity_at_infinity, 1e-3)
            store(parallax, index, where(load(confidence, index) >= MIN_CONFIDENCE, values, np.nan))
    return parallax


@kernel
def estimate_noise_sigma(parallax: FloatArray, min_sigma: float) -> float:
    """Return the standard deviation of the noise, from the median of second differences along rows."""
    rows, columns = parallax.shape
    histogram, bins_per_octave, count = np.zeros(64, np.int64), 6, 0
    for y in range(1, rows, 5):
        for x in range(3, columns - 3, 5):
            difference = abs(parallax[y, x - 3] + parallax[y, x + 3] - 2 * parallax[y, x])
            if not np.isnan(difference):
                sigma = max(difference / (0.6745 * np.sqrt(6)), min_sigma)
                histogram[min(int(bins_per_octave * np.log2(np.float32(sigma / min_sigma))), 63)] += 1
                count += 1
    remaining, index = count / 2, 0
    while histogram[index] < remaining:
        remaining, index = remaining - histogram[index], index + 1
    return float(min_sigma * 2 ** ((index + remaining / max(histogram[index], 1)) / bins_per_octave))


@kernel
def fill_holes_by_color(
    measured: FloatArray,
    is_background: ByteMask,
    color_steps: FloatArray,
    disparity: FloatArray,
    disparity_at_infinity: float,
) -> FloatArray:
    """Return the `measured` parallax, with holes filled from the geodesically nearest measured cell.

    `is_background` is filled in place. A plain object matches only along its outline, and an occluded cell
    has the color of the background. In `disparity`, each hole has the farther of its two ends in the row.
    """
    (rows, columns), size = measured.shape, measured.size
    parallax = np.empty((rows, columns), np.float32)
    sources, values, flags, row_fill = (
        measured.ravel(),
        parallax.ravel(),
        is_background.ravel(),
        disparity.ravel(),
    )
    costs, is_hole, steps = np.empty(size, np.float32), np.empty(size, np.uint8), color_steps.ravel()
    for start in range(0, size, LANES):
        index = (min(start, size - LANES),)
        lanes = load(sources, index)
        store(values, index, lanes)
        store(costs, index, where(lanes > 0, 0, _MAX_PATH_COST))
        store(is_hole, index, where(lanes > 0, 0, 1))
    holes, infinity = find_nonzero(is_hole), np.float32(disparity_at_infinity)
    for direction in (-1, 1):
        for position in range(len(holes)):
            cell = np.int64(load_scalar(holes, (position if direction < 0 else len(holes) - 1 - position,)))
            occluder_parallax = np.float32(_OCCLUDER_RATIO) * (row_fill[cell] - infinity)
            best_cost, source = costs[cell], cell
            for axis in range(2):
                neighbor = cell + direction * (columns if axis else 1)
                neighbor = neighbor if 0 <= neighbor < size else cell
                is_occluder = load_scalar(values, (neighbor,)) > occluder_parallax
                cost = load_scalar(steps, (axis * size + min(cell, neighbor),)) + np.float32(_CELL_COST)
                cost += np.float32(_OCCLUDER_COST) * np.float32(is_occluder) + load_scalar(costs, (neighbor,))
                source += (neighbor - source) * (cost < best_cost)
                best_cost = cost if cost < best_cost else best_cost
            costs[cell] = best_cost
            store_scalar(values, (cell,), load_scalar(values, (source,)))
            store_scalar(flags, (cell,), load_scalar(flags, (source,)))
    return parallax

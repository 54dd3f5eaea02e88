"""Upsamples a model's results to the input's resolution."""

from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.buffers import allocate_pooled
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.linear_upsampling import upsample_linear
from stereosal_ros.kernels.resample import resize
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.saliency.base import SaliencyOutput
from stereosal_ros.saliency.normalization import normalize_min_max
from stereosal_ros.stereo.disparity_map import DisparityMap

#: A steeper change, in pixels of disparity per pixel, is a depth edge.
_MAX_DISPARITY_GRADIENT = 0.75
#: In pixels. A smaller map is written in less time than a thread takes to wake.
_MIN_PARALLEL_AREA = 800_000


def upsample_saliency(output: SaliencyOutput) -> FloatArray:
    """Return the saliency map, normalized to [0, 1]."""
    return upsample_map(normalize_min_max(output.saliency), output.shape)


def compute_bands(
    output: SaliencyOutput, disparity_map: DisparityMap, zero_disparity: float, halfwidth: float
) -> tuple[FloatArray, ...]:
    """Return near, zero and far: a model's own, each normalized, or coarse probabilities that sum to 1."""
    if output.bands is not None:
        return tuple(normalize_min_max(band) for band in output.bands)
    # Integer disparities up to the half-width are inside the zero band, so its edge is half a pixel further.
    blur = 0.25 * output.shape[1] / disparity_map.disparity.shape[1]
    return tuple(
        _compute_band_probabilities(
            disparity_map.disparity, disparity_map.confidence, zero_disparity, halfwidth + 0.5, blur
        )
    )


def upsample_bands(bands: tuple[FloatArray, ...], shape: Shape, threads: int) -> tuple[FloatArray, ...]:
    if bands[0].shape == shape:
        return bands
    threads = threads if shape[0] * shape[1] >= _MIN_PARALLEL_AREA else 1
    return tuple(run_parallel([partial(upsample_map, band, shape) for band in bands], threads))


def upsample_disparity(disparity_map: DisparityMap, shape: Shape) -> FloatArray:
    """Return the disparity, NaN where unknown. Slanted surfaces are interpolated, and depth edges are not."""
    valid = np.where(disparity_map.valid_mask, disparity_map.disparity, np.float32(np.nan))
    upsampled = allocate_pooled(shape)
    _extrapolate_cells(valid, upsampled)
    return upsampled


@kernel
def _extrapolate_cells(cells: FloatArray, image: FloatArray) -> None:
    """Fill each cell's pixels with the plane through its value that has the slopes of its surface."""
    (row_count, column_count), (height, width) = cells.shape, image.shape
    max_slope = np.float32(_MAX_DISPARITY_GRADIENT * width / column_count)
    columns, offsets = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        columns[x] = (2 * x + 1) * column_count // (2 * width)
        offsets[x] = (x + 0.5) * column_count / width - 0.5 - columns[x]
    slopes, lines = np.empty((2, column_count), np.float32), np.empty((2, width), np.float32)
    row = -1
    for y in range(height):
        if row != (2 * y + 1) * row_count // (2 * height):
            row = (2 * y + 1) * row_count // (2 * height)
            above, below = max(row - 1, 0), min(row + 1, row_count - 1)
            for column in range(column_count):
                left, right = cells[row, max(column - 1, 0)], cells[row, min(column + 1, column_count - 1)]
                slopes[0, column] = _limit_slope(left, cells[row, column], right, max_slope)
                slopes[1, column] = _limit_slope(
                    cells[above, column], cells[row, column], cells[below, column], max_slope
                )
            for x in range(width):
                lines[0, x] = cells[row, columns[x]] + offsets[x] * slopes[0, columns[x]]
                lines[1, x] = slopes[1, columns[x]]
        offset = np.float32((y + 0.5) * row_count / height - 0.5 - row)
        for x in range(width):
            image[y, x] = lines[0, x] + offset * lines[1, x]


@kernel
def _limit_slope(before: np.float32, center: np.float32, after: np.float32, limit: np.float32) -> np.float32:
    """Return the minmod slope: 0 at a step, at an extremum, next to NaN, and above `limit`."""
    a, b = center - before, after - center
    slope = a if abs(a) < abs(b) else b
    return slope if (a * b > 0) & (abs(slope) < limit) else np.float32(0)


def upsample_nearest(grid: NDArray[Any], out: NDArray[Any]) -> NDArray[Any]:
    """Give each pixel of `out` the value of the cell that contains its center."""
    rows, columns = (
        (2 * np.arange(n) + 1) * m // (2 * n) for n, m in zip(out.shape, grid.shape, strict=True)
    )
    return grid.take(columns, axis=1).take(rows, axis=0, out=out, mode="clip")


def upsample_map(image: FloatArray, shape: Shape) -> FloatArray:
    """Interpolate a map in [0, 1] linearly."""
    if image.shape[0] > shape[0] or image.shape[1] > shape[1]:
        return np.minimum(resize(image, shape), 1)
    upsample_linear(image, upsampled := allocate_pooled(shape))
    return upsampled


def upsample_to_uint8(image: FloatArray, out: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Write `upsample_map`'s values into `out` as levels from 0 to 255, without a full-size float map."""
    if image.shape[0] >= out.shape[0] or image.shape[1] >= out.shape[1]:
        return cv2.convertScaleAbs(upsample_map(image, (len(out), out.shape[1])), out, alpha=255)
    upsample_linear(image * np.float32(255) + np.float32(0.5), out)  # The kernel's stores truncate.
    return out


@kernel
def _compute_band_probabilities(
    disparity: FloatArray, confidence: FloatArray, zero_disparity: float, halfwidth: float, blur: float
) -> FloatArray:
    """Return 3×h×w probabilities: a soft step at each edge of the band, and ⅓ each at low confidence."""
    result = np.empty((3, *disparity.shape), np.float32)
    one, half, third = np.float32(1), np.float32(0.5), np.float32(1 / 3)
    near_edge = np.float32(zero_disparity + halfwidth)
    far_edge = np.float32(zero_disparity - halfwidth)
    sharpness = np.float32(1 / blur)
    for y in range(disparity.shape[0]):
        for x in range(disparity.shape[1]):
            nearer = (disparity[y, x] - near_edge) * sharpness
            farther = (far_edge - disparity[y, x]) * sharpness
            near = half + half * nearer / np.sqrt(one + nearer * nearer)
            far = half + half * farther / np.sqrt(one + farther * farther)
            weight = min(np.float32(0.4) + confidence[y, x], one)
            result[0, y, x] = max(third + weight * (near - third), np.float32(0))
            result[1, y, x] = max(third + weight * (one - near - far - third), np.float32(0))
            result[2, y, x] = max(third + weight * (far - third), np.float32(0))
    return result

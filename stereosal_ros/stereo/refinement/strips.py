"""Reads rectangles of an input view as float32 planes of luminance and chrominance."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.views import View
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    iota,
    load,
    load_interleaved,
    load_scalar,
    maximum,
    minimum,
    permute,
    reduce_sum,
    splat,
    store,
    store_scalar,
)

#: The RGB coefficients of each plane: luminance, and two color differences.
_PLANE_COEFFICIENTS = np.array([[0.25, 0.5, 0.25], [0.5, -0.5, 0], [0, -0.5, 0.5]], np.float32)
#: A downsampled row averages at most this many input rows, which bounds the cost at high resolutions.
_MAX_AVERAGED_ROWS = 2
_EXPOSURE_ROW_COUNT = 8
#: Uninitialized columns after the end of each row, so that vector loops need no remainder.
ROW_PADDING = 2 * LANES
_EMPTY_ARRAYS = [np.frombuffer(b"", dtype) for dtype in (np.uint8, np.uint16, np.float32)]


class FlatView(NamedTuple):
    """A view's values in one of three read-only arrays, so that the kernels compile once for all types."""

    uint8_values: NDArray[np.uint8]
    uint16_values: NDArray[np.uint16]
    float_values: FloatArray
    height: int
    width: int
    channel_count: int
    is_bgr: bool
    white_level: float


class PixelBuffer(NamedTuple):
    source: FlatView
    #: [plane, channel]: from pixel values to gray levels of 255.
    coefficients: FloatArray


def flatten_view(view: View) -> FlatView:
    is_bgr = view.pixels.strides[2] < 0  # bgr[..., ::-1] needs no copy.
    values = (view.pixels[..., ::-1] if is_bgr else view.pixels).ravel()
    values.flags.writeable = False
    arrays: list[Any] = [values if values.dtype == empty.dtype else empty for empty in _EMPTY_ARRAYS]
    height, width, channel_count = view.pixels.shape
    return FlatView(
        arrays[0], arrays[1], arrays[2], height, width, channel_count, is_bgr, float(view.white_level)
    )


@kernel
def create_pixel_buffers(reference: FlatView, other: FlatView) -> tuple[PixelBuffer, PixelBuffer]:
    """Return both views, with `other` scaled to the mean of `reference` in each channel."""
    is_color = reference.channel_count == other.channel_count == 3
    means, other_means = _compute_channel_means(reference), _compute_channel_means(other)
    coefficients = np.zeros((2, 3 if is_color else 1, 3), np.float32)
    luminance_gain = (means[0] + 2 * means[1] + means[2]) / (
        other_means[0] + 2 * other_means[1] + other_means[2]
    )
    for channel in range(3):
        gain = means[channel] / other_means[channel] if is_color else luminance_gain
        for plane in range(coefficients.shape[1]):
            coefficient = _PLANE_COEFFICIENTS[plane, channel] * 255 / reference.white_level
            coefficients[0, plane, _get_channel_offset(reference, channel)] += coefficient
            coefficients[1, plane, _get_channel_offset(other, channel)] += coefficient * gain
    return PixelBuffer(reference, coefficients[0]), PixelBuffer(other, coefficients[1])


@kernel
def _get_channel_offset(view: FlatView, rgb_channel: int) -> int:
    return min(2 - rgb_channel if view.is_bgr else rgb_channel, view.channel_count - 1)


@kernel
def _compute_channel_means(view: FlatView) -> NDArray[np.float64]:
    """Return the positive RGB means in pixel values. Whole rows show nearly the same scene in both views."""
    means, width = np.zeros(3, np.float64), view.width // LANES * LANES
    identity = np.zeros((3, 3), np.float32)
    for channel in range(3):
        identity[channel, _get_channel_offset(view, channel)] = 1
    for row in range(_EXPOSURE_ROW_COUNT):
        y = (2 * row + 1) * view.height // (2 * _EXPOSURE_ROW_COUNT)
        strip = read_strip(PixelBuffer(view, identity), 3, 0, y, 0, 0, width - 1, 1)
        for channel in range(3):
            total = splat(1e-3 * view.white_level)
            for x in range(0, width, LANES):
                total += load(strip, (channel, 0, x))
            means[channel] += reduce_sum(total) / (width * _EXPOSURE_ROW_COUNT)
    return means


@kernel
def read_strip(
    pixels: PixelBuffer, plane_count: int, u: int, v: int, radius: int, left: int, right: int, scale: int
) -> FloatArray:
    """Return [plane, row, column]: rows ±`radius` and columns `left` to `right` around pixel (u, v).

    Rows and columns count cells of `scale`² pixels. The view's border is replicated.
    """
    view, averaged_count = pixels.source, min(scale, _MAX_AVERAGED_ROWS)
    rows = np.empty((2 * radius + 1) * averaged_count, np.int64)
    for row in range(2 * radius + 1):
        for index in range(averaged_count):
            y = v + (row - radius) * scale - scale // 2 + (2 * index + 1) * scale // (2 * averaged_count)
            rows[row * averaged_count + index] = min(max(y, 0), view.height - 1)
    planes = np.empty((plane_count, len(rows), (right - left + 1) * scale + ROW_PADDING), np.float32)
    origin = u + left * scale - scale // 2
    if len(view.uint8_values):
        _convert_rows(view.uint8_values, pixels, rows, origin, planes)
    elif len(view.uint16_values):
        _convert_rows(view.uint16_values, pixels, rows, origin, planes)
    else:
        _convert_rows(view.float_values, pixels, rows, origin, planes)
    return planes if scale == 1 else _average_cells(planes, averaged_count, scale)


@kernel
def _convert_rows(
    values: NDArray[Any], pixels: PixelBuffer, rows: NDArray[np.int64], origin: int, planes: FloatArray
) -> None:
    """Fill `planes` from column `origin`. Rows are the inner loop, so that their cache misses overlap."""
    width, coefficients = pixels.source.width, pixels.coefficients
    luminance = coefficients[0, 0], coefficients[0, 1], coefficients[0, 2]
    for x in range(0, planes.shape[2] - ROW_PADDING, LANES):
        column = min(max(origin + x, 0), width - LANES)
        for row in range(len(rows)):
            if pixels.source.channel_count == 1:
                first = second = third = load(values, (rows[row] * width + column,))
            else:
                first, second, third = load_interleaved(values, (3 * (rows[row] * width + column),))
            store(planes, (0, row, x), first * luminance[0] + second * luminance[1] + third * luminance[2])
            for plane in range(1, len(planes)):
                total = first * coefficients[plane, 0] + second * coefficients[plane, 1]
                store(planes, (plane, row, x), total + third * coefficients[plane, 2])
        order = minimum(maximum(iota() + (origin + x - column), 0), LANES - 1)
        for row in range(len(planes) * len(rows) if column != origin + x else 0):
            store(planes, (0, row, x), permute(load(planes, (0, row, x)), order))


@kernel
def _average_cells(planes: FloatArray, cell_height: int, cell_width: int) -> FloatArray:
    row_count, column_count = planes.shape[1] // cell_height, (planes.shape[2] - ROW_PADDING) // cell_width
    strip = np.empty((len(planes), row_count, column_count + ROW_PADDING), np.float32)
    sums = np.empty(planes.shape[2], np.float32)
    for plane in range(len(planes)):
        for row in range(row_count):
            for x in range(0, column_count * cell_width, LANES):
                total = splat(0)
                for dy in range(cell_height):
                    for dx in range(min(cell_width, planes.shape[2] - LANES - x)):
                        total += load(planes, (plane, row * cell_height + dy, x + dx))
                store(sums, (x,), total * (1 / (cell_height * cell_width)))
            for x in range(column_count):
                store_scalar(strip, (plane, row, x), load_scalar(sums, (x * cell_width,)))
    return strip

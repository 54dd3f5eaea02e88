"""The distinctness of each position in color: its self-information in the image's color histogram."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    allocate_registers,
    iota,
    load,
    load_scalar,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    store_scalar,
    where,
)
from stereosal_ros.saliency.live.planes import measure_plane

#: Bins per unit of intensity, red − green and blue − yellow, and the bin count of each axis.
_BINS_PER_UNIT, _BIN_COUNT = (14.0, 24.0, 16.0), 20
#: The offsets of the eight bins around a color.
_CORNER_OFFSETS = np.arange(_BIN_COUNT**3).reshape(3 * [_BIN_COUNT])[:2, :2, :2].ravel()
_CORNER_COUNT = 8
#: Adding and subtracting this rounds a float32 to an integer.
_ROUNDING_OFFSET = 1.5 * 2**23


def allocate_histogram() -> FloatArray:
    return np.zeros(_BIN_COUNT**3 + LANES, np.float32)


@kernel
def compute_color_information(
    planes: FloatArray, rgb: int, output: int, height: int, width: int, histogram: FloatArray
) -> None:
    """Write log²(count / largest count) of each pixel's color to plane `output`, with trilinear binning."""
    for index in range(0, _BIN_COUNT**3, LANES):
        store(histogram, (index,), splat(0))
    corners = allocate_registers()
    for is_lookup in range(2):
        for y in range(height):
            for x in range(0, width, LANES):
                _locate_bins(planes, rgb, y, x, corners)
                store(planes, (output, y, x), splat(0))
                for lane in range(min(LANES, width - x)):
                    first_bin, count = np.int32(load_scalar(corners, (_CORNER_COUNT, lane))), np.float32(0)
                    for corner in range(_CORNER_COUNT):
                        position, weight = (
                            (first_bin + _CORNER_OFFSETS[corner],),
                            load_scalar(corners, (corner, lane)),
                        )
                        if is_lookup:
                            count += weight * load_scalar(histogram, position)
                        else:
                            store_scalar(histogram, position, load_scalar(histogram, position) + weight)
                    store_scalar(planes, (output, y, x + lane), count)
    _, max_count = measure_plane(planes, output, height, width)
    for y in range(height):
        for x in range(0, width, LANES):
            # log r ≈ 32·(s − 1)/(s + 1) with s = r^(1/16), within 4% for r > 2e-5.
            root = sqrt(sqrt(sqrt(sqrt(load(planes, (output, y, x)) * (1 / max_count)))))
            information = where(iota() < width - x, 32 * (root - 1) / (root + 1), 0)
            store(planes, (output, y, x), information * information)


@kernel
def _locate_bins(planes: FloatArray, rgb: int, y: int, x: int, corners: FloatArray) -> None:
    """Write the eight weights of a vector of pixels to `corners`, followed by the index of the first bin."""
    red, green, blue = load(planes, (rgb, y, x)), load(planes, (rgb + 1, y, x)), load(planes, (rgb + 2, y, x))
    i, u = _split_position((red + green + blue) * (_BINS_PER_UNIT[0] / 3))
    j, v = _split_position((red - green) * _BINS_PER_UNIT[1] + _BIN_COUNT / 2)
    k, w = _split_position((blue - (red + green) * 0.5) * _BINS_PER_UNIT[2] + _BIN_COUNT / 2)
    for corner in range(_CORNER_COUNT):
        weight = (u if corner & 4 else 1 - u) * (v if corner & 2 else 1 - v) * (w if corner & 1 else 1 - w)
        store(corners, (corner, 0), weight)
    store(corners, (_CORNER_COUNT, 0), (i * _BIN_COUNT + j) * _BIN_COUNT + k)


@kernel
def _split_position(position: Any) -> tuple[Any, Any]:
    """Return the index of the bin below each position, and the fractional remainder."""
    position = minimum(maximum(position, 1e-3), _BIN_COUNT - 1.001)
    index = position - 0.5 + _ROUNDING_OFFSET - _ROUNDING_OFFSET
    return index, position - index

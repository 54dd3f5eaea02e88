"""The color of each cell of 2×2 working pixels."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    load,
    splat,
    store,
)

#: Chroma is divided by the intensity plus this offset, so that shading changes it little.
_INTENSITY_OFFSET = 0.5


@kernel
def compute_cell_colors(planes: FloatArray) -> FloatArray:
    """Convert C×h×w gray or RGB `planes` to 3×h×w intensity, red − green and yellow − blue. w ≥ 16."""
    channels, rows, columns = planes.shape
    colors = np.empty((3, rows, columns), np.float32)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            red, green = load(planes, (0, y, x)), load(planes, (1 % channels, y, x))
            blue = load(planes, (2 % channels, y, x))
            intensity = (red + green + blue) * (1 / 3)
            gain = splat(1) / (absolute(intensity) + _INTENSITY_OFFSET)
            store(colors, (0, y, x), intensity)
            store(colors, (1, y, x), (red - green) * gain)
            store(colors, (2, y, x), ((red + green) * 0.5 - blue) * gain)
    return colors


@kernel
def read_rgb(colors: FloatArray, y: int, x: int) -> tuple[float, float, float]:
    """Return the mean RGB of a cell of `compute_cell_colors`."""
    intensity = np.float64(colors[0, y, x])
    scale = abs(intensity) + _INTENSITY_OFFSET
    red_green, yellow_blue = scale * colors[1, y, x] * 0.5, scale * colors[2, y, x] * (1 / 3)
    return (
        intensity + yellow_blue + red_green,
        intensity + yellow_blue - red_green,
        intensity - 2 * yellow_blue,
    )

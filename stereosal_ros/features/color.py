"""Intensity and opponent colors."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, maximum, minimum, store, where


def compute_intensity(planes: FloatArray) -> FloatArray:
    """Return I = (r + g + b)/3 of C×H×W `planes`, or the only plane of a gray image."""
    return planes[0] if len(planes) == 1 else _average_three_planes(planes)


@kernel
def _average_three_planes(planes: FloatArray) -> FloatArray:
    _, height, width = planes.shape
    mean = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            mean[y, x] = (planes[0, y, x] + planes[1, y, x] + planes[2, y, x]) * np.float32(1 / 3)
    return mean


@kernel
def compute_opponent_colors(
    planes: FloatArray, gray: FloatArray, min_intensity: float, intensity_offset: float
) -> FloatArray:
    """Return the rectified R − G, G − R, B − Y and Y − B of rgb/(I + `intensity_offset`), as 4×H×W.

    `planes` is 3×H×W with W ≥ `LANES`, and `gray` is I. The result is 0 where I < `min_intensity`.
    """
    height, width = gray.shape
    colors = np.empty((4, height, width), np.float32)
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            intensity = load(gray, (y, x))
            gain = where(intensity >= min_intensity, 1 / (intensity + intensity_offset), 0)
            opponents = compute_opponent_lanes(
                load(planes, (0, y, x)), load(planes, (1, y, x)), load(planes, (2, y, x)), gain
            )
            for index in range(4):
                store(colors, (index, y, x), opponents[index])
    return colors


@kernel
def compute_opponent_lanes(r: Any, g: Any, b: Any, gain: Any) -> tuple[Any, Any, Any, Any]:
    """Return `gain` times the rectified R − G, G − R, B − Y and Y − B of a vector of pixels."""
    red_green = (maximum(r - (g + b) * 0.5, 0) - maximum(g - (r + b) * 0.5, 0)) * gain
    blue_yellow = (maximum(b - (r + g) * 0.5, 0) - maximum(minimum(r, g) - b, 0)) * gain
    return (
        maximum(red_green, 0),
        maximum(0 - red_green, 0),
        maximum(blue_yellow, 0),
        maximum(0 - blue_yellow, 0),
    )

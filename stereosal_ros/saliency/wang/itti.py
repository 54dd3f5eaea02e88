"""Itti, Koch and Niebur 1998. Pyramid levels are numbered as in the paper, with level 0 at about 640×480."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.color import compute_intensity, compute_opponent_colors
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import resize
from stereosal_ros.saliency.wang.image_ops import (
    apply_gaussian_blur,
    get_gaussian_kernel,
    get_image_shape,
    normalize_map,
)

Pyramid = dict[int, FloatArray]

_FINEST_LEVEL, _COARSEST_LEVEL, _SALIENCY_LEVEL = 2, 8, 4
_CENTER_SURROUND_LEVELS = [(center, center + delta) for center in (2, 3, 4) for delta in (3, 4)]
_ORIENTATIONS = np.radians([0, 45, 90, 135])
#: In pixels of each level.
_GABOR_WAVELENGTH, _GABOR_SIGMA = 4.0, 1.5
#: Hue is ignored below this fraction of the maximum intensity.
_MIN_RELATIVE_INTENSITY = 0.1
#: Local maxima below this value, in a map scaled to [0, 1], are ignored.
_MIN_PEAK_VALUE = 0.1


def compute_conspicuity_maps(planes: FloatArray) -> dict[str, FloatArray]:
    """Compute N(Ī), N(C̄) and N(Ō), whose mean is the saliency map.

    Args:
        planes: A C×H×W RGB or gray image in [0, 1], at level 2.

    Returns:
        The maps `intensity`, `color` and `orientation`, at level 4.
    """
    gray = compute_intensity(planes)
    intensity_pyramid = _build_pyramid(gray)
    color_pyramids = (
        [_build_pyramid(plane) for plane in _compute_color_features(planes, gray)] if len(planes) == 3 else []
    )
    energies = {level: _compute_gabor_energies(image) for level, image in intensity_pyramid.items()}
    orientation_pyramids = [
        {level: energies[level][index] for level in energies} for index in range(len(_ORIENTATIONS))
    ]
    # Coarse levels have Gabor energy everywhere, so an absolute difference would mark textureless regions.
    orientation_maps = [_sum_center_surround(pyramid, _rectify_half_wave) for pyramid in orientation_pyramids]
    zeros = np.zeros_like(intensity_pyramid[_SALIENCY_LEVEL])
    return {
        "intensity": normalize_feature_map(_sum_center_surround(intensity_pyramid)),
        "color": normalize_feature_map(sum(map(_sum_center_surround, color_pyramids), zeros)),
        "orientation": normalize_feature_map(sum(map(normalize_feature_map, orientation_maps), zeros)),
    }


def normalize_feature_map(feature_map: FloatArray) -> FloatArray:
    """Apply N: scale to [0, 1], then multiply by (1 − m̄)², where m̄ is the mean of the other local maxima."""
    feature_map = normalize_map(feature_map)
    return feature_map * np.float32((1 - _compute_mean_of_other_maxima(feature_map)) ** 2)


def _build_pyramid(finest_image: FloatArray) -> Pyramid:
    pyramid = {_FINEST_LEVEL: finest_image}
    for level in range(_FINEST_LEVEL, _COARSEST_LEVEL):
        height, width = pyramid[level].shape
        half_shape = (height + 1) // 2, (width + 1) // 2
        pyramid[level + 1] = resize(pyramid[level], half_shape, get_gaussian_kernel(0.5))
    return pyramid


def _compute_color_features(rgb: FloatArray, gray: FloatArray) -> FloatArray:
    """Return R − G and B − Y, with a separate plane for each sign.

    In the paper's single signed map, a red bar and green distractors have equal contrast on black.
    """
    return compute_opponent_colors(rgb, gray, _MIN_RELATIVE_INTENSITY * float(gray.max()), 1e-6)


def _compute_gabor_energies(image: FloatArray) -> list[FloatArray]:
    """Compute one level of Greenspan's oriented pyramid: the Laplacian times a complex carrier, blurred."""
    laplacian = image - apply_gaussian_blur(image, _GABOR_SIGMA)
    return [
        np.hypot(apply_gaussian_blur(real, _GABOR_SIGMA), apply_gaussian_blur(imaginary, _GABOR_SIGMA))
        for real, imaginary in laplacian * _get_carriers(get_image_shape(image))
    ]


@lru_cache(maxsize=32)
def _get_carriers(shape: Shape) -> FloatArray:
    """Return the cosine and sine carrier of each orientation, as 4×2×H×W."""
    y, x = np.indices(shape)
    phases = [
        (x * np.sin(theta) + y * np.cos(theta)) * 2 * np.pi / _GABOR_WAVELENGTH for theta in _ORIENTATIONS
    ]
    return np.array([(np.cos(phase), np.sin(phase)) for phase in phases], np.float32)


def _sum_center_surround(
    pyramid: Pyramid, rectifier: Callable[[FloatArray], FloatArray] = np.abs
) -> FloatArray:
    """Compute ⊕ N(rectifier(center ⊖ surround)) over the six pairs of levels."""
    total = np.zeros_like(pyramid[_SALIENCY_LEVEL])
    for center, surround in _CENTER_SURROUND_LEVELS:
        shape = get_image_shape(pyramid[center])
        feature_map = rectifier(pyramid[center] - resize(pyramid[surround], shape))
        total += resize(normalize_feature_map(feature_map * _get_border_taper(shape)), get_image_shape(total))
    return total


def _rectify_half_wave(difference: FloatArray) -> FloatArray:
    return np.maximum(difference, 0)


@lru_cache(maxsize=32)
def _get_border_taper(shape: Shape) -> FloatArray:
    """Return weights that attenuate the border, where half of the surround is outside the image.

    The taper spans 1/20 of the width, as in the toolbox that Wang et al. used.
    """
    taper_width = round(math.sqrt(shape[0] * shape[1] * 4 / 3) / 20) + 1
    vertical_taper, horizontal_taper = (
        np.minimum(np.arange(1, length + 1), np.arange(length, 0, -1)).clip(max=taper_width) / taper_width
        for length in shape
    )
    return np.outer(vertical_taper, horizontal_taper).astype(np.float32)


@kernel
def _compute_mean_of_other_maxima(feature_map: FloatArray) -> float:
    """Return the mean of the local maxima other than the global one. A plateau counts once.

    `feature_map` is H×W, scaled to [0, 1].
    """
    height, width = feature_map.shape
    peak_sum, peak_count = 0.0, 0
    for y in range(height):
        for x in range(width):
            value = feature_map[y, x]
            if value < _MIN_PEAK_VALUE:
                continue
            is_peak = True
            for row in range(max(y - 1, 0), min(y + 2, height)):
                for column in range(max(x - 1, 0), min(x + 2, width)):
                    neighbor = feature_map[row, column]
                    is_preceding = row * width + column < y * width + x
                    is_peak &= neighbor < value if is_preceding else neighbor <= value
            if is_peak:
                peak_sum, peak_count = peak_sum + value, peak_count + 1
    return (peak_sum - 1) / (peak_count - 1) if peak_count > 1 else 0.0

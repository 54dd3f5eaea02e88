"""Gaussian filtering and normalization, shared by the 2D models and the depth features."""

import math
from functools import lru_cache

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.resample import InterpolationKernel, resize
from stereosal_ros.saliency.normalization import normalize_min_max

#: A smaller range of values is rounding error.
_MIN_VALUE_RANGE = 1e-5


def get_image_shape(image: FloatArray) -> Shape:
    """Return (height, width) of an H×W or C×H×W array."""
    return image.shape[-2], image.shape[-1]


@lru_cache(maxsize=32)
def get_gaussian_kernel(sigma: float) -> InterpolationKernel:
    """Return a Gaussian with a standard deviation of `sigma` pixels, truncated at 4σ."""
    return InterpolationKernel(lambda distance: np.exp(-0.5 * (distance / sigma) ** 2), math.ceil(4 * sigma))


def apply_gaussian_blur(image: FloatArray, sigma: float) -> FloatArray:
    """Blur an H×W image with reflected borders. `sigma` is in pixels."""
    return resize(image, get_image_shape(image), get_gaussian_kernel(sigma))


def normalize_map(image: FloatArray) -> FloatArray:
    """Scale `image` to [0, 1], or return zeros if it is constant up to rounding error."""
    return normalize_min_max(image) if np.ptp(image) > _MIN_VALUE_RANGE else np.zeros_like(image)

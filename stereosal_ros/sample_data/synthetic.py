"""Synthetic stereo pairs with known disparities, and sensor noise."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape

Image = NDArray[np.uint8]
Views = tuple[Image, Image]

VGA_SHAPE = (480, 640)


class HiddenDisc(NamedTuple):
    """A random-dot stereogram of a disc that neither view shows alone. All values are in pixels."""

    views: Views
    #: (u, v) in the left view.
    center: tuple[float, float]
    radius: float
    disparity: int


def create_disc_mask(
    center: tuple[float, float], radius: float, shape: Shape = VGA_SHAPE
) -> NDArray[np.bool_]:
    """Return the mask of the pixels within `radius` of `center`, which is (u, v)."""
    y, x = np.indices(shape)
    return np.hypot(x - center[0], y - center[1]) <= radius


def create_stereogram(disparity: NDArray[Any], seed: int = 0, dot_size: int = 2) -> Views:
    """Return a random-dot pair for the left view's `disparity`, which is rounded to whole pixels."""
    rng = np.random.default_rng(seed)
    height, width = disparity.shape
    left, occlusion_fill = (
        rng.integers(0, 2, (height // dot_size + 1, width // dot_size + 1), np.uint8)
        .repeat(dot_size, 0)
        .repeat(dot_size, 1)[:height, :width]
        * np.uint8(255)
        for _ in range(2)
    )
    return left, _warp_to_right_view(left, disparity, occlusion_fill)


def create_hidden_disc(seed: int, shape: Shape = VGA_SHAPE) -> HiddenDisc:
    """Return a stereogram of a disc with a random radius, position and disparity."""
    rng = np.random.default_rng(seed)
    height, width = shape
    radius = rng.uniform(0.04, 0.14) * width
    background_disparity = int(rng.integers(2, width // 20))
    disc_disparity = background_disparity + int(rng.integers(width // 128, width // 24))
    center = (
        rng.uniform(radius + disc_disparity + 10, width - radius - 10),
        rng.uniform(radius + 10, height - radius - 10),
    )
    disparity = np.where(create_disc_mask(center, radius, shape), disc_disparity, background_disparity)
    views = create_stereogram(disparity, seed, int(rng.integers(1, 4)))
    return HiddenDisc(views, center, radius, disc_disparity)


def create_discs_on_slope(disc_count: int = 8) -> tuple[Views, NDArray[np.float32]]:
    """Return the views and the left disparity of colored, textured discs in front of a slanted plane."""
    rng, (height, width), gray = np.random.default_rng(0), VGA_SHAPE, (120, 120, 120)
    left = create_texture(VGA_SHAPE, gray, rng)
    disparity = np.linspace(8, 40, height, dtype=np.float32).round()[:, None].repeat(width, axis=1)
    for disc_disparity in np.linspace(44, 80, disc_count).round():
        mask = create_disc_mask((rng.uniform(140, 580), rng.uniform(60, 420)), rng.uniform(25, 55))
        left[mask] = create_texture(VGA_SHAPE, rng.uniform(40, 215, 3), rng)[mask]
        disparity[mask] = disc_disparity
    return (left, _warp_to_right_view(left, disparity, create_texture(VGA_SHAPE, gray, rng))), disparity


def create_texture(shape: Shape, color: Any, rng: np.random.Generator) -> Image:
    """Return an RGB `color` plus low-pass noise with a standard deviation of 25 gray levels."""
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), 1.5)
    return np.clip(color + 25 / noise.std() * noise[..., None], 0, 255).astype(np.uint8)


def add_gaussian_noise(image: NDArray[Any], rng: np.random.Generator, sigma: float = 2.0) -> Image:
    """Return an 8-bit copy of `image` with noise of `sigma` gray levels."""
    noise = sigma * rng.standard_normal(image.shape, np.float32)
    return np.clip(np.rint(image + noise), 0, 255).astype(np.uint8)


def _warp_to_right_view(left: Image, disparity: NDArray[Any], occlusion_fill: Image) -> Image:
    """Right pixels that no left pixel maps to are taken from `occlusion_fill`."""
    right, shifts = occlusion_fill.copy(), np.rint(disparity).astype(int)
    for shift in np.unique(shifts):  # Nearer surfaces are drawn last.
        y, x = np.nonzero(shifts == shift)
        is_inside = (x >= shift) & (x - shift < left.shape[1])
        right[y[is_inside], x[is_inside] - shift] = left[y[is_inside], x[is_inside]]
    return right

"""The synthetic stimuli of Wang et al. (Figure 2): black discs on a circle, in front of white noise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import SettingsError
from stereosal_ros.saliency.wang.curve import Curve
from stereosal_ros.saliency.wang.depth import (
    compute_difference_of_gaussians,
    compute_perceived_depth,
    compute_screen_disparity,
    get_center_sigma,
)
from stereosal_ros.saliency.wang.image_ops import get_image_shape
from stereosal_ros.saliency.wang.settings import WangSettings

#: In meters in front of the screen. The first is the background's.
_PLANE_DEPTHS = np.linspace(-0.2, 0.2, 9)
# The paper varies the next three parameters, but does not give their ranges.
_DISC_COUNT_RANGE = (5, 9)
#: As a fraction of the image's shorter side.
_CIRCLE_RADIUS_RANGE = (0.2, 0.33)
#: As a fraction of the distance between adjacent discs.
_DISC_DIAMETER_RANGE = (0.4, 0.7)


@dataclass(frozen=True)
class DiscScene:
    """A gray stereo pair with its true disparity."""

    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    #: Of the left view, in whole pixels; 0 is the screen plane.
    disparity: FloatArray


def create_disc_scene(shape: Shape, settings: WangSettings, rng: np.random.Generator) -> DiscScene:
    """Render a random scene of `shape` (height, width). Errors are those of `compute_plane_disparities`."""
    height, width = shape
    plane_disparities = compute_plane_disparities(width, settings)
    background_disparity = plane_disparities[0]
    noise = rng.integers(0, 256, (height, width - background_disparity), np.uint8)
    left, right = noise[:, -background_disparity:].copy(), noise[:, :width].copy()
    disparity = np.full(shape, background_disparity, np.float32)

    disc_count = rng.integers(*_DISC_COUNT_RANGE, endpoint=True)
    circle_radius = rng.uniform(*_CIRCLE_RADIUS_RANGE) * min(shape)
    disc_radius = rng.uniform(*_DISC_DIAMETER_RANGE) * circle_radius * np.sin(np.pi / disc_count)
    angles = 2 * np.pi * (np.arange(disc_count) + rng.random()) / disc_count
    disc_disparities = rng.choice(plane_disparities, disc_count, replace=False)
    # Nearer discs are drawn last.
    for disc_disparity, angle in sorted(zip(disc_disparities, angles, strict=True)):
        # The circle is centered in the cyclopean view, so each view is shifted by half the disparity.
        x = (width + disc_disparity) / 2 + circle_radius * np.cos(angle)
        y = height / 2 + circle_radius * np.sin(angle)
        left_mask = _create_disc_mask(shape, x, y, disc_radius)
        left[left_mask], disparity[left_mask] = 0, disc_disparity
        right[_create_disc_mask(shape, x - disc_disparity, y, disc_radius)] = 0
    return DiscScene(left, right, disparity)


def simulate_gaze(
    disparity: FloatArray, curve: Curve, settings: WangSettings, fixation_count: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], ...]:
    """Sample fixations with a probability proportional to `curve` at each pixel's depth contrast.

    Returns:
        The rows and the columns of the fixations.

    Raises:
        SettingsError: `curve` is 0 at every pixel.
    """
    width = disparity.shape[1]
    depth = compute_perceived_depth(disparity, width, settings)
    contrast = compute_difference_of_gaussians(depth, get_center_sigma(width, settings))
    cumulative_weights = np.cumsum(curve(contrast), dtype=np.float64)
    if not cumulative_weights[-1]:
        raise SettingsError("wang_curve is 0 at every pixel of a scene, so no fixations can be sampled")
    pixel_indices = cumulative_weights.searchsorted(rng.random(fixation_count) * cumulative_weights[-1])
    return np.unravel_index(pixel_indices, get_image_shape(disparity))


def compute_plane_disparities(width: int, settings: WangSettings) -> NDArray[np.int64]:
    """Return the disparity of each depth plane in whole pixels, from the farthest to the nearest.

    Raises:
        SettingsError: The viewing geometry cannot display the planes at an image width of `width` pixels.
    """
    max_depth = _PLANE_DEPTHS[-1]
    if settings.screen_distance < 2 * max_depth:
        raise SettingsError(
            f"screen_distance={settings.screen_distance:g} must be at least {2 * max_depth:g}, because the "
            f"nearest disc is {max_depth:g} m in front of the screen"
        )
    exact_disparities = compute_screen_disparity(_PLANE_DEPTHS.astype(np.float32), width, settings)
    disparities = np.rint(exact_disparities).astype(np.int64)
    if not np.diff(disparities).all():
        raise SettingsError(
            f"at a width of {width} pixels and screen_width={settings.screen_width:g}, two depth planes "
            "have the same disparity: increase --width"
        )
    if disparities[-1] > width / 4:
        raise SettingsError(
            f"screen_width={settings.screen_width:g} is too small: a disc {max_depth:g} m in front of the "
            f"screen has a disparity of {disparities[-1]} pixels, more than a quarter of the width {width}"
        )
    return disparities


def _create_disc_mask(shape: Shape, x: float, y: float, radius: float) -> NDArray[np.bool_]:
    half_chord = np.sqrt(np.maximum(radius**2 - (np.arange(shape[0]) + 0.5 - y) ** 2, 0))
    return np.abs(np.arange(shape[1]) + 0.5 - x) < half_chord[:, None]

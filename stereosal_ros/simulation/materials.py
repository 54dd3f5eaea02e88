"""Surface colors and procedural textures. Textures are attached to surfaces, so all views agree."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.common.arrays import FloatArray

#: Tile sides in texels. The noise tile is large so that it does not repeat within a disparity search range.
_NOISE_TILE_SIDE, _PATTERN_TILE_SIDE = 1024, 256
#: The noise has equal energy in each octave up to this wavelength, in texels.
_MAX_NOISE_WAVELENGTH = 64
#: The noise tile's range of 0 to 1 spans this many standard deviations on each side of the mean.
_NOISE_SIGMA_RANGE = 3.0


class Tile:
    """A square, repeating RGB texture with its mipmap.

    Attributes:
        side: The side in texels, a power of two.
        texels: (N, 3) uint8: the rows of each level, from full resolution to 1×1.
    """

    def __init__(self, image: NDArray[Any]) -> None:
        """Build the mipmap of a gray or RGB `image` with values from 0 to 1."""
        self.side = len(image)
        levels = [np.clip(image, 0, 1)]
        while len(levels[-1]) > 1:
            levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        texels = np.concatenate([level.reshape(len(level) ** 2, -1) for level in levels])
        self.texels: NDArray[np.uint8] = np.broadcast_to(
            np.rint(255 * texels).astype(np.uint8), (len(texels), 3)
        )


@dataclass(frozen=True, eq=False)
class Material:
    """The color at a texel is `color + texel * color_range`, per channel and with texels from 0 to 1.

    Colors are RGB or gray, and 255 saturates the sensor at a gain of 1.
    """

    color: ArrayLike
    color_range: ArrayLike = 0.0
    tile: Tile | None = None
    #: The tile's period on the surface, in meters.
    tile_size: float = 1.0
    #: The tile coordinates of the surface's center, in periods.
    tile_offset: tuple[float, float] = (0.5, 0.5)
    tile_angle: float = 0.0
    #: An emissive surface is not shaded.
    is_emissive: bool = False


def create_plain_material(color: ArrayLike) -> Material:
    """Return a material without texture."""
    return Material(color)


def create_emissive_material(color: ArrayLike = (700, 680, 600)) -> Material:
    """Return the material of a lamp or window. The default saturates all channels down to a gain of 0.43."""
    return Material(color, is_emissive=True)


def create_noise_material(
    color: ArrayLike, seed: int = 0, contrast: float = 0.2, texel_size: float = 0.003
) -> Material:
    """Return multi-scale noise, with wavelengths of 2 to 64 texels and a period of 1024.

    Args:
        color: The mean color.
        seed: Selects the pattern.
        contrast: The standard deviation as a fraction of `color`.
        texel_size: In meters. About one pixel's footprint at the viewing distance gives the finest texture.
    """
    offset_s, offset_t, turn_fraction = np.random.default_rng(seed).random(3)
    amplitude = _NOISE_SIGMA_RANGE * contrast * np.asarray(color, np.float64)
    return Material(
        np.asarray(color) - amplitude,
        2 * amplitude,
        _create_noise_tile(),
        _NOISE_TILE_SIDE * texel_size,
        (offset_s, offset_t),
        2 * np.pi * turn_fraction,
    )


def create_stripe_material(
    period: float, color: ArrayLike = 30, other_color: ArrayLike = 230, angle: float = 0
) -> Material:
    """Return stripes with a `period` in meters. They are vertical on an upright face at an `angle` of 0."""
    color_range = np.subtract(other_color, color, dtype=np.float64)
    return Material(color, color_range, _create_periodic_tile(False), period, tile_angle=angle)


def create_chessboard_material(
    period: float, color: ArrayLike = 30, other_color: ArrayLike = 230
) -> Material:
    """Return a chessboard whose `period`, in meters, spans two squares."""
    color_range = np.subtract(other_color, color, dtype=np.float64)
    return Material(color, color_range, _create_periodic_tile(True), period)


def create_poster_material(seed: int = 0, tile_size: float = 0.8, patch_count: int = 40) -> Material:
    """Return colored rectangles and discs with fine noise, which repeat every `tile_size` meters."""
    rng, side = np.random.default_rng(seed), _PATTERN_TILE_SIDE
    image = np.full((side, side, 3), rng.integers(120, 240, 3), np.uint8)
    for radius in np.geomspace(side / 4, side / 40, patch_count):
        center, color = rng.integers(0, side, 2), rng.integers(20, 245, 3).tolist()
        if rng.random() < 0.4:
            cv2.circle(image, center.tolist(), round(0.7 * radius), color, cv2.FILLED, cv2.LINE_AA)
        else:
            half_size = np.rint(radius * rng.uniform(0.3, 1, 2)).astype(int)
            cv2.rectangle(
                image, (center - half_size).tolist(), (center + half_size).tolist(), color, cv2.FILLED
            )
    noise_gain = 1 + 0.05 * _generate_noise(side, rng)
    return Material(0, 255, Tile(image * noise_gain[..., None] / np.float32(255)), tile_size)


def _generate_noise(side: int, rng: np.random.Generator) -> FloatArray:
    """Return periodic 1/f noise with zero mean and unit variance."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.exp(2j * np.pi * rng.random(frequency.shape)) / np.maximum(
        frequency, 1 / _MAX_NOISE_WAVELENGTH
    )
    spectrum[0, 0] = 0
    noise = np.fft.irfft2(spectrum)
    return (noise / noise.std()).astype(np.float32)


@cache
def _create_noise_tile() -> Tile:
    noise = _generate_noise(_NOISE_TILE_SIDE, np.random.default_rng(0))
    return Tile(0.5 + noise / np.float32(2 * _NOISE_SIGMA_RANGE))


@cache
def _create_periodic_tile(is_chessboard: bool) -> Tile:
    is_lower_half, is_right_half = np.indices((_PATTERN_TILE_SIDE,) * 2) >= _PATTERN_TILE_SIDE // 2
    return Tile((is_right_half ^ (is_lower_half & is_chessboard)).astype(np.float32))

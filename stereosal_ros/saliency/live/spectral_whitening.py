"""The distinctness of each position in the image's spectrum: the energy of the whitened image."""

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    iota,
    load,
    load_scalar,
    permute,
    select_even_lanes,
    select_odd_lanes,
    splat,
    sqrt,
    store,
    store_scalar,
    where,
)

#: Sensor noise, as a fraction of the white level.
_NOISE_LEVEL = 0.002
#: The smallest number of pixels over which the image's opposite borders are blended.
_MIN_PADDING = 6


class SpectralWhitener:
    """Divides each Fourier coefficient of an image of twice `shape` by the mean amplitude of its neighbors.

    Hou and Zhang's mean of logarithms would keep the sharp peaks of a regular grid, and so mask the one item
    that differs.
    """

    def __init__(self, shape: Shape) -> None:
        height, width = (cv2.getOptimalDFTSize(2 * length + _MIN_PADDING) for length in shape)
        self._image = np.zeros((height, width), np.float32)
        self._spectrum = np.zeros((height, width, 2), np.float32)
        self._amplitudes = np.zeros((height, width + 2 * LANES), np.float32)

    def whiten_image(self, gray: FloatArray) -> FloatArray:
        """Return the whitened image, padded at the bottom and the right. The next call overwrites it."""
        _extend_periodically(gray, self._image)
        cv2.dft(self._image, self._spectrum, cv2.DFT_COMPLEX_OUTPUT)
        _whiten_spectrum(self._spectrum, self._amplitudes)
        return cv2.idft(self._spectrum, self._image, cv2.DFT_REAL_OUTPUT)


@kernel
def pool_energy(whitened: FloatArray, planes: FloatArray, output: int, height: int, width: int) -> None:
    """Write the mean square of each 2×2 pixels of `whitened` to plane `output`."""
    for y in range(height):
        store(planes, (output, y, (width - 1) // LANES * LANES), splat(0))
        for start in range(0, width, LANES):
            x, energy = min(start, width - LANES), splat(0)
            for row in range(2 * y, 2 * y + 2):
                left, right = load(whitened, (row, 2 * x)), load(whitened, (row, 2 * x + LANES))
                left, right = left * left, right * right
                energy += select_even_lanes(left, right) + select_odd_lanes(left, right)
            store(planes, (output, y, x), energy * 0.25)


@kernel
def _extend_periodically(gray: FloatArray, image: FloatArray) -> None:
    """Copy `gray` to the larger `image`, and interpolate between its opposite borders in the remainder."""
    (height, width), (padded_height, padded_width) = gray.shape, image.shape
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            store(image, (y, x), load(gray, (y, x)))
        last = load_scalar(gray, (y, width - 1))
        slope = (load_scalar(gray, (y, 0)) - last) / (padded_width + 1 - width)
        for x in range(width, padded_width):
            store_scalar(image, (y, x), last + slope * (x + 1 - width))
    for y in range(height, padded_height):
        fraction = (y + 1 - height) / (padded_height + 1 - height)
        for start in range(0, padded_width, LANES):
            x = min(start, padded_width - LANES)
            store(
                image, (y, x), load(image, (height - 1, x)) * (1 - fraction) + load(image, (0, x)) * fraction
            )


@kernel
def _whiten_spectrum(spectrum: FloatArray, amplitudes: FloatArray) -> None:
    """Divide H×W×2 `spectrum` in place by its mean amplitude over 3×3 periodic neighbors, plus the noise.

    The mean is removed, and the result is scaled for an orthonormal inverse transform.
    """
    height, width, _ = spectrum.shape
    spectrum[0, 0, 0], scale = 0, np.sqrt(height * width)
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            left, right = load(spectrum, (y, x, 0)), load(spectrum, (y, x, LANES))
            left, right = left * left, right * right
            store(
                amplitudes, (y, x + 1), sqrt(select_even_lanes(left, right) + select_odd_lanes(left, right))
            )
        store_scalar(amplitudes, (y, 0), load_scalar(amplitudes, (y, width)))
        store_scalar(amplitudes, (y, width + 1), load_scalar(amplitudes, (y, 1)))
    for y in range(height):
        above, below = (y + height - 1) % height, (y + 1) % height
        for start in range(0, width, LANES):
            x, total = min(start, width - LANES), splat(9 * _NOISE_LEVEL * scale)
            for offset in range(3):
                column = x + offset
                total += (
                    load(amplitudes, (above, column))
                    + load(amplitudes, (y, column))
                    + load(amplitudes, (below, column))
                )
            # The last vector overlaps the previous one, whose coefficients are already divided.
            gains = where(iota() < start - x, 1, 9 / scale / total)
            for half in range(2):
                index = y, x, half * LANES
                store(spectrum, index, load(spectrum, index) * permute(gains, (iota() + half * LANES) * 0.5))

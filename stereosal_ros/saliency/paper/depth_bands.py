"""The published near, zero and far maps: binocular energy, summed over three bands of offsets.

The views are transposed, so that a running sum along x is vectorized over y.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.receptive_fields import ORIENTATIONS, create_gabor_pair
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.kernels.correlation import FilterBank, filter_levels
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import create_pyramid, fill_levels, pad_levels
from stereosal_ros.kernels.resample import CUBIC, upsample_plane
from stereosal_ros.kernels.simd import LANES, load, splat, store


class DepthBandFilter:
    """Computes the bands for views of `shape`, with disparity cells at `orientations`, in radians."""

    def __init__(self, shape: Shape, orientations: Sequence[float]) -> None:
        height, width = self._shape = shape
        octaves = [0.5**k for k in range(int(math.log2(width)))]
        self._layout, self._pyramid_resampler = create_pyramid((width, height), octaves, CUBIC)
        self._level_resampler = self._layout.create_level_resampler((width, height), CUBIC)
        # Transposition maps θ to π/2 − θ.
        self._orientation_indices = [(2 - ORIENTATIONS.index(theta)) % 4 for theta in orientations]
        pairs = [create_gabor_pair(theta, 4, 2.24, 5) for theta in ORIENTATIONS]
        self._even, self._odd = (FilterBank.from_filters(fields) for fields in zip(*pairs, strict=True))
        #: The responses are [even and odd of the reference, then of the other view; θ].
        self._levels, self._filtered = self._layout.allocate_planes(), self._layout.allocate_planes(4, 4)
        self._responses = np.zeros((4, width, -(-height // LANES) * LANES), np.float32)

    def compute_bands(
        self, pairs: Sequence[tuple[FloatArray, FloatArray]], side: Side, disparity: float, halfwidth: float
    ) -> list[FloatArray]:
        """Return near, zero and far, each up to an additive constant.

        `pairs` has the (reference, other) maps of each feature. `disparity` and `halfwidth` define the
        zero band, in pixels.
        """
        height, width = self._shape
        search_radius, band_radius = math.ceil(0.08 * width), round(halfwidth)
        zero_offset = round(-disparity if side == "left" else disparity)
        limits = zero_offset + np.clip(
            [-search_radius, -band_radius, band_radius, search_radius + 1], -search_radius, search_radius + 1
        )
        layout, sums = self._layout, np.zeros((3, *self._responses.shape[1:]), np.float32)
        for pair in pairs:
            for view, feature in enumerate(pair):
                # The filters reject a constant offset, but normalization would amplify its rounding errors.
                np.subtract(cv2.transpose(feature), feature.min(), out=layout.get_level(self._levels, 0))
                fill_levels(self._levels, self._pyramid_resampler)
                pad_levels(self._levels, self._levels, layout, 1.0)
                filter_levels(self._levels, self._filtered[2 * view], self._even, layout, as_energy=False)
                filter_levels(self._levels, self._filtered[2 * view + 1], self._odd, layout, as_energy=False)
            for orientation_index in self._orientation_indices:
                for octave in range(len(layout.levels)):
                    for filtered, response in zip(
                        self._filtered[:, orientation_index], self._responses, strict=True
                    ):
                        upsample_plane(filtered, response, self._level_resampler, octave, 1.0)
                    _add_band_energy(self._responses, limits, sums)
        return [np.asarray(cv2.transpose(band[:, :height])) for band in sums[:: 1 if side == "left" else -1]]


@kernel
def _add_band_energy(responses: FloatArray, limits: NDArray[np.int64], sums: FloatArray) -> None:
    """Add each band's sum of softmaxⱼ(Eⱼ), where Eⱼ(x) = (e(x) + e′(x + j))² + (o(x) + o′(x + j))².

    The energies are small, so the softmax is (1 + Eⱼ − mean E)/n. Up to a constant, a band then needs only
    running sums of e′, o′ and e′² + o′² between its `limits`. `responses` is [(e, o, e′, o′), x, y] and
    `sums` is [band, x, y].
    """
    _, width, padded_height = responses.shape
    offset_count = limits[3] - limits[0]
    running_sums = np.zeros((3, 3, padded_height), np.float32)
    band_fractions = ((limits[1:] - limits[:-1]) / offset_count**2).astype(np.float32)
    for x in range(min(0, 1 - limits[3]), width):
        for band in range(3):
            for position, sign in ((x + limits[band + 1] - 1, 1.0), (x + limits[band] - 1, -1.0)):
                for y in range(0, padded_height if 0 <= position < width else 0, LANES):
                    even, odd = load(responses, (2, position, y)), load(responses, (3, position, y))
                    store(running_sums, (band, 0, y), load(running_sums, (band, 0, y)) + sign * even)
                    store(running_sums, (band, 1, y), load(running_sums, (band, 1, y)) + sign * odd)
                    store(
                        running_sums,
                        (band, 2, y),
                        load(running_sums, (band, 2, y)) + sign * (even * even + odd * odd),
                    )
        for y in range(0, padded_height if x >= 0 else 0, LANES):
            even, odd = 2 * load(responses, (0, x, y)), 2 * load(responses, (1, x, y))
            total_energy = splat(0)
            for band in range(3):
                energy = (
                    even * load(running_sums, (band, 0, y))
                    + odd * load(running_sums, (band, 1, y))
                    + load(running_sums, (band, 2, y))
                )
                store(sums, (band, x, y), load(sums, (band, x, y)) + energy * (1 / offset_count))
                total_energy += energy
            for band in range(3):
                store(sums, (band, x, y), load(sums, (band, x, y)) - total_energy * band_fractions[band])

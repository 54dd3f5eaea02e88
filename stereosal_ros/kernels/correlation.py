"""Exact correlation with banks of oriented filters: by FFT along y, and directly along x.

A bank is one filter at four orientations. It is even or odd about its center, and closed under mirroring.
It therefore has four parts that are each even or odd along both axes: the filter at 0°, half the sum of the
oblique ones, that at 90°, and half their difference. At each vertical frequency, a part is a real or
imaginary 1D filter whose taps ±j share a weight.

The filters are real, so a level's left and right halves are transformed together, as one complex image.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.buffers import allocate_vectors
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.fourier import (
    FFT_LENGTH,
    IMAGINARY,
    INPUT_ROWS,
    MULTIPLY_ADD_COUNT,
    REAL,
    transform_columns,
)
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import LEFT_PADDING, MAX_FILTER_RADIUS, PyramidLayout
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    allocate_registers,
    iota,
    load,
    load_broadcast,
    load_scalar,
    splat,
    sqrt,
    store,
    where,
)

_PART_COUNT = 4
#: A strip of this many vectors, at all frequencies, fits in the L1 cache.
_STRIP_WIDTH = _PART_COUNT * LANES
#: In elements: one cache line.
_PREFETCH_DISTANCE = 16
#: Smaller responses to an image in [0, 1] are rounding errors. Exact zeros let later stages skip work.
_MIN_ENERGY = 1e-7


class FilterBank(NamedTuple):
    radius: int
    is_odd: bool
    #: Whether the bank filters the magnitude of its source.
    is_rectified: bool
    #: [vertical frequency, j, part].
    weights: FloatArray
    #: The center tap of each filter, to which the symmetry does not apply.
    centers: FloatArray

    @classmethod
    def from_filters(cls, filters: Sequence[NDArray[np.float64]], is_rectified: bool = False) -> "FilterBank":
        """Pack one isotropic filter or four oriented ones."""
        radius = max(max(each.shape) for each in filters) // 2
        taps = np.array(
            [np.pad(each, [(radius - length // 2,) for length in each.shape]) for each in filters]
        )
        parts = np.zeros((_PART_COUNT, *taps.shape[1:]))
        parts[: len(taps)] = taps
        parts[1], parts[3] = (parts[1] + parts[1, :, ::-1]) / 2, (parts[1] - parts[1, :, ::-1]) / 2
        parts[:, radius, radius] = 0
        phases = 2 * np.pi * np.outer(np.arange(FFT_LENGTH), np.arange(-radius, radius + 1)) / FFT_LENGTH
        # One of the two sums is 0, by the part's symmetry along y.
        weights = (np.cos(phases) + np.sin(phases)) @ parts[:, :, radius:] / FFT_LENGTH
        return cls(
            radius,
            bool(np.vdot(taps, taps[:, ::-1, ::-1]) < 0),
            is_rectified,
            np.ascontiguousarray(weights.transpose(1, 2, 0), np.float32),
            taps[:, radius, radius].astype(np.float32),
        )

    @property
    def multiply_add_count(self) -> float:
        """Per pixel, in the 1D filters and the transforms."""
        count = len(self.centers) * (self.radius + 1) + (1 + len(self.centers)) * MULTIPLY_ADD_COUNT
        return count * FFT_LENGTH / (FFT_LENGTH - 2 * self.radius)


@kernel
def filter_levels(
    source: FloatArray, results: FloatArray, bank: FilterBank, layout: PyramidLayout, as_energy: bool
) -> None:
    """results[θ, y, x] = Σ K(i, j)·source[y + i, x + j] in each level of a padded plane.

    With `as_energy`, `results` takes the hypotenuse of its previous values and these.
    """
    # An odd number of cache lines in a row spreads a column over all cache sets.
    stride = (layout.stride // 32 + 2 | 1) * 16
    spectrum = allocate_vectors(2 * FFT_LENGTH * stride // LANES).reshape((FFT_LENGTH, 2, stride))
    strip = allocate_vectors(2 * FFT_LENGTH * _PART_COUNT).reshape((FFT_LENGTH, 2, _STRIP_WIDTH))
    radius, filter_count = bank.radius, len(bank.centers)
    for level in range(len(layout.levels)):
        top, level_height, width = layout.levels[level]
        half_width = (width + 2 * LANES - 1) // (2 * LANES) * LANES
        for y in range(top, top + level_height, FFT_LENGTH - 2 * radius):
            height = min(FFT_LENGTH - 2 * radius, top + level_height - y)
            _transform_block(source, bank, y - radius, height + 2 * radius, width, half_width, spectrum)
            for x in range(LEFT_PADDING, LEFT_PADDING + half_width, LANES):
                for frequency in range(FFT_LENGTH):
                    if filter_count == 1:
                        _filter_isotropic(spectrum, bank, frequency, x, strip)
                    else:
                        _filter_oriented(spectrum, bank, frequency, x, strip)
                    # Each cache line holds two vectors, so the halves take turns.
                    column = x + _PREFETCH_DISTANCE + (x // LANES & 1) * half_width
                    for theta in range(_PART_COUNT):
                        prefetch(
                            results, (min(theta, filter_count - 1), y + min(frequency, height - 1), column)
                        )
                transform_columns(strip, 0, filter_count * LANES)
                for half in range(1 + (x + half_width < LEFT_PADDING + width)):
                    _store_strip(
                        strip, half, source, bank, y, height, x + half * half_width, as_energy, results
                    )


@kernel
def _load_source(source: FloatArray, bank: FilterBank, y: int, x: int) -> Any:
    values = load(source, (y, x))
    return absolute(values) if bank.is_rectified else values


@kernel
def _transform_block(
    source: FloatArray,
    bank: FilterBank,
    top: int,
    height: int,
    width: int,
    half_width: int,
    spectrum: FloatArray,
) -> None:
    """Transform `height` rows, with the left half of the columns as real and the right half as imaginary.

    All else is set to 0, since its values would affect the rounding.
    """
    end = half_width + 2 * LEFT_PADDING
    for row in range(FFT_LENGTH):
        input_row = load_scalar(INPUT_ROWS, (row,))
        for half in range(2):
            valid_count = width + LEFT_PADDING + MAX_FILTER_RADIUS - half * half_width if row < height else 0
            for x in range(0, end, LANES):
                values = _load_source(source, bank, top + min(row, height - 1), x + half * half_width)
                store(spectrum, (input_row, half, x), where(iota() < valid_count - x, values, 0))
    for x in range(0, end, _STRIP_WIDTH):
        transform_columns(spectrum, x, min(x + _STRIP_WIDTH, end))


@kernel
def _filter_isotropic(
    spectrum: FloatArray, bank: FilterBank, frequency: int, x: int, strip: FloatArray
) -> None:
    """Like `_filter_oriented`, for a bank of one even filter."""
    weight = load_broadcast(bank.weights, (frequency, 0, 0))
    real, imaginary = (
        weight * load(spectrum, (frequency, REAL, x)),
        weight * load(spectrum, (frequency, IMAGINARY, x)),
    )
    for j in range(1, bank.radius + 1):
        weight = load_broadcast(bank.weights, (frequency, j, 0))
        real += weight * (load(spectrum, (frequency, REAL, x + j)) + load(spectrum, (frequency, REAL, x - j)))
        imaginary += weight * (
            load(spectrum, (frequency, IMAGINARY, x + j)) + load(spectrum, (frequency, IMAGINARY, x - j))
        )
    row = load_scalar(INPUT_ROWS, (frequency,))
    store(strip, (row, REAL, 0), real)
    store(strip, (row, IMAGINARY, 0), imaginary)


@kernel
def _filter_oriented(
    spectrum: FloatArray, bank: FilterBank, frequency: int, x: int, strip: FloatArray
) -> None:
    """Filter one vector of `spectrum` along x, and write the four filters' results to one row of `strip`."""
    sums, weights = allocate_registers(), bank.weights
    for index in range(2 * _PART_COUNT):
        center = load(spectrum, (frequency, index % 2, x))
        store(sums, (index, 0), load_broadcast(weights, (frequency, 0, index // 2)) * center)
    # Two loops, so that each has a constant parity.
    for j in range(1, bank.radius + 1 if bank.is_odd else 0):
        _add_taps(spectrum, weights, frequency, x, j, 2, sums)
    for j in range(1, 0 if bank.is_odd else bank.radius + 1):
        _add_taps(spectrum, weights, frequency, x, j, 3, sums)
    row = load_scalar(INPUT_ROWS, (frequency,))
    for half in range(2):
        # A part that is odd along y is multiplied by i.
        rotation, other_half = splat(1 if half == IMAGINARY else -1), 1 - half
        if bank.is_odd:
            upright = rotation * load(sums, (other_half, 0))
            shared, mirrored = load(sums, (6 + half, 0)), rotation * load(sums, (2 + other_half, 0))
        else:
            upright = load(sums, (half, 0))
            shared, mirrored = load(sums, (2 + half, 0)), rotation * load(sums, (6 + other_half, 0))
        store(strip, (row, half, 0), upright)
        store(strip, (row, half, LANES), shared + mirrored)
        store(strip, (row, half, 2 * LANES), load(sums, (4 + half, 0)))
        store(strip, (row, half, 3 * LANES), shared - mirrored)


@kernel
def _add_taps(
    spectrum: FloatArray,
    weights: FloatArray,
    frequency: int,
    x: int,
    j: int,
    even_count: int,
    sums: FloatArray,
) -> None:
    """Add taps ±`j` to `sums`, which is [2·part + half]. The first `even_count` parts are even along x."""
    for half in range(2):
        right, left = load(spectrum, (frequency, half, x + j)), load(spectrum, (frequency, half, x - j))
        for part in range(_PART_COUNT):
            folded, index = right + left if part < even_count else right - left, (2 * part + half, 0)
            store(sums, index, load(sums, index) + load_broadcast(weights, (frequency, j, part)) * folded)


@kernel
def _store_strip(
    strip: FloatArray,
    half: int,
    source: FloatArray,
    bank: FilterBank,
    top: int,
    height: int,
    x: int,
    as_energy: bool,
    results: FloatArray,
) -> None:
    """Add the center taps. A second forward transform has left the rows of `strip` in reverse order."""
    for theta in range(len(bank.centers)):
        center = load_broadcast(bank.centers, (theta,))
        for row in range(height):
            response = load(strip, (FFT_LENGTH - bank.radius - row, half, theta * LANES))
            response += center * _load_source(source, bank, top + row, x)
            if as_energy:
                previous = load(results, (theta, top + row, x))
                response = sqrt(previous * previous + response * response)
                response = where(response > _MIN_ENERGY, response, 0)
            store(results, (theta, top + row, x), response)

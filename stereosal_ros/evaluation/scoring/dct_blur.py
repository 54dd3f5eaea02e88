"""Gaussian blurs with mirrored borders, computed on a truncated discrete cosine transform (DCT).

One transform serves every σ, a wide blur keeps few coefficients, and the result can be sampled at any pixels
or on a coarse grid without being built at full size.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel

#: Rows and columns.
PixelIndices = tuple[NDArray[np.intp], NDArray[np.intp]]


class _Precision(NamedTuple):
    dtype: type
    #: Radians per σ. Above this frequency, a Gaussian's response is below the rounding noise.
    bandwidth: float
    #: Values below this fraction of the peak are rounding noise, and are set to 0.
    noise_threshold: float


_SINGLE, _DOUBLE = _Precision(np.float32, 5.7, 1e-7), _Precision(np.float64, 8.2, 1e-14)
#: KLD and the AUCs distinguish small values, so a region below this fraction of the peak needs float64.
_DOUBLE_PRECISION_THRESHOLD = 1e-4
#: The cost of sampling one scattered pixel, relative to one pixel of a full grid.
_SCATTERED_SAMPLE_COST = 4


@dataclass(frozen=True)
class TruncatedDct:
    """A map of `shape`, stored as `offset` plus a cosine series with values from 0 to `peak`."""

    coefficients: NDArray[Any]
    shape: Shape
    precision: _Precision
    peak: float
    offset: float = 0.0

    @classmethod
    def from_map(cls, values: FloatArray, min_sigma: float) -> "TruncatedDct":
        """Transform `values`, keeping the coefficients that a blur of `min_sigma` pixels or more passes."""
        shape, offset = (values.shape[0], values.shape[1]), values.min()
        shifted_values = values - offset
        peak, window_size = float(shifted_values.max()), math.ceil(4 * min_sigma) // 2 + 1
        min_local_mean = cv2.blur(shifted_values[::2, ::2], (window_size, window_size)).min()
        precision = _DOUBLE if min_local_mean < _DOUBLE_PRECISION_THRESHOLD * peak else _SINGLE
        y_basis, x_basis = _get_axis_bases(shape, min_sigma, precision)
        return cls(y_basis.T @ shifted_values @ x_basis, shape, precision, peak, float(offset))

    @classmethod
    def from_points(
        cls, pixels: PixelIndices, weights: FloatArray, shape: Shape, sigma: float
    ) -> "TruncatedDct":
        """Transform weighted impulses at `pixels`, blurred by `sigma` pixels."""
        y_basis, x_basis = _get_axis_bases(shape, sigma, _DOUBLE)
        coefficients = y_basis.T @ _transform_point_rows(weights, x_basis, *pixels, shape[0])
        peak = float(weights.sum()) / (2 * math.pi * sigma**2 + 1)
        return cls(coefficients, shape, _DOUBLE, peak).apply_blur(sigma)

    def apply_blur(self, sigma: float) -> "TruncatedDct":
        """Return the map blurred by `sigma` pixels."""
        y_gains, x_gains = (_get_gaussian_response(length, sigma, self.precision) for length in self.shape)
        coefficients = self.coefficients[: len(y_gains), : len(x_gains)] * y_gains[:, None] * x_gains
        return replace(self, coefficients=coefficients)

    def sample_grid(self, grid_shape: Shape) -> FloatArray:
        """Return the values at the cell centers of a grid. With `self.shape`, that is the map itself."""
        y_basis, x_basis = self._get_sampling_bases(grid_shape)
        return self._to_map_values(y_basis @ self.coefficients @ x_basis.T)

    def sample_pixels(self, pixels: PixelIndices) -> FloatArray:
        """Return the values at `pixels`."""
        if len(pixels[0]) * _SCATTERED_SAMPLE_COST > math.prod(self.shape):
            return self.sample_grid(self.shape)[pixels]
        y_basis, x_basis = self._get_sampling_bases(self.shape)
        return self._to_map_values(_evaluate_row_series(y_basis @ self.coefficients, x_basis, *pixels))

    def _get_sampling_bases(self, grid_shape: Shape) -> list[NDArray[Any]]:
        return list(map(_get_basis, self.shape, grid_shape, self.coefficients.shape, [self.precision] * 2))

    def _to_map_values(self, sums: NDArray[Any]) -> FloatArray:
        values = sums.astype(np.float32, copy=False)
        values[values < self.precision.noise_threshold * self.peak] = 0
        values += self.offset
        return values


def _count_coefficients(length: int, sigma: float, precision: _Precision) -> int:
    return min(length, math.ceil(precision.bandwidth * length / (math.pi * sigma)) + 1)


def _get_axis_bases(shape: Shape, sigma: float, precision: _Precision) -> list[NDArray[Any]]:
    return [
        _get_basis(length, length, _count_coefficients(length, sigma, precision), precision)
        for length in shape
    ]


@lru_cache(maxsize=512)
def _get_basis(length: int, sample_count: int, coefficient_count: int, precision: _Precision) -> NDArray[Any]:
    """Return the orthonormal DCT-II basis of an axis at evenly spaced samples: samples × coefficients."""
    # Every angle is an integer multiple of the smallest one, so it is reduced exactly and looked up.
    cosines = np.cos(np.pi / (2 * sample_count) * np.arange(4 * sample_count)) * math.sqrt(2 / length)
    multiples = np.outer(2 * np.arange(sample_count) + 1, np.arange(coefficient_count))
    basis = cosines[multiples % (4 * sample_count)]
    basis[:, 0] *= math.sqrt(0.5)
    return basis.astype(precision.dtype)


@lru_cache(maxsize=512)
def _get_gaussian_response(length: int, sigma: float, precision: _Precision) -> NDArray[Any]:
    """Return the gain at each DCT frequency of a Gaussian kernel that is sampled at integer pixels."""
    frequencies = np.pi * np.arange(_count_coefficients(length, sigma, precision)) / length
    aliases = frequencies[:, None] + 2 * np.pi * np.arange(-8, 9)
    gains = np.exp(-((sigma * aliases) ** 2) / 2).sum(axis=1)
    return (gains / gains[0]).astype(precision.dtype)


@kernel
def _transform_point_rows(
    weights: FloatArray, x_basis: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.intp], height: int
) -> NDArray[Any]:
    """row_coefficients(y, k) = Σ weight · x_basis(x, k), over the points in row y.

    `weights`, `rows` and `columns` have one element per point. `x_basis` is width × K, the result height × K.
    """
    row_coefficients = np.zeros((height, x_basis.shape[1]))
    for i in range(len(rows)):
        if weights[i]:
            coefficients, cosines = row_coefficients[rows[i]], x_basis[columns[i]]
            for k in range(len(coefficients)):
                coefficients[k] += weights[i] * cosines[k]
    return row_coefficients


@kernel
def _evaluate_row_series(
    row_coefficients: NDArray[Any], x_basis: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> FloatArray:
    """value(y, x) = Σₖ row_coefficients(y, k) · x_basis(x, k)

    `row_coefficients` is height × K and `x_basis` width × K. The other arrays have one element per point.
    """
    values = np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        coefficients, cosines = row_coefficients[rows[i]], x_basis[columns[i]]
        total = np.float32(0)
        for k in range(len(coefficients)):
            total += coefficients[k] * cosines[k]
        values[i] = total
    return values

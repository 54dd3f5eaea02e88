"""Gaussian filters and resampling as matrices, which are the factors of `kernels.separable`."""

import math

import numpy as np

from stereosal_ros.common.arrays import Shape
from stereosal_ros.kernels.resample import AxisWeights, InterpolationKernel
from stereosal_ros.kernels.separable import Matrix, Term


class GaussianWindow:
    """Filters with a Gaussian envelope, from `length` samples to `new_length` samples of the same extent.

    Args:
        sigma: The envelope's standard deviation.
        radius: The distance at which the envelope is truncated.
        spacing: The distance between input samples, in the unit of `sigma` and `radius`.
        zero_padded: Whether the input is 0 outside. Otherwise its border is replicated.
    """

    def __init__(
        self,
        length: int,
        new_length: int,
        sigma: float,
        radius: float,
        spacing: float = 1.0,
        zero_padded: bool = False,
    ) -> None:
        centers = (np.arange(new_length)[:, None] + 0.5) * length / new_length - 0.5
        half_count = math.ceil(radius / spacing) + 1
        inputs = centers.astype(np.int64) + np.arange(-half_count, half_count + 1)
        self._offsets = (inputs - centers) * spacing
        envelope = np.exp(-0.5 * np.square(self._offsets / sigma)) * (abs(self._offsets) <= radius + 1e-9)
        self._envelope = envelope / envelope.sum(axis=1, keepdims=True)
        self._length, self._inputs = length, inputs.clip(0, length - 1)
        self._tap_mask = self._inputs == inputs if zero_padded else True

    def create_blur(self) -> Matrix:
        return self._create_matrix(self._envelope)

    def create_derivative(self) -> Matrix:
        """Its response to a ramp is the ramp's slope."""
        weights = self._modulate_envelope(self._offsets)
        return self._create_matrix(weights / (weights * self._offsets).sum(axis=1, keepdims=True))

    def create_gabor_pair(self, wavelength: float) -> tuple[Matrix, Matrix]:
        """Return the even and the odd filter."""
        phases = 2 * math.pi / wavelength * self._offsets
        even, odd = (self._create_matrix(self._modulate_envelope(wave(phases))) for wave in (np.cos, np.sin))
        return even, odd

    def _modulate_envelope(self, carrier: Matrix) -> Matrix:
        """The result sums to 0, and so rejects a constant input."""
        return self._envelope * (carrier - (self._envelope * carrier).sum(axis=1, keepdims=True))

    def _create_matrix(self, weights: Matrix) -> Matrix:
        return _convert_to_matrix(AxisWeights(self._inputs, weights * self._tap_mask), self._length)


def create_zero_padded_blur(shape: Shape, sigma: float) -> Term:
    """Zero padding keeps the peak of an object that the image border cuts inside the image."""
    rows, columns = (GaussianWindow(length, length, sigma, 3 * sigma, zero_padded=True) for length in shape)
    return Term(rows.create_blur(), columns.create_blur())


def create_resampling(shape: Shape, new_shape: Shape, interpolation: InterpolationKernel) -> Term:
    vertical, horizontal = (
        _convert_to_matrix(AxisWeights.create(length, new_length, interpolation), length)
        for length, new_length in zip(shape, new_shape, strict=True)
    )
    return Term(vertical, horizontal)


def _convert_to_matrix(axis: AxisWeights, length: int) -> Matrix:
    indices = axis.inputs + length * np.arange(len(axis.inputs))[:, None]
    matrix = np.bincount(indices.ravel(), axis.weights.ravel(), len(indices) * length)
    return matrix.reshape(-1, length).astype(np.float64)

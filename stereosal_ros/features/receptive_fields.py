"""The receptive fields of Uejima et al. 2023. x runs right and y down."""

import math

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float64]

ORIENTATIONS = tuple(k * math.pi / 4 for k in range(4))
VON_MISES_RADIUS = 6


def _create_coordinate_grid(half_height: int, half_width: int) -> tuple[Field, Field]:
    x, y = np.meshgrid(np.arange(-half_width, half_width + 1.0), np.arange(-half_height, half_height + 1.0))
    return x, y


def create_gabor_pair(theta: float, wavelength: float, sigma: float, aspect: float) -> tuple[Field, Field]:
    """Return the even and odd zero-mean Gabor filters. At `theta` = π/2 they prefer vertical bars."""
    sin, cos, sigma_v = math.sin(theta), math.cos(theta), sigma / aspect
    x, y = _create_coordinate_grid(
        math.ceil(max(1, abs(2 * sigma * cos), abs(2 * sigma_v * sin))),
        math.ceil(max(1, abs(2 * sigma * sin), abs(2 * sigma_v * cos))),
    )
    u, v = x * sin + y * cos, -x * cos + y * sin
    envelope = np.exp(-((u / sigma) ** 2 + (v / sigma_v) ** 2) / 2) / (2 * math.pi * sigma * sigma_v)
    even, odd = (envelope * wave(2 * math.pi * u / wavelength) for wave in (np.cos, np.sin))
    return even - even.mean(), odd - odd.mean()


def create_edge_fields() -> tuple[list[Field], list[Field]]:
    """Return the even and the odd simple cells of the edge detectors, at each θ."""
    pairs = [create_gabor_pair(theta, 4, 2.24, 0.5) for theta in ORIENTATIONS]
    return [even for even, _ in pairs], [odd for _, odd in pairs]


def create_orientation_fields() -> list[Field]:
    """Return the fields that replace the center-surround one in the orientation channels, at each θ."""
    return [create_gabor_pair(theta, 8, 3.2, 0.8)[0] for theta in ORIENTATIONS]


def create_center_surround_field() -> Field:
    """G(σ) within the central 7×7, minus G(3σ), minus the mean; σ = sqrt(8/(9 ln 3))."""
    x, y = _create_coordinate_grid(9, 9)
    sigma = math.sqrt(8 / (9 * math.log(3)))
    center, surround = (
        np.exp(-(x * x + y * y) / (2 * s * s)) / (2 * math.pi * s * s) for s in (sigma, 3 * sigma)
    )
    field = center * (np.maximum(abs(x), abs(y)) <= 3) - surround
    return field - field.mean()


def _create_von_mises_field(direction: float) -> Field:
    """V(φ) = exp(2 cos(atan2(−y, x) − φ)) / I₀(r − 2), with a maximum of 1."""
    x, y = _create_coordinate_grid(VON_MISES_RADIUS, VON_MISES_RADIUS)
    field = np.exp(2 * np.cos(np.arctan2(-y, x) - direction)) / np.i0(np.hypot(x, y) - 2)
    return field / field.max()


def create_grouping_fields() -> Field:
    """V⁻ and V⁺, the two sides of an edge, at each θ in turn."""
    return np.array(
        [
            _create_von_mises_field(theta + half_turns * math.pi)
            for theta in ORIENTATIONS
            for half_turns in (1.5, 0.5)
        ]
    )

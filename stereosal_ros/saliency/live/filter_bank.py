"""The receptive fields of `live`: separable approximations of the published ones, at each pyramid level.

Complex cells, surrounds and grouping cells have smooth envelopes. They are therefore sampled on a
level's *cell grid*, which has half its resolution.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.kernels.resample import CUBIC, LINEAR
from stereosal_ros.kernels.separable import SeparableBank, Term
from stereosal_ros.saliency.live.axis_filters import GaussianWindow, create_resampling

#: Three octaves of the conspicuity grid cover objects from 1/30 to 1/3 of the image width.
LEVEL_COUNT = 3
#: The stages of each level. The bank's last stage is `OUTPUT_STAGE`.
DOWNSAMPLE, EDGES, CENTER_SURROUND, ORIENTED_CONTRASTS, SURROUND, GROUPING, STAGES_PER_LEVEL = range(7)
OUTPUT_STAGE = LEVEL_COUNT * STAGES_PER_LEVEL
#: The outputs of a Gabor stage. The sum and the difference of the two parts are the oblique filters.
AT_0_DEGREES, FIRST_PART, AT_90_DEGREES, SECOND_PART = range(4)

# Lengths are in pixels of a level. A window is a Gaussian's σ and radius.
# The wavelengths are as published. The windows start from the published fields, and are fitted to fixations.
_EDGE_WAVELENGTH, _EDGE_WINDOW = 4, (2.2, 4.5)
_ORIENTATION_WAVELENGTH, _ORIENTATION_WINDOW = 8, (3.5, 7.0)
_CENTER_WINDOW, _ANTAGONIST_WINDOW = (1.2, 3.0), (3.2, 7.0)
#: Up to its first angular harmonic, a von Mises field is a Gaussian plus a directional derivative of it.
_SURROUND_WINDOW, _GROUPING_WINDOW = (1.4, 3.5), (2.35, 6.0)
#: The distance from a border to the centroid of the grouping cells that it excites.
_GROUPING_DISTANCE = 2.4
#: The gain of (V⁺ − V⁻)/2 on a ramp, and the sum of V.
_SURROUND_GAIN, _GROUPING_GAIN = 19.0, 17.0
#: The weight of the next coarser level's surround.
_COARSE_WEIGHT = 0.3


class ChannelFilters(NamedTuple):
    bank: SeparableBank
    #: [level, (height, width, cell grid's height, cell grid's width)].
    level_shapes: NDArray[np.int64]


@lru_cache(maxsize=4)
def get_channel_filters(shape: Shape) -> ChannelFilters:
    """Return the filters for feature maps of `shape`."""
    shapes = [_divide_shape(shape, 2**level) for level in range(LEVEL_COUNT)]
    grids = [_divide_shape(level_shape, 2) for level_shape in shapes]
    stages = []
    for level, (level_shape, grid) in enumerate(zip(shapes, grids, strict=True)):
        stages += [
            [create_resampling(shape, level_shape, LINEAR)] if level else [],
            _create_gabor_terms(_create_windows(level_shape, grid, _EDGE_WINDOW), _EDGE_WAVELENGTH, True),
            _create_center_surround_terms(level_shape),
            _create_gabor_terms(
                _create_windows(level_shape, level_shape, _ORIENTATION_WINDOW), _ORIENTATION_WAVELENGTH, False
            ),
            _create_surround_terms(level_shape, grid, grids[level + 1] if level + 1 < LEVEL_COUNT else None),
            _create_grouping_terms(level_shape, grid, grids[0]),
        ]
    stages.append([create_resampling(grids[0], shape, CUBIC)])
    return ChannelFilters(SeparableBank.from_stages(stages), np.hstack([shapes, grids]))


def _divide_shape(shape: Shape, divisor: int) -> Shape:
    return math.ceil(shape[0] / divisor), math.ceil(shape[1] / divisor)


def _create_windows(shape: Shape, new_shape: Shape, window: tuple[float, float]) -> list[GaussianWindow]:
    return [GaussianWindow(*lengths, *window) for lengths in zip(shape, new_shape, strict=True)]


def _create_gabor_terms(windows: list[GaussianWindow], wavelength: float, with_odd: bool) -> list[Term]:
    """Return the four outputs of the even filters and, if `with_odd`, four more of the odd filters."""
    blur_y, blur_x = (window.create_blur() for window in windows)
    (even_y, odd_y), (even_x, odd_x) = (window.create_gabor_pair(wavelength) for window in windows)
    (cos_y, sin_y), (cos_x, sin_x) = (window.create_gabor_pair(wavelength * 2**0.5) for window in windows)
    terms = [
        Term(even_y, blur_x, output=AT_0_DEGREES),
        Term(odd_y, blur_x, output=4 + AT_0_DEGREES),
        Term(blur_y, even_x, output=AT_90_DEGREES),
        Term(blur_y, odd_x, output=4 + AT_90_DEGREES),
        Term(cos_y, cos_x, output=FIRST_PART),
        Term(cos_y, sin_x, output=4 + FIRST_PART),
        Term(sin_y, -sin_x, output=SECOND_PART),
        Term(sin_y, cos_x, output=4 + SECOND_PART),
    ]
    return terms if with_odd else terms[::2]


def _create_center_surround_terms(shape: Shape) -> list[Term]:
    center, antagonist = (
        [window.create_blur() for window in _create_windows(shape, shape, size)]
        for size in (_CENTER_WINDOW, _ANTAGONIST_WINDOW)
    )
    return [Term(center[0], center[1]), Term(antagonist[0], -antagonist[1])]


def _create_surround_terms(shape: Shape, grid: Shape, coarser_grid: Shape | None) -> list[Term]:
    """Map (|c|, Qx, Qy), with the coarser level's Q, to this level's Q in the same planes."""
    rows, columns = _create_windows(shape, grid, _SURROUND_WINDOW)
    terms = []
    if coarser_grid:
        vertical, horizontal, _, _ = create_resampling(coarser_grid, grid, LINEAR)
        terms = [Term(vertical, _COARSE_WEIGHT * horizontal, plane, plane) for plane in (1, 2)]
    return [
        *terms,
        Term(rows.create_blur(), _SURROUND_GAIN * columns.create_derivative(), output=1),
        Term(_SURROUND_GAIN * rows.create_derivative(), columns.create_blur(), output=2),
    ]


def _create_grouping_terms(shape: Shape, grid: Shape, output_grid: Shape) -> list[Term]:
    """Map the margin m and its components m·nx and m·ny along the owner's direction to G."""
    rows, columns = (
        GaussianWindow(length, new_length, *_GROUPING_WINDOW, spacing=pixel_count / length, zero_padded=True)
        for pixel_count, length, new_length in zip(shape, grid, output_grid, strict=True)
    )
    blur_y, blur_x = rows.create_blur(), _GROUPING_GAIN * columns.create_blur()
    return [
        Term(blur_y, blur_x, 0),
        Term(blur_y, -_GROUPING_GAIN * _GROUPING_DISTANCE * columns.create_derivative(), 1),
        Term(-_GROUPING_DISTANCE * rows.create_derivative(), blur_x, 2),
    ]

"""Measures the disparity of each object of a frame, at the best of a few of its pixels."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.refinement.pixel_matcher import MatchGeometry, PixelMatcher, match_pixel
from stereosal_ros.stereo.refinement.query import NO_MEASUREMENT, Measurement, PixelQuery
from stereosal_ros.stereo.refinement.strips import FlatView, create_pixel_buffers

#: The columns of `objects`. The rest are alternatives to (u, v), as flat cell indices or −1.
_LABEL, _U, _V, _IS_PIXEL_REUSED = range(4)
#: The columns of the result.
_DISPARITY, _SIGMA, _IS_MOVED, _MEASURED_U, _MEASURED_V = range(5)
#: In cells: a new pixel with a larger standard deviation is compared with its alternatives.
_SUFFICIENT_SIGMA = 0.22
#: The number of best objects whose alternatives get an exhaustive search, with a reused pixel and without.
_MAX_REUSED_EXHAUSTIVE_COUNT, _MAX_EXHAUSTIVE_COUNT = 2, 5
#: In cells: the error of interpolation.
_MIN_SIGMA = 0.03
#: A rectification that misaligns the rows has a similar error along them, in pixels and in scale.
_SIGMA_PER_ROW_ERROR, _RELATIVE_SIGMA_PER_ROW_ERROR = 1.9, 0.05
#: In cells: a larger row error is a common offset, which says nothing about the error along rows.
_MAX_ROW_ERROR = 0.3


@kernel
def measure_objects(
    reference: FlatView,
    other: FlatView,
    geometry: MatchGeometry,
    disparity: FloatArray,
    confidence: FloatArray,
    matchability: FloatArray,
    labels: NDArray[np.int32],
    objects: NDArray[np.int64],
) -> NDArray[np.float64]:
    """Return rows of (disparity, sigma, is_moved, u, v). The first two are NaN without a match.

    `objects` has rows of (label, u, v, is_pixel_reused, *alternative cells), best first. A reused pixel
    moves only if it has no match.
    """
    reference_pixels, other_pixels = create_pixel_buffers(reference, other)
    matcher = PixelMatcher(reference_pixels, other_pixels, geometry, disparity, confidence, matchability)
    results = np.empty((len(objects), _MEASURED_V + 1), np.float64)
    squared_offsets, offset_count = 0.0, 0
    for index in range(len(objects)):
        max_count = (
            _MAX_REUSED_EXHAUSTIVE_COUNT if objects[index, _IS_PIXEL_REUSED] else _MAX_EXHAUSTIVE_COUNT
        )
        best, u, v = _measure_object(matcher, labels, objects[index], index < max_count)
        result = results[index]
        result[_DISPARITY], result[_SIGMA] = geometry.sign * best.shift, best.sigma
        result[_MEASURED_U], result[_MEASURED_V] = u, v
        result[_IS_MOVED] = u != objects[index, _U] or v != objects[index, _V]
        if not math.isnan(
            best.row_offset
        ):  # The part that the match's noise explains is no error of the rig.
            squared_offsets += best.row_offset * best.row_offset - best.sigma * best.sigma / 5
            offset_count += 1
    row_error = min(
        math.sqrt(max(squared_offsets, 0) / max(offset_count, 1)), _MAX_ROW_ERROR * geometry.scale
    )
    for index in range(len(objects)):
        _add_rig_error(results[index], row_error, geometry, reference)
    return results


@kernel
def _measure_object(
    matcher: PixelMatcher, labels: NDArray[np.int32], fields: NDArray[np.int64], is_top_ranked: bool
) -> tuple[Measurement, int, int]:
    """Return the most precise measurement and its pixel. Exhaustive searches are slow, so they come last."""
    (rows, columns), view = labels.shape, matcher.reference.source
    cell_height, cell_width = view.height / rows, view.width / columns
    sufficient_sigma = np.inf if fields[_IS_PIXEL_REUSED] else _SUFFICIENT_SIGMA * matcher.geometry.scale
    best, best_u, best_v = NO_MEASUREMENT, fields[_U], fields[_V]
    for is_exhaustive in (False, True):
        for index in range(1 if is_exhaustive and not is_top_ranked else len(fields) - _IS_PIXEL_REUSED):
            u, v, cell = fields[_U], fields[_V], fields[_IS_PIXEL_REUSED + index]
            if best.sigma < (np.inf if is_exhaustive else sufficient_sigma) or cell < 0:
                break
            if index:
                u, v = int((cell % columns + 0.5) * cell_width), int((cell // columns + 0.5) * cell_height)
            query = PixelQuery(u, v, labels, fields[_LABEL], cell_height, cell_width)
            measurement = match_pixel(matcher, query, is_exhaustive)
            if measurement.sigma < best.sigma:
                best, best_u, best_v = measurement, u, v
    return best, best_u, best_v


@kernel
def _add_rig_error(
    result: NDArray[np.float64], row_error: float, geometry: MatchGeometry, view: FlatView
) -> None:
    parallax = (geometry.sign * result[_DISPARITY] - geometry.shift_at_infinity) / geometry.scale
    # The errors of a lens model grow toward the corners.
    x, y = 2 * result[_MEASURED_U] - view.width, 2 * result[_MEASURED_V] - view.height
    squared_radius = (x * x + y * y) / (view.width * view.width + view.height * view.height)
    factor = math.hypot(
        _SIGMA_PER_ROW_ERROR * (1 + 2 * squared_radius), _RELATIVE_SIGMA_PER_ROW_ERROR * parallax
    )
    sigma = math.hypot(result[_SIGMA], math.hypot(factor * row_error, _MIN_SIGMA * geometry.scale))
    result[_SIGMA] = np.nan if math.isnan(parallax) else sigma

"""Measures single pixels of a pair: by their texture, by their outline, or by their object's texture."""

import math
from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE
from stereosal_ros.stereo.matcher import MatcherConfig
from stereosal_ros.stereo.refinement.matchability import is_inside_surface
from stereosal_ros.stereo.refinement.outline import match_outline
from stereosal_ros.stereo.refinement.query import (
    NO_MEASUREMENT,
    Measurement,
    PixelQuery,
    compute_mask_overlap,
    is_inside_mask,
    is_mask_thick,
)
from stereosal_ros.stereo.refinement.search import Search
from stereosal_ros.stereo.refinement.strips import PixelBuffer
from stereosal_ros.stereo.refinement.support import COLUMNS, SIDE, sample_mask_interior
from stereosal_ros.stereo.refinement.texture import FULL, LOCAL, LOCAL_THEN_FULL, match_texture
from stereosal_ros.stereo.refinement.verification import verify_outline_match, verify_texture_match

#: Views up to this area are matched pixel by pixel, and larger ones on cells of several pixels.
_MAX_MATCHED_AREA = 1280 * 800
#: In cells: the search extends this far beyond its range, so that a match at its ends is a minimum.
_SEARCH_MARGIN = 4
#: The tolerance of the dense map, in its own cells.
_DENSE_TOLERANCE = 0.55
#: In a thick mask a match must be within the dense map's tolerance plus this fraction of its own parallax.
_MAX_DENSE_DISAGREEMENT = 0.2
#: The number of cells that a mask must add to a window to be worth another match.
_MIN_MASK_CELL_COUNT = 20
#: From this matchability an object's texture is tried before the pixel's outline, which takes longer.
_TEXTURED_MATCHABILITY = 0.08
#: The fraction of the width between two edges that must lie in the mask. A gap between objects has no mask.
_MIN_MASK_OVERLAP = 0.4
#: The focal length without a calibration, in widths.
_NOMINAL_FOCAL_LENGTH = 0.8


class MatchGeometry(NamedTuple):
    """In pixels."""

    #: Disparity = sign · shift.
    sign: int
    min_shift: int
    max_shift: int
    #: The side of a matched cell.
    scale: int
    focal_length: float
    shift_at_infinity: float


class PixelMatcher(NamedTuple):
    """Everything that the kernels read of one pair."""

    reference: PixelBuffer
    other: PixelBuffer
    geometry: MatchGeometry
    #: The dense maps.
    disparity: FloatArray
    confidence: FloatArray
    matchability: FloatArray


def get_cell_size(shape: Shape) -> int:
    """Return the side in pixels of the cells that a view of `shape` is measured on."""
    return math.ceil(math.sqrt(shape[0] * shape[1] / _MAX_MATCHED_AREA))


def create_match_geometry(shape: Shape, config: MatcherConfig, camera: Pinhole | None) -> MatchGeometry:
    """`camera` is needed for curved surfaces only."""
    sign, scale = -1 if config.side == "left" else 1, get_cell_size(shape)
    low, high = sorted((sign * config.min_disparity, sign * config.max_disparity))
    return MatchGeometry(
        sign,
        math.floor(low) - _SEARCH_MARGIN * scale,
        math.ceil(high) + _SEARCH_MARGIN * scale,
        scale,
        float(camera.fx) if camera else _NOMINAL_FOCAL_LENGTH * shape[1],
        float(sign * camera.disparity_at_infinity) if camera else 0.0,
    )


@kernel
def match_pixel(matcher: PixelMatcher, query: PixelQuery, is_exhaustive: bool) -> Measurement:
    """Try the supports from the most local one to the widest, and return the most precise measurement.

    Unless `is_exhaustive`, only the pixel's own texture is tried, and only near the dense map's shift.
    """
    reference, other, geometry, disparity, confidence, matchability = matcher
    y, x = int((query.v + 0.5) / query.cell_height), int((query.u + 0.5) / query.cell_width)
    radius = _DENSE_TOLERANCE * query.cell_width if confidence[y, x] >= MIN_CONFIDENCE else 0.0
    if not (radius or is_exhaustive):
        return NO_MEASUREMENT
    _, min_shift, max_shift, scale, _, _ = geometry
    expected_shift, is_inside = (
        np.float64(geometry.sign * disparity[y, x]),
        is_inside_mask(query),
    )
    search = Search(query.u, query.v, min_shift, max_shift, scale, scale, expected_shift, radius)
    weights = np.zeros((SIDE, COLUMNS), np.float32)
    local_match = match_texture(
        reference, other, search, weights, LOCAL_THEN_FULL if is_exhaustive else LOCAL
    )
    best = verify_texture_match(local_match, search, is_inside, False, np.nan)
    # Beside a depth edge, the mask may include an occluded background whose pixels have no match.
    uses_mask = is_inside and is_inside_surface(disparity, confidence, y, x, query.cell_width)
    outline_step = 2 if uses_mask and matchability[y, x] >= _TEXTURED_MATCHABILITY else 0
    is_final, mask_scale = best.is_final or not is_exhaustive, scale
    for step in range(3):
        if is_final:
            break
        measurement = NO_MEASUREMENT
        if step == outline_step:
            measurement = _measure_outline(matcher, query, search)
        elif uses_mask:
            if sample_mask_interior(query, mask_scale, weights) >= _MIN_MASK_CELL_COUNT:
                wide_search = Search(
                    query.u, query.v, min_shift, max_shift, mask_scale, scale, expected_shift, radius
                )
                match = match_texture(reference, other, wide_search, weights, FULL)
                measurement = verify_texture_match(match, wide_search, is_inside, True, local_match.shift)
            mask_scale *= 2
        best, is_final = measurement if measurement.sigma < best.sigma else best, measurement.is_final
    # The outline of a gap between two objects, for example, has their shift.
    tolerance = radius + _MAX_DENSE_DISAGREEMENT * abs(best.shift - geometry.shift_at_infinity)
    is_contradicted = radius > 0 and abs(best.shift - expected_shift) > tolerance
    return NO_MEASUREMENT if is_contradicted and is_mask_thick(query) else best


@kernel
def _measure_outline(matcher: PixelMatcher, query: PixelQuery, search: Search) -> Measurement:
    match, (_, _, _, scale, focal_length, shift_at_infinity) = (
        match_outline(matcher.reference, matcher.other, search),
        matcher.geometry,
    )
    if compute_mask_overlap(query, match.left.column * scale, match.right.column * scale) < _MIN_MASK_OVERLAP:
        return NO_MEASUREMENT
    return verify_outline_match(match, scale, focal_length, shift_at_infinity)

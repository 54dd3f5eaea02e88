"""Decides whether a match is trustworthy, and how accurate it is."""

import math

from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.refinement.outline import OutlineMatch
from stereosal_ros.stereo.refinement.query import NO_MEASUREMENT, Measurement
from stereosal_ros.stereo.refinement.search import Search
from stereosal_ros.stereo.refinement.texture import TextureMatch

#: A competitor must cost ratio · cost + margin: in general, and where the dense map confirms the match.
_UNIQUENESS, _CONFIRMED_UNIQUENESS = (1.4, 0.12), (1.15, 0.08)
_MAX_CENTER_ERROR = 6.0
#: Limits for a pixel that may lie on a depth edge, since it is not inside its mask.
_MAX_BOUNDARY_COST, _MIN_BOUNDARY_CENTER_WEIGHT = 0.2, 0.6
#: A support beyond the pixel's own color that costs more spans two surfaces.
_MAX_WIDE_COST = 0.4
#: Unrelated windows reach a higher cost by chance.
_MAX_UNCONFIRMED_COST = 0.33
#: Residuals are correlated, so the error is a multiple of `TextureMatch.sigma`.
_TEXTURE_SIGMA_FACTOR = 2.1
#: Where the dense map or a smaller support disagrees a little, the surface is not a plane.
_SIGMA_PER_DISAGREEMENT = 0.6
#: The dense map's own noise, as a fraction of its tolerance.
_NOISE_DISAGREEMENT = 0.1
#: In cells: the standard deviation of a final texture match, and the limit of any.
_FINAL_SIGMA, _MAX_SIGMA = 0.28, 0.6

#: An outline must be this sharp, in tolerances, and this consistent between rows, in cells.
_MIN_OUTLINE_CONTRAST, _MAX_OUTLINE_SPREAD = 2.0, 2.2
#: In cells: an outline is final if its rows, and its two edges, agree this well.
_FINAL_OUTLINE_SPREAD = 0.6
#: Shading from which a surface may be curved and is curved, and the same for its edges' convergence.
_SHADING_RANGE, _CONVERGENCE_RANGE = (0.025, 0.08), (0.04, 0.12)
#: The mean and standard deviation of how far a curved surface protrudes, relative to a circle.
_PROTRUSION_MEAN, _PROTRUSION_SIGMA = 0.7, 0.45
#: In cells: the error of locating an edge, which all rows of a straight one share.
_MIN_OUTLINE_SIGMA = 0.04
#: In pixels: the row offset, which an outline can't measure.
_ROW_SIGMA = 0.3


@kernel
def verify_texture_match(
    match: TextureMatch, search: Search, is_inside_mask: bool, is_wide: bool, local_shift: float
) -> Measurement:
    """Return `NO_MEASUREMENT` unless the match is unique, precise, and that of the center's own surface.

    The dense map must confirm a wide support. `local_shift` is then that of the pixel's own support, or NaN.
    """
    disagreement = abs(match.shift - search.expected_shift)
    is_confirmed = disagreement < search.expected_radius
    if math.isnan(disagreement) or (is_wide and not (is_confirmed and match.cost < _MAX_WIDE_COST)):
        return NO_MEASUREMENT
    if abs(match.shift - local_shift) < 2 * search.expected_radius:
        disagreement = max(disagreement, abs(match.shift - local_shift))
    ratio, margin = _CONFIRMED_UNIQUENESS if is_confirmed else _UNIQUENESS
    excess = max(disagreement - _NOISE_DISAGREEMENT * search.expected_radius, 0) * is_confirmed
    sigma = math.hypot(_TEXTURE_SIGMA_FACTOR * match.sigma, _SIGMA_PER_DISAGREEMENT * excess)
    is_verified = (
        match.competing_cost > ratio * match.cost + margin
        and (is_confirmed or match.cost < _MAX_UNCONFIRMED_COST)
        and sigma < _MAX_SIGMA * search.color_scale
        and match.center_error < _MAX_CENTER_ERROR
        and (
            is_inside_mask
            or (match.cost < _MAX_BOUNDARY_COST and match.center_weight > _MIN_BOUNDARY_CENTER_WEIGHT)
        )
    )
    is_final = sigma < _FINAL_SIGMA * search.color_scale
    return Measurement(match.shift, sigma, is_final, match.row_offset) if is_verified else NO_MEASUREMENT


@kernel
def verify_outline_match(
    match: OutlineMatch, scale: int, focal_length: float, shift_at_infinity: float
) -> Measurement:
    """Return the shift of the surface between two edges, or `NO_MEASUREMENT` if they are faint or ragged.

    A curved surface is nearer than its outline: by up to the half chord of a circle through both edges.
    """
    left, right, shading = match
    spread, slant = max(left.spread, right.spread), abs(right.shift - left.shift)
    if spread > _MAX_OUTLINE_SPREAD or min(left.contrast, right.contrast) < _MIN_OUTLINE_CONTRAST:
        return NO_MEASUREMENT
    shift, half_chord = (
        scale * (left.shift + right.shift) / 2,
        scale * math.sqrt(max(-left.column * right.column, 0)),
    )
    protrusion = (shift - shift_at_infinity) * half_chord / focal_length
    curvature = _normalize_value(shading, _SHADING_RANGE)
    possible_curvature = max(curvature, _normalize_value(abs(right.slope - left.slope), _CONVERGENCE_RANGE))
    edge_sigma = scale * math.hypot(_MIN_OUTLINE_SIGMA, math.hypot(spread / 3, slant / 2))
    row_sigma = _ROW_SIGMA * (left.slope + right.slope) / 2
    sigma = math.hypot(math.hypot(edge_sigma, row_sigma), _PROTRUSION_SIGMA * possible_curvature * protrusion)
    shift += _PROTRUSION_MEAN * curvature * protrusion
    return Measurement(shift, sigma, max(spread, slant) < _FINAL_OUTLINE_SPREAD, math.nan)


@kernel
def _normalize_value(value: float, ends: tuple[float, float]) -> float:
    low, high = ends
    return min(max((value - low) / (high - low), 0.0), 1.0)

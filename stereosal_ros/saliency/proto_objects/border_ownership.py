"""Border ownership: the figure's side of each edge, estimated from the surround at coarser levels."""

from typing import NamedTuple

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.buffers import allocate_vectors
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import LEFT_PADDING, PyramidLayout
from stereosal_ros.kernels.simd import LANES, absolute, load, load_broadcast, maximum, splat, store, where
from stereosal_ros.saliency.proto_objects.lookup_tables import (
    BorderWeights,
    NearestNeighborTable,
    replace_upsampled_row,
)

LIGHT, DARK = range(2)


class SurroundResponses(NamedTuple):
    """The surround responses of one channel, as [θ, y, x].

    With E and O the even and odd parts of V⁺, the paper's four maps are t₁ = −t₄ = P + Q and t₂ = −t₃ = Q
    − P inside a level, where P = filter(c, E) and Q = filter(|c|, O).
    """

    #: P for each θ, then Q for each θ.
    responses: FloatArray
    #: [fine level, coarse level]: the weight in the sum over levels.
    weights: FloatArray
    #: [level, (LIGHT, DARK)]: the largest contrast of each polarity, which the reference code pads with.
    contrast_limits: FloatArray


class BorderOwnership(NamedTuple):
    """The border-ownership cell with the largest margin at each pixel, as [y, x] planes."""

    #: 2θ where B⁺ > B⁻, otherwise 2θ + 1.
    winner: FloatArray
    #: |B⁺ − B⁻|.
    margin: FloatArray
    #: max(B⁺, B⁻).
    response: FloatArray


@kernel
def assign_border_ownership(
    edges: FloatArray,
    surround: SurroundResponses,
    ownership: BorderOwnership,
    layout: PyramidLayout,
    nearest: NearestNeighborTable,
    border_weights: BorderWeights,
) -> None:
    """Sum the surround over the coarser levels, and select each pixel's cell. `edges` is [θ, y, x].

    Few coarse rows change between consecutive fine rows, so the sums are updated incrementally.
    """
    sums = allocate_vectors(24 * layout.stride // LANES).reshape((24, layout.stride))
    responses, light, dark = sums[:8], sums[8:16], sums[16:]
    for fine in range(len(layout.levels)):
        top, height, width = layout.levels[fine]
        # The coarser levels' P and Q, and 1 minus the inhibition by each polarity's padding.
        for row in range(8):
            for x in range(0, layout.stride, LANES):
                store(responses, (row, x), splat(0))
                store(light, (row, x), splat(1))
                store(dark, (row, x), splat(1))
        for y in range(top, top + height):
            for coarse in range(fine, len(layout.levels)):
                old_row, new_row = nearest.rows[coarse, y - 1], nearest.rows[coarse, y]
                weight, lookup = surround.weights[fine, coarse], (nearest, fine, coarse, width)
                if old_row == new_row or weight == 0:
                    continue
                if coarse > fine:
                    replace_upsampled_row(responses, surround.responses, old_row, new_row, weight, *lookup)
                old_row, new_row = border_weights.rows[old_row], border_weights.rows[new_row]
                if old_row == new_row:
                    continue
                for polarity, padding_sums in enumerate((light, dark)):
                    limit = -weight * surround.contrast_limits[coarse, polarity]
                    replace_upsampled_row(
                        padding_sums, border_weights.outside_weights, old_row, new_row, limit, *lookup
                    )
            _select_winners(edges, surround, (responses, light, dark), ownership, fine, y, width)


@kernel
def _select_winners(
    edges: FloatArray,
    surround: SurroundResponses,
    sums: tuple[FloatArray, ...],
    ownership: BorderOwnership,
    level: int,
    y: int,
    width: int,
) -> None:
    """Select the θ with the largest |B⁺ − B⁻| in row `y`.

    B⁺ = C·(⌊1 + T₁⌋ + ⌊1 + T₂⌋) and B⁻ = C·(⌊1 + T₃⌋ + ⌊1 + T₄⌋).
    """
    (responses, light, dark), weight = sums, load_broadcast(surround.weights, (level, level))
    for x in range(LEFT_PADDING, LEFT_PADDING + width, LANES):
        winner = margin = difference = total = splat(0)
        for theta in range(4):
            odd = load(responses, (4 + theta, x)) + weight * load(surround.responses, (4 + theta, y, x))
            even = load(responses, (theta, x)) + weight * load(surround.responses, (theta, y, x))
            minus, plus = (2 * theta, x), (2 * theta + 1, x)
            b_plus = maximum(load(dark, minus) + (odd + even), 0) + maximum(
                load(light, minus) + (odd - even), 0
            )
            b_minus = maximum(load(dark, plus) - (odd - even), 0) + maximum(
                load(light, plus) - (odd + even), 0
            )
            edge = load(edges, (theta, y, x))
            prefetch(edges, (theta, y + 1, x))
            prefetch(surround.responses, (theta, y + 1, x))
            prefetch(surround.responses, (4 + theta, y + 1, x))
            candidate = edge * (b_plus - b_minus)
            is_larger = absolute(candidate) > margin
            winner, margin = where(is_larger, 2 * theta, winner), maximum(absolute(candidate), margin)
            difference = where(is_larger, candidate, difference)
            total = where(is_larger, edge * (b_plus + b_minus), total)
        store(ownership.winner, (y, x), winner + where(difference < 0, 1, 0))
        store(ownership.margin, (y, x), margin)
        store(ownership.response, (y, x), (total + margin) * 0.5)

"""Runs all stages of the dense matcher in one kernel call."""

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import BYTE_LANES, load_bytes, store
from stereosal_ros.stereo.aggregation import (
    HORIZONTAL,
    VERTICAL,
    aggregate_paths,
    compute_jump_penalties,
    transpose_planes,
)
from stereosal_ros.stereo.confidence import estimate_confidence
from stereosal_ros.stereo.matching_cost import compute_features, compute_line_costs
from stereosal_ros.stereo.noise import estimate_noise_level
from stereosal_ros.stereo.postfilter import fill_holes_with_background, filter_median, smooth_surfaces
from stereosal_ros.stereo.row_offset import estimate_row_offset
from stereosal_ros.stereo.volume import ByteArray, VolumeShape, get_line_index
from stereosal_ros.stereo.winner_take_all import select_matches


@kernel
def compute_disparity(
    reference: FloatArray,
    other: FloatArray,
    shape: VolumeShape,
    gain: float,
    features: ByteArray,
    p2: ByteArray,
    costs: ByteArray,
    messages: ByteArray,
    matches: FloatArray,
    scratch: FloatArray,
    median: FloatArray,
    disparity: FloatArray,
    confidence: FloatArray,
) -> None:
    """Fill `disparity`, in working pixels times `gain`, and `confidence`. The rest is scratch memory."""
    row_count, column_count, _, disparity_count = shape
    padded_width, reference_features, other_features = p2.shape[2], features[0], features[1]
    margin, noise_level = (features.shape[-1] - padded_width) // 2, estimate_noise_level(reference)
    # Each view moves by half, so that interpolation blurs both equally.
    shift = estimate_row_offset(reference, other, shape) / 2
    compute_jump_penalties(reference, scratch[0], p2)
    compute_features(reference, -shift, noise_level, margin, reference_features)
    compute_features(other, shift, noise_level, margin, other_features)
    # One column of tiles, and then one row of tiles, passes through all its stages while it is in cache.
    for x in range(0, padded_width, BYTE_LANES):
        # The last row's lower neighbor, if it is in the same tile, is the row above it.
        for step in range(row_count + (row_count % BYTE_LANES > 0)):
            line, y = get_line_index(x, padded_width, step), step if step < row_count else step - 2
            compute_line_costs(reference_features, other_features, y, margin + x, shape, costs, line)
            for direction in range(2):
                store(
                    costs,
                    (line, (disparity_count + direction) * BYTE_LANES),
                    load_bytes(p2, (direction, y, x)),
                )
        aggregate_paths(costs, messages, disparity_count, VERTICAL, x, padded_width, row_count)
        for line in range(x, len(costs), padded_width):
            transpose_planes(costs, line, disparity_count + 2)
            transpose_planes(messages, line, disparity_count)
    for top in range(0, row_count, BYTE_LANES):
        line = top // BYTE_LANES * padded_width
        aggregate_paths(costs, messages, disparity_count, HORIZONTAL, line, BYTE_LANES, column_count)
        select_matches(costs[line:], messages[line:], top, shape, matches)
    filter_median(matches, shape, median)
    estimate_confidence(matches, median, scratch, confidence)
    smooth_surfaces(median, gain, disparity)
    fill_holes_with_background(disparity)

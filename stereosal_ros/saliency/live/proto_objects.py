"""The proto-object channel of `live`: the published one in its linear limit, with separable filters.

All images are planes of one array from `separable.allocate_planes`. This module uses the first
`RESERVED_PLANE_COUNT` planes, and the caller may use the others.
"""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.receptive_fields import ORIENTATIONS
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.separable import apply_stage
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    load,
    load_scalar,
    maximum,
    splat,
    sqrt,
    store,
    where,
)
from stereosal_ros.saliency.live.filter_bank import (
    CENTER_SURROUND,
    DOWNSAMPLE,
    EDGES,
    FIRST_PART,
    GROUPING,
    LEVEL_COUNT,
    ORIENTED_CONTRASTS,
    OUTPUT_STAGE,
    SECOND_PART,
    STAGES_PER_LEVEL,
    SURROUND,
    ChannelFilters,
)
from stereosal_ros.saliency.live.planes import compute_sparsity_weight, measure_plane

ORIENTATION_COUNT = len(ORIENTATIONS)
#: The unit normal (x, y) of an edge at each θ.
_NORMALS = np.array([(np.sin(theta), np.cos(theta)) for theta in ORIENTATIONS], np.float32)
#: Each channel's planes are |c|, the surround's components Qx and Qy, and the sum over the levels.
_PLANES_PER_CHANNEL, _POOLED = 4, 3
# The first plane of each intermediate result. Those with different lifetimes share planes.
_LEVEL, _EVEN_EDGES, _ODD_EDGES, _COMPLEX, _CHANNELS = 0, 1, 5, 9, 13
_MARGINS, _GROUPING, _ORIENTED = 1, 4, 5
RESERVED_PLANE_COUNT = _CHANNELS + (1 + ORIENTATION_COUNT) * _PLANES_PER_CHANNEL


@kernel
def compute_proto_objects(
    planes: FloatArray, filters: ChannelFilters, feature: int, channel_count: int, semisaturation: float
) -> None:
    """Compute the channels of plane `feature`: center-surround and, if `channel_count` is 5, orientations.

    Plane `feature` + i receives channel i: about 1 on the strongest of many objects, and more on an isolated
    one. A level whose mean G equals `semisaturation` is attenuated by half, so that noise is not amplified.
    """
    bank, shapes = filters
    output_height, output_width = load_scalar(shapes, (0, 2)), load_scalar(shapes, (0, 3))
    for level in range(LEVEL_COUNT - 1, -1, -1):
        height, width = load_scalar(shapes, (level, 0)), load_scalar(shapes, (level, 1))
        grid_height, grid_width = load_scalar(shapes, (level, 2)), load_scalar(shapes, (level, 3))
        first_stage, image = level * STAGES_PER_LEVEL, _LEVEL if level else feature
        apply_stage(planes, bank, first_stage + DOWNSAMPLE, feature, _LEVEL)
        apply_stage(planes, bank, first_stage + EDGES, image, _EVEN_EDGES)
        _compute_complex_cells(planes, grid_height, grid_width)
        apply_stage(planes, bank, first_stage + CENTER_SURROUND, image, _CHANNELS)
        if channel_count > 1:
            apply_stage(planes, bank, first_stage + ORIENTED_CONTRASTS, image, _ORIENTED)
        for channel in range(channel_count):
            first_plane = _CHANNELS + channel * _PLANES_PER_CHANNEL
            _rectify_contrast(planes, channel, height, width)
            apply_stage(planes, bank, first_stage + SURROUND, first_plane, first_plane)
            _assign_ownership(planes, first_plane + 1, grid_height, grid_width)
            apply_stage(planes, bank, first_stage + GROUPING, _MARGINS, _GROUPING)
            _pool_level(planes, first_plane + _POOLED, level, output_height, output_width, semisaturation)
    for channel in range(channel_count):
        pooled = _CHANNELS + channel * _PLANES_PER_CHANNEL + _POOLED
        apply_stage(planes, bank, OUTPUT_STAGE, pooled, feature + channel)
        height, width = load_scalar(shapes, (0, 0)), load_scalar(shapes, (0, 1))
        mean, peak = measure_plane(planes, feature + channel, height, width)
        weight = compute_sparsity_weight(mean, peak)
        for y in range(height):
            for x in range(0, width, LANES):
                index = feature + channel, y, x
                store(planes, index, maximum(load(planes, index), 0) * weight)


@kernel
def _load_orientation(planes: FloatArray, first_plane: int, theta: int, y: int, x: int) -> Any:
    """Return a Gabor stage's response at orientation index `theta`, up to its sign."""
    if theta % 2 == 0:
        return load(planes, (first_plane + theta, y, x))
    first, second = (
        load(planes, (first_plane + FIRST_PART, y, x)),
        load(planes, (first_plane + SECOND_PART, y, x)),
    )
    return first + second if theta == 1 else first - second


@kernel
def _compute_complex_cells(planes: FloatArray, height: int, width: int) -> None:
    """C = hypot(even, odd) for each θ."""
    for y in range(height):
        for x in range(0, width, LANES):
            for theta in range(ORIENTATION_COUNT):
                even = _load_orientation(planes, _EVEN_EDGES, theta, y, x)
                odd = _load_orientation(planes, _ODD_EDGES, theta, y, x)
                store(planes, (_COMPLEX + theta, y, x), sqrt(even * even + odd * odd))


@kernel
def _rectify_contrast(planes: FloatArray, channel: int, height: int, width: int) -> None:
    """Write |c| to the channel's first plane."""
    for y in range(height):
        for x in range(0, width, LANES):
            if channel:
                contrast = _load_orientation(planes, _ORIENTED, channel - 1, y, x)
            else:
                contrast = load(planes, (_CHANNELS, y, x))
            store(planes, (_CHANNELS + channel * _PLANES_PER_CHANNEL, y, x), absolute(contrast))


@kernel
def _assign_ownership(planes: FloatArray, surround: int, height: int, width: int) -> None:
    """Select the θ with the largest margin m = |C·Q·n|, where n is its normal toward the stronger surround.

    For a small surround the published B⁺ − B⁻ is proportional to C·Q·n.
    """
    for y in range(height):
        for x in range(0, width, LANES):
            surround_x, surround_y = load(planes, (surround, y, x)), load(planes, (surround + 1, y, x))
            margin = margin_x = margin_y = splat(0)
            for theta in range(ORIENTATION_COUNT):
                normal_x, normal_y = _NORMALS[theta, 0], _NORMALS[theta, 1]
                side = surround_x * normal_x + surround_y * normal_y
                difference = load(planes, (_COMPLEX + theta, y, x)) * side
                is_larger = absolute(difference) > margin
                margin = where(is_larger, absolute(difference), margin)
                margin_x = where(is_larger, difference * normal_x, margin_x)
                margin_y = where(is_larger, difference * normal_y, margin_y)
            store(planes, (_MARGINS, y, x), margin)
            store(planes, (_MARGINS + 1, y, x), margin_x)
            store(planes, (_MARGINS + 2, y, x), margin_y)


@kernel
def _pool_level(
    planes: FloatArray, pooled: int, level: int, height: int, width: int, semisaturation: float
) -> None:
    """pooled = the mean of sqrt(⌊G⌋ / (mean ⌊G⌋ + semisaturation)) over the levels, from the coarsest one."""
    gain = 1 / (measure_plane(planes, _GROUPING, height, width)[0] + semisaturation) / LEVEL_COUNT**2
    for y in range(height):
        for x in range(0, width, LANES):
            previous = load(planes, (pooled, y, x)) if level < LEVEL_COUNT - 1 else splat(0)
            store(planes, (pooled, y, x), previous + sqrt(maximum(load(planes, (_GROUPING, y, x)), 0) * gain))

"""The intensity, color and orientation maps of `live`: proto-objects, weighted by their distinctness."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.color import compute_opponent_lanes
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import resize
from stereosal_ros.kernels.separable import SeparableBank, Term, allocate_planes, apply_stage
from stereosal_ros.kernels.simd import LANES, absolute, load, maximum, reduce_max, splat, sqrt, store
from stereosal_ros.saliency.live.axis_filters import GaussianWindow, create_zero_padded_blur
from stereosal_ros.saliency.live.color_rarity import allocate_histogram, compute_color_information
from stereosal_ros.saliency.live.edge_aware_filter import apply_domain_transform
from stereosal_ros.saliency.live.filter_bank import ChannelFilters, get_channel_filters
from stereosal_ros.saliency.live.planes import compute_conspicuity_gain, copy_plane, measure_plane
from stereosal_ros.saliency.live.proto_objects import (
    ORIENTATION_COUNT,
    RESERVED_PLANE_COUNT,
    compute_proto_objects,
)
from stereosal_ros.saliency.live.spectral_whitening import SpectralWhitener, pool_energy

_GROUP_NAMES = ("intensity", "color", "orientation")

#: A tenth of the mean G of a typical photograph.
_CHANNEL_SEMISATURATION = 3e-3
#: The peak of the summed maps that is attenuated by half.
_GROUP_SEMISATURATION = 0.2
#: The mean energy at which each measure of distinctness is attenuated by half, as on a uniform image.
_SPECTRAL_SEMISATURATION, _COLOR_SEMISATURATION = 0.05, 0.5
#: Added to the intensity by which colors are divided, to suppress chroma noise in dark areas.
_INTENSITY_OFFSET = 0.3
#: Fitted to human fixations.
_INTENSITY_WEIGHT, _ORIENTATION_WEIGHT, _COLOR_WEIGHT = 0.2, 0.075, 0.125
#: The spectrum's share of the distinctness. Color has the rest.
_SPECTRAL_WEIGHT = 0.55
#: Added to each group, as a fraction of its mean, so that a distinct region counts without a proto-object.
_BASELINE_ACTIVITY = 0.25
#: The contrast with a visibility of 0.5, as a fraction of the white level.
_CONTRAST_SEMISATURATION = 2.5 / 255
#: In cells of the conspicuity grid.
_DISTINCTNESS_SIGMA, _OUTPUT_SIGMA, _BAND_PASS_RADIUS = 1.7, 1.05, 3

_OPPONENT_COUNT, _GROUP_COUNT = 4, len(_GROUP_NAMES)
_DISTINCTNESS_BLUR, _OUTPUT_BLUR, _BAND_PASS = range(3)
# The first plane of each image. The channels replace their features, and the groups replace the channels.
_RGB = RESERVED_PLANE_COUNT
_INTENSITY = _GROUPS = _RGB + 3
_ORIENTATIONS = _INTENSITY + 1
_COLORS = _ORIENTATIONS + ORIENTATION_COUNT
_PLANE_COUNT = _COLORS + _OPPONENT_COUNT + 1
# These reuse the channel's planes.
_SALIENCY, _TEMPORARY = 0, 1


class AppearanceConspicuity:
    """Computes the three appearance conspicuity maps at `shape`."""

    def __init__(self, shape: Shape, has_color: bool) -> None:
        self._shape, self._filters, self._bank = shape, get_channel_filters(shape), _get_filter_bank(shape)
        self._planes, self._histogram = allocate_planes(_PLANE_COUNT, shape), allocate_histogram()
        self._whitener = SpectralWhitener(shape)
        self.channel_count = 1 + ORIENTATION_COUNT + has_color * _OPPONENT_COUNT

    def compute_maps(self, planes: FloatArray, gray: FloatArray) -> dict[str, FloatArray]:
        """Return the maps by name, from the C×h×w view `planes` and its intensity at twice `shape`."""
        colors = np.array([resize(plane, self._shape) for plane in planes])
        whitened, maps = self._whitener.whiten_image(gray), np.empty((_GROUP_COUNT, *self._shape), np.float32)
        _compute_maps(colors, whitened, self._filters, self._bank, self._planes, self._histogram, maps)
        return dict(zip(_GROUP_NAMES, maps, strict=True))


@lru_cache(maxsize=4)
def _get_filter_bank(shape: Shape) -> SeparableBank:
    blurs = ([create_zero_padded_blur(shape, sigma)] for sigma in (_DISTINCTNESS_SIGMA, _OUTPUT_SIGMA))
    # The difference of two box filters, without the outputs that the image border affects.
    inner, outer = (
        [
            GaussianWindow(length, length, math.inf, radius).create_blur()[
                _BAND_PASS_RADIUS:-_BAND_PASS_RADIUS
            ]
            for length in shape
        ]
        for radius in (1, _BAND_PASS_RADIUS)
    )
    return SeparableBank.from_stages([*blurs, [Term(inner[0], inner[1]), Term(outer[0], -outer[1])]])


@kernel
def _compute_maps(
    colors: FloatArray,
    whitened: FloatArray,
    filters: ChannelFilters,
    bank: SeparableBank,
    planes: FloatArray,
    histogram: FloatArray,
    maps: FloatArray,
) -> None:
    """Write the groups to `maps` from `colors`, which has one or three planes. Both are [plane, y, x]."""
    color_count, height, width = colors.shape
    for plane in range(3):
        copy_plane(colors, min(plane, color_count - 1), planes, _RGB + plane, height, width, 1.0)
    _compute_features(planes, height, width)
    compute_proto_objects(planes, filters, _INTENSITY, 1 + ORIENTATION_COUNT, _CHANNEL_SEMISATURATION)
    for plane in range(_COLORS, _COLORS + _OPPONENT_COUNT if color_count > 1 else 0):
        compute_proto_objects(planes, filters, plane, 1, _CHANNEL_SEMISATURATION)

    pool_energy(whitened, planes, _SALIENCY, height, width)
    compute_color_information(planes, _RGB, _TEMPORARY, height, width, histogram)
    _average_distinctness(planes, height, width)
    apply_stage(planes, bank, _DISTINCTNESS_BLUR, _SALIENCY, _SALIENCY)
    _sum_groups(planes, height, width)
    _weight_groups(planes, height, width)
    apply_domain_transform(planes, _RGB, _SALIENCY, _TEMPORARY, height, width)
    apply_stage(planes, bank, _OUTPUT_BLUR, _SALIENCY, _SALIENCY)

    gain = compute_conspicuity_gain(planes, _SALIENCY, height, width, _GROUP_SEMISATURATION)
    _split_saliency(planes, gain * _compute_visibility(planes, bank, color_count, height, width), maps)


@kernel
def _compute_features(planes: FloatArray, height: int, width: int) -> None:
    for y in range(height):
        for x in range(0, width, LANES):
            red, green, blue = (
                load(planes, (_RGB, y, x)),
                load(planes, (_RGB + 1, y, x)),
                load(planes, (_RGB + 2, y, x)),
            )
            intensity = (red + green + blue) * (1 / 3)
            store(planes, (_INTENSITY, y, x), intensity)
            opponents = compute_opponent_lanes(red, green, blue, 1 / (intensity + _INTENSITY_OFFSET))
            for index in range(_OPPONENT_COUNT):
                store(planes, (_COLORS + index, y, x), opponents[index])


@kernel
def _average_distinctness(planes: FloatArray, height: int, width: int) -> None:
    """Replace the spectral energy by the mean of two amplitudes, each normalized to about 1 on average."""
    spectral_gain = 1 / (measure_plane(planes, _SALIENCY, height, width)[0] + _SPECTRAL_SEMISATURATION)
    color_gain = 1 / (measure_plane(planes, _TEMPORARY, height, width)[0] + _COLOR_SEMISATURATION)
    for y in range(height):
        for x in range(0, width, LANES):
            spectral = sqrt(load(planes, (_SALIENCY, y, x)) * spectral_gain)
            color = sqrt(load(planes, (_TEMPORARY, y, x)) * color_gain)
            store(planes, (_SALIENCY, y, x), color + (spectral - color) * _SPECTRAL_WEIGHT)


@kernel
def _sum_groups(planes: FloatArray, height: int, width: int) -> None:
    for y in range(height):
        for x in range(0, width, LANES):
            color = orientation = splat(0)
            for index in range(_OPPONENT_COUNT):
                color += load(planes, (_COLORS + index, y, x))
            for index in range(ORIENTATION_COUNT):
                orientation += load(planes, (_ORIENTATIONS + index, y, x))
            store(planes, (_GROUPS, y, x), load(planes, (_INTENSITY, y, x)) * _INTENSITY_WEIGHT)
            store(planes, (_GROUPS + 1, y, x), color * _COLOR_WEIGHT)
            store(planes, (_GROUPS + 2, y, x), orientation * _ORIENTATION_WEIGHT)


@kernel
def _weight_groups(planes: FloatArray, height: int, width: int) -> None:
    """Add each group's baseline, and replace the distinctness d by d² times the sum of the groups."""
    for group in range(_GROUPS, _GROUPS + _GROUP_COUNT):
        baseline = _BASELINE_ACTIVITY * measure_plane(planes, group, height, width)[0]
        for y in range(height):
            for x in range(0, width, LANES):
                store(planes, (group, y, x), load(planes, (group, y, x)) + baseline)
    for y in range(height):
        for x in range(0, width, LANES):
            distinctness = load(planes, (_SALIENCY, y, x))
            store(planes, (_SALIENCY, y, x), _load_group_sum(planes, y, x) * distinctness * distinctness)


@kernel
def _load_group_sum(planes: FloatArray, y: int, x: int) -> Any:
    return (
        load(planes, (_GROUPS, y, x)) + load(planes, (_GROUPS + 1, y, x)) + load(planes, (_GROUPS + 2, y, x))
    )


@kernel
def _compute_visibility(
    planes: FloatArray, bank: SeparableBank, color_count: int, height: int, width: int
) -> float:
    """Return 0 for a blank image, despite noise and vignetting, rising to 1 with band-pass contrast."""
    contrasts = splat(0)
    for plane in range(_RGB, _RGB + color_count):
        apply_stage(planes, bank, _BAND_PASS, plane, _TEMPORARY)
        for y in range(height - 2 * _BAND_PASS_RADIUS):
            for x in range(0, width - 2 * _BAND_PASS_RADIUS, LANES):
                contrasts = maximum(contrasts, absolute(load(planes, (_TEMPORARY, y, x))))
    ratio = reduce_max(contrasts) / _CONTRAST_SEMISATURATION
    return 1 - 1 / (1 + ratio * ratio * ratio * ratio)


@kernel
def _split_saliency(planes: FloatArray, gain: float, maps: FloatArray) -> None:
    """Split `gain` times the saliency among `maps`, in the ratio of the groups at each position."""
    _, height, width = maps.shape
    for y in range(height):
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            scale = load(planes, (_SALIENCY, y, x)) * gain / (_load_group_sum(planes, y, x) + 1e-12)
            for group in range(_GROUP_COUNT):
                store(maps, (group, y, x), load(planes, (_GROUPS + group, y, x)) * scale)

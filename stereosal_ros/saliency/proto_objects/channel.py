"""One channel of the published model: from a feature map to the grouping map G at each pyramid level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features import receptive_fields
from stereosal_ros.features.receptive_fields import ORIENTATIONS
from stereosal_ros.kernels.correlation import FilterBank, filter_levels
from stereosal_ros.kernels.pyramid import (
    PyramidLayout,
    create_pyramid,
    fill_levels,
    pad_levels,
)
from stereosal_ros.kernels.resample import CUBIC, Resampler
from stereosal_ros.saliency.normalization import compute_level_range, compute_peak_gain, normalize_min_max
from stereosal_ros.saliency.proto_objects.border_ownership import (
    DARK,
    LIGHT,
    BorderOwnership,
    SurroundResponses,
    assign_border_ownership,
)
from stereosal_ros.saliency.proto_objects.grouping import create_vote_table, group_borders
from stereosal_ros.saliency.proto_objects.lookup_tables import (
    BorderWeights,
    NearestNeighborTable,
)


class ReceptiveFields(NamedTuple):
    """The model's receptive fields."""

    center_surround: FilterBank
    oriented: FilterBank
    even_edges: FilterBank
    odd_edges: FilterBank
    #: (V⁺ + V⁻)/2 for c, and (V⁺ − V⁻)/2 for |c|.
    even_sides: FilterBank
    odd_sides: FilterBank
    vote_table: FloatArray

    @classmethod
    def create(cls) -> "ReceptiveFields":
        even_edges, odd_edges = receptive_fields.create_edge_fields()
        minus = receptive_fields.create_grouping_fields()[::2]
        plus = receptive_fields.create_grouping_fields()[1::2]
        return cls(
            FilterBank.from_filters([receptive_fields.create_center_surround_field()]),
            FilterBank.from_filters(receptive_fields.create_orientation_fields()),
            FilterBank.from_filters(even_edges),
            FilterBank.from_filters(odd_edges),
            FilterBank.from_filters(list((plus + minus) / 2)),
            FilterBank.from_filters(list((plus - minus) / 2), is_rectified=True),
            create_vote_table(),
        )


class ProtoObjectConfig(NamedTuple):
    """The filters and lookup tables that all channels of one shape share."""

    layout: PyramidLayout
    pyramid_resampler: Resampler
    fields: ReceptiveFields
    nearest: NearestNeighborTable
    border_weights: BorderWeights

    @classmethod
    def create(cls, shape: Shape, level_count: int) -> "ProtoObjectConfig":
        """Build the tables for a feature map of `shape`, with levels half an octave apart."""
        layout, pyramid_resampler = create_pyramid(
            shape, [2 ** (-level / 2) for level in range(level_count)], CUBIC
        )
        tables = NearestNeighborTable.from_layout(layout), BorderWeights.from_layout(layout)
        return cls(layout, pyramid_resampler, ReceptiveFields.create(), *tables)


class ProtoObjectChannel:
    """The buffers and stages of a channel. One instance serves one thread."""

    def __init__(self, config: ProtoObjectConfig) -> None:
        self._config, allocate = config, config.layout.allocate_planes
        self.levels, self._contrasts = allocate(), allocate(len(ORIENTATIONS))
        #: The complex cells C, for each θ.
        self.edges = allocate(len(ORIENTATIONS))
        self._surround = allocate(2 * len(ORIENTATIONS))
        self.ownership, self._grouping = BorderOwnership(allocate(), allocate(), allocate()), allocate()

    def iter_groupings(self, image: FloatArray, oriented: bool) -> Iterator[FloatArray]:
        """Yield G of the center-surround contrast and, if `oriented`, of the four oriented contrasts.

        Each G is a pyramid plane that the next one overwrites.
        """
        layout, pyramid_resampler, fields, _, _ = self._config
        # An offset changes nothing downstream, but its rounding error would exceed a low-contrast map.
        normalize_min_max(image, layout.get_level(self.levels, 0))
        fill_levels(self.levels, pyramid_resampler)
        pad_levels(self.levels, self.levels, layout, 1.0)
        filter_levels(self.levels, self.edges, fields.even_edges, layout, as_energy=False)
        filter_levels(self.levels, self.edges, fields.odd_edges, layout, as_energy=True)
        filter_levels(self.levels, self._contrasts, fields.center_surround, layout, as_energy=False)
        yield self._compute_grouping(self._contrasts[0])
        if oriented:
            filter_levels(self.levels, self._contrasts, fields.oriented, layout, as_energy=False)
            yield from map(self._compute_grouping, self._contrasts)

    def _compute_grouping(self, contrast: FloatArray) -> FloatArray:
        layout, _, fields, nearest, border_weights = self._config
        surround = self._compute_surround(contrast)
        assign_border_ownership(self.edges, surround, self.ownership, layout, nearest, border_weights)
        group_borders(self.ownership, self._grouping, fields.vote_table, layout, border_weights)
        return self._grouping

    def _compute_surround(self, contrast: FloatArray) -> SurroundResponses:
        """Filter `contrast` on both sides of each θ. Each level's c is scaled by max N(|c|) / max |c|."""
        layout, fields, level_count = (
            self._config.layout,
            self._config.fields,
            len(self._config.layout.levels),
        )
        pad_levels(contrast, contrast, layout, 0.0)
        filter_levels(
            contrast, self._surround[: len(ORIENTATIONS)], fields.even_sides, layout, as_energy=False
        )
        filter_levels(
            contrast,
            self._surround[len(ORIENTATIONS) :],
            fields.odd_sides,
            layout,
            as_energy=False,
        )
        weights = np.zeros((level_count, level_count), np.float32)
        limits = np.zeros((level_count, 2), np.float32)
        for level in range(level_count):
            min_contrast, max_contrast, low = compute_level_range(contrast, layout, level)
            high = max(max_contrast, -min_contrast)
            gain = compute_peak_gain(contrast, layout, level, low, high)
            weights[: level + 1, level] = gain * (high - low) / high / 2**level if high else 0
            limits[level, LIGHT], limits[level, DARK] = max(max_contrast, 0), max(-min_contrast, 0)
        return SurroundResponses(self._surround, weights, limits)

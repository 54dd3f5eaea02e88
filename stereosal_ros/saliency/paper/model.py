"""The paper presets: twelve proto-object channels, their normalization and their sum."""

import math
import threading
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import ImageError
from stereosal_ros.features.color import compute_intensity, compute_opponent_colors
from stereosal_ros.features.receptive_fields import ORIENTATIONS
from stereosal_ros.features.views import View
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.resample import CUBIC, resample_planes, resize
from stereosal_ros.kernels.threads import run_once
from stereosal_ros.saliency.base import SaliencyOutput, SaliencyPlan
from stereosal_ros.saliency.normalization import (
    compute_level_range,
    compute_peak_gain,
    normalize_by_peaks,
    normalize_min_max,
)
from stereosal_ros.saliency.paper.depth_bands import DepthBandFilter
from stereosal_ros.saliency.proto_objects.channel import (
    ProtoObjectChannel,
    ProtoObjectConfig,
)
from stereosal_ros.saliency.settings import ModelSettings

#: Each model's disparity cells: their orientations, and whether they use the color features.
_DISPARITY_CELLS = {
    "paper-a": ((math.pi / 2,), False),
    "paper-b": (ORIENTATIONS, False),
    "paper-c": ((math.pi / 2,), True),
    "paper-d": (ORIENTATIONS, True),
    "paper-2d": ((), False),
}
_LEVEL_COUNT = 10
#: The model works at the input's size, in about 300 bytes a pixel on each thread.
MAX_PAPER_PIXELS = 4096 * 2160

_CHANNEL_COUNT = 12


class PaperModel:
    def __init__(self, preset_name: str, settings: ModelSettings) -> None:
        self._orientations, self._has_color_disparity = _DISPARITY_CELLS[preset_name]
        self._settings = settings
        self._shape: Shape | None = None

    def create_plan(self, frame: FrameContext) -> SaliencyPlan:
        self._allocate_stages(frame.views.shape)
        gray, *colors = features = _compute_features(frame.views.reference, with_color=True)
        get_bands = run_once(partial(self._compute_bands, features, frame))

        def group_band(index: int) -> list[FloatArray]:
            return self._compute_grouping(bands[index]) if (bands := get_bands()) else []

        # Longest first. The bands start early, so that they are finished when their channels start.
        tasks: list[Callable[[], Any]] = [
            partial(self._compute_grouping, gray, oriented=True),
            get_bands,
            *(partial(self._compute_grouping, color) for color in colors),
            *(partial(group_band, index) for index in range(3)),
        ]
        return SaliencyPlan(tasks, partial(self._combine_channels, frame.views.shape))

    def _combine_channels(self, shape: Shape, results: list[Any]) -> SaliencyOutput:
        gray_maps, bands, *color_maps, near, zero, far = results
        channels = {"intensity": gray_maps[:1], "color": [*chain(*color_maps)], "orientation": gray_maps[1:]}
        if bands:
            channels["depth"] = near + zero + far
        zeros = np.zeros(self._map_shape, np.float32)
        groups = {
            name: normalize_by_peaks(sum(maps, zeros)) / np.float32(3) for name, maps in channels.items()
        }
        saliency = resize(self._settings.sum_weighted_groups(groups), shape, CUBIC)
        return SaliencyOutput(shape, groups, saliency, 0.0, bands, channel_count=_CHANNEL_COUNT)

    def _compute_bands(
        self, features: list[FloatArray], frame: FrameContext
    ) -> tuple[FloatArray, FloatArray, FloatArray] | None:
        views, (zero_disparity, halfwidth) = frame.views, frame.fixed_band
        if views.other is None or not self._orientations:
            return None
        assert zero_disparity is not None and halfwidth is not None
        pairs = list(zip(features, _compute_features(views.other, self._has_color_disparity), strict=False))
        near, zero, far = self._band_filter.compute_bands(pairs, views.side, zero_disparity, halfwidth)
        return near, zero, far

    def _allocate_stages(self, shape: Shape) -> None:
        if shape == self._shape:
            return
        height, width = shape
        if height * width > MAX_PAPER_PIXELS:
            raise ImageError(
                f"the paper presets take at most {MAX_PAPER_PIXELS:,} pixels, not {width}×{height}"
            )
        self._config = ProtoObjectConfig.create(shape, _LEVEL_COUNT)
        self._map_shape = round(height / 2**3.5), round(width / 2**3.5)
        self._level_resampler = self._config.layout.create_level_resampler(self._map_shape, CUBIC)
        if self._orientations:
            self._band_filter = DepthBandFilter(shape, self._orientations)
        self._buffers = threading.local()
        self._shape = shape

    def _compute_grouping(self, image: FloatArray, oriented: bool = False) -> list[FloatArray]:
        """Return, for each surround kernel, the sum of N(G) over the levels, in the conspicuity shape."""
        layout, buffers = self._config.layout, self._buffers
        if not hasattr(buffers, "channel"):
            buffers.channel = ProtoObjectChannel(self._config)
        sums, resized = [], np.empty((1, *self._map_shape), np.float32)
        for grouping in buffers.channel.iter_groupings(image, oriented):
            sums.append(np.zeros(self._map_shape, np.float32))
            for level in range(_LEVEL_COUNT):
                minimum, maximum, _ = compute_level_range(grouping, layout, level)
                gain = compute_peak_gain(grouping, layout, level, minimum, maximum)
                resample_planes(grouping, resized, self._level_resampler, level, gain, 1)
                sums[-1] += resized[0] - np.float32(gain * minimum)
        return sums


def _compute_features(view: View, with_color: bool) -> list[FloatArray]:
    """Return intensity and, for a color view, the four opponent colors."""
    planes = view.to_planar_float((view.pixels.shape[0], view.pixels.shape[1]))
    gray = compute_intensity(normalize_min_max(planes, out=planes))
    if len(planes) == 1 or not with_color or not gray.any():
        return [gray]
    return [gray, *compute_opponent_colors(planes, gray, 0.1 * float(gray.max()), 0.0)]

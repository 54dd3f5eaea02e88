"""The default model: the paper's architecture at a fixed working size, recomputed where the views changed."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.frame import FrameContext
from stereosal_ros.saliency.base import SaliencyOutput, SaliencyPlan
from stereosal_ros.saliency.live.appearance import AppearanceConspicuity
from stereosal_ros.saliency.live.depth import DepthConspicuity
from stereosal_ros.saliency.live.motion import MotionConspicuity
from stereosal_ros.saliency.settings import ModelSettings

#: A conspicuity map reaches about 1 on a single clear object, and 0.05 on the odd item in a dense display.
NOISE_THRESHOLD = 0.02


class LiveModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._input_format: object = None
        #: Of the last key frame.
        self._appearance_maps: dict[str, FloatArray] = {}

    def create_plan(self, frame: FrameContext) -> SaliencyPlan:
        """Each task returns the number of channels that it recomputed."""
        self._allocate_stages(frame)
        tasks: list[Callable[[], float]] = []
        is_trivial = bool(frame.warp) or frame.working.reference.revision == self._revision
        if not is_trivial:
            tasks.append(partial(self._update_appearance, frame))
        if not frame.warp and frame.views.has_depth:
            tasks.append(partial(self._depth.update, frame))
        if frame.stamp is not None:
            tasks.append(partial(self._motion.update, frame))
        return SaliencyPlan(tasks, partial(self._combine_maps, frame), is_trivial)

    def _update_appearance(self, frame: FrameContext) -> float:
        working = frame.working
        self._appearance_maps = self._appearance.compute_maps(
            working.reference.cell_planes, working.coarse_gray
        )
        self._revision = working.reference.revision
        return self._appearance.channel_count

    def _allocate_stages(self, frame: FrameContext) -> None:
        """Allocate the stages if the input's format has changed."""
        views = frame.views
        has_color = views.reference.pixels.shape[2] == 3
        if (input_format := (views.shape, has_color, views.has_depth)) == self._input_format:
            return
        shape = views.conspicuity_shape
        self._appearance = AppearanceConspicuity(shape, has_color)
        self._depth, self._motion = DepthConspicuity(shape), MotionConspicuity(shape)
        self._revision = 0
        self._input_format = input_format

    def _combine_maps(self, frame: FrameContext, recomputed_channels: list[float]) -> SaliencyOutput:
        groups = self._appearance_maps | ({"depth": self._depth.map} if frame.views.has_depth else {})
        if frame.warp:
            groups = dict(zip(groups, frame.warp.warp_maps(np.array(list(groups.values()))), strict=True))
        if frame.stamp is not None:
            groups["motion"] = self._motion.map
        channel_count = self._appearance.channel_count + frame.views.has_depth
        return SaliencyOutput(
            frame.views.shape,
            groups,
            self._settings.sum_weighted_groups(groups),
            NOISE_THRESHOLD,
            allow_target_refinement=True,
            channel_count=channel_count,
            reused_channels=channel_count - sum(recomputed_channels),
        )

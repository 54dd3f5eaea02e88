"""The `semantic` preset: `live` plus a learned fixation density."""

from dataclasses import replace
from functools import partial
from typing import Any

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.frame import FrameContext
from stereosal_ros.saliency.base import SaliencyOutput, SaliencyPlan
from stereosal_ros.saliency.live.model import LiveModel
from stereosal_ros.saliency.semantic.density_cache import DensityCache
from stereosal_ros.saliency.semantic.network import get_cached_network

#: The conspicuity maps that use the same input as the network, and so are attenuated in its favor.
_APPEARANCE_GROUPS = ("intensity", "color", "orientation")
#: Their gain when the network is fully confident.
_MIN_APPEARANCE_GAIN = 0.02
#: As an appearance map's peak rises through this range, it contains a pop-out and is no longer attenuated.
_MIN_POP_OUT_PEAK, _MAX_POP_OUT_PEAK = 0.6, 0.75
#: The peak densities for 50% confidence that the view contains any object, and one as salient as a face.
#: A pattern or a wall gives under 1, and a photograph 7 to 100.
_OBJECT_DENSITY, _FACE_DENSITY = 6.0, 15.0
#: The learned map's peak is at most this multiple of the appearance maps' peaks, and at most this value.
#: It stays below a clear pop-out in color, depth or motion, which the network can miss.
_MAX_RELATIVE_PEAK, _MAX_PEAK = 3.0, 0.65


class SemanticModel:
    """Cross-fades the maps, since a sum would lose the network's narrow peaks in the broad classical ones."""

    def __init__(self, settings: Any) -> None:
        self._settings = settings
        network = get_cached_network(settings.semantic_readout, settings.semantic_folder)
        self._live = LiveModel(settings)
        self._cache = DensityCache(network.predict_density, settings.change_threshold)

    def create_plan(self, frame: FrameContext) -> SaliencyPlan:
        plan = self._live.create_plan(frame)
        if not self._settings.semantic_weight:
            return plan
        return SaliencyPlan(
            [partial(self._cache.update, frame), *plan.tasks],
            lambda results: self._add_density(plan.combine(results[1:]), results[0]),
            plan.is_trivial,
        )

    def _add_density(self, output: SaliencyOutput, inference_count: float) -> SaliencyOutput:
        """The network counts as one channel."""
        settings = self._settings
        groups = blend_semantic_group(
            output.groups | {"semantic": self._cache.density}, settings.semantic_weight
        )
        return replace(
            output,
            groups=groups,
            saliency=settings.sum_weighted_groups(groups),
            channel_count=output.channel_count + 1,
            reused_channels=output.reused_channels + 1 - inference_count,
        )


def blend_semantic_group(groups: dict[str, FloatArray], weight: float) -> dict[str, FloatArray]:
    """Scale the density by the network's confidence, and attenuate the appearance maps accordingly.

    The appearance maps bound the density's scale, so that a blank wall gets no target.
    """
    peaks = {name: float(groups[name].max()) for name in (*_APPEARANCE_GROUPS, "semantic")}
    density_peak = peaks["semantic"]
    object_confidence = 1 - 1 / (1 + (density_peak / _OBJECT_DENSITY) ** 4)
    face_confidence = 1 - 1 / (1 + (density_peak / _FACE_DENSITY) ** 2)
    appearance_peak = sum(peaks[name] for name in _APPEARANCE_GROUPS)
    new_peak = object_confidence * min(_MAX_RELATIVE_PEAK * appearance_peak, _MAX_PEAK * face_confidence)
    attenuation = object_confidence * min(weight, 1)
    gains = {"semantic": new_peak / (density_peak or 1)}
    for name in _APPEARANCE_GROUPS:
        pop_out = min(max((peaks[name] - _MIN_POP_OUT_PEAK) / (_MAX_POP_OUT_PEAK - _MIN_POP_OUT_PEAK), 0), 1)
        gains[name] = 1 - attenuation * (1 - _MIN_APPEARANCE_GAIN) * (1 - pop_out)
    return groups | {name: gain * groups[name] for name, gain in gains.items()}

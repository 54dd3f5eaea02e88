"""The presets, and the model of each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from stereosal_ros.saliency.base import SaliencyModel

Family = Literal["live", "semantic", "paper", "wang"]


class Preset(NamedTuple):
    family: Family
    #: The settings that differ from their declared defaults.
    defaults: Mapping[str, Any]
    uses_depth: bool = True


_PAPER_BAND = {"zero_disparity": 0.0, "zero_halfwidth": 5.0}

PRESETS = {
    "live": Preset("live", {"incremental": True}),
    "semantic": Preset("semantic", {"incremental": True}),
    "paper-a": Preset("paper", _PAPER_BAND),
    "paper-b": Preset("paper", _PAPER_BAND),
    "paper-c": Preset("paper", _PAPER_BAND),
    "paper-d": Preset("paper", _PAPER_BAND),
    "paper-2d": Preset("paper", _PAPER_BAND, uses_depth=False),
    "wang-itti": Preset("wang", {}),
    "wang-aim": Preset("wang", {}),
    "wang-hou": Preset("wang", {}),
}


def create_model(preset_name: str, settings: Any) -> "SaliencyModel":
    """Imports only the requested model, since loading kernels is most of the start-up time."""
    match PRESETS[preset_name].family:
        case "live":
            from stereosal_ros.saliency.live.model import LiveModel

            return LiveModel(settings)
        case "semantic":
            from stereosal_ros.saliency.semantic.model import SemanticModel

            return SemanticModel(settings)
        case "paper":
            from stereosal_ros.saliency.paper.model import PaperModel

            return PaperModel(preset_name, settings)
        case "wang":
            from stereosal_ros.saliency.wang.model import WangModel

            return WangModel(preset_name, settings)

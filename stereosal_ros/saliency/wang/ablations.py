"""The rows of the paper's Tables II and III as settings, and their maps from shared intermediate results."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.views import Views
from stereosal_ros.saliency.upsampling import upsample_saliency
from stereosal_ros.saliency.wang.curve import load_curve
from stereosal_ros.saliency.wang.depth import DepthFeatures
from stereosal_ros.saliency.wang.model import combine_maps
from stereosal_ros.saliency.wang.model_2d import Model2D
from stereosal_ros.saliency.wang.settings import Combination, DepthMapKind, WangSettings

_MODEL_LABELS = {"wang-itti": "Itti", "wang-aim": "Bruce", "wang-hou": "Hou"}
_DEPTH_MAP_LABELS: dict[DepthMapKind, str] = {
    "depth": "Depth",
    "contrast": "Depth contrast",
    "saliency": "DSM",
}


@dataclass(frozen=True)
class AblationRow:
    """One combination of a 2D model and a depth map."""

    preset: str
    combination: Combination
    depth_map: DepthMapKind = "saliency"
    #: The label of the baseline row in the paper's significance test.
    compared_with: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """The overrides of `preset` that select this row."""
        return {"wang_combine": self.combination, "wang_depth_map": self.depth_map}

    @property
    def label(self) -> str:
        """The row's name in the paper."""
        model_label, depth_label = _MODEL_LABELS[self.preset], _DEPTH_MAP_LABELS[self.depth_map]
        return {
            "2d-only": model_label,
            "depth-only": depth_label,
            "add": f"{model_label} + {depth_label}",
            "multiply": f"{model_label} × {depth_label}",
        }[self.combination]

    def format_title(self, settings: WangSettings) -> str:
        """Return `label`, with a suffix if the row uses the default curve. Evaluation outputs store it."""
        uses_curve = self.depth_map == "saliency" and self.combination != "2d-only"
        return f"{self.label} (stand-in curve)" if uses_curve and not settings.wang_curve else self.label


TABLE_II = (
    *(AblationRow(preset, "2d-only", compared_with="DSM") for preset in _MODEL_LABELS),
    AblationRow("wang-hou", "depth-only", "depth", "DSM"),
    AblationRow("wang-hou", "depth-only", "contrast", "DSM"),
    AblationRow("wang-hou", "depth-only", "saliency"),
)
TABLE_III = tuple(
    row
    for preset, model_label in _MODEL_LABELS.items()
    for row in (
        AblationRow(preset, "2d-only"),
        AblationRow(preset, "add", "depth", model_label),
        AblationRow(preset, "add", "contrast", model_label),
        AblationRow(preset, "multiply", "saliency", model_label),
        AblationRow(preset, "multiply", "depth", model_label),
        AblationRow(preset, "add", "saliency", model_label),
    )
)


def iter_ablation_maps(
    settings: WangSettings, views: Views, depth_features: DepthFeatures
) -> Iterator[tuple[str, FloatArray]]:
    """Yield the label and the saliency map of each distinct row, equal to the core's output for that row.

    `views` and `depth_features` are from `compute_depth_features`. Each 2D model runs once.
    """
    curve = load_curve(settings.wang_curve)
    maps_2d = {preset: Model2D(preset, settings).compute_saliency(views) for preset in _MODEL_LABELS}
    depth_maps = {kind: depth_features.compute_map(kind, curve) for kind in _DEPTH_MAP_LABELS}
    for label, row in {row.label: row for row in TABLE_II + TABLE_III}.items():
        output = combine_maps(
            maps_2d[row.preset], depth_maps[row.depth_map], views.shape, settings.replace(**row.settings)
        )
        yield label, upsample_saliency(output)

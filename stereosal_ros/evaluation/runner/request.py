"""The inputs and settings of an evaluation."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from stereosal_ros.errors import SettingsError
from stereosal_ros.evaluation.scoring.map_providers import BASELINES, get_no_depth_label
from stereosal_ros.evaluation.scoring.protocols import UEJIMA, Protocol
from stereosal_ros.recordings.base import Selection


@dataclass(frozen=True)
class Variant:
    """A preset with setting overrides. `label` is its model name in the results."""

    label: str
    preset: str
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    """The field names are the keys of `request` in run.json."""

    #: A data set directory, or a recording.
    source: Path
    variants: Sequence[Variant] = ()
    #: The label and the directory of each other model's maps.
    maps: Sequence[tuple[str, Path]] = ()
    #: Settings for every variant that does not override them.
    settings: dict[str, Any] = field(default_factory=dict)
    protocol: Protocol = UEJIMA
    #: Whether Wang's protocol adds his ablation tables on a data set with depth.
    tables: bool = True
    #: Whether each preset also runs without depth, on a data set with depth.
    depth_ablation: bool = True
    half: str | None = None
    #: Whether to match the views even if the data set supplies depth.
    match: bool = False
    pixels_per_degree: float | None = None
    gaze_unit: str | None = None
    subsets: Path | None = None
    #: A table of stamped gaze. If it is set, `source` is a recording.
    gaze: Path | None = None
    #: The streams and the time range of that recording.
    selection: Selection = field(default_factory=Selection)

    def __post_init__(self) -> None:
        labels = [
            *(variant.label for variant in self.variants),
            *(get_no_depth_label(variant.label) for variant in self.variants),
            *(label for label, _ in self.maps),
            *BASELINES,
        ]
        if duplicates := [label for label in labels if labels.count(label) > 1]:
            raise SettingsError(
                f"two models are named '{duplicates[0]}': give each once, and name maps as NAME=DIR"
            )

    @property
    def metadata_overrides(self) -> dict[str, Any]:
        """The values that replace those of dataset.yaml."""
        overrides = {"pixels_per_degree": self.pixels_per_degree, "gaze_unit": self.gaze_unit}
        return {key: value for key, value in overrides.items() if value is not None}

    def merge_settings(self, variant: Variant) -> dict[str, Any]:
        return {**self.settings, **variant.settings}

    def to_json(self) -> dict[str, Any]:
        """Return the request as it is stored in run.json, with absolute paths."""
        selection = self.selection.model_dump(exclude_defaults=True)
        return _to_json_value({**asdict(self), "protocol": self.protocol.to_json(), "selection": selection})


def _to_json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return str(value.resolve()) if isinstance(value, Path) else value

"""The sources of maps to score: presets, Wang's ablations, map files and the spectral residual baseline."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import cv2

from stereosal_ros.attention.settings import METRIC_SETTINGS
from stereosal_ros.batch.checkpoints import compute_fingerprint
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.config import PRESETS, Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import MissingExtraError
from stereosal_ros.evaluation.dataset.map_files import read_map
from stereosal_ros.evaluation.dataset.stimulus import Stimulus
from stereosal_ros.io.images import to_uint8
from stereosal_ros.recordings.paths import resolve_setting_paths
from stereosal_ros.result import Result

CENTER, SPECTRAL_RESIDUAL, OBSERVERS = BASELINES = ("centre", "spectral-residual", "observers")

_PIXEL_SETTINGS = (
    "min_disparity",
    "max_disparity",
    "zero_disparity",
    "zero_halfwidth",
    "screen_disparity",
    "wang_sigma",
)


class MapProvider(Protocol):
    def compute_maps(self, stimulus: Stimulus, /) -> Iterator[tuple[str, FloatArray]]:
        """Yield the label and the saliency map of each of the provider's models."""


@dataclass(frozen=True)
class PresetProvider:
    label: str
    config: Config
    #: Of the files that the settings name. It invalidates the core cache of a worker that outlives a run.
    files_fingerprint: str = ""
    #: Whether the model gets the reference view alone.
    is_depth_ablation: bool = False

    @classmethod
    def from_settings(
        cls, label: str, preset_name: str, settings: Mapping[str, Any], downsample_factor: int
    ) -> "PresetProvider":
        """Divide the pixel values in `settings` by `downsample_factor`. The preset's defaults are kept."""
        Config.preset(preset_name, **settings)  # Rejects stream settings, which the next call accepts.
        settings, files = resolve_setting_paths({"threads": 1, **settings})
        config = Config.preset(preset_name, **settings)
        pixel_values = {key: getattr(config, key) for key in _PIXEL_SETTINGS if settings.get(key) is not None}
        config = config.replace(**{key: value / downsample_factor for key, value in pixel_values.items()})
        return cls(label, config, compute_fingerprint({}, files))

    @property
    def depth_roles(self) -> tuple[str, ...]:
        """The directories of a data set from which the model takes depth."""
        if not PRESETS[self.config.preset_name].uses_depth:
            return ()
        # The published model computes its own disparity.
        return ("right",) if self.config.family == "paper" else ("right", "depth", "disparity")

    @property
    def requires_depth(self) -> bool:
        return self.config.family == "wang" and self.config.wang_combine == "depth-only"

    def create_depth_ablation(self) -> "PresetProvider":
        """Return the same model without depth, and therefore without the settings in meters."""
        defaults = {name: Config.model_fields[name].default for name in METRIC_SETTINGS}
        config = self.config.replace(reference="left", **defaults)
        return replace(self, label=get_no_depth_label(self.label), config=config, is_depth_ablation=True)

    def process_stimulus(self, stimulus: Stimulus) -> Result:
        core = _get_cached_core(self, threading.get_ident())
        core.calibration = stimulus.calibration
        if self.is_depth_ablation:
            return core.process(stimulus.view)
        if "depth" not in self.depth_roles:
            return core.process(stimulus.left, stimulus.right)
        return core.process(stimulus.left, stimulus.right, depth=stimulus.depth, disparity=stimulus.disparity)

    def compute_maps(self, stimulus: Stimulus) -> Iterator[tuple[str, FloatArray]]:
        yield self.label, self.process_stimulus(stimulus).saliency


@dataclass(frozen=True)
class WangAblationProvider:
    """Every row of Tables II and III of Wang et al., from one disparity map and three 2D maps."""

    #: Carries the user's settings.
    preset: PresetProvider

    def compute_maps(self, stimulus: Stimulus) -> Iterator[tuple[str, FloatArray]]:
        from stereosal_ros.saliency.wang.ablations import iter_ablation_maps
        from stereosal_ros.saliency.wang.single_pair import compute_depth_features

        titles = get_ablation_titles(self.preset.config)
        views, depth_features = compute_depth_features(
            self.preset.config,
            stimulus.left,
            stimulus.right,
            disparity=stimulus.disparity,
            depth=stimulus.depth,
            calibration=stimulus.calibration,
        )
        for label, saliency in iter_ablation_maps(self.preset.config, views, depth_features):
            yield titles[label], saliency


@dataclass(frozen=True)
class MapFileProvider:
    """Another model's map for one image, at any size."""

    label: str
    path: Path

    def compute_maps(self, _stimulus: Stimulus, /) -> Iterator[tuple[str, FloatArray]]:
        yield self.label, read_map(self.path)


@dataclass(frozen=True)
class SpectralResidualProvider:
    """OpenCV's implementation, so that the baseline is independent of this package."""

    def compute_maps(self, stimulus: Stimulus) -> Iterator[tuple[str, FloatArray]]:
        if not hasattr(cv2, "saliency"):
            raise MissingExtraError(
                "the baselines need OpenCV's contrib build, opencv-contrib-python-headless"
            )
        view = to_uint8(stimulus.view)
        gray = view if view.ndim == 2 else cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)
        saliency = cv2.saliency.StaticSaliencySpectralResidual_create().computeSaliency(gray)[1]
        yield SPECTRAL_RESIDUAL, cv2.patchNaNs(saliency, 0)


def iter_provider_maps(
    providers: Iterable[MapProvider], stimulus: Stimulus
) -> Iterator[tuple[str, FloatArray]]:
    for provider in providers:
        yield from provider.compute_maps(stimulus)


def get_no_depth_label(label: str) -> str:
    """Return the model name in the results of the preset `label` when it runs without depth."""
    return f"{label} (no depth)"


def get_ablation_titles(config: Config) -> dict[str, str]:
    """Return the model name in the results of each row of Wang's tables, keyed by the row's label."""
    from stereosal_ros.saliency.wang.ablations import TABLE_II, TABLE_III

    return {row.label: row.format_title(config) for row in (*TABLE_II, *TABLE_III)}


@lru_cache(maxsize=64)
def _get_cached_core(preset: PresetProvider, _thread_id: int) -> StereoSaliency:
    """A core is not thread-safe, and a cluster worker may have several threads."""
    return StereoSaliency(preset.config)

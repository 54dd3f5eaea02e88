"""The accuracy of depth bands and target disparities, compared with StereoSGBM."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.benchmarks.inputs import StereoScene, describe_scenes
from stereosal_ros.benchmarks.opencv_baseline import compute_sgbm_disparity
from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.report import Table, compute_mean, count_successes
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import SettingsError
from stereosal_ros.result import Target
from stereosal_ros.sample_data.synthetic import HiddenDisc, Image, Views, create_hidden_disc

NEAR, ZERO, FAR = range(3)

_SGBM_LABEL, _UNPERTURBED_LABEL = "StereoSGBM", "band accuracy"
_DISC_COUNT, _TARGET_COUNT = 20, 5
#: In pixels of disparity.
_TARGET_TOLERANCE, _DISC_TOLERANCE = 2.0, 1.5

#: Functions that are applied to the right view, by row label.
PERTURBATIONS: dict[str, Callable[[Image], Image]] = {
    _UNPERTURBED_LABEL: lambda view: view,
    "with the right view 20% darker": lambda view: np.rint(0.8 * view).astype(np.uint8),
    "with the right view 1 px too high": lambda view: np.concatenate([view[1:], view[-1:]]),
}
_NOTES = [
    "Band accuracy is the fraction of pixels in their true band, averaged over scenes. The zero band "
    "is centered on the median true disparity, and spans a third of the 15th to 85th percentile.",
    f"{_SGBM_LABEL} has no targets, so it is sampled at those of the first preset, and the discs' centers.",
]


class TrueBands:
    """A scene's true near, zero and far bands, on the pixels whose match lies inside the right view."""

    def __init__(self, true_disparity: FloatArray) -> None:
        self._valid_mask = np.arange(true_disparity.shape[1]) >= true_disparity
        if not self._valid_mask.any():
            raise SettingsError("a scene's true disparity is unknown at every pixel")
        low, median, high = np.percentile(true_disparity[self._valid_mask], [15, 50, 85]).tolist()
        self.zero_disparity, self.zero_halfwidth = round(median), max(2, round((high - low) / 6))
        self._true_bands = self.classify_disparity(true_disparity)

    def classify_disparity(self, disparity: FloatArray) -> NDArray[Any]:
        """Return `NEAR`, `ZERO` or `FAR` for each value."""
        offset, threshold = disparity - self.zero_disparity, self.zero_halfwidth + 0.5
        return np.select([offset > threshold, offset < -threshold], [NEAR, FAR], ZERO)

    def compute_accuracy(self, bands: NDArray[Any]) -> float:
        """Return the fraction of valid pixels at which `bands` is correct."""
        return float(np.mean((bands == self._true_bands)[self._valid_mask]))


class _DisparitySample(NamedTuple):
    reported: float
    expected: float


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    """Measure on the Middlebury scenes, or without them on one built-in scene."""
    return measure_depth_accuracy(options.presets, options.scenes, first_seed=options.seed)


def measure_depth_accuracy(
    presets: PresetSet, scenes: list[StereoScene], disc_count: int = _DISC_COUNT, first_seed: int = 0
) -> list[Table]:
    """Return a summary table and, for several scenes, a table of each scene's band accuracy.

    Raises:
        SettingsError: A scene has no true disparity.
    """
    true_disparities = [scene.true_disparity for scene in scenes if scene.true_disparity is not None]
    if len(true_disparities) < len(scenes):
        raise SettingsError("--accuracy needs true disparities: pass --data instead of --images")
    configs = [config.replace(reference="left") for config in presets.configs.values()]
    accuracies = {
        label: [
            _compute_band_accuracies(
                (scene.views[0], perturb_view(scene.views[1])), TrueBands(disparity), configs
            )
            for scene, disparity in zip(scenes, true_disparities, strict=True)
        ]
        for label, perturb_view in PERTURBATIONS.items()
    }
    rows = [(label, *map(compute_mean, zip(*values, strict=True))) for label, values in accuracies.items()]
    rows += _measure_target_rows(scenes, true_disparities, configs)
    rows += _measure_disc_rows(
        [create_hidden_disc(first_seed + index) for index in range(disc_count)], configs
    )
    columns = dict.fromkeys([*presets.configs, _SGBM_LABEL], "{:.1%}")
    notes = [describe_scenes(scenes), *_NOTES, *presets.notes]
    tables = [Table("Depth", {"measurement": "", **columns}, rows, notes)]
    if len(scenes) > 1:
        scene_rows = [
            (scene.name, *row) for scene, row in zip(scenes, accuracies[_UNPERTURBED_LABEL], strict=True)
        ]
        tables.append(Table("Band accuracy by scene", {"scene": "", **columns}, scene_rows))
    return tables


def _compute_band_accuracies(views: Views, bands: TrueBands, configs: list[Config]) -> list[float | None]:
    """Return each preset's accuracy, None for one without depth, followed by StereoSGBM's."""
    accuracies = []
    for config in configs:
        band_config = config.replace(zero_disparity=bands.zero_disparity, zero_halfwidth=bands.zero_halfwidth)
        result = StereoSaliency(band_config).process(*views)
        maps = [band for band in (result.near, result.zero, result.far) if band is not None]
        accuracies.append(bands.compute_accuracy(np.argmax(maps, axis=0)) if maps else None)
    return [*accuracies, bands.compute_accuracy(bands.classify_disparity(compute_sgbm_disparity(*views)))]


def _measure_target_rows(
    scenes: list[StereoScene], true_disparities: list[FloatArray], configs: list[Config]
) -> list[tuple[Any, ...]]:
    preset_samples: list[list[_DisparitySample]] = [[] for _ in configs]
    sgbm_samples: list[_DisparitySample] = []
    cores = [StereoSaliency(config) for config in configs]
    for scene, true_disparity in zip(scenes, true_disparities, strict=True):
        sgbm_disparity = compute_sgbm_disparity(*scene.views)
        sgbm_disparity[sgbm_disparity < 0] = np.nan
        for core, samples in zip(cores, preset_samples, strict=True):
            for target in core.process(*scene.views).targets[:_TARGET_COUNT]:
                expected = _sample_nearest(true_disparity, target.u, target.v)
                samples.append(_DisparitySample(target.disparity, expected))
                if core is cores[0]:
                    sgbm_samples.append(
                        _DisparitySample(_sample_nearest(sgbm_disparity, target.u, target.v), expected)
                    )
    reported_counts, accurate_counts = [], []
    for samples in [*preset_samples, sgbm_samples]:
        errors = [abs(sample.reported - sample.expected) for sample in samples]
        reported_counts.append(count_successes([not math.isnan(sample.reported) for sample in samples]))
        accurate_counts.append(
            count_successes([error <= _TARGET_TOLERANCE for error in errors if not math.isnan(error)])
        )
    return [
        (f"top {_TARGET_COUNT} targets that report a disparity", *reported_counts),
        (f"of those with ground truth, within {_TARGET_TOLERANCE:g} px", *accurate_counts),
    ]


def _measure_disc_rows(discs: list[HiddenDisc], configs: list[Config]) -> list[tuple[Any, ...]]:
    hit_counts, accurate_counts = [], []
    for core in map(StereoSaliency, configs):
        hits, accurate_hits = [], []
        for disc in discs:
            target = core.process(*disc.views).target
            hits.append(_is_on_disc(target, disc))
            accurate_hits.append(
                target is not None and hits[-1] and _is_disc_disparity(target.disparity, disc)
            )
        hit_counts.append(count_successes(hits))
        accurate_counts.append(count_successes(accurate_hits))
    sgbm_count = count_successes(
        [
            _is_disc_disparity(_sample_nearest(compute_sgbm_disparity(*disc.views), *disc.center), disc)
            for disc in discs
        ]
    )
    return [
        ("random-dot discs that are the target", *hit_counts, None),
        (f"and whose disparity is within {_DISC_TOLERANCE:g} px", *accurate_counts, sgbm_count),
    ]


def _is_on_disc(target: Target | None, disc: HiddenDisc) -> bool:
    return target is not None and math.dist((target.u, target.v), disc.center) <= disc.radius


def _is_disc_disparity(disparity: float, disc: HiddenDisc) -> bool:
    return abs(disparity - disc.disparity) <= _DISC_TOLERANCE


def _sample_nearest(disparity: FloatArray, u: float, v: float) -> float:
    height, width = disparity.shape
    return float(disparity[min(round(v), height - 1), min(round(u), width - 1)])

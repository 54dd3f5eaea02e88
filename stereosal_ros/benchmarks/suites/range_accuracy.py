"""The accuracy of the targets' ranges, and of `range_sigma`, on simulated scenes and real pairs."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.report import Table, count_successes
from stereosal_ros.benchmarks.stereo_datasets import load_kitti_scenes, load_middlebury_2014_scenes
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.result import Target
from stereosal_ros.simulation import Scene, render_frame
from stereosal_ros.simulation.scenes import create_wall_scene

_SCENE_COUNT = 20
#: A point is wrong beyond this fraction of its range, and a disparity beyond this many pixels.
_MAX_RELATIVE_ERROR, _MAX_DISPARITY_ERROR = 0.1, 1.0
#: Typical of each data set: the focal length and baseline. They only decide what counts as an object.
_DATASETS = {
    "kitti2015": (load_kitti_scenes, 721.5, 0.54),
    "middlebury2014": (load_middlebury_2014_scenes, 1000.0, 0.18),
}


class RangeSample(NamedTuple):
    """The z of a target's point, its standard deviation and the truth at its pixel, in meters."""

    z: float
    sigma: float
    expected: float

    @property
    def is_wrong(self) -> bool:
        return not abs(self.z / self.expected - 1) <= _MAX_RELATIVE_ERROR


class SceneOutcome(NamedTuple):
    #: Whether a target lies on the object, and whether one of them has a correct point.
    is_detected: bool
    is_ranged: bool
    #: All points of the frame, on the object or not.
    samples: list[RangeSample]


def _create_object_scene(
    kinds: tuple[Any, ...], widths: tuple[float, float], seed: int, **options: Any
) -> Scene:
    """Alternate between the kinds and between plain and textured surfaces, at a log-uniform width."""
    width = widths[0] * (widths[1] / widths[0]) ** np.random.default_rng([seed, 1]).random()
    return create_wall_scene(
        seed, kinds[seed // 2 % len(kinds)], width, **{"is_textured": seed % 2 == 1, **options}
    )


def _create_pattern_scene(distance: float, seed: int) -> Scene:
    period = np.random.default_rng([seed, 2]).uniform(8, 48)
    return _create_object_scene(
        ("stripes", "chessboard"), (100, 300), seed, distance=distance, period_pixels=period
    )


_SOLIDS = "square", "sphere", "box"
#: Each case's scene for a seed. Objects are 2 m away, before a wall at 8 m.
CASES: dict[str, Callable[[int], Scene]] = {
    "objects of 10 to 14 px": partial(_create_object_scene, _SOLIDS, (10, 14)),
    "plain objects of 14 to 80 px": partial(_create_object_scene, _SOLIDS, (14, 80), is_textured=False),
    "textured objects of 14 to 80 px": partial(_create_object_scene, _SOLIDS, (14, 80), is_textured=True),
    "poles of 8 to 16 px": partial(_create_object_scene, ("pole",), (8, 16)),
    "horizontal bars of 8 to 16 px": partial(_create_object_scene, ("bar",), (8, 16)),
    "stripes and chessboards at 0.83 m": partial(_create_pattern_scene, 0.83),
    "the same at 0.33 m, beyond the search range": partial(_create_pattern_scene, 0.33),
    "objects at 5 km": partial(_create_object_scene, _SOLIDS, (14, 80), distance=5e3, wall_distance=2e4),
}


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    """Return two tables for each preset: simulated scenes, and the real data sets that are present."""
    tables = []
    for name, config in options.presets.configs.items():
        left_config, seeds = (
            config.replace(reference="left"),
            range(options.seed, options.seed + _SCENE_COUNT),
        )
        tables.append(measure_simulated_ranges(f"Ranges of {name}, simulated", left_config, seeds))
        tables.append(_measure_real_ranges(f"Ranges of {name}, real pairs", left_config, options))
    return tables


def measure_simulated_ranges(title: str, config: Config, seeds: range) -> Table:
    """Return a row for each of `CASES`, and one for all."""
    outcomes = {
        label: [measure_scene(config, create(seed)) for seed in seeds] for label, create in CASES.items()
    }
    outcomes["all"] = [outcome for case in outcomes.values() for outcome in case]
    rows = []
    for label, case in outcomes.items():
        samples = [sample for outcome in case for sample in outcome.samples]
        rows.append(
            (
                label,
                count_successes([outcome.is_detected for outcome in case]),
                count_successes([outcome.is_ranged for outcome in case]),
                count_successes([sample.is_wrong for sample in samples]),
                *summarize_sigmas(samples),
            )
        )
    columns = {"case": "", "detected": "{:.0%}", "ranged": "{:.0%}", "points over 10% off": "{:.1%}"}
    notes = [
        "Each scene is 640×480, with one object. Ranged: a target on the object has a point within 10%. "
        "A plain bar, a periodic pattern and an object at 5 km should have none. "
        "--only rig-faults has frozen, skewed and swapped cameras, and --only disparity the dense map."
    ]
    return Table(title, {**columns, **_SIGMA_COLUMNS}, rows, notes)


def measure_scene(config: Config, scene: Scene) -> SceneOutcome:
    """Process one frame of a scene whose only object is named "object"."""
    frame = render_frame(scene, 0.0)
    is_detected, is_ranged, samples = False, False, []
    for target in StereoSaliency(config, frame.calibration).process(frame.left, frame.right).targets:
        is_on_object = frame.get_object_name(target.u, target.v) == "object"
        is_detected |= is_on_object
        if target.point is not None:
            expected = float(frame.depth[round(target.v), round(target.u)])
            samples.append(RangeSample(float(target.point[2]), target.range_sigma, expected))
            is_ranged |= is_on_object and not samples[-1].is_wrong
    return SceneOutcome(is_detected, is_ranged, samples)


_SIGMA_COLUMNS = {"within 2 sigma": "{:.1%}", "median sigma / RMS error": "{:.2f}"}


def summarize_sigmas(samples: list[RangeSample]) -> tuple[Any, float | None]:
    """Return the values of `_SIGMA_COLUMNS`."""
    if not samples:
        return None, None
    z, sigma, expected = np.array(samples).T
    errors = np.abs(z - expected)
    return count_successes((errors <= 2 * sigma).tolist()), float(
        np.median(sigma) / np.sqrt(np.mean(errors**2))
    )


def _measure_real_ranges(title: str, config: Config, options: BenchmarkOptions) -> Table:
    rows = []
    for name, (load_scenes, focal_length, baseline) in _DATASETS.items():
        if directory := options.find_dataset(name):
            targets = list(_iter_real_targets(config, load_scenes(directory), focal_length, baseline))
            ranged = [
                (target, expected)
                for target, expected in targets
                if target.point is not None and expected > 0
            ]
            product = focal_length * baseline
            samples = [
                RangeSample(product / each.disparity, each.range_sigma, product / truth)
                for each, truth in ranged
            ]
            rows.append(
                (
                    name,
                    count_successes([target.point is not None for target, _ in targets]),
                    count_successes(
                        [abs(each.disparity - truth) <= _MAX_DISPARITY_ERROR for each, truth in ranged]
                    ),
                    count_successes([sample.is_wrong for sample in samples]),
                    *summarize_sigmas(samples),
                )
            )
    columns = {
        "data set": "",
        "ranged targets": "{:.0%}",
        "within 1 px": "{:.1%}",
        "points over 10% off": "{:.1%}",
    }
    notes = ["Errors are those of the ranged targets with a true disparity at their pixel or beside it."]
    return Table(
        title, {**columns, **_SIGMA_COLUMNS}, rows, notes + options.describe_missing_datasets(*_DATASETS)
    )


def _iter_real_targets(
    config: Config, scenes: list[StereoScene], focal_length: float, baseline: float
) -> Iterator[tuple[Target, float]]:
    """Yield each target and the true disparity at its pixel, which may be NaN."""
    for scene in scenes:
        height, width = scene.views[0].shape[:2]
        calibration = Calibration(focal_length, focal_length, (width - 1) / 2, (height - 1) / 2, baseline)
        for target in StereoSaliency(config, calibration).process(*scene.views).targets:
            yield target, _sample_true_disparity(scene, round(target.u), round(target.v))


def _sample_true_disparity(scene: StereoScene, u: int, v: int) -> float:
    """A laser scan is sparse, so a pixel without a value takes the median of its neighbors."""
    if scene.true_disparity is None:
        return math.nan
    if math.isfinite(value := scene.true_disparity.item(v, u)):
        return value
    window = scene.true_disparity[max(v - 1, 0) : v + 2, max(u - 1, 0) : u + 2]
    return float(np.median(values)) if (values := window[np.isfinite(window)]).size else math.nan

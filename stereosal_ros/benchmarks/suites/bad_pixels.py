"""The bad-pixel rate of the dense disparity map on KITTI 2015 and Middlebury 2014, beside StereoSGBM's."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.opencv_baseline import compute_baseline_disparity
from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.report import Table, compute_mean
from stereosal_ros.benchmarks.stereo_datasets import load_kitti_scenes, load_middlebury_2014_scenes
from stereosal_ros.benchmarks.suites.depth_accuracy import PERTURBATIONS
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.sample_data.synthetic import Views
from stereosal_ros.stereo.postfilter import fill_holes_with_background

_NOTE = (
    "A pixel is bad if its error is over 3 px and 5% on KITTI, or over 2 px on Middlebury. Only unoccluded "
    "pixels count, holes first take the smaller of the nearest disparities in their row, and scenes are "
    "averaged. StereoSGBM runs on half-size views."
)


class Tolerance(NamedTuple):
    """An error is bad if it exceeds both limits."""

    pixels: float
    fraction: float


class PixelRates(NamedTuple):
    """Fractions of the pixels with a true disparity."""

    #: After filling the holes.
    bad: float
    measured: float
    measured_and_bad: float


_DATASETS: dict[str, tuple[Callable[[Path], list[StereoScene]], Tolerance]] = {
    "kitti2015": (load_kitti_scenes, Tolerance(3, 0.05)),
    "middlebury2014": (load_middlebury_2014_scenes, Tolerance(2, 0)),
}


def measure_accuracy(options: BenchmarkOptions) -> list[Table]:
    """Return one table, with rows for each of the data sets that is present."""
    configs = [config.replace(reference="left") for config in options.presets.configs.values()]
    rows = [
        (name, *row)
        for name, (load_scenes, tolerance) in _DATASETS.items()
        if (directory := options.find_dataset(name))
        for row in _measure_dataset(load_scenes(directory), tolerance, configs)
    ]
    columns = {
        "data set": "",
        "pixels": "",
        **dict.fromkeys([*options.presets.configs, "StereoSGBM"], "{:.1%}"),
    }
    return [Table("Dense disparity", columns, rows, [_NOTE, *options.describe_missing_datasets(*_DATASETS)])]


def compute_pixel_rates(
    disparity: FloatArray, true_disparity: FloatArray, tolerance: Tolerance
) -> PixelRates:
    """Compare two disparity images that are NaN where unknown."""
    has_truth = np.isfinite(true_disparity)
    errors = abs(fill_holes_with_background(disparity.astype(np.float32)) - true_disparity)[has_truth]
    is_bad = (errors > tolerance.pixels) & (errors > tolerance.fraction * true_disparity[has_truth])
    is_measured = np.isfinite(disparity[has_truth])
    return PixelRates(*(float(mask.mean()) for mask in (is_bad, is_measured, is_bad & is_measured)))


def _measure_dataset(
    scenes: list[StereoScene], tolerance: Tolerance, configs: list[Config]
) -> Iterator[tuple[object, ...]]:
    cores = list(map(StereoSaliency, configs))

    def compute_method_rates(views: Views, true_disparity: FloatArray) -> list[PixelRates | None]:
        maps = [*(core.process(*views).disparity for core in cores), compute_baseline_disparity(*views)]
        return [
            None if each is None else compute_pixel_rates(each, true_disparity, tolerance) for each in maps
        ]

    for index, (label, perturb_view) in enumerate(PERTURBATIONS.items()):
        rates = [
            compute_method_rates((scene.views[0], perturb_view(scene.views[1])), scene.true_disparity)
            for scene in scenes
            if scene.true_disparity is not None
        ]
        # The first perturbation is the identity.
        for field in ["bad"] if index else PixelRates._fields:
            means = (
                compute_mean(each and getattr(each, field) for each in column)
                for column in zip(*rates, strict=True)
            )
            yield f"bad, {label}" if index else field.replace("_", " "), *means

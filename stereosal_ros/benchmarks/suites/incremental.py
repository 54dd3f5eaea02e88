"""The time that incremental processing saves on a stream, and its error against full recomputation."""

import math
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from stereosal_ros.benchmarks.clips import Box, Clip
from stereosal_ros.benchmarks.detection_delay import measure_detection_delay
from stereosal_ros.benchmarks.frame_steps import BASELINE, create_baseline_cases, create_core_step
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.report import Table, compute_mean
from stereosal_ros.benchmarks.timing import time_interleaved
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.result import Result

_COLUMNS = {
    "preset": "",
    "stream": "",
    "ms": "{:.2f}",
    "speed / baseline": "{:.2f}×",
    "time / full": "{:.2f}×",
    "reused": "{:.0%}",
    "r ≥ 0.95": "{:.0%}",
    "worst r": "{:.3f}",
    "equal bands": "{:.1%}",
    "object error": "{:.2f} px",
    "range error": "{:.1%}",
    "delay": "{:g} frames",
}
_NOTE = (
    "Streams have a calibration, so objects, odometry and tracking run. Full is the same stream with "
    "incremental=false. It is the reference for the fraction of frames whose saliency has r ≥ 0.95, the "
    "lowest r, the fraction of equal band labels, the largest error of the moving object's median disparity, "
    "the largest difference in range at one pixel, and the largest delay in finding a new or moving object."
)
_MIN_CORRELATION = 0.95
#: In pixels. Ranges are compared between targets this close.
_MAX_PIXEL_DISTANCE = 2


class IncrementalError(NamedTuple):
    """A stream's results against full recomputation."""

    #: The fraction of frames whose saliency correlates by at least `_MIN_CORRELATION`.
    correlated_fraction: float
    min_correlation: float
    #: The fraction of pixels whose most probable band is equal; None without bands.
    equal_band_fraction: float | None
    #: Of the moving object's median disparity, in pixels; None without such an object.
    max_disparity_error: float | None
    #: The relative difference in range between targets at the same pixel; None without such targets.
    max_range_error: float | None


def measure_streams(presets: PresetSet, clips: Iterable[Clip], round_count: int) -> Table:
    """Time each incremental preset on each clip. Other presets are skipped."""
    configs = {name: config for name, config in presets.configs.items() if config.incremental}
    rows_by_preset: dict[str, list[tuple[object, ...]]] = {name: [] for name in configs}
    for clip in clips if configs else ():
        cases = create_baseline_cases(clip, presets.thread_count)
        for name, config in configs.items():
            cases[name] = create_core_step(clip, config)
            cases[f"{name}, full"] = create_core_step(clip, config.replace(incremental=False))
        timings = time_interleaved(cases, round_count)
        for name, config in configs.items():
            timing = timings[name]
            ratios = timing.compute_speedup(timings.get(BASELINE)), timing.ms / timings[f"{name}, full"].ms
            errors = *measure_incremental_error(clip, config), measure_detection_delay(clip, config)
            rows_by_preset[name].append((name, clip.name, timing.ms, *ratios, timing.reused, *errors))
    rows = [row for preset_rows in rows_by_preset.values() for row in preset_rows]
    note = _NOTE if configs else "None of these presets reuses work between frames."
    return Table("Streams with noise of σ = 2", _COLUMNS, rows, [note, *presets.notes])


def measure_incremental_error(clip: Clip, config: Config) -> IncrementalError:
    """Compare `config` with full recomputation while the clip plays forward and backward."""
    cores = [StereoSaliency(each, clip.calibration) for each in (config, config.replace(incremental=False))]
    correlations, band_fractions, errors, range_errors = [], [], [], []
    for frame_number, index in enumerate(clip.ping_pong_indices):
        actual, expected = (core.process(*clip.pairs[index], frame_number * clip.period) for core in cores)
        correlations.append(_compute_correlation(actual.saliency, expected.saliency))
        band_fractions.append(_compare_band_labels(actual, expected))
        range_errors += _compare_ranges(actual, expected)
        if clip.boxes and actual.disparity is not None and expected.disparity is not None:
            actual_median = _compute_box_median(actual.disparity, clip.boxes[index])
            expected_median = _compute_box_median(expected.disparity, clip.boxes[index])
            if not math.isnan(expected_median):
                errors.append(math.inf if math.isnan(actual_median) else abs(actual_median - expected_median))
    return IncrementalError(
        float(np.mean(np.array(correlations) >= _MIN_CORRELATION)),
        min(correlations),
        compute_mean(band_fractions),
        max(errors, default=None),
        max(range_errors, default=None),
    )


def _compare_ranges(actual: Result, expected: Result) -> list[float]:
    return [
        abs(a.point[2] / b.point[2] - 1)
        for a, b in product(actual.targets, expected.targets)
        if a.point is not None
        and b.point is not None
        and math.dist((a.u, a.v), (b.u, b.v)) <= _MAX_PIXEL_DISTANCE
    ]


def _compare_band_labels(actual: Result, expected: Result) -> float | None:
    """Return the fraction of pixels whose most probable band is equal, or None without bands."""
    labels = []
    for result in (actual, expected):
        near, zero, far = result.near, result.zero, result.far
        if near is None or zero is None or far is None:
            return None
        labels.append(np.where(far > np.maximum(near, zero), 2, zero > near))
    return float(np.mean(labels[0] == labels[1]))


def _compute_correlation(actual: FloatArray, expected: FloatArray) -> float:
    """Return Pearson's r. If a map is constant, return 1 for equal maps and 0 otherwise."""
    if not (np.ptp(actual) and np.ptp(expected)):
        return float(np.array_equal(actual, expected))
    x, y = (
        values.ravel() - values.mean(dtype=np.float64) for values in (actual.astype(np.float64), expected)
    )
    # BLAS would leave its threads spinning during the next timing.
    return float((x * y).sum() / math.sqrt((x * x).sum() * (y * y).sum()))


def _compute_box_median(disparity: FloatArray, box: Box) -> float:
    valid_values = disparity[box][np.isfinite(disparity[box])]
    return float(np.median(valid_values)) if valid_values.size else math.nan

"""The time of each evaluation metric and protocol on one map."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stereosal_ros.benchmarks.report import Table, format_image_size
from stereosal_ros.benchmarks.timing import Step, create_step, time_interleaved
from stereosal_ros.common.arrays import Shape
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.stimulus import Stimulus, resize_image
from stereosal_ros.evaluation.scoring import metrics
from stereosal_ros.evaluation.scoring.ground_truth import GroundTruth
from stereosal_ros.evaluation.scoring.protocols import PLAIN, PROTOCOLS

SHAPES = ((240, 320), (600, 800), (1080, 1920))
#: As in the OSIE data set.
_OBSERVER_COUNT, _FIXATION_COUNT, _NEGATIVE_COUNT = 15, 140, 28_000


def measure_metrics(round_count: int) -> Table:
    """Time each metric and protocol at each of `SHAPES`."""
    columns = [time_interleaved(_create_cases(shape), round_count) for shape in SHAPES]
    return Table(
        "Scoring one map, ms",
        {"step": "", **{format_image_size(shape): "{:.2f}" for shape in SHAPES}},
        [[name, *(column[name].ms for column in columns)] for name in columns[0]],
        [
            f"{_FIXATION_COUNT} fixations of {_OBSERVER_COUNT} observers, "
            f"and {_NEGATIVE_COUNT:,} on other images."
        ],
    )


def _create_cases(shape: Shape) -> dict[str, Step]:
    rng, (height, width) = np.random.default_rng(0), shape
    saliency = resize_image(rng.random((12, 16), np.float32), shape)
    y, x = rng.uniform((0, 0), (height - 1, width - 1), (_FIXATION_COUNT, 2)).T
    observers, unknown_times = np.arange(_FIXATION_COUNT) % _OBSERVER_COUNT, np.full(_FIXATION_COUNT, np.nan)
    gaze = Gaze(x, y, observers, unknown_times, unknown_times, np.zeros(_FIXATION_COUNT, bool))
    stimulus = Stimulus(saliency, gaze=gaze)
    negative_rows = np.sort(rng.integers(height, size=_NEGATIVE_COUNT))
    negative_columns = rng.integers(width, size=_NEGATIVE_COUNT)
    density, fixations = GroundTruth(stimulus, PLAIN).density, gaze.get_pixel_indices(shape)
    functions: dict[str, Callable[[], object]] = {
        "NSS": lambda: metrics.compute_nss(saliency, saliency[fixations]),
        "CC": lambda: metrics.compute_cc(saliency, density),
        "SIM": lambda: metrics.compute_sim(saliency, density),
        "KLD": lambda: metrics.compute_kld(saliency, density),
        "AUC": lambda: metrics.compute_auc(saliency[fixations], saliency),
        "sAUC": lambda: metrics.compute_auc(saliency[fixations], saliency[negative_rows, negative_columns]),
    }
    for name, protocol in PROTOCOLS.items():
        factor = protocol.downsample_factor
        negatives = negative_rows // factor, negative_columns // factor
        ground_truth = GroundTruth(stimulus.downsample(factor), protocol, negatives)
        functions[f"{name}: all six metrics, at every blur"] = partial(ground_truth.score_map, saliency)
        functions[f"{name}: split-half agreement"] = ground_truth.score_split_half
    for function in functions.values():
        function()  # Loads the kernels.
    return {name: create_step(function) for name, function in functions.items()}

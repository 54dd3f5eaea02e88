"""The results of an evaluation, aggregated from the scores of its images."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from stereosal_ros.config import Config
from stereosal_ros.evaluation.dataset.subsets import group_by_subset
from stereosal_ros.evaluation.scoring.ground_truth import find_best_blurs, select_best_blur_scores
from stereosal_ros.evaluation.scoring.image_scores import ImageScores
from stereosal_ros.evaluation.scoring.map_providers import BASELINES, get_ablation_titles, get_no_depth_label
from stereosal_ros.evaluation.scoring.metric_set import MetricSet
from stereosal_ros.evaluation.scoring.metrics import FIXATION_METRICS
from stereosal_ros.evaluation.scoring.object_metrics import InstanceCounts
from stereosal_ros.evaluation.scoring.object_scores import INSTANCE_METRICS, MASK_METRICS
from stereosal_ros.evaluation.scoring.protocols import Protocol
from stereosal_ros.evaluation.scoring.statistics import ScoreArray, ScoreTable, compute_mean

_ScoreKey = Literal["models", "masks", "instances"]


@dataclass(frozen=True)
class Results:
    dataset_name: str
    protocol: Protocol
    images: Sequence[ImageScores]
    notes: Sequence[str]
    #: The subset of each image that the subset table lists.
    subset_by_name: dict[str, str]
    #: The settings of Wang's ablations, if they are among the models.
    ablation_config: Config | None = None
    #: Whether every job succeeded.
    is_complete: bool = True

    @property
    def summary(self) -> str:
        """How the scores were computed."""
        object_summary = "Objects are scored at full size, with each map stretched to [0, 1]."
        sentences = (self.protocol.summary, self.fixations), (object_summary, self.masks or self.instances)
        return " ".join(sentence for sentence, table in sentences if table)

    @property
    def score_tables(self) -> list[ScoreTable]:
        """The table of each kind of ground truth that the data set has."""
        return [table for table in (self.fixations, self.masks, self.instances) if table]

    @cached_property
    def models(self) -> list[str]:
        return _sort_models(model for table in self.score_tables for model in table.models)

    @cached_property
    def depth_ablations(self) -> dict[str, str]:
        """The name of each model that also ran without depth, mapped to the name of that run."""
        return {model: label for model in self.models if (label := get_no_depth_label(model)) in self.models}

    @cached_property
    def sweeps(self) -> dict[str, ScoreArray]:
        """Images × blurs × fixation metrics, keyed by model."""
        return {
            model: np.array([scores["sweep"] for scores in image_scores])
            for model, image_scores in self._group_by_model("models").items()
        }

    @cached_property
    def fixations(self) -> ScoreTable:
        """The fixation metrics at each model's best blurs."""
        scores = {model: select_best_blur_scores(sweeps) for model, sweeps in self.sweeps.items()}
        return self._create_table("models", FIXATION_METRICS, scores)

    @cached_property
    def f_curves(self) -> dict[str, ScoreArray]:
        """The mean F-measure at each threshold, keyed by model."""
        return {
            model: np.mean([scores["f_curve"] for scores in image_scores], axis=0)
            for model, image_scores in self._group_by_model("masks").items()
        }

    @cached_property
    def masks(self) -> ScoreTable:
        """The salient object metrics. An image's max F is its F at the threshold with the best mean."""
        scores = {}
        for model, image_scores in self._group_by_model("masks").items():
            threshold = self.f_curves[model].argmax()
            scores[model] = np.array(
                [
                    [s["s_measure"], s["f_curve"][threshold], s["mae"], s["is_hit"], s["iou"]]
                    for s in image_scores
                ]
            )
        return self._create_table("masks", MASK_METRICS, scores)

    @cached_property
    def instances(self) -> ScoreTable:
        """Recall and precision, weighted by their denominators: the object count and the target count."""
        scores, weights = {}, {}
        for model, image_scores in self._group_by_model("instances").items():
            counts = [InstanceCounts(*scores["counts"]) for scores in image_scores]
            weights[model] = np.array([[each.object_count, each.target_count] for each in counts], float)
            with np.errstate(invalid="ignore"):
                scores[model] = [[each.found_count, each.correct_count] for each in counts] / weights[model]
        return replace(self._create_table("instances", INSTANCE_METRICS, scores), weights=weights)

    @cached_property
    def best_blurs(self) -> dict[str, ScoreArray]:
        """The best σ per metric, in percent of the width, of each model that was blurred."""
        return {
            model: np.where(
                np.isnan(self.fixations.means[model]),
                np.nan,
                np.take(self.protocol.blurs, find_best_blurs(sweeps)),
            )
            for model, sweeps in self.sweeps.items()
            if sweeps.shape[1] > 1
        }

    @cached_property
    def viewing_time_curves(self) -> dict[str, ScoreArray]:
        """The mean CC after each second. An image with a shorter viewing time keeps its last score."""
        mean_curves = {}
        for model, image_scores in self._group_by_model("models").items():
            if curves := [scores["over_time"] for scores in image_scores if scores["over_time"]]:
                max_length = max(map(len, curves))
                padded_curves = [np.pad(curve, (0, max_length - len(curve)), "edge") for curve in curves]
                mean_curves[model] = compute_mean(np.array(padded_curves))
        return mean_curves

    def get_primary_models(self, table: ScoreTable) -> list[str]:
        """Return the models of `table` without Wang's ablations, which have their own report tables."""
        ablations = get_ablation_titles(self.ablation_config).values() if self.ablation_config else ()
        return [model for model in table.models if model not in ablations]

    def _group_by_model(self, key: _ScoreKey) -> dict[str, list[Any]]:
        """Return each model's scores on the images that have the ground truth `key`."""
        image_scores: list[Any] = [image[key] for image in self.images if key in image]
        models = _sort_models(image_scores[0]) if image_scores else []
        return {model: [scores[model] for scores in image_scores] for model in models}

    def _create_table(self, key: _ScoreKey, metrics: MetricSet, scores: dict[str, ScoreArray]) -> ScoreTable:
        names = [image["image"] for image in self.images if key in image]
        return ScoreTable(metrics, names, scores, group_by_subset(self.subset_by_name, names))


def _sort_models(models: Iterable[str]) -> list[str]:
    """Remove duplicates, and move the baselines to the end."""
    return sorted(
        dict.fromkeys(models), key=lambda model: BASELINES.index(model) if model in BASELINES else -1
    )

"""The scores of every model on every image, their means, and significance tests."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from stereosal_ros.evaluation.scoring.metric_set import MetricSet

ScoreArray = NDArray[np.float64]


@dataclass(frozen=True)
class Comparison:
    """Per metric: the mean of `first` minus that of `second`, Student's t, and its two-tailed p-value."""

    first: str
    second: str
    difference: ScoreArray
    t: ScoreArray
    p: ScoreArray


@dataclass(frozen=True)
class ScoreTable:
    metrics: MetricSet
    image_names: list[str]
    #: Images × metrics, keyed by model. NaN marks an undefined score.
    scores: dict[str, ScoreArray]
    #: The image indices of each subset.
    subsets: dict[str, list[int]]
    #: The denominators of scores that are ratios of counts. A mean is then the ratio of the summed counts.
    weights: dict[str, ScoreArray] | None = None

    def __bool__(self) -> bool:
        return bool(self.scores)

    @property
    def models(self) -> list[str]:
        return list(self.scores)

    @cached_property
    def means(self) -> dict[str, ScoreArray]:
        return {model: compute_mean(self.get_samples(model)) for model in self.scores}

    @cached_property
    def paired_tests(self) -> list[Comparison]:
        return [self.compare_models(first, second) for first, second in combinations(self.scores, 2)]

    @cached_property
    def subset_tests(self) -> dict[str, list[Comparison]]:
        """Welch's test of every pair of subsets, keyed by model."""
        welch_test = partial(stats.ttest_ind, equal_var=False)
        return {
            model: [
                _run_test(
                    first, second, self.get_samples(model, first), self.get_samples(model, second), welch_test
                )
                for first, second in combinations(self.subsets, 2)
            ]
            for model in self.scores
        }

    def compare_models(self, first: str, second: str) -> Comparison:
        """Run a paired t-test over the images."""
        return _run_test(first, second, self.get_samples(first), self.get_samples(second), stats.ttest_rel)

    def get_samples(self, model: str, subset: str | None = None) -> ScoreArray:
        """Return images × metrics, whose plain mean and standard error are those of the model's metrics.

        Weighted scores are linearized around their weighted mean (the delta method).
        """
        indices = slice(None) if subset is None else self.subsets[subset]
        if self.weights is None:
            return self.scores[model][indices]
        scores, weights = np.nan_to_num(self.scores[model][indices]), self.weights[model][indices]
        with np.errstate(invalid="ignore"):
            relative_weights = weights / weights.mean(axis=0)
        mean = (relative_weights * scores).mean(axis=0)
        return mean + relative_weights * (scores - mean)


def compute_mean(values: ScoreArray) -> ScoreArray:
    """Average along the first axis, ignoring NaN."""
    return np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)


def compute_standard_error(values: ScoreArray) -> ScoreArray:
    """Return the standard error of `compute_mean`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanstd(values, axis=0, ddof=1) / np.sqrt(np.isfinite(values).sum(axis=0))


def _run_test(
    first: str, second: str, first_scores: ScoreArray, second_scores: ScoreArray, test: Callable[..., Any]
) -> Comparison:
    with warnings.catch_warnings():
        # Too few scores, or identical ones, give NaN.
        warnings.simplefilter("ignore", RuntimeWarning)
        t, p = test(first_scores, second_scores, nan_policy="omit")
    difference = compute_mean(first_scores) - compute_mean(second_scores)
    return Comparison(first, second, difference, np.ma.filled(t, np.nan), np.ma.filled(p, np.nan))

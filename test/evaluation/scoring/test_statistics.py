import numpy as np
import pytest
from scipy import stats

from stereosal_ros.evaluation.scoring.metric_set import MetricSet
from stereosal_ros.evaluation.scoring.statistics import ScoreTable


def test_weighted_scores_are_pooled_and_tested_on_their_counts():
    object_counts = np.array([[1.0], [9], [0], [4]])
    found_counts = {"a": np.array([[1.0], [3], [0], [4]]), "b": np.array([[0.0], [2], [0], [2]])}
    with np.errstate(invalid="ignore"):
        scores = {model: counts / object_counts for model, counts in found_counts.items()}
    subsets, weights = {"first": [0, 1], "empty": [2]}, dict.fromkeys(scores, object_counts)
    table = ScoreTable(MetricSet({"recall": "recall"}), list("wxyz"), scores, subsets, weights)

    assert [*table.means["a"], *table.means["b"]] == pytest.approx([8 / 14, 4 / 14])
    assert table.get_samples("a", "first").mean() == pytest.approx(4 / 10)
    assert np.isnan(table.get_samples("a", "empty")).all()
    # The delta method's standard error of a ratio of sums.
    residuals = found_counts["a"] - found_counts["b"] - 4 / 14 * object_counts
    expected_t = 4 / 14 / (stats.sem(residuals) / object_counts.mean())
    assert table.compare_models("a", "b").t == pytest.approx(expected_t)

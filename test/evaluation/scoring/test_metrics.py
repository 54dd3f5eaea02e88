import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.evaluation.scoring import metrics

MAP = np.array([[0, 1], [1, 2]], np.float32)
DENSITY = np.array([[0, 0], [1, 3]], np.float32)


def test_metrics_on_2x2_map_equal_hand_computed_values():
    fixation_values = np.array([1, 2, 2], np.float32)
    assert metrics.compute_nss(MAP, fixation_values) == pytest.approx((5 / 3 - 1) / math.sqrt(0.5))
    assert metrics.compute_cc(MAP, DENSITY) == pytest.approx(3 / math.sqrt(2 * 6))
    assert metrics.compute_sim(MAP, DENSITY) == pytest.approx(0.25 + 0.5)
    assert metrics.compute_kld(MAP, DENSITY) == pytest.approx(0.75 * math.log(0.75 / 0.5))
    assert metrics.compute_auc(fixation_values, MAP) == pytest.approx((2 + 3.5 + 3.5) / 12)


def test_kld_with_gaze_on_zero_saliency_uses_benchmark_epsilon():
    assert metrics.compute_kld(DENSITY, np.float32([[1, 0], [0, 0]])) == pytest.approx(-math.log(2.2204e-16))


@pytest.mark.parametrize("level", [0, 0.1, 0.7])
def test_constant_map_scores_at_chance_level(level):
    constant_map, density = (
        np.full((300, 401), level, np.float32),
        np.random.default_rng(0).random((300, 401), np.float32),
    )
    assert (
        metrics.compute_nss(constant_map, constant_map[0]) == metrics.compute_cc(constant_map, density) == 0
    )
    assert metrics.compute_auc(constant_map[0], constant_map) == 0.5
    assert metrics.compute_sim(constant_map, np.ones_like(constant_map)) == pytest.approx(1, abs=1e-4)


@given(*[st.lists(st.integers(0, 5), min_size=1, max_size=20).map(np.float32)] * 2)
def test_auc_equals_fraction_of_correctly_ordered_pairs(fixation_values, negatives):
    wins = (fixation_values[:, None] > negatives) + 0.5 * (fixation_values[:, None] == negatives)
    assert metrics.compute_auc(fixation_values, negatives) == pytest.approx(wins.mean())

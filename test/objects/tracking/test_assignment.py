import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from stereosal_ros.objects.tracking.assignment import UNASSIGNED, solve_assignment


@given(st.integers(0, 8), st.integers(0, 8), st.integers(0, 1000))
def test_total_cost_equals_scipy_optimum(row_count, column_count, seed):
    costs = np.random.default_rng(seed).uniform(0, 10, (row_count, column_count))
    costs[costs > 8] = np.inf
    columns = solve_assignment(costs, 5.0)
    padded = np.hstack([costs, np.full((row_count, row_count), 5.0)])
    actual = sum(5.0 if column == UNASSIGNED else costs[row, column] for row, column in enumerate(columns))
    assert actual == pytest.approx(padded[linear_sum_assignment(padded)].sum())
    assert len(set(columns) - {UNASSIGNED}) == np.count_nonzero(columns != UNASSIGNED)

import numpy as np
import pytest

from stereosal_ros.benchmarks.options import BenchmarkOptions
from stereosal_ros.benchmarks.suites.bad_pixels import Tolerance, compute_pixel_rates, measure_accuracy


def test_pixel_rates_fill_holes_with_background_and_apply_both_limits():
    true_disparity = np.float32([[10, 10, 100, 100, 100, np.nan]])
    disparity = np.float32([[10, np.nan, np.nan, 104, 106, 50]])
    rates = compute_pixel_rates(disparity, true_disparity, Tolerance(3, 0.05))
    assert rates == pytest.approx((2 / 5, 3 / 5, 1 / 5))


def test_missing_datasets_are_named_in_notes():
    (table,) = measure_accuracy(BenchmarkOptions())
    assert "kitti2015 was not measured" in " ".join(table.notes)


@pytest.mark.slow
def test_live_has_no_more_bad_pixels_than_half_size_sgbm(data_directory):
    (table,) = measure_accuracy(BenchmarkOptions(data_directory=data_directory))
    rates = [(name, label, live, sgbm) for name, label, live, sgbm in table.rows if label.startswith("bad")]
    assert {name for name, *_ in rates} == {"kitti2015", "middlebury2014"}
    assert [(name, label) for name, label, live, sgbm in rates if live > sgbm] == []

import pytest

from stereosal_ros import Config
from stereosal_ros.benchmarks.suites.range_accuracy import (
    RangeSample,
    measure_simulated_ranges,
    summarize_sigmas,
)


def test_sigma_summary_counts_covered_errors_and_compares_with_rms_error():
    coverage, ratio = summarize_sigmas([RangeSample(2.3, 0.2, 2), RangeSample(1.7, 0.1, 2)])
    assert coverage == (1, 2)
    assert ratio == pytest.approx(0.5)


@pytest.mark.slow
def test_simulated_objects_are_ranged_and_no_point_is_wrong():
    rows = {
        label: values for label, *values in measure_simulated_ranges("", Config(), range(1000, 1004)).rows
    }
    for label in "plain objects of 14 to 80 px", "textured objects of 14 to 80 px", "poles of 8 to 16 px":
        ranged = rows[label][1]
        assert ranged.successes == ranged.trials
    _, _, wrong, covered, sigma_ratio = rows["all"]
    assert wrong.successes == 0
    assert covered.successes >= 0.9 * covered.trials
    assert sigma_ratio <= 2

import numpy as np
import pytest

from stereosal_ros.benchmarks.inputs import StereoScene, load_scenes
from stereosal_ros.benchmarks.opencv_baseline import compute_sgbm_disparity
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.report import SuccessCount
from stereosal_ros.benchmarks.suites.depth_accuracy import (
    FAR,
    NEAR,
    PERTURBATIONS,
    ZERO,
    TrueBands,
    measure_depth_accuracy,
)
from stereosal_ros.sample_data.synthetic import create_discs_on_slope


def test_true_bands_use_only_known_pixels_that_match_inside_the_right_view():
    true_disparity = np.full((101, 300), np.nan, np.float32)
    true_disparity[:, 200:] = np.linspace(10, 70, 101)[:, None]
    true_disparity[:, :100] = 150
    bands = TrueBands(true_disparity)
    assert (bands.zero_disparity, bands.zero_halfwidth) == (40, 7)
    assert bands.classify_disparity(np.array([32.4, 32.5, 47.5, 47.6])).tolist() == [FAR, ZERO, ZERO, NEAR]
    assert bands.compute_accuracy(np.full(true_disparity.shape, ZERO)) == pytest.approx(25 / 101)
    assert TrueBands(np.full((9, 99), 5.0)).zero_halfwidth == 2


def test_perturbations_darken_and_shift_a_view():
    view = np.array([[10], [100], [200]], np.uint8)
    assert [perturb_view(view).ravel().tolist() for perturb_view in PERTURBATIONS.values()] == [
        [10, 100, 200],
        [8, 80, 160],
        [100, 200, 200],
    ]


def test_sgbm_matches_the_leftmost_columns():
    views, true_disparity = create_discs_on_slope(0)
    assert np.mean(np.abs(compute_sgbm_disparity(*views) - true_disparity)[:, 40:96] <= 1) > 0.95


@pytest.mark.slow
def test_biased_ground_truth_lowers_the_accuracy():
    views, true_disparity = create_discs_on_slope()
    exact_rows, biased_rows = (
        measure_depth_accuracy(
            PresetSet(["live"], {}), [StereoScene("", views, true_disparity + error)], disc_count=1
        )[0].rows
        for error in (0, 12)
    )
    band_row, target_row, disc_row = 0, 4, 6
    for column in (1, 2):
        assert exact_rows[band_row][column] > 0.85 > 0.7 > biased_rows[band_row][column]
        assert exact_rows[target_row][column].successes > biased_rows[target_row][column].successes == 0
        assert exact_rows[disc_row][column] == SuccessCount(1, 1)


@pytest.mark.slow
def test_discs_are_missed_with_zero_depth_weight():
    presets = PresetSet(["live"], {"depth_weight": 0})
    rows = measure_depth_accuracy(presets, [StereoScene("", *create_discs_on_slope())], disc_count=4)[0].rows
    (hit_count,) = (cell for label, cell, _ in rows if label.startswith("random-dot"))
    assert hit_count.successes < 3


@pytest.mark.slow
def test_middlebury_true_disparity_agrees_with_sgbm(data_directory):
    for scene in load_scenes(data_directory):
        assert np.nanmedian(np.abs(compute_sgbm_disparity(*scene.views) - scene.true_disparity)) < 1.5

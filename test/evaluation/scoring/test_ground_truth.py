from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import rankdata
from support.gaze_datasets import create_disc_map, write_dataset

from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.evaluation.scoring.dct_blur import TruncatedDct
from stereosal_ros.evaluation.scoring.ground_truth import GroundTruth, select_best_blur_scores
from stereosal_ros.evaluation.scoring.protocols import PLAIN, UEJIMA, WANG


def apply_gaussian(values, sigma):
    return gaussian_filter(values.astype(float), sigma, mode="reflect", truncate=6)


def compute_density(stimulus, degrees, weights=1):
    counts = np.zeros(stimulus.shape)
    np.add.at(counts, stimulus.gaze.get_pixel_indices(stimulus.shape), weights)
    return apply_gaussian(counts, degrees * stimulus.pixels_per_degree)


def compute_roc_area(positives, negatives):
    ranks = rankdata(np.concatenate([positives, negatives.ravel()]))[: len(positives)]
    return (ranks.mean() - (len(positives) + 1) / 2) / negatives.size


def compute_reference_scores(saliency, weights, density, fixations, negatives):
    weighted = saliency * weights
    p, q, epsilon = weighted / weighted.sum(), density / density.sum(), 2.2204e-16
    return [
        (weighted[fixations].mean() - weighted.mean()) / weighted.std(),
        np.corrcoef(p.ravel(), q.ravel())[0, 1],
        np.minimum(p, q).sum(),
        (q * np.log(epsilon + q / (p + epsilon))).sum(),
        compute_roc_area(weighted[fixations], weighted),
        compute_roc_area(saliency[fixations], saliency[negatives]),
    ]


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    return read_dataset(write_dataset(tmp_path_factory.mktemp("discs")))


@pytest.mark.parametrize("sigma", [0.4, 1.3, 5, 70])
def test_dct_blur_equals_gaussian_filter_with_mirrored_borders(sigma):
    values = np.random.default_rng(0).random((37, 50), np.float32)
    dct, expected = (
        TruncatedDct.from_map(values, min(sigma, 2)).apply_blur(sigma),
        apply_gaussian(values, sigma),
    )
    sparse_pixels = np.array([0, 36, 5]), np.array([49, 0, 7])
    np.testing.assert_allclose(dct.sample_grid(values.shape), expected, atol=1e-5)
    for pixels in (sparse_pixels, np.nonzero(values < 0.5)):
        np.testing.assert_allclose(dct.sample_pixels(pixels), expected[pixels], atol=1e-5)


def test_dct_blur_is_exactly_zero_far_from_an_impulse():
    """Rounding noise there would be ranked by the AUCs, and shaped by the center weights."""
    blurred_map = TruncatedDct.from_map(np.pad(np.float32([[1]]), 40), 2).apply_blur(2).sample_grid((81, 81))
    assert not blurred_map[:20].any()
    assert blurred_map[40, 26] > 0


@pytest.mark.slow
def test_uejima_sweep_equals_per_pixel_reference(data_directory):
    dataset = read_dataset(data_directory / "osie")
    stimulus = dataset.entries[0].load_stimulus().downsample(2)
    negatives = dataset.create_negatives().get_pixel_indices(0, stimulus.shape)
    saliency = np.abs(cv2.Laplacian(stimulus.left.mean(axis=2), cv2.CV_64F)).astype(np.float32)
    dy, dx = np.ogrid[-149.5:150, -199.5:200]
    reference_inputs = (
        1 - np.hypot(dy, dx) / 250,
        compute_density(stimulus, 1),
        stimulus.gaze.get_pixel_indices(stimulus.shape),
        negatives,
    )

    sweep = GroundTruth(stimulus, UEJIMA, negatives).score_map(saliency)

    assert (stimulus.shape, stimulus.pixels_per_degree) == ((300, 400), pytest.approx(12))
    for percent in (1, 2, 3, 8, 20):
        expected = compute_reference_scores(apply_gaussian(saliency, 4 * percent), *reference_inputs)
        expected[-1] = expected[-1] if percent <= 8 else np.nan
        np.testing.assert_allclose(sweep[percent - 1], expected, atol=1e-3)


@pytest.mark.parametrize("protocol", [PLAIN, WANG])
def test_plain_and_wang_protocols_score_the_unmodified_map(discs, protocol):
    stimulus, saliency = discs.entries[0].load_stimulus(), create_disc_map(0, sigma=20)
    negatives = discs.create_negatives().get_pixel_indices(0, stimulus.shape)
    density = (
        compute_density(stimulus, 2, stimulus.gaze.duration)
        if protocol is WANG
        else compute_density(stimulus, 1)
    )
    expected = compute_reference_scores(
        saliency, 1, density, stimulus.gaze.get_pixel_indices(stimulus.shape), negatives
    )
    np.testing.assert_allclose(
        GroundTruth(stimulus, protocol, negatives).score_map(saliency), [expected], atol=1e-3
    )


def test_negatives_are_the_fixations_on_the_other_images(discs):
    shape = discs.entries[0].shape
    expected = np.hstack([entry.gaze.get_pixel_indices(shape) for entry in discs.entries[1:]])
    actual = np.array(discs.create_negatives().get_pixel_indices(0, shape))
    np.testing.assert_allclose(np.sort(actual), np.sort(expected), atol=1)


def test_viewing_time_scores_use_gaze_up_to_each_second(discs):
    stimulus, saliency = discs.entries[0].load_stimulus(), create_disc_map(0)
    # Each observer's fixations last 150, 190, … 350 ms, so the fifth is truncated at one second.
    first_second = np.tile([0.15, 0.19, 0.23, 0.27, 0.16, 0], 4)
    expected = [
        np.corrcoef(saliency.ravel(), compute_density(stimulus, 2, weights).ravel())[0, 1]
        for weights in (first_second, stimulus.gaze.duration)
    ]
    assert GroundTruth(stimulus, WANG).score_viewing_times(saliency) == pytest.approx(expected, abs=1e-4)


def test_split_half_score_is_high_only_for_agreeing_observers(discs):
    stimulus = discs.entries[0].load_stimulus()
    scattered_gaze = replace(stimulus.gaze, x=stimulus.gaze.x + 35 * stimulus.gaze.observer)
    single_gaze = stimulus.gaze[stimulus.gaze.observer == 0]
    agreeing_cc, scattered_cc, single_cc = (
        GroundTruth(replace(stimulus, gaze=gaze), WANG).score_split_half()[0, 1]
        for gaze in (stimulus.gaze, scattered_gaze, single_gaze)
    )
    assert agreeing_cc > 0.9
    assert scattered_cc < 0.3
    assert np.isnan(single_cc)


def test_best_blur_is_shared_by_all_images_and_minimizes_kld():
    sweeps = np.repeat([[[1.0], [4], [np.nan]], [[2], [1], [np.nan]]], 6, axis=2)
    assert select_best_blur_scores(sweeps).T.tolist() == [[4, 1]] * 3 + [[1, 2]] + [[4, 1]] * 2


def test_scorer_ranks_matching_maps_above_shifted_maps(discs):
    scorer = Scorer(discs)
    matching, shifted = (
        scorer.score(create_disc_map(index + shift) for index in range(4)) for shift in (0, 1)
    )
    assert matching["cc"] > 0.9 > 0.3 > shifted["cc"]
    assert matching["sauc"] > 0.9 > 0.5 > shifted["sauc"]

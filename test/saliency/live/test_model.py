from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.stimuli import (
    VGA_SHAPE,
    add_gaussian_noise,
    compute_correlation,
    compute_pixel_distance,
    create_disc_mask,
    create_hidden_disc,
    create_search_display,
    create_stereogram,
)

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.evaluation.dataset.reader import read_dataset
from stereosal_ros.evaluation.scorer import Scorer
from stereosal_ros.evaluation.scoring.protocols import UEJIMA

RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 220, 30), (40, 40, 240), (200, 200, 0)
WHITE, GRAY, BLACK = (255,) * 3, (128,) * 3, (0,) * 3
#: The odd item, the common item and the background color.
POP_OUTS = {
    "red among green": ((RED, None), (GREEN, None), GRAY),
    "green among red": ((GREEN, None), (RED, None), BLACK),
    "blue among yellow": ((BLUE, None), (YELLOW, None), GRAY),
    "bright among dim": ((WHITE, None), (GRAY, None), BLACK),
    "dark among light": ((BLACK, None), (WHITE, None), GRAY),
    "horizontal among vertical": ((WHITE, 0), (WHITE, 90), BLACK),
    "tilted among vertical": ((BLACK, 45), (BLACK, 90), WHITE),
    "45° among 135°": ((WHITE, 45), (WHITE, 135), GRAY),
}
Y, X = np.indices(VGA_SHAPE)
BACKGROUND_DISPARITIES = {
    "floor": 5 + 0.12 * Y,
    "floor and wall": np.maximum(8, (Y - 200) / 4),
    "rolled": 5 + 0.08 * Y + 0.03 * X,
}


@pytest.fixture(scope="module")
def core():
    return StereoSaliency()


@pytest.mark.parametrize("name", POP_OUTS)
def test_odd_item_in_a_search_display_is_the_target(core, name):
    for seed, grid in enumerate([(3, 4), (4, 5), (5, 7), (4, 5)]):
        image, center = create_search_display(*POP_OUTS[name], seed, grid=grid)
        assert (
            compute_pixel_distance(
                core.process(add_gaussian_noise(image, np.random.default_rng(seed))).target, center
            )
            < 25
        )


def test_nearest_of_identical_discs_is_the_target(core):
    centers = [(110 + 140 * column, 90 + 150 * row) for row in range(3) for column in range(4)]
    for near_center in centers[1::3]:
        disparity = np.full(VGA_SHAPE, 8)
        for center in centers:
            disparity[create_disc_mask(center, 35)] = 30 if center == near_center else 14
        assert compute_pixel_distance(core.process(*create_stereogram(disparity)).target, near_center) < 35


@pytest.mark.slow
def test_random_dot_disc_is_the_target_with_its_disparity(core):
    hit_count = 0
    for disc in map(create_hidden_disc, range(20)):
        target = core.process(*disc.views).target
        hit_count += (
            compute_pixel_distance(target, disc.center) < disc.radius
            and abs(target.disparity - disc.disparity) <= 1.5
        )
    assert hit_count >= 19


@pytest.mark.parametrize("name", BACKGROUND_DISPARITIES)
def test_depth_conspicuity_ignores_a_floor_and_responds_to_an_object_on_it(core, name):
    background = BACKGROUND_DISPARITIES[name]
    object_disparity = np.where((abs(X - 415) < 35) & (abs(Y - 310) < 50), background[360, 415], background)
    empty_result, object_result = (
        core.process(*create_stereogram(background)),
        core.process(*create_stereogram(object_disparity)),
    )
    assert empty_result.groups["depth"].max() < object_result.groups["depth"].max() / 10
    assert compute_pixel_distance(object_result.target, (415, 310)) < 50


@pytest.mark.parametrize("shape", [(120, 160), VGA_SHAPE])
@pytest.mark.parametrize("vignetting", [0, 1])
def test_blank_wall_gives_no_target(core, shape, vignetting):
    y, x = np.indices(shape) / shape[1]
    wall = 170 * (1 - vignetting * ((x - 0.5) ** 2 + (y - 0.375) ** 2))[..., None] * [1, 0.9, 0.75]
    rng = np.random.default_rng(0)
    assert core.process(add_gaussian_noise(wall, rng), add_gaussian_noise(wall, rng)).target is None


def test_weights_select_between_color_and_intensity():
    image = np.full((*VGA_SHAPE, 3), 110, np.uint8)
    image[create_disc_mask((160, 240), 25)], image[create_disc_mask((480, 240), 25)] = (230, 50, 50), 250
    for settings, center in [
        ({"color_weight": 0}, 480),
        ({"intensity_weight": 0, "orientation_weight": 0}, 160),
    ]:
        assert (
            compute_pixel_distance(StereoSaliency(Config(**settings)).process(image).target, (center, 240))
            < 10
        )


def test_score_is_independent_of_image_position(core):
    scores = []
    for center in [(320, 240), (96, 96), (544, 384)]:
        image = np.where(create_disc_mask(center, 25), 200, 110).astype(np.uint8)
        scores.append(core.process(image).target.score)
    assert min(scores) > 0.95 * max(scores)


def test_saliency_is_nearly_independent_of_resolution(core, motorcycle_sample):
    maps = []
    for width in (480, 1440):
        views = (
            cv2.resize(view, (width, width * 2 // 3), interpolation=cv2.INTER_AREA)
            for view in motorcycle_sample[:2]
        )
        maps.append(cv2.resize(core.process(*views).saliency, (120, 80), interpolation=cv2.INTER_AREA))
    assert compute_correlation(*maps) > 0.95


def test_bands_sum_to_one_and_match_the_true_disparity():
    disparity = np.select([X < 240, X < 440], [10, 30], 50)
    result = StereoSaliency(Config(zero_disparity=30, zero_halfwidth=5)).process(
        *create_stereogram(disparity)
    )
    np.testing.assert_allclose(result.near + result.zero + result.far, 1, atol=1e-5)
    assert min(result.far[240, 120], result.zero[240, 320], result.near[240, 540]) > 0.9


@pytest.mark.slow
def test_fixation_scores_on_held_out_images_exceed_spectral_residual(core, data_directory):
    if not hasattr(cv2, "saliency"):
        pytest.skip("this OpenCV has no saliency module")
    scorer = Scorer(read_dataset(data_directory / "osie").half("odd"), replace(UEJIMA, blurs=(1, 2, 3, 4)))
    spectral_residual = cv2.saliency.StaticSaliencySpectralResidual_create()
    actual = scorer.score(core.process(stimulus.left).saliency for stimulus in scorer.scenes)
    baseline = scorer.score(
        spectral_residual.computeSaliency(stimulus.left[..., ::-1].copy())[1] for stimulus in scorer.scenes
    )
    assert all(actual[metric] > baseline[metric] for metric in ("nss", "cc", "sauc"))
    assert actual["nss"] >= 1.5


@pytest.mark.parametrize("half_side", [20, 50])
def test_plain_box_gives_one_target_at_its_center(core, half_side):
    image = np.where(np.maximum(abs(X - 250), abs(Y - 270)) <= half_side, 230, 110)
    (target,) = core.process(add_gaussian_noise(image, np.random.default_rng(0))).targets
    assert compute_pixel_distance(target, (250, 270)) < 12


@pytest.mark.parametrize("radius", [12, 20, 45])
def test_plain_object_does_not_get_the_background_disparity(core, radius):
    disc = create_disc_mask((400, 200), radius)
    left, right = create_stereogram(np.where(disc, 40, 10))
    left, right = (np.dstack([view // 4 + 90] * 3) for view in (left, right))
    left[disc] = right[np.roll(disc, -40, axis=1)] = RED
    target = core.process(left, right).target
    assert compute_pixel_distance(target, (400, 200)) <= radius
    assert np.isnan(target.disparity) or abs(target.disparity - 40) <= 2

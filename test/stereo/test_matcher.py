import numpy as np
import pytest
from support.stimuli import VGA_SHAPE, add_gaussian_noise, create_disc_mask, create_stereogram

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.benchmarks.inputs import load_scenes
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.suites.depth_accuracy import measure_depth_accuracy
from stereosal_ros.errors import SettingsError
from stereosal_ros.sample_data.synthetic import create_texture
from stereosal_ros.stereo.matcher import Matcher, MatcherConfig


def compute_disparity(views, calibration=None, **settings):
    return StereoSaliency(Config(**settings), calibration).process(*views).disparity


def test_motorcycle_disparity_is_dense_and_accurate(motorcycle_sample):
    errors = abs(
        compute_disparity((motorcycle_sample.left, motorcycle_sample.right)) - motorcycle_sample.disparity
    )[np.isfinite(motorcycle_sample.disparity)]
    assert np.isfinite(errors).mean() > 0.7
    assert np.mean(errors[np.isfinite(errors)] < 2) > 0.88


@pytest.mark.slow
def test_middlebury_band_accuracy_is_at_least_that_of_sgbm(data_directory):
    table = measure_depth_accuracy(PresetSet(["live"], {}), load_scenes(data_directory), disc_count=1)[0]
    (_, accuracy, sgbm_accuracy), (_, darker, _), (_, higher, _), (_, reported, _), (_, close, _) = (
        table.rows[:5]
    )
    assert accuracy >= sgbm_accuracy
    assert min(darker, higher) >= accuracy - 0.03
    assert reported.successes >= 0.8 * reported.trials
    assert close.successes >= 0.95 * close.trials


@pytest.mark.parametrize("expected", [0, 3, 17, 64, 128])
def test_default_range_covers_a_fifth_of_the_width(expected):
    disparity = compute_disparity(create_stereogram(np.full(VGA_SHAPE, expected), dot_size=3))[:, 140:]
    assert np.mean(abs(disparity - expected) < 0.75) > 0.95


@pytest.mark.parametrize(
    ("expected", "settings"), [(-20, {"min_disparity": -30}), (200, {"max_disparity": 220})]
)
def test_disparity_outside_range_is_nan_until_range_is_extended(expected, settings):
    views = create_stereogram(np.full(VGA_SHAPE, expected), dot_size=3)
    assert np.isfinite(compute_disparity(views)).mean() < 0.01
    assert np.nanmedian(compute_disparity(views, **settings)) == pytest.approx(expected, abs=0.5)


def test_principal_point_offset_extends_range_to_negative_disparities():
    calibration = Calibration(500, 500, 320, 240, 0.1, cx_right=350)
    assert np.nanmedian(
        compute_disparity(create_stereogram(np.full(VGA_SHAPE, -20)), calibration)
    ) == pytest.approx(-20, abs=0.5)


def test_occluded_background_is_nan():
    disparity = compute_disparity(
        create_stereogram(np.where(create_disc_mask((320, 240), 80), 50, 10), dot_size=3)
    )
    assert np.isnan(disparity[225:255, 208:232]).mean() > 0.9
    assert np.isnan(disparity[225:255, 408:432]).mean() < 0.1


def test_worse_of_two_matches_to_one_patch_is_nan():
    left, right = create_stereogram(np.full(VGA_SHAPE, 10), dot_size=3)
    left[200:280, 380:440] = add_gaussian_noise(left[200:280, 300:360], np.random.default_rng(0), sigma=60)
    disparity = compute_disparity((left, right))
    assert np.nanmedian(disparity[210:270, 310:350]) == pytest.approx(10, abs=0.5)
    assert np.isnan(disparity[210:270, 390:430]).mean() > 0.9


def test_right_reference_gives_disparity_in_right_view():
    views = create_stereogram(np.where(create_disc_mask((320, 240), 50), 70, 10), dot_size=3)
    disparity = compute_disparity(views, reference="right")
    assert (disparity[240, 250], disparity[240, 420]) == pytest.approx((70, 10), abs=1)


@pytest.mark.parametrize("shape", [(120, 160), (240, 320), VGA_SHAPE])
def test_sensor_noise_gives_no_disparity(shape):
    rng = np.random.default_rng(0)
    assert np.isnan(compute_disparity([add_gaussian_noise(np.full(shape, 110), rng) for _ in range(2)])).all()


@pytest.mark.parametrize("level", [0, 128])
def test_uniform_views_have_zero_confidence(level):
    gray = np.full((228, 304), level / 255, np.float32)
    matcher = Matcher(MatcherConfig(gray.shape, 640, "left", -20, 128))
    disparity_map = matcher.match_views(gray, gray)
    assert not disparity_map.confidence.any()


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("shape", [(228, 304), (66, 130), (128, 128)])
def test_result_is_independent_of_earlier_views(side, shape):
    texture = create_gray_texture()[: shape[0]] / np.float32(255)
    left, right = texture[:, : shape[1]].copy(), texture[:, 9 : shape[1] + 9].copy()
    views = (left, right) if side == "left" else (right, left)
    config = MatcherConfig(shape, 640, side, 0, 128)
    matcher = Matcher(config)
    matcher.match_views(*np.random.default_rng(0).random((2, *shape), np.float32))
    actual, expected = matcher.match_views(*views), Matcher(config).match_views(*views)
    assert expected.valid_mask.mean() > 0.8
    np.testing.assert_array_equal(actual.disparity, expected.disparity)
    np.testing.assert_array_equal(actual.confidence, expected.confidence)


def test_range_outside_image_is_rejected():
    with pytest.raises(SettingsError, match="nothing to search"):
        compute_disparity(create_stereogram(np.full(VGA_SHAPE, 5)), min_disparity=700, max_disparity=800)


def create_shifted_views(image, disparity, noise_sigma=2):
    rng = np.random.default_rng(0)
    return [add_gaussian_noise(image[:, shift : shift + 640], rng, noise_sigma) for shift in (0, disparity)]


def create_gray_texture(seed=0):
    return create_texture((480, 800), (120, 120, 120), np.random.default_rng(seed))[..., 0]


@pytest.mark.parametrize("expected", [20, 21, 22, 23])
def test_subpixel_error_is_small_at_every_sampling_phase(expected):
    errors = compute_disparity(create_shifted_views(create_gray_texture(), expected))[:, 40:] - expected
    assert np.sqrt(np.nanmean(np.square(errors))) < 0.2


@pytest.mark.parametrize(
    "perturb_view",
    [
        lambda view: view // 2,
        lambda view: (255 * (view / 255) ** 0.6).astype(np.uint8),
        lambda view: np.roll(view, 1, axis=0),
        lambda view: add_gaussian_noise(view, np.random.default_rng(0), 5),
    ],
    ids=["gain", "gamma", "row offset", "noise"],
)
def test_perturbed_right_view_keeps_most_correct_disparities(motorcycle_sample, perturb_view):
    left, right, expected, _ = motorcycle_sample
    clean, perturbed = (
        np.mean(abs(compute_disparity((left, view)) - expected) < 2) for view in (right, perturb_view(right))
    )
    assert perturbed > 0.93 * clean


def test_range_of_more_than_256_working_disparities_finds_both_ends():
    expected = np.where(np.indices(VGA_SHAPE)[0] < 240, -290, 290)
    disparity = compute_disparity(
        create_stereogram(expected, dot_size=3), min_disparity=-300, max_disparity=300
    )
    assert np.mean(abs(disparity[:230, :340] + 290) < 1) > 0.9
    assert np.mean(abs(disparity[250:, 300:] - 290) < 1) > 0.9


@pytest.mark.parametrize(("period", "expected"), [(14, 45), (23, 70), (37, 100), (30, 150)])
def test_striped_object_on_textured_wall_is_never_confidently_wrong(period, expected):
    left, right = create_shifted_views(create_gray_texture(), 8)
    stripes = np.tile(130 + 70 * np.sin(2 * np.pi * np.arange(200) / period), (200, 1))
    rng = np.random.default_rng(1)
    left[100:300, 300:500] = add_gaussian_noise(stripes, rng)
    right[100:300, 300 - expected : 500 - expected] = add_gaussian_noise(stripes, rng)
    disparity = compute_disparity((left, right))
    assert np.mean(abs(disparity[105:295, 305:495] - expected) > 2) < 0.02
    assert np.mean(abs(disparity[320:, 20:] - 8) < 1) > 0.95


def test_small_plain_object_gets_the_disparity_of_its_outline():
    left, right = create_shifted_views(create_gray_texture(), 8)
    left[200:240, 300:340] = right[200:240, 260:300] = 210
    assert np.mean(abs(compute_disparity((left, right))[200:240, 300:340] - 40) < 2) > 0.7


@pytest.mark.parametrize("shape", [(32, 32), (33, 500), (500, 33), (67, 131)])
def test_small_and_narrow_views_are_matched(shape):
    assert np.nanmedian(compute_disparity(create_stereogram(np.full(shape, 3)))) == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("period", [24, 40, 62])
def test_periodic_pattern_gives_no_disparity(period):
    y, x = np.indices((480, 720)) // (period // 2)
    wall, rng = 60 + 140 * ((x + y) % 2), np.random.default_rng(0)
    assert np.isnan(
        compute_disparity([add_gaussian_noise(wall[:, shift : shift + 640], rng) for shift in (0, 75)])
    ).all()

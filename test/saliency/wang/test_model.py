"""The `wang` presets, tested through `StereoSaliency`."""

import cv2
import numpy as np
import pytest
from skimage import data as sample_images
from support.stimuli import create_disc_mask, create_stereogram

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.errors import CalibrationError, ImageError
from stereosal_ros.io.images import read_image
from stereosal_ros.saliency.wang.ablations import TABLE_II, TABLE_III, iter_ablation_maps
from stereosal_ros.saliency.wang.single_pair import compute_depth_features

PRESETS = ["wang-itti", "wang-aim", "wang-hou"]
SHAPE = (240, 320)
CALIBRATION = Calibration(300, 300, 159.5, 119.5, 0.1)
CONVEX_DISC, CONCAVE_DISC = create_disc_mask((110, 90), 20, SHAPE), create_disc_mask((230, 150), 20, SHAPE)
UNIFORM_IMAGE = np.full(SHAPE, 128, np.uint8)


def create_core(preset="wang-hou", calibration=None, **settings):
    return StereoSaliency(Config.preset(preset, **settings), calibration)


def is_target_in_mask(mask, target):
    return mask[round(target.v), round(target.u)]


@pytest.fixture(scope="module")
def motorcycle_pair():
    return [view[::2, ::2] for view in sample_images.stereo_motorcycle()[:2]]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("calibration", [None, CALIBRATION])
@pytest.mark.parametrize("seed", range(3))
def test_convex_disc_is_more_salient_than_background_and_concave_disc(preset, calibration, seed):
    step = 2 + seed
    views = create_stereogram(16 + step * CONVEX_DISC - step * CONCAVE_DISC, seed, dot_size=1 + seed)
    saliency = create_core(preset, calibration).process(*views).saliency
    assert saliency[CONVEX_DISC].mean() > saliency[CONCAVE_DISC].mean() + 0.1
    assert saliency[CONVEX_DISC].mean() > saliency[~CONVEX_DISC & ~CONCAVE_DISC].mean() + 0.2


def test_concave_disc_is_more_salient_than_background():
    result = create_core(wang_combine="depth-only").process(*create_stereogram(16 - 4 * CONCAVE_DISC))
    assert result.saliency[CONCAVE_DISC].mean() > 3 * np.median(result.saliency)


@pytest.mark.parametrize(("reference", "x"), [("left", 110), ("right", 110 - 40)])
def test_target_is_in_reference_view_coordinates(reference, x):
    result = create_core(reference=reference).process(*create_stereogram(34 + 6 * CONVEX_DISC))
    assert is_target_in_mask(create_disc_mask((x, 90), 20, SHAPE), result.target)
    assert result.target.disparity == pytest.approx(40, abs=1)


@pytest.mark.parametrize("preset", PRESETS)
def test_single_view_gives_2d_saliency_only(preset, motorcycle_pair):
    result = create_core(preset).process(motorcycle_pair[0])
    assert (result.near, result.zero, result.far, result.disparity) == (None,) * 4
    assert "depth" not in result.groups
    result_2d = create_core(preset, wang_combine="2d-only").process(*motorcycle_pair)
    np.testing.assert_array_equal(result.saliency, result_2d.saliency)


def test_settings_that_require_depth_or_baseline_raise_without_it(motorcycle_pair):
    with pytest.raises(ImageError, match="needs a right view"):
        create_core(wang_combine="depth-only").process(motorcycle_pair[0])
    with pytest.raises(CalibrationError, match="baseline"):
        create_core(wang_depth_scale="metric").process(*motorcycle_pair)


def test_calibration_selects_metric_depth_unless_overridden(motorcycle_pair):
    def compute_depth_map(calibration, **settings):
        return create_core(calibration=calibration, **settings).process(*motorcycle_pair).groups["depth"]

    np.testing.assert_array_equal(
        compute_depth_map(CALIBRATION, wang_depth_scale="perceived"), compute_depth_map(None)
    )
    np.testing.assert_array_equal(
        compute_depth_map(CALIBRATION, wang_depth_scale="metric"), compute_depth_map(CALIBRATION)
    )
    assert np.abs(compute_depth_map(CALIBRATION) - compute_depth_map(None)).max() > 0.1


@pytest.mark.parametrize("reference", ["left", "right"])
@pytest.mark.parametrize("disparity", [0, 7, 20, np.linspace(4, 24, SHAPE[0])[:, None]])
def test_matched_plane_has_no_depth_saliency(disparity, reference):
    result = create_core(reference=reference).process(*create_stereogram(np.broadcast_to(disparity, SHAPE)))
    assert not result.groups["depth"].any()


@pytest.mark.parametrize("noise_sigma", [0, 0.005, 0.03])
def test_noisy_depth_image_of_plane_has_no_depth_saliency(noise_sigma):
    result = create_core().process(
        UNIFORM_IMAGE, depth=np.random.default_rng(0).normal(2, noise_sigma, SHAPE)
    )
    assert not result.groups["depth"].any()
    assert result.target is None


@pytest.mark.parametrize("preset", [*PRESETS, "live"])
@pytest.mark.parametrize("input_kind", ["disparity", "meters", "millimeters"])
def test_supplied_depth_with_holes_replaces_stereo_matching(preset, input_kind):
    rng = np.random.default_rng(0)
    meters = np.where(CONVEX_DISC, 1.5, 2.5) + rng.normal(0, 0.005, SHAPE)
    meters[CONCAVE_DISC | (rng.random(SHAPE) < 0.2)] = meters[:, :12] = np.nan
    supplied_input = {
        "disparity": {"disparity": CALIBRATION.compute_disparity(meters)},
        "meters": {"depth": meters.astype(np.float32)},
        "millimeters": {"depth": np.nan_to_num(meters * 1000).astype(np.uint16)},
    }[input_kind]
    result = create_core(preset, CALIBRATION).process(UNIFORM_IMAGE, **supplied_input)
    assert is_target_in_mask(CONVEX_DISC, result.target)
    assert result.target.point[2] == pytest.approx(1.5, abs=0.03)
    assert result.saliency[CONCAVE_DISC].max() < 0.15
    assert np.isnan(result.disparity[150, 230])


def test_matched_depth_saliency_correlates_with_ground_truth_on_textureless_wall(data_directory):
    left, right, true_disparity = (
        read_image(data_directory / "middlebury" / "Midd1" / f"{name}.png")
        for name in ("view1", "view5", "disp1")
    )
    matched_map = create_core().process(left, right).groups["depth"]
    supplied_map = (
        create_core()
        .process(left, disparity=np.where(true_disparity, true_disparity / 3, np.nan))
        .groups["depth"]
    )
    assert (
        np.corrcoef(matched_map.ravel(), cv2.resize(supplied_map, matched_map.shape[::-1]).ravel())[0, 1]
        > 0.4
    )


@pytest.mark.slow
def test_ablation_maps_equal_core_output_for_each_row(motorcycle_pair):
    assert (len(TABLE_II), len(TABLE_III)) == (6, 18)
    config = Config.preset("wang-hou")
    maps = dict(iter_ablation_maps(config, *compute_depth_features(config, *motorcycle_pair)))
    for row in TABLE_II + TABLE_III:
        result = create_core(row.preset, **row.settings).process(*motorcycle_pair)
        np.testing.assert_array_equal(result.saliency, maps[row.label])
    assert len({saliency.tobytes() for saliency in maps.values()}) == 21


@pytest.mark.parametrize(
    ("settings", "formula"),
    [
        ({}, np.add),
        ({"wang_combine": "multiply"}, np.multiply),
        ({"depth_weight": 3}, lambda a, b: a + 3 * b),
    ],
)
def test_combination_matches_formula_in_paper(motorcycle_pair, settings, formula):
    saliency_2d, depth_saliency = (
        create_core(wang_combine=combination).process(*motorcycle_pair).saliency
        for combination in ("2d-only", "depth-only")
    )
    combined = create_core(**settings).process(*motorcycle_pair).saliency
    assert np.corrcoef(combined.ravel(), formula(saliency_2d, depth_saliency).ravel())[0, 1] > 0.999


def test_row_title_has_suffix_only_with_default_curve():
    titles = [row.format_title(Config()) for row in TABLE_II]
    assert titles == ["Itti", "Bruce", "Hou", "Depth", "Depth contrast", "DSM (stand-in curve)"]
    assert TABLE_II[-1].format_title(Config(wang_curve="curve.json")) == "DSM"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("shape", [(32, 32), (33, 528), (528, 33)])
def test_saliency_is_normalized_at_extreme_image_shapes(preset, shape):
    saliency = create_core(preset).process(*create_stereogram(np.full(shape, 2), dot_size=6)).saliency
    assert saliency.shape == shape
    assert 0 <= saliency.min() < saliency.max() <= 1

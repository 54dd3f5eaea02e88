import numpy as np
import pytest
from support.stimuli import compute_pixel_distance

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.config import PRESETS
from stereosal_ros.errors import CalibrationError, ImageError, SettingsError

CLASSICAL_PRESETS = [name for name in PRESETS if name != "semantic"]
VIEW = np.zeros((48, 64), np.uint8)


@pytest.mark.parametrize("preset", CLASSICAL_PRESETS)
def test_each_preset_returns_normalized_maps_of_the_input_shape(preset, motorcycle_sample):
    result = StereoSaliency(Config.preset(preset)).process(
        motorcycle_sample.left[::4, ::4], motorcycle_sample.right[::4, ::4]
    )
    for image in [result.saliency] + [result.near, result.zero, result.far] * (preset != "paper-2d"):
        assert (image.shape, image.dtype) == ((125, 186), np.float32)
        assert 0 <= image.min() < image.max() <= 1
    assert result.target is result.targets[0]


@pytest.mark.parametrize("preset", CLASSICAL_PRESETS)
@pytest.mark.parametrize("gray", [0, 77])
def test_constant_pair_gives_finite_maps_and_no_target(preset, gray):
    view = np.full((64, 96, 3), (gray, gray // 2, gray), np.uint8)
    result = StereoSaliency(Config.preset(preset)).process(view, view)
    maps = [result.saliency, result.near, result.zero, result.far, *result.groups.values()]
    assert all(np.isfinite(image).all() for image in maps if image is not None)
    assert (result.target, result.targets) == (None, [])


@pytest.mark.parametrize("preset", ["live", "paper-a"])
@pytest.mark.parametrize("shape", [(32, 32), (33, 517), (511, 35)])
def test_extreme_shape_gives_finite_maps(preset, shape):
    view = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    result = StereoSaliency(Config.preset(preset)).process(view, view, stamp=0)
    assert np.isfinite(result.saliency + result.near).all()


def test_target_point_matches_true_range_and_projects_to_its_pixel(motorcycle_sample):
    target = (
        StereoSaliency(calibration=motorcycle_sample.calibration)
        .process(motorcycle_sample.left, motorcycle_sample.right)
        .target
    )
    x, y, z = target.point
    calibration = motorcycle_sample.calibration
    assert z == pytest.approx(motorcycle_sample.get_true_range(target.u, target.v), rel=0.03)
    assert (
        calibration.cx + calibration.fx * x / z,
        calibration.cy + calibration.fy * y / z,
    ) == pytest.approx((target.u, target.v))
    np.testing.assert_allclose(target.direction, target.point / np.linalg.norm(target.point))


def test_single_uncalibrated_view_gives_no_depth_or_geometry(motorcycle_sample):
    result = StereoSaliency().process(motorcycle_sample.left)
    assert (result.near, result.zero, result.far, result.disparity) == (None,) * 4
    assert (result.target.direction, result.target.point) == (None, None)
    assert np.isnan(result.target.disparity)


def test_each_pixel_format_gives_the_same_target(motorcycle_sample):
    core = StereoSaliency()
    expected = core.process(motorcycle_sample.left, motorcycle_sample.right).target
    conversions = [lambda view, bits=bits: view.astype(np.uint16) << bits for bits in (2, 4, 8)]
    conversions += [
        lambda view: view / 255,
        lambda view: (view * np.uint16(257)).astype(">u2"),
        np.asfortranarray,
    ]
    for convert_view in conversions:
        target = core.process(
            convert_view(motorcycle_sample.left), convert_view(motorcycle_sample.right)
        ).target
        assert compute_pixel_distance(target, (expected.u, expected.v)) < 1


def test_result_is_unchanged_by_later_calls(motorcycle_sample):
    core, left = StereoSaliency(), motorcycle_sample.left.copy()
    expected = StereoSaliency().process(motorcycle_sample.left, motorcycle_sample.right, 0)
    result = core.process(left, motorcycle_sample.right, 0)
    core.process(left, motorcycle_sample.right, 0.1).saliency[:] = 0
    left[100:300] = 0
    core.process(left, motorcycle_sample.right, 0.2)
    for name in ("saliency", "near", "disparity"):
        np.testing.assert_array_equal(getattr(result, name), getattr(expected, name))
    np.testing.assert_array_equal(result.groups["depth"], expected.groups["depth"])


def test_unstamped_pair_neither_reads_nor_writes_history(motorcycle_sample):
    core, pair, flipped_pair = (
        StereoSaliency(),
        motorcycle_sample[:2],
        [view[::-1] for view in motorcycle_sample[:2]],
    )
    first_result = core.process(*pair, 0)
    np.testing.assert_array_equal(
        core.process(*flipped_pair).saliency, StereoSaliency().process(*flipped_pair).saliency
    )
    later_result = core.process(*pair, 0.1)
    assert (later_result.reused, later_result.target.id) == (1, first_result.target.id)


@pytest.mark.parametrize(
    ("left", "right", "message"),
    [
        (VIEW, VIEW[:40], "differ in size: left is 64×48, right is 64×40"),
        (VIEW[:0], None, "empty"),
        (VIEW[:8, :8], None, "too small"),
        (np.broadcast_to(np.uint8(0), (7000, 7000)), None, "too large"),
        (VIEW + 0.0, VIEW + np.nan, "right view (holds|contains) NaN"),
        (VIEW + 255.0, None, "spans 0 to 1"),
        (VIEW.astype(np.int64), None, "not int64"),
        (np.zeros((48, 64, 4), np.uint8), None, "H×W or H×W×3"),
        (None, None, "must be a NumPy array"),
    ],
)
def test_invalid_view_raises_image_error_with_the_cause(left, right, message):
    with pytest.raises(ImageError, match=message):
        StereoSaliency().process(left, right)


@pytest.mark.parametrize(
    ("preset", "settings", "message"),
    [
        ("paper-e", {}, "unknown preset 'paper-e'"),
        ("live", {"zero_disparty": 3}, "did you mean 'zero_disparity'"),
        ("live", {"threads": 0}, "threads=0"),
        ("live", {"zero_halfwidth": float("nan")}, "finite"),
        ("live", {"min_disparity": 9, "max_disparity": 3}, "must exceed min_disparity"),
    ],
)
def test_invalid_setting_raises_one_line_settings_error(preset, settings, message):
    with pytest.raises(SettingsError, match=message) as error:
        Config.preset(preset, **settings)
    assert "\n" not in str(error.value)


def test_negative_baseline_raises_calibration_error():
    with pytest.raises(CalibrationError, match="baseline must be positive"):
        Calibration(500, 500, 320, 240, -0.1)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(32, 32), (33, 517), (511, 35), (61, 83)])
@pytest.mark.parametrize("use_depth", [False, True])
def test_calibrated_moving_stream_runs_at_extreme_shapes(shape, use_depth, motorcycle_sample):
    height, width = shape
    core = StereoSaliency(calibration=Calibration(width, width, width / 2, height / 2, 0.1))
    left, right = (np.tile(view, (2, 1, 1)) for view in motorcycle_sample[:2])
    for index, offset in enumerate([0, 1, 3, 6, 120, 121]):
        window = slice(200, 200 + height), slice(100 + offset, 100 + offset + width)
        depth = 1 + left[window][..., 0] / np.float32(100) if use_depth else None
        result = core.process(left[window], None if use_depth else right[window], index / 15, depth=depth)
        assert np.isfinite(result.saliency + result.object_saliency).all()
        assert all(result.labels[round(target.v), round(target.u)] == target.id for target in result.targets)
        assert len(result.objects) >= len(result.targets)


def test_maps_that_are_upsampled_in_advance_equal_those_read_later(motorcycle_sample):
    eager_core, lazy_core = (StereoSaliency(Config(incremental=False)) for _ in range(2))
    for index in range(3):
        views = [np.roll(view, 5 * index, axis=1) for view in motorcycle_sample[:2]]
        eager, lazy = (core.process(*views, index / 30) for core in (eager_core, lazy_core))
        maps = eager.saliency, eager.near, eager.far
    np.testing.assert_array_equal(maps, (lazy.saliency, lazy.near, lazy.far))

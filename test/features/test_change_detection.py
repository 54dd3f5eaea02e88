"""Incremental processing, compared with full recomputation."""

import cv2
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.stimuli import VGA_SHAPE, add_gaussian_noise, compute_correlation

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.benchmarks import clips
from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.suites.incremental import measure_incremental_error

#: The view, and a box's top, left, height, width and seed.
edits = st.tuples(st.integers(0, 1), st.integers(0, 239), st.integers(0, 319), *[st.integers(1, 70)] * 3)


@pytest.fixture(scope="module")
def pair(motorcycle_sample):
    return [cv2.resize(view, VGA_SHAPE[::-1], interpolation=cv2.INTER_AREA) for view in motorcycle_sample[:2]]


def assert_results_close(actual, expected):
    np.testing.assert_allclose(actual.disparity, expected.disparity, atol=1e-3)
    for name in expected.groups:
        np.testing.assert_allclose(actual.groups[name], expected.groups[name], atol=2e-3, err_msg=name)


@settings(phases=[Phase.generate])  # Shrinking a failure would keep hundreds of cores in memory.
@given(st.lists(st.lists(edits, max_size=2), min_size=2, max_size=4), st.sampled_from(["left", "right"]))
@pytest.mark.slow
def test_incremental_with_zero_threshold_equals_full_recomputation(pair, frames, reference):
    views = [view[::2, ::2].copy() for view in pair]
    configs = Config(change_threshold=0, reference=reference), Config(incremental=False, reference=reference)
    cores = list(map(StereoSaliency, configs))
    for frame_index, frame in enumerate([[], *frames]):
        for view, top, left, height, width, seed in frame:
            box = views[view][top : top + height, left : left + width]
            box[:] = np.random.default_rng(seed).integers(0, 256, box.shape)
        assert_results_close(*(core.process(*views, stamp=frame_index / 30) for core in cores))


@pytest.mark.slow
def test_static_scene_is_fully_reused_and_moving_object_partly(pair):
    stereo_scene = StereoScene("", pair)
    for clip, min_reused, max_reused in [
        (clips.create_static_clip(stereo_scene, VGA_SHAPE), 1, 1),
        (clips.create_moving_object_clip(stereo_scene, VGA_SHAPE), 0.3, 0.9),
    ]:
        core = StereoSaliency()
        reused_fractions = [
            core.process(*views, stamp=frame_index / 30).reused
            for frame_index, views in enumerate(clip.pairs[:12])
        ]
        assert reused_fractions[0] == 0
        assert min_reused <= np.mean(reused_fractions[1:]) <= max_reused
        error = measure_incremental_error(clip, Config())
        assert error.min_correlation >= 0.97
        assert (error.max_disparity_error or 0) <= 2


def test_local_change_leaves_distant_disparity_unchanged(pair):
    core, rng, left = StereoSaliency(), np.random.default_rng(0), pair[0].copy()
    core.process(add_gaussian_noise(left, rng), add_gaussian_noise(pair[1], rng), stamp=0)
    before = core.process(
        add_gaussian_noise(left, rng), add_gaussian_noise(pair[1], rng), stamp=0.03
    ).disparity
    left[:20, :20] = 255
    after = core.process(
        add_gaussian_noise(left, rng), add_gaussian_noise(pair[1], rng), stamp=0.06
    ).disparity
    np.testing.assert_array_equal(after[200:, 200:], before[200:, 200:])


@pytest.mark.slow
def test_slow_drift_accumulates_and_updates_color_map(pair):
    core, rng, left = StereoSaliency(), np.random.default_rng(0), pair[0].astype(np.float32)
    for frame_index in range(60):
        left[100:160, 100:160, 2] += 1.5
        result = core.process(add_gaussian_noise(left, rng), stamp=frame_index / 30)
    before, after = (
        StereoSaliency().process(add_gaussian_noise(view, rng)).groups["color"] for view in (pair[0], left)
    )
    assert compute_correlation(result.groups["color"], after) > 0.99 > compute_correlation(before, after)


def test_change_in_other_view_updates_disparity(pair):
    core = StereoSaliency()
    first = core.process(*pair, stamp=0)
    second = core.process(pair[0], np.roll(pair[1], -10, axis=1), stamp=0.03)
    assert np.nanmedian(second.disparity - first.disparity) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("change", ["light", "size", "gray", "settings", "calibration"])
def test_first_frame_after_global_change_equals_full_recomputation(pair, change):
    core, views = StereoSaliency(), pair
    core.process(*(view // 4 if change == "light" else view for view in pair), stamp=0)
    if change == "size":
        views = [view[:400, :400] for view in pair]
    elif change == "gray":
        views = [view[..., 1] for view in pair]
    elif change == "settings":
        core.config = Config(max_disparity=30, color_weight=3)
    elif change == "calibration":
        core.calibration = Calibration(500, 500, 320, 240, 0.1, cx_right=230)
    actual = core.process(*views, stamp=0.03)
    expected = StereoSaliency(core.config, core.calibration).process(*views)
    assert_results_close(actual, expected)
    assert compute_correlation(actual.saliency, expected.saliency) > 0.97

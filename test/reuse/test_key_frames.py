"""Warped frames, compared with full recomputation."""

import cv2
import numpy as np
import pytest
from support.stimuli import compute_correlation

from stereosal_ros import Config, StereoSaliency
from stereosal_ros.benchmarks.clips import create_corridor_clip

HEIGHT, WIDTH = 240, 320
RATE = 30
APPEARANCE_GROUPS = ("intensity", "color", "orientation")


@pytest.fixture(scope="module")
def create_pan(motorcycle_sample):
    panorama = cv2.resize(motorcycle_sample[0], (WIDTH + 120, HEIGHT), interpolation=cv2.INTER_AREA)
    return lambda offsets: [panorama[:, offset : offset + WIDTH].copy() for offset in offsets]


@pytest.fixture(scope="module")
def corridor():
    return create_corridor_clip((480, 640))


def process_views(views, rate=RATE, **settings):
    core = StereoSaliency(Config(**settings))
    return [core.process(view, stamp=index / rate) for index, view in enumerate(views)]


def process_pairs(pairs, calibration, **settings):
    core = StereoSaliency(Config(**settings), calibration)
    return [core.process(*pair, stamp=index / RATE) for index, pair in enumerate(pairs)]


def sum_appearance(result):
    return sum(result.groups[name] for name in APPEARANCE_GROUPS)


def assert_appearance_is_exact(result, view):
    np.testing.assert_allclose(sum_appearance(result), sum_appearance(process_views([view])[0]), atol=2e-3)


def test_pan_warps_the_maps_between_key_frames(create_pan):
    views = create_pan(range(0, 16, 2))
    actual, expected = process_views(views), process_views(views, incremental=False)
    assert [round(result.reused) for result in actual] == [0, 1, 1, 1, 0, 1, 1, 1]
    assert max(result.reused for result in expected) == 0
    warped, stale = (compute_correlation(actual[source].saliency, expected[3].saliency) for source in (3, 0))
    assert warped > max(stale, 0.97)
    assert_appearance_is_exact(actual[4], views[4])


def test_slow_stream_has_only_key_frames(create_pan):
    assert [round(result.reused) for result in process_views(create_pan([0, 2, 4]), rate=5)] == [0, 0, 0]


def test_stopped_camera_converges_to_full_recomputation(create_pan):
    views = create_pan([0, 2, 4, 4, 4])
    *_, warped, stopped, static = process_views(views)
    assert (warped.reused, round(stopped.reused), static.reused) == (1, 0, 1)
    assert_appearance_is_exact(stopped, views[-1])
    assert_appearance_is_exact(static, views[-1])


@pytest.mark.parametrize("change", ["scene cut", "large shift", "occlusion", "lighting", "small object"])
def test_unexplained_frame_is_recomputed_at_once(create_pan, change):
    views = create_pan([0, 2, 40 if change == "large shift" else 4])
    if change == "scene cut":
        views[2] = views[2][::-1]
    elif change == "occlusion":
        views[2][40:180, 90:230] = 255, 0, 0
    elif change == "lighting":
        views[2] //= 2
    elif change == "small object":
        views[2][30:37, 200:207] = 0, 255, 0
    assert_appearance_is_exact(process_views(views)[2], views[2])


def test_zero_change_threshold_disables_warping(create_pan):
    views = create_pan([0, 2, 4])
    assert_appearance_is_exact(process_views(views, change_threshold=0)[2], views[2])


@pytest.mark.slow
def test_warped_frames_of_a_drive_have_the_walker_and_depth_of_full_recomputation(corridor):
    pairs = corridor.pairs[:16]
    actual, expected = (
        process_pairs(pairs, corridor.calibration, incremental=value) for value in (True, False)
    )
    warped = [(a, b) for a, b in zip(actual, expected, strict=True) if a.reused == 1]
    assert len(warped) >= len(pairs) / 2
    for result, reference in warped:
        mask, expected_mask = result.labels == result.target.id, reference.labels == reference.target.id
        assert (mask & expected_mask).sum() > 0.7 * (mask | expected_mask).sum()
        assert result.target.point[2] == pytest.approx(reference.target.point[2], rel=0.05)
        assert np.nanmedian(result.disparity / reference.disparity) == pytest.approx(1, abs=0.005)
        assert compute_correlation(result.saliency, reference.saliency) > 0.95


@pytest.mark.slow
def test_new_object_in_front_of_a_walker_forces_a_key_frame(corridor):
    pairs = corridor.pairs[:12]
    index, result = next(
        (index, result)
        for index, result in enumerate(process_pairs(pairs, corridor.calibration))
        if index > 4 and result.reused == 1
    )
    left, u, v = pairs[index][0].copy(), round(result.target.u), round(result.target.v)
    left[v - 10 : v + 10, u - 10 : u + 10] = 0, 255, 0
    assert process_pairs([*pairs[:index], (left, pairs[index][1])], corridor.calibration)[-1].reused < 0.5


@pytest.mark.slow
def test_results_are_equal_for_any_thread_count(corridor):
    single, multiple = (process_pairs(corridor.pairs[:10], corridor.calibration, threads=n) for n in (1, 4))
    for expected, actual in zip(single, multiple, strict=True):
        np.testing.assert_array_equal(actual.saliency, expected.saliency)
        np.testing.assert_array_equal(actual.labels, expected.labels)
        assert actual.reused == expected.reused

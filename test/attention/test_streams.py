"""Attention over time, through the public interface."""

from itertools import groupby

import cv2
import numpy as np
import pytest
import skimage.data
from support.attention_trials import (
    SAMPLE_IMAGE_NAMES,
    WALL,
    is_target_near,
    load_sample_image,
    measure_settling_error,
    measure_switch_delay,
    measure_target_jitter,
    process_sequence,
    resize_to_vga,
)
from support.gaze_scenes import draw_disc

from stereosal_ros import Config, StereoSaliency

DISC_GRAY_LEVELS = {(140, 130): 255, (490, 150): 235, (300, 360): 215}


def render_three_discs(_stamp):
    display = WALL
    for center, gray in DISC_GRAY_LEVELS.items():
        display = draw_disc(display, *center, 26, gray)
    return display


def list_fixations(frames):
    """Return the disc and the stamp of each target change."""
    fixations = [
        (next(disc for disc in DISC_GRAY_LEVELS if is_target_near(result, disc, 26)), stamp)
        for stamp, result in frames
    ]
    return [next(group) for _, group in groupby(fixations, key=lambda fixation: fixation[0])]


@pytest.mark.slow
@pytest.mark.parametrize("incremental", [True, False])
def test_noise_in_a_static_scene_does_not_move_the_target(incremental):
    pair = tuple(map(resize_to_vga, skimage.data.stereo_motorcycle()[:2]))
    for seed, views in enumerate([pair, *map(load_sample_image, SAMPLE_IMAGE_NAMES)]):
        assert measure_target_jitter(views, seed, incremental=incremental) == 0


@pytest.mark.parametrize(("name", "rate"), list(zip(SAMPLE_IMAGE_NAMES, [5, 15, 30, 60], strict=True)))
def test_new_stronger_object_becomes_the_target_within_150_ms(name, rate):
    assert measure_switch_delay(load_sample_image(name), rate, rate) <= 0.15


@pytest.mark.parametrize("gray", [0, 4, 110, 250])
@pytest.mark.parametrize("shape", [(240, 320), (480, 640, 3)])
def test_uniform_image_gives_no_target(gray, shape):
    blank = np.full(shape, gray, np.uint8)
    assert not any(
        result.targets for _, result in process_sequence(lambda _: (blank, blank), 0.2, incremental=False)
    )


def test_covered_lens_removes_targets_on_the_next_frame():
    frames = process_sequence(
        lambda stamp: load_sample_image("coffee") if stamp < 0.1 else WALL // 30, 0.3, rate=20
    )
    assert [bool(result.targets) for _, result in frames] == [True] * 2 + [False] * 4


def test_each_object_is_listed_once_with_a_stable_id():
    frames = process_sequence(render_three_discs, 0.3, incremental=False)
    target_sets = {
        tuple(sorted((target.id, target.u, target.v) for target in result.targets)) for _, result in frames
    }
    assert len(target_sets) == 1
    positions = sorted(position for _, *position in target_sets.pop())
    assert np.array(positions) == pytest.approx(np.array(sorted(DISC_GRAY_LEVELS)), abs=8)


def test_exploration_order_and_timing_are_equal_at_5_and_60_hz():
    fixations_5_hz, fixations_60_hz = (
        list_fixations(process_sequence(render_three_discs, 2, rate, explore=True, dwell_time=0.4))
        for rate in (5, 60)
    )
    assert (
        [disc for disc, _ in fixations_5_hz]
        == [disc for disc, _ in fixations_60_hz]
        == [*DISC_GRAY_LEVELS, *DISC_GRAY_LEVELS][:5]
    )
    assert [stamp for _, stamp in fixations_5_hz] == pytest.approx([stamp for _, stamp in fixations_60_hz])


def test_exploration_restarts_after_a_time_jump_but_not_after_an_unstamped_frame():
    core = StereoSaliency(Config(explore=True, dwell_time=0.4))
    fixations = list_fixations(process_sequence(render_three_discs, 0.6, 5, core=core))
    assert is_target_near(core.process(render_three_discs(0)), fixations[0][0], 26)
    assert is_target_near(core.process(render_three_discs(0), stamp=0.6), fixations[1][0], 26)
    assert list_fixations(process_sequence(render_three_discs, 0.6, 5, core=core)) == fixations


def test_target_is_correct_on_the_first_frame_after_a_size_change():
    core, half_size_view = (
        StereoSaliency(),
        cv2.resize(render_three_discs(0), (320, 240), interpolation=cv2.INTER_AREA),
    )
    core.process(render_three_discs(0), stamp=0)
    assert is_target_near(core.process(half_size_view, stamp=0.03), (70, 65), 6)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper-a", "paper-2d", "wang-itti", "wang-hou"])
def test_published_preset_targets_the_saliency_maximum(preset):
    core = StereoSaliency(Config(preset))
    left, right = (view[::2, ::2] for view in skimage.data.stereo_motorcycle()[:2])
    for views in [
        (left, right),
        (left[::-1, 40:], right[::-1, 40:]),
        (load_sample_image("coffee")[::2, ::2],),
    ]:
        result = core.process(*views)
        assert result.saliency[round(result.target.v), round(result.target.u)] > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLE_IMAGE_NAMES[:2])
@pytest.mark.parametrize("has_marker", [True, False])
def test_closed_loop_head_settles_on_its_target(name, has_marker):
    error_degrees, travel = measure_settling_error(load_sample_image(name), 0, has_marker)
    assert error_degrees < 1
    assert travel < 0.1

"""Peak detection, tracking and selection on synthetic saliency maps, so that every score is confidence."""

import math
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from stereosal_ros import Calibration, Config, StereoSaliency
from stereosal_ros.egomotion.estimator import Egomotion
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.saliency.base import SaliencyOutput
from stereosal_ros.saliency.upsampling import upsample_disparity
from stereosal_ros.stages import ImageStages
from stereosal_ros.stereo.disparity_map import DisparityMap

A, B, C = (150, 120), (480, 150), (300, 370)
V, U = (np.indices((60, 80)) + 0.5) * 8 - 0.5
BLANK_VIEW = np.zeros((480, 640), np.uint8)


def create_map(*peaks, sigma=25):
    """Return a sum of Gaussians. Each peak is a position and a height."""
    blobs = (height * np.exp(-((U - u) ** 2 + (V - v) ** 2) / (2 * sigma**2)) for (u, v), height in peaks)
    return sum(blobs, np.zeros_like(U)).astype(np.float32)


class ScriptedCore(StereoSaliency):
    """A core whose saliency, disparity and camera motion are given for each frame."""

    def __init__(self, rate=30, **settings):
        super().__init__(Config(**settings), Calibration(500, 500, 320, 240, 0.1))
        self.period, self.stamp = 1 / rate, 1.7e9

    def select_targets(self, saliency, groups=None, depth=None, homography=None):
        self.stamp += self.period
        self.output = SaliencyOutput((480, 640), groups or {}, saliency, 0.1)
        self.disparity_map, self.egomotion = depth, Egomotion(homography, is_rotating=homography is not None)
        image = depth and upsample_disparity(depth, BLANK_VIEW.shape)
        return self.process(BLANK_VIEW, stamp=self.stamp, disparity=image).targets

    def select_target(self, *peaks, **inputs):
        return self.select_targets(create_map(*peaks), **inputs)[0]

    def _get_stages(self, stamp):
        stages = super()._get_stages(stamp)
        stages.compute_saliency = lambda *_: self.output
        stages.create_frame = lambda *arguments: replace(
            ImageStages.create_frame(stages, *arguments),
            camera=Pinhole.from_calibration(self.calibration, "left"),
            get_disparity_map=lambda: self.disparity_map,
            get_egomotion=lambda: self.egomotion,
        )
        return stages


def get_pixel(target):
    return target.u, target.v


def is_at(target, position, tolerance=6):
    return math.dist(get_pixel(target), position) < tolerance


def test_targets_are_sorted_by_score_and_located_within_one_cell():
    targets = ScriptedCore(max_targets=2).select_targets(create_map((A, 0.5), (B, 1), (C, 0.7)))
    assert [target.id for target in targets] == [1, 2]
    assert is_at(targets[0], B)
    assert is_at(targets[1], C)
    assert [target.score for target in targets] == pytest.approx([1, 0.7], rel=0.03)


def test_peaks_without_a_valley_between_them_are_one_object():
    assert len(ScriptedCore().select_targets(create_map((A, 1), ((210, 120), 0.95)))) == 1
    assert len(ScriptedCore().select_targets(create_map((A, 1), ((240, 120), 0.95)))) == 2


def test_score_loss_during_rotation_does_not_switch_target():
    core, rotation = ScriptedCore(), np.array([[1, 0, 20], [0, 1, 0], [0, 0, 1.0]])
    core.select_target(((130, 120), 1), ((460, 150), 0.9))
    assert core.select_target((A, 0.6), (B, 1), homography=rotation).id == 1
    assert core.select_target((A, 0.6), (B, 1.2)).id == 1
    assert core.select_target((A, 0.6), (B, 1.3)).id == 2


def test_plateau_and_corner_each_give_one_target_inside_the_view():
    assert len(ScriptedCore().select_targets(np.minimum(create_map((A, 1)), 0.3))) == 1
    corner = ScriptedCore().select_target(((650, 490), 1))
    assert 630 < corner.u <= 639
    assert 470 < corner.v <= 479


def test_only_tracked_object_stays_below_noise_threshold():
    core = ScriptedCore()
    counts = [len(core.select_targets(create_map((A, height)))) for height in (0.09, 0.11, 0.09, 0.07, 0.09)]
    assert counts == [0, 1, 1, 0, 0]


def test_target_switches_only_beyond_margin_and_ids_persist():
    core = ScriptedCore()
    assert [core.select_target((A, 1), (B, height)).id for height in (0.9, 1.2, 1.3, 0.9, 0.7)] == [
        1,
        1,
        2,
        2,
        1,
    ]


def test_noise_does_not_move_target_along_ridge():
    ridge, random = create_map(*(((u, 200), 1) for u in range(150, 500, 25))), np.random.default_rng(0)
    core = ScriptedCore()
    targets = [
        core.select_targets(ridge * random.normal(1, 0.015, U.shape).astype(np.float32))[0] for _ in range(60)
    ]
    assert len({(target.u, target.v, target.id) for target in targets}) == 1


@pytest.mark.parametrize("rate", [5, 60])
def test_moving_object_keeps_id_when_passing_another(rate):
    core = ScriptedCore(rate)
    for u in np.arange(100, 500, 250 / rate):
        mover = create_map(((u, 230), 1))
        target, other = core.select_targets(mover + create_map(((300, 120), 0.6)), {"motion": mover})
        assert is_at(target, (u, 230))
        assert (target.id, other.id) == (1, 2)


def test_moving_target_is_kept_during_pause_but_not_after_stop():
    core = ScriptedCore()
    core.select_target((A, 2), (B, 1), groups={"motion": create_map((A, 1.5))})
    ids = [core.select_target((A, 0.5), (B, 1), groups={"motion": create_map()}).id for _ in range(6)]
    assert ids == [1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize(("hidden_frame_count", "expected_id"), [(20, 1), (40, 3)])
def test_id_persists_through_short_occlusion(hidden_frame_count, expected_id):
    core = ScriptedCore()
    core.select_target((A, 1), (B, 0.5))
    assert {core.select_target((B, 0.5)).id for _ in range(hidden_frame_count)} == {2}
    assert core.select_target((A, 1), (B, 0.5)).id == expected_id


def test_ids_follow_camera_rotation():
    core = ScriptedCore()
    core.select_target((A, 1), ((350, 120), 0.9))
    rotation = np.array([[1, 0, 200], [0, 1, 0], [0, 0, 1.0]])
    target = core.select_target(((350, 120), 1), ((550, 120), 0.9), homography=rotation)
    assert target.id == 1
    assert is_at(target, (350, 120))


def test_unchanged_saliency_uses_new_disparity_and_settings():
    core, saliency = ScriptedCore(), create_map((A, 1), (B, 0.5))
    near, far = (
        DisparityMap(np.full((114, 152), d, np.float32), np.ones((114, 152), np.float32)) for d in (50, 10)
    )
    assert core.select_targets(saliency, depth=near)[0].disparity == pytest.approx(50)
    assert core.select_targets(saliency, depth=far)[0].disparity == pytest.approx(10)
    core.config = core.config.replace(max_range=2)
    assert not core.select_targets(saliency, depth=far)


def test_missing_measurement_neither_moves_nor_drops_target_in_range():
    core, disparity = ScriptedCore(max_range=2), np.full((114, 152), 50, np.float32)
    valid, invalid = (DisparityMap(disparity, np.full_like(disparity, confidence)) for confidence in (1, 0))
    first, second = (core.select_target((A, 1), depth=depth) for depth in (valid, invalid))
    assert get_pixel(second) == get_pixel(first)
    assert math.isnan(second.disparity)
    assert not ScriptedCore(max_range=2).select_targets(create_map((A, 1)), depth=invalid)


def test_held_target_does_not_move_when_range_becomes_measurable():
    core, disparity = ScriptedCore(), np.full((114, 152), 50, np.float32)
    no_confidence, right_confidence = np.zeros((2, 114, 152), np.float32)
    right_confidence[:, 41:], disparity[:, 39:] = 1, 70
    first, second = (
        core.select_target((A, 1), depth=DisparityMap(disparity, confidence))
        for confidence in (no_confidence, right_confidence)
    )
    assert get_pixel(second) == get_pixel(first)


@pytest.mark.parametrize("rate", [5, 7, 60])
def test_exploration_period_is_independent_of_frame_rate(rate):
    core, saliency = ScriptedCore(rate, explore=True, dwell_time=0.5), create_map((A, 1), (B, 0.7), (C, 0.5))
    ids = [core.select_targets(saliency)[0].id for _ in range(3 * rate)]
    assert ids == [frame * 2 // rate % 3 + 1 for frame in range(3 * rate)]


def test_short_recovery_time_revisits_strong_objects_before_weak_ones():
    core = ScriptedCore(explore=True, dwell_time=0.5, recovery_time=0.4)
    ids = [core.select_target((A, 1), (B, 0.7), (C, 0.5)).id for _ in range(60)]
    assert [visited for visited, _ in groupby(ids)] == [1, 2, 1, 2]


def test_new_object_interrupts_dwell_and_single_object_stays_target():
    core = ScriptedCore(explore=True)
    assert {core.select_target((A, 1)).id for _ in range(45)} == {1}
    assert is_at(core.select_target((A, 1), (B, 2)), B)

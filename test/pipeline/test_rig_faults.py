"""Faults of a simulated rig, through the whole pipeline."""

import math
from dataclasses import replace

import pytest

from stereosal_ros import Config
from stereosal_ros.benchmarks.rig_fault_trials import freeze_camera, process_frames, swap_cameras
from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.simulation import SimulatedRig, render_frame, scenes

pytestmark = pytest.mark.slow
RIG = SimulatedRig.from_shape((240, 320))


def render_pan(rig, degrees_per_second):
    """The pan begins after frame 2."""
    scene = scenes.create_head_pan_scene(11, pan_speed=math.radians(degrees_per_second), start_stamp=2.1 / 15)
    return [render_frame(scene, index / 15, rig) for index in range(7)]


@pytest.mark.parametrize(("side", "noise_sigma"), [("left", 2), ("right", 0)])
def test_frozen_camera_is_named_and_gives_no_points_until_it_resumes(side, noise_sigma):
    frames = render_pan(RIG, 20)
    outcomes = process_frames([*freeze_camera(frames[:6], side, 1, noise_sigma), frames[6]], Config())
    for outcome in [*outcomes[:3], outcomes[6]]:
        assert outcome.point_count > 0
        assert outcome.problem is None
    for outcome in outcomes[3:6]:
        assert (outcome.point_count, outcome.codes) == (0, {diagnostic_codes.FROZEN_CAMERA})
        assert f"the {side} camera is frozen" in outcome.problem


@pytest.mark.parametrize("skew", [0.014, -0.014])
def test_skewed_rig_gives_points_only_before_the_pan(skew):
    outcomes = process_frames(render_pan(replace(RIG, skew=skew), 120), Config())
    assert outcomes[1].point_count > 0
    assert outcomes[1].problem is None
    for outcome in outcomes[2 if skew > 0 else 3 :]:
        assert (outcome.point_count, outcome.codes) == (0, {diagnostic_codes.STAMP_SKEW})


@pytest.mark.parametrize("offset", [30, 60])
def test_cx_offset_gives_points_only_in_the_correct_order(offset):
    rig = SimulatedRig()
    rig = replace(rig, calibration=replace(rig.calibration, cx_right=rig.calibration.cx + offset))
    for scene in (scenes.create_wall_scene(12, "box", 80), scenes.create_corridor_scene(12)):
        frame = render_frame(scene, 0, rig)
        (outcome,), (swapped,) = (process_frames([each], Config()) for each in (frame, swap_cameras(frame)))
        assert (outcome.point_count > 0, outcome.problem) == (True, None)
        assert (swapped.point_count, swapped.codes) == (0, {diagnostic_codes.SWAPPED_VIEWS})


def test_skewed_rig_gives_no_wrong_point_on_a_walking_person():
    scene, rig = scenes.create_corridor_scene(100, speed=0, has_person=True), SimulatedRig(skew=0.014)
    outcomes = process_frames((render_frame(scene, 0.9 + index / 15, rig) for index in range(4)), Config())
    assert not any(outcome.wrong_point_count for outcome in outcomes)

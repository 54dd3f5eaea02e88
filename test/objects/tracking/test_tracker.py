"""Ids, velocities and memory, through the public interface."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.robot_scenes import RATE, SMALL_RIG, RobotHarness, get_ids_by_name, render_table

from stereosal_ros import Config
from stereosal_ros.benchmarks import motion_trials
from stereosal_ros.objects.tracking import tracker
from stereosal_ros.simulation import (
    SceneObject,
    SimulatedRig,
    create_box,
    create_linear_trajectory,
    create_plain_material,
    create_pose,
    render_sequence,
)
from stereosal_ros.simulation.scenes import create_corridor_scene
from stereosal_ros.simulation.scenes.components import create_person


def look_away(robot, seconds=0.5):
    """Pan 90° away from the table with supplied poses, and return the last result."""
    for degrees in (20, 45, 70):
        robot.process(render_table(degrees))
    return robot.process(render_table(90), round(seconds * RATE))


def test_static_objects_have_true_positions_and_no_velocity():
    table, robot = render_table(), RobotHarness()
    result = robot.process(table, 6)
    for name, object_id in get_ids_by_name(table, result).items():
        target = next(each for each in result.targets if each.id == object_id)
        assert math.dist(target.position, table.objects[name].position) < 0.06
        assert (target.is_visible, target.is_moving, target.age) == (True, False, pytest.approx(5 / RATE))
        assert not target.velocity.any()
        assert np.linalg.eigvalsh(target.position_covariance).min() > 0


def test_objects_out_of_view_are_remembered_and_regain_their_ids():
    table, robot = render_table(), RobotHarness()
    ids = get_ids_by_name(table, robot.process(table, 3))
    remembered = {each.id: each for each in look_away(robot, 3).objects}
    for name, object_id in ids.items():
        target = remembered[object_id]
        assert (target.is_visible, target.point, target.box) == (False, None, None)
        assert math.dist(target.position, table.objects[name].position) < 0.06
        np.testing.assert_allclose(render_table(90).pose[:3] @ (*target.center, 1), target.position)
    assert len(ids) >= 4
    assert get_ids_by_name(table, robot.process(table)) == ids


@pytest.mark.parametrize(("memory_time", "is_remembered"), [(1, False), (30, True)])
def test_object_is_forgotten_after_memory_time(memory_time, is_remembered):
    robot = RobotHarness(memory_time=memory_time)
    object_id = robot.process(render_table(), 3).target.id
    assert (object_id in {each.id for each in look_away(robot, 1.5).objects}) == is_remembered


def test_forward_time_jump_beyond_memory_time_leaves_no_objects_out_of_view():
    robot = RobotHarness()
    robot.process(render_table(), 3)
    robot.stamp += 100
    assert all(each.is_visible for each in robot.process(render_table(90)).objects)


def test_removed_object_is_dropped_when_its_position_is_seen_again():
    table, robot = render_table(), RobotHarness()
    (name, removed_id), *others = get_ids_by_name(table, robot.process(table, 3)).items()
    look_away(robot)
    ids = {each.id for each in robot.process(render_table(without=name), 10).objects}
    assert removed_id not in ids
    assert ids >= {object_id for _, object_id in others}


def test_memory_keeps_most_recent_objects_at_capacity(monkeypatch):
    monkeypatch.setattr(tracker, "MAX_TRACK_COUNT", 2)
    robot = RobotHarness()
    robot.process(render_table(), 3)
    assert sum(not each.is_visible for each in look_away(robot).objects) <= 2


def test_result_objects_do_not_change_with_later_frames():
    robot, table = RobotHarness(), render_table()
    result = robot.process(table, 3)
    look_away(robot)
    assert [each.id for each in result.objects[: len(result.targets)]] == [each.id for each in result.targets]
    assert all(each.is_visible for each in result.objects)


def test_changing_max_targets_keeps_ids_cached_work_and_odometry():
    robot, table = RobotHarness(), render_table()
    before = robot.process(table, 3, None)
    robot.core.config = robot.core.config.replace(max_targets=2)
    after = robot.process(table, 1, None)
    assert [each.id for each in after.targets] == [each.id for each in before.targets[:2]]
    assert (after.reused, after.target.age) == (1, pytest.approx(3 / RATE))


@pytest.mark.slow
@pytest.mark.parametrize("speed", [0.0, 1.0])
def test_crossing_person_is_first_with_one_id_and_true_speed(speed):
    outcome = motion_trials.run_crossing(Config(), SimulatedRig(), 21, speed, is_dark=True)
    assert np.mean(outcome.is_first) >= 0.95
    assert outcome.has_own_id
    assert np.median(outcome.speed_errors) < 0.15


@pytest.mark.slow
def test_ids_survive_fast_pan_on_visual_odometry():
    outcome = motion_trials.run_head_pan(Config(), SMALL_RIG, 21, 240)
    assert outcome.swap_count == 0
    assert len(outcome.has_same_id) >= 4
    assert all(outcome.has_same_id)


def create_walker(seed, x, start_y, velocity_y):
    pose = create_pose((x, start_y, 0), yaw=math.copysign(math.pi / 2, velocity_y))
    return SceneObject(
        create_person(np.random.default_rng(seed), False), create_linear_trajectory(pose, (0, velocity_y, 0))
    )


@pytest.mark.slow
@pytest.mark.parametrize("occluder", ["pillar", "person"])
def test_walker_keeps_id_through_occlusion(occluder):
    pillar = SceneObject(
        [create_box((2.6, 0, 1.2), (0.3, 0.55, 2.4), create_plain_material((0.7, 0.6, 0.2)))]
    )
    objects = {
        "walker": create_walker(1, 3.8, -1.2, 1.2),
        "occluder": pillar if occluder == "pillar" else create_walker(2, 2.8, 1.2, -1.2),
    }
    frames = render_sequence(replace(create_corridor_scene(2, 0.0), objects=objects), 2, RATE)
    ids = [get_ids_by_name(*step) for step in motion_trials.iter_results(frames, Config())]
    assert any("walker" not in each for each in ids)
    assert ids[5]["walker"] == ids[-3]["walker"] != ids[-3]["occluder"] == ids[5]["occluder"]

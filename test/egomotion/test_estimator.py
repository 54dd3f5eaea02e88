"""Poses and independent motion, through the public interface."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.robot_scenes import SMALL_RIG, RobotHarness, render_drive, render_table

from stereosal_ros import Config, PoseError, StereoSaliency
from stereosal_ros.benchmarks import motion_trials
from stereosal_ros.benchmarks.suites.motion_accuracy import measure_odometry
from stereosal_ros.egomotion.travel_check import RANGE_SCALE_MISMATCH
from stereosal_ros.geometry.transforms import compute_rotation_angle
from stereosal_ros.simulation import create_pose


def assert_pose_equal(actual, expected, meters=0.02, degrees=0.3):
    assert math.dist(actual[:3, 3], expected[:3, 3]) < meters
    assert math.degrees(compute_rotation_angle(actual, expected)) < degrees


def get_relative_pose(first, last):
    return np.linalg.inv(first.pose) @ last.pose


@pytest.mark.parametrize("preset", ["live", "wang-hou"])
@pytest.mark.parametrize("use_depth", [False, True])
def test_odometry_follows_drive_despite_crossing_person(preset, use_depth):
    frames, core = render_drive(has_person=True), StereoSaliency(Config(preset), SMALL_RIG.calibration)
    poses = [
        core.process(frame.left, None, frame.stamp, depth=frame.depth).pose
        if use_depth
        else core.process(frame.left, frame.right, frame.stamp).pose
        for frame in frames
    ]
    np.testing.assert_array_equal(poses[0], np.eye(4))
    assert_pose_equal(poses[-1], get_relative_pose(frames[0], frames[-1]))


def test_odometry_of_right_reference_follows_drive():
    frames, robot = render_drive(), RobotHarness(reference="right")
    poses = [robot.process(frame, pose=None).pose for frame in frames]
    assert_pose_equal(poses[-1], get_relative_pose(frames[0], frames[-1]))


def test_static_camera_has_constant_pose_under_sensor_noise():
    robot = RobotHarness(incremental=False)
    for frame in render_drive(0.0, 0.4):
        assert_pose_equal(robot.process(frame, pose=None).pose, np.eye(4), meters=1e-3, degrees=0.02)


def test_odometry_follows_drive_under_flickering_lamp():
    frames, robot = render_drive(0.75, 0.6, replace(SMALL_RIG, flicker_amplitude=0.25)), RobotHarness()
    poses = [robot.process(frame, pose=None).pose for frame in frames]
    assert_pose_equal(poses[-1], get_relative_pose(frames[0], frames[-1]))


@pytest.mark.slow
@pytest.mark.parametrize(("speed", "distance", "person_speed"), [(0.0, 0.6, 0.5), (0.3, 0.9, 0.15)])
def test_person_at_close_range_is_found_and_does_not_move_the_pose(speed, distance, person_speed):
    frames = render_drive(speed, 1.6, has_person=True, person_distance=distance, person_speed=person_speed)
    robot = RobotHarness()
    results = [robot.process(frame, pose=None) for frame in frames]
    assert_pose_equal(results[-1].pose, get_relative_pose(frames[0], frames[-1]))
    assert np.mean([result.groups["motion"].max() > 0 for result in results]) > 0.7


def test_blank_view_loses_pose_and_positions_until_scene_returns():
    robot, table = RobotHarness(), render_table()
    blank = replace(table, left=np.full_like(table.left, 90), right=np.full_like(table.left, 90))
    before = robot.process(table, 3, None)
    lost = robot.process(blank, 3, None)
    assert lost.is_odometry_lost
    assert lost.pose is None
    assert all(each.position is None and each.center is None for each in lost.objects)
    after = robot.process(table, 1, None)
    assert_pose_equal(after.pose, np.eye(4))
    assert after.target.id == before.target.id


def test_scene_cut_discards_remembered_positions():
    robot = RobotHarness()
    table_ids = {target.id for target in robot.process(render_table(), 3, None).targets}
    assert robot.process(render_drive()[0], 1, None).pose is None
    result = robot.process(render_drive()[1], 1, None)
    assert result.pose is not None
    assert all(
        each.position is None for each in result.objects if each.id in table_ids and not each.is_visible
    )


@pytest.mark.parametrize("has_calibration", [False, True])
def test_pose_is_unknown_without_calibration_or_second_view(has_calibration):
    core, frame = (
        StereoSaliency(calibration=SMALL_RIG.calibration if has_calibration else None),
        render_table(),
    )
    result = core.process(frame.left, None if has_calibration else frame.right, 0.0)
    assert result.pose is result.target.position is None
    assert not result.is_odometry_lost


def test_odometry_continues_in_supplied_frame_while_poses_are_missing():
    frames, robot = render_drive(), RobotHarness()
    results = [
        robot.process(frame, pose=frame.pose if index < 5 else None) for index, frame in enumerate(frames)
    ]
    np.testing.assert_array_equal(results[4].pose, frames[4].pose)
    assert results[-1].is_world_supplied
    assert_pose_equal(results[-1].pose, frames[-1].pose)


@pytest.mark.parametrize("jump", [create_pose((3, -1, 0)), create_pose(yaw=0.5)], ids=["shift", "rotation"])
def test_jump_of_supplied_pose_moves_memory_and_leaves_no_duplicates(jump):
    robot, table = RobotHarness(), render_table()
    before = {each.id: each.position for each in robot.process(table, 4).objects if each.position is not None}
    after = {
        each.id: each.position
        for each in robot.process(table, 4, jump @ table.pose).objects
        if each.position is not None
    }
    assert after.keys() == before.keys() != set()
    for object_id, position in before.items():
        np.testing.assert_allclose(after[object_id], jump[:3] @ (*position, 1), atol=0.01)


@pytest.mark.parametrize(
    ("pose", "cause"),
    [
        (np.eye(3), "4×4"),
        (np.full((4, 4), np.nan), "finite"),
        (np.diag([2, 2, 2, 1]), "rotation"),
        ("up", "4×4"),
    ],
)
def test_malformed_pose_is_rejected_with_its_cause(pose, cause):
    with pytest.raises(PoseError, match=cause):
        StereoSaliency().process(render_table().left, stamp=0.0, pose=pose)


@pytest.mark.parametrize(
    ("baseline_factor", "yaw_degrees", "is_faulty"),
    [(1, 0, False), (1.3, 0, True), (0.5, 0, True), (1, 1.7, True), (1, -1.7, True)],
)
def test_ranges_that_contradict_supplied_travel_are_withheld(baseline_factor, yaw_degrees, is_faulty):
    calibration = replace(SMALL_RIG.calibration, baseline=baseline_factor * SMALL_RIG.calibration.baseline)
    robot, rig = RobotHarness(calibration), replace(SMALL_RIG, right_yaw=math.radians(yaw_degrees))
    result = [robot.process(frame) for frame in render_drive(1.0, 1.4, rig)][-1]
    assert [diagnostic.code for diagnostic in result.diagnostics] == [RANGE_SCALE_MISMATCH] * is_faulty
    assert all(each.point is None and each.position is None for each in result.objects) == is_faulty


@pytest.mark.slow
def test_driving_through_static_corridor_gives_no_motion():
    assert not any(motion_trials.run_static_drive(Config(), SMALL_RIG, 7, 1.0, duration=1.5))


@pytest.mark.slow
def test_flicker_bands_give_no_motion_and_no_switch():
    switch_count, has_motion = motion_trials.run_flicker(Config(), SMALL_RIG, 7, duration=1.5)
    assert switch_count == 0
    assert not any(has_motion)


@pytest.mark.slow
def test_kitti_drift_is_under_one_and_a_half_percent(data_directory):
    rows = measure_odometry(Config(), data_directory / "kitti_odometry")
    assert float(rows["KITTI odometry: drift"].rstrip("%")) < 1.5


@pytest.mark.parametrize("degrees", [-20, 16])
def test_odometry_recovers_sudden_pan_of_tilted_head(degrees):
    robot, frames = RobotHarness(), (render_table(), render_table(degrees))
    poses = [robot.process(frame, pose=None).pose for frame in frames]
    assert_pose_equal(poses[-1], get_relative_pose(*frames))

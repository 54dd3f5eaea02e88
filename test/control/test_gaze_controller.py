import math

import numpy as np
import pytest
from support.head_loop import STEP, HeadLoop, compute_direction

from stereosal_ros.control.gaze_controller import GazeCommandError, GazeController, GazeState
from stereosal_ros.control.settings import GazeSettings
from stereosal_ros.errors import SettingsError

ZERO_POSITIONS = {"pan": 0.0, "tilt": 0.0}
LEFT_RAY = (-0.1, 0.0, 1.0)
INTERFACES = pytest.mark.parametrize("position_topic", ["", "commands"], ids=["trajectory", "position"])


@INTERFACES
@pytest.mark.parametrize(("latency", "period"), [(0, 0.02), (0.1, 0.03), (0.1, 0.2), (0.4, 0.05)])
def test_head_settles_without_overshoot(latency, period, position_topic):
    loop = HeadLoop(latency, period, position_topic=position_topic).run_for(2.5, (0.6, -0.3))
    assert loop.compute_error(compute_direction(0.6, -0.3)) < 0.5
    assert loop.head.measure_excess_travel() < 0.05
    assert loop.commands[-1][0] < 1.5 + latency


@pytest.mark.parametrize("step", [0.02, 0.05, 0.1, 0.2])
@pytest.mark.parametrize("period", [0.03, 0.07, 0.2])
def test_target_switch_is_not_mistaken_for_motion(step, period):
    loop = HeadLoop(period=period).run_for(1, (0.1, 0)).run_for(1.5, (0.1 + step, 0))
    assert loop.head.pose[0] == pytest.approx(0.1 + step, abs=0.008)
    assert loop.head.measure_excess_travel() < 0.05


@INTERFACES
@pytest.mark.parametrize("period", [0.03, 0.07, 0.1])
def test_pursuit_error_is_under_2_degrees_at_30_degrees_per_second(period, position_topic):
    def get_target(time):
        return -0.9 + math.radians(30) * min(max(time - 1.5, 0), 3), 0.1

    loop = HeadLoop(0.1, period, noise=0.003, position_topic=position_topic).run_for(2.5, get_target)
    errors = [
        loop.run_for(0.05, get_target).compute_error(compute_direction(*get_target(loop.head.time)))
        for _ in range(40)
    ]
    assert max(errors) < 2
    loop.run_for(1.5, get_target)
    assert loop.compute_error(compute_direction(*get_target(99))) < 0.7
    assert loop.commands[-1][0] < 5.6


@INTERFACES
def test_head_respects_max_speed(position_topic):
    loop = HeadLoop(max_speed=0.3, position_topic=position_topic).run_for(4, (0.9, 0.4))
    speeds = np.linalg.norm(np.diff(loop.head.poses[::10], axis=0), axis=1) / (10 * STEP)
    assert 0.25 < speeds.max() <= 0.3 * (1.4 if position_topic else 1.001)
    for time, start, command in loop.commands:
        assert math.dist(start, command.position) <= 0.3 * command.duration * 1.001
        assert math.hypot(*command.position) <= 0.3 * (time + 0.25)


def test_head_stops_at_joint_limits():
    loop = HeadLoop(max_pan=0.4, min_tilt=-0.1, give_up_time=None).run_for(3, (0.9, -0.45))
    assert loop.head.pose == pytest.approx([0.4, -0.1], abs=0.008)
    assert all(command.position.pan <= 0.4 and command.position.tilt >= -0.1 for *_, command in loop.commands)


def test_error_within_dead_band_gives_no_command():
    assert not HeadLoop(dead_band=0.05).run_for(2, (0.03, 0.02)).commands
    assert HeadLoop(noise=0.002).run_for(4, (0.5, 0.2)).commands[-1][0] < 1.5


@pytest.mark.parametrize(("has_joint_states", "last_command"), [(True, 1.0), (False, 0.7)])
def test_commands_stop_when_an_input_stops(has_joint_states, last_command):
    loop = HeadLoop(max_speed=0.2, idle_behavior="hold").run_for(0.5, (1.0, 0.0))
    loop.has_joint_states = has_joint_states
    loop.run_for(3.5, None if has_joint_states else (1.0, 0.0))
    assert loop.commands[-1][0] < last_command
    assert 0.05 < loop.head.pose[0] < 0.25
    assert loop.head.poses[150] == pytest.approx(loop.head.pose, abs=1e-4)


def test_unreachable_target_is_given_up_until_it_becomes_reachable():
    loop = HeadLoop().run_for(1.2, (0.2, -0.8))
    assert loop.head.pose[1] == pytest.approx(-0.5, abs=0.01)
    assert not loop.abandoned_rays
    loop.run_for(5, (0.2, -0.8))
    assert loop.abandoned_rays[0].stamp < 2
    assert loop.head.pose == pytest.approx([0, 0], abs=0.01)
    assert loop.run_for(1, (0.2, -0.45)).head.pose == pytest.approx([0.2, -0.45], abs=0.01)


def test_head_without_target_returns_home_after_idle_timeout():
    loop = HeadLoop(home_pan=-0.2, home_tilt=0.1).run_for(1, (0.5, 0)).run_for(1.5)
    assert (loop.controller.state, loop.head.pose[0]) == (GazeState.HOLDING, pytest.approx(0.5, abs=0.01))
    assert loop.run_for(2).head.pose == pytest.approx([-0.2, 0.1], abs=0.01)


def test_scan_sweeps_pan_range_until_a_target_appears():
    loop = HeadLoop(idle_behavior="scan", idle_timeout=0, scan_speed=0.5, min_pan=-0.4, max_pan=0.6).run_for(
        4
    )
    pans = np.array(loop.head.poses)[:, 0]
    assert (pans.min(), pans.max()) == pytest.approx((-0.4, 0.6), abs=0.05)
    assert abs(np.diff(pans)).max() / STEP <= 0.501
    assert loop.run_for(1.5, (0.1, 0.1)).head.pose == pytest.approx([0.1, 0.1], abs=0.01)


def test_look_at_overrides_target_for_look_at_duration():
    loop = HeadLoop().run_for(1, (0.3, 0))
    loop.controller.start_look_at(lambda: compute_direction(-0.5, 0.2))
    assert loop.run_for(1.95, (0.3, 0)).head.pose == pytest.approx([-0.5, 0.2], abs=0.01)
    assert loop.run_for(1.5, (0.3, 0)).head.pose == pytest.approx([0.3, 0], abs=0.01)


def test_slow_head_reaches_home_before_attention_resumes():
    loop = HeadLoop(max_speed=0.2, look_at_duration=0.5).run_for(3, (0.5, 0))
    loop.controller.start_homing()
    assert loop.run_for(2.9, (0.5, 0)).head.pose == pytest.approx([0, 0], abs=0.01)
    assert loop.run_for(1, (0.5, 0)).head.pose[0] > 0.1


def test_disabled_controller_gives_no_command_and_rejects_home():
    loop = HeadLoop()
    loop.controller.is_enabled = False
    assert not loop.run_for(2, (0.5, 0)).commands
    with pytest.raises(GazeCommandError, match="disabled"):
        loop.controller.start_homing()
    loop.controller.is_enabled = True
    assert loop.run_for(1, (0.5, 0)).head.pose[0] == pytest.approx(0.5, abs=0.01)


def test_recall_has_priority_over_target():
    controller = GazeController(GazeSettings())
    controller.add_joint_state(10.0, ZERO_POSITIONS)
    assert controller.add_target(10.0, (1, 0, 0.5), is_recall=True).position.pan < 0
    controller.add_target(10.1, LEFT_RAY)
    assert controller.add_joint_state(10.1, ZERO_POSITIONS).position.pan < 0


@pytest.mark.parametrize(
    ("velocity", "expected_pan"),
    [((0.5, 0, 0), 0.3), ((0.5, -0.5 * math.tan(0.2), 0), 0.1), ((0, 0, 0), 0.9), ((-0.5, 0, 0), 0.9)],
    ids=["forward", "diagonal", "standing", "reversing"],
)
def test_direction_of_travel_stays_within_max_travel_angle(velocity, expected_pan):
    loop = HeadLoop(max_travel_angle=0.3)
    loop.travel_velocity = velocity
    assert loop.run_for(3, (0.9, 0)).head.pose[0] == pytest.approx(expected_pan, abs=0.01)
    assert max(pose[0] for pose in loop.head.poses) < expected_pan + 0.01


def test_head_that_ignores_commands_is_reported_as_stalled():
    loop = HeadLoop()
    loop.is_head_following = False
    assert not loop.run_for(1, (0.5, 0)).controller.is_stalled
    assert loop.run_for(2, (0.5, 0)).controller.is_stalled
    loop.is_head_following = True
    assert not loop.run_for(0.5, (0.5, 0)).controller.is_stalled


def test_target_waits_for_interpolated_joint_state():
    controller = GazeController(GazeSettings(max_speed=100))
    controller.add_joint_state(10.0, ZERO_POSITIONS)
    assert controller.add_target(10.1, LEFT_RAY) is None
    assert controller.add_joint_state(10.2, {"pan": 0.4}) is None
    command = controller.add_joint_state(10.2, {"tilt": 0.0, "elbow": 3.0})
    assert command.position == pytest.approx((0.2 + math.atan(0.1), 0))


@pytest.mark.parametrize(
    ("stamp", "ray"), [(9.0, LEFT_RAY), (1e9, LEFT_RAY), (10.0, (0, 0, 0)), (10.0, (math.nan, 0, 1))]
)
def test_invalid_or_stale_target_is_ignored(stamp, ray):
    controller = GazeController(GazeSettings())
    controller.add_joint_state(10.0, ZERO_POSITIONS)
    assert controller.add_target(stamp, ray) is None
    assert controller.add_joint_state(10.1, {"pan": math.nan, "tilt": 0.0}) is None
    assert controller.add_joint_state(10.2, ZERO_POSITIONS) is None
    assert controller.add_target(10.2, LEFT_RAY)


def test_backward_time_jump_drops_goal():
    controller = GazeController(GazeSettings())
    controller.add_joint_state(100.0, ZERO_POSITIONS)
    assert controller.add_target(100.0, LEFT_RAY)
    assert controller.add_joint_state(1.0, ZERO_POSITIONS) is None
    assert controller.add_joint_state(1.1, ZERO_POSITIONS) is None
    assert controller.add_target(1.1, (0.1, 0, 1)).position.pan < 0


@pytest.mark.parametrize(
    "invalid_settings",
    [{"min_pan": 2}, {"max_tilt": -1}, {"max_pan": 90}, {"tilt_joint": "pan"}, {"max_speed": 0}],
)
def test_invalid_settings_are_rejected(invalid_settings):
    with pytest.raises(SettingsError, match=next(iter(invalid_settings))):
        GazeSettings(**invalid_settings)

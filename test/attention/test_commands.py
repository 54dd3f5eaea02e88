"""Focus, inhibition, filters and exploration of tracked objects."""

from itertools import groupby

import numpy as np
import pytest
from support.robot_scenes import RATE, RobotHarness, get_ids_by_name, render_table

from stereosal_ros import Config, SettingsError
from stereosal_ros.attention.filters import NO_WORLD_FRAME


@pytest.mark.parametrize("by_position", [False, True])
def test_focus_selects_object_after_pan_and_until_cleared(by_position):
    robot, table = RobotHarness(), render_table()
    first, *_, last = robot.process(table, 3).targets
    robot.core.set_focus(**({"position": last.position} if by_position else {"object_id": last.id}))
    assert robot.process(table).target.id == last.id
    robot.process(render_table(90), 5)
    assert robot.process(table).target.id == last.id
    robot.core.clear_focus()
    robot.core.inhibit_object(last.id, 0.1)
    assert robot.process(table).target.id == first.id


def test_inhibited_object_is_no_target_for_duration_but_stays_in_objects():
    robot, table = RobotHarness(max_targets=8), render_table()
    object_id = robot.process(table, 3).target.id
    robot.core.inhibit_object(object_id, 1.0)
    result = robot.process(table, RATE - 1)
    assert object_id not in [each.id for each in result.targets]
    assert object_id in [each.id for each in result.objects]
    assert object_id in [each.id for each in robot.process(table, 3).targets]


@pytest.mark.parametrize(
    "arguments",
    [{}, {"object_id": 1, "position": (0, 0, 0)}, {"position": (0, 0)}, {"position": (0, 0, np.nan)}],
)
def test_invalid_focus_is_rejected(arguments):
    with pytest.raises(SettingsError, match="position"):
        RobotHarness().core.set_focus(**arguments)


@pytest.mark.parametrize(
    ("quantity", "get_value"),
    [
        ("size", lambda target: target.size.max()),
        ("height", lambda target: target.position[2]),
        ("range", lambda target: np.linalg.norm(target.point)),
    ],
)
def test_minimum_and_maximum_split_objects_at_threshold(quantity, get_value):
    table = render_table()
    targets = RobotHarness(max_targets=32).process(table).targets
    values = sorted(get_value(target) for target in targets if target.point is not None)
    threshold = float(values[1] + values[2]) / 2
    below, above = (
        RobotHarness(max_targets=32, **{f"{bound}_{quantity}": threshold}).process(table).targets
        for bound in ("max", "min")
    )
    assert sorted(map(get_value, below)) == pytest.approx(values[:2])
    assert sorted(map(get_value, above)) == pytest.approx(values[2:])


def test_min_score_drops_weaker_targets():
    scores = [target.score for target in RobotHarness().process(render_table()).targets]
    targets = RobotHarness(min_score=scores[1]).process(render_table()).targets
    assert [target.score for target in targets] == [score for score in scores if score >= scores[1]]


def test_height_filter_without_supplied_pose_gives_no_targets_and_says_why():
    result = RobotHarness(max_height=5).process(render_table(), 2, None)
    assert result.targets == []
    assert [diagnostic.code for diagnostic in result.diagnostics] == [NO_WORLD_FRAME]


def test_maximum_below_minimum_is_rejected():
    with pytest.raises(SettingsError, match=r"max_size=0\.1 must be above min_size=0\.2"):
        Config(min_size=0.2, max_size=0.1)


def test_exploration_repeats_no_object_after_looking_away():
    robot, table = RobotHarness(explore=True, dwell_time=0.2), render_table()
    object_ids = set(get_ids_by_name(table, RobotHarness().process(table)).values())
    ids = [robot.process(table).target.id for _ in range(5)]
    robot.process(render_table(90), 6 * RATE)
    ids += [robot.process(table).target.id for _ in range(3 * (len(object_ids) - 2))]
    visits = [object_id for object_id, _ in groupby(ids)]
    assert len(visits) == len(set(visits)) >= len(object_ids) - 1

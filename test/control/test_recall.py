from itertools import groupby

from stereosal_ros.control.recall import RecallPlanner


def run_planner(planner, stamps, target_id, candidate_ids):
    """Return the recalled ids, without repeats."""
    recalled_ids = []
    for stamp in stamps:
        planner.update_recall(stamp / 10, target_id, lambda: candidate_ids, dwell_time=1)
        recalled_ids.append(planner.recalled_id)
    return [key for key, _ in groupby(recalled_ids)]


def test_unvisited_object_in_view_comes_before_remembered_one():
    planner = RecallPlanner()
    assert run_planner(planner, range(10), 1, [9]) == [None]
    assert run_planner(planner, range(10, 20), 2, [9]) == [None]
    assert run_planner(planner, range(20, 25), 1, [9]) == [9]
    assert run_planner(planner, range(25, 30), 9, [1, 2]) == [None]


def test_object_that_is_not_found_times_out_and_next_is_recalled():
    assert run_planner(RecallPlanner(), range(100), None, [7, 8]) == [None, 7, None, 8]

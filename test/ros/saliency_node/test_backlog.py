from types import SimpleNamespace

import pytest

from stereosal_ros.ros.saliency_node.backlog import PairBacklog, PendingPair


@pytest.mark.parametrize(
    ("duration", "stamps", "expected_stamps"),
    [
        (0.005, [1.0, 1.02, 1.04], [1.0, 1.02, 1.04]),
        (0.015, [1.0, 1.02, 1.04], [1.02, 1.04]),
        (0.021, [1.0, 1.02, 1.04], [1.04]),
        (None, [1.0, 1.02], [1.02]),
        (0.005, [1.0, 1.02, 0.5], [0.5]),
        (0.001, [1, 2, 3, 4, 5, 6, 7], [3, 4, 5, 6, 7]),
    ],
    ids=["fast", "just fast enough", "slower than the camera", "no estimate", "time jump", "long stall"],
)
def test_burst_keeps_the_newest_pairs_that_the_worker_can_catch_up_on(duration, stamps, expected_stamps):
    backlog = PairBacklog()
    if duration:
        backlog.record_duration(duration)
    drop_count = sum(backlog.add_pair(PendingPair(SimpleNamespace(stamp=stamp), 0.0)) for stamp in stamps)
    assert [pair.frame.stamp for pair in iter(backlog.pop_pair, None)] == expected_stamps
    assert drop_count == len(stamps) - len(expected_stamps)

import pytest

from stereosal_ros import Config
from stereosal_ros.benchmarks.motion_trials import run_head_pan
from stereosal_ros.simulation import SimulatedRig


@pytest.mark.slow
def test_pose_survives_consecutive_steps_of_a_fast_tilted_pan():
    outcome = run_head_pan(Config(), SimulatedRig.from_shape((480, 640)), 101, degrees_per_second=240)
    assert outcome.has_same_id
    assert all(outcome.has_same_id)

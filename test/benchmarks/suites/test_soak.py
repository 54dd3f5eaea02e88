import pytest

from stereosal_ros.benchmarks.camera_streams import create_drive_stream

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_node_with_poses_recovers_from_a_fault_and_obeys_a_command():
    from stereosal_ros.benchmarks.suites.soak import run_soak

    measurements, result = run_soak(create_drive_stream((120, 160)), duration=1, rate=10, parameters={})
    assert result.recoveries.count and not result.recoveries.failures
    assert result.commands.count and not result.commands.failures
    assert result.traceback_count == 0
    assert measurements.sent_count >= measurements.paired_count >= measurements.processed_count > 0

import pytest
from support.disc_scene import create_disc_scene

from stereosal_ros.benchmarks.camera_streams import create_camera_stream
from stereosal_ros.benchmarks.clips import Clip

pytestmark = [pytest.mark.ros, pytest.mark.slow]


def test_frame_counters_are_consistent():
    from stereosal_ros.benchmarks.suites.node import run_node_benchmark

    stream = create_camera_stream(Clip("", [create_disc_scene(100), create_disc_scene(200)]))
    result = run_node_benchmark(stream, duration=1, rate=10, parameters={})
    assert result.sent_count >= result.paired_count >= result.processed_count >= result.delivered_count > 0
    assert 0 < result.round_trip_median_ms <= result.round_trip_p95_ms
    assert 50 < result.peak_memory_mb < 400
    assert all("nan" not in text for text in result.format_cells().values())

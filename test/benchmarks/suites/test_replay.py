import pytest
from support.recordings import render_views

from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.suites.replay import measure_formats, measure_replay

pytestmark = pytest.mark.slow

CLIP = Clip("", [render_views(0), render_views(1)])


def test_replay_suite_reports_time_ratio_and_peak_memory():
    values = dict(measure_replay(PresetSet(["live"], {}), CLIP, frame_count=10).rows)
    assert (
        values["replay time / core time"]
        == values["replay, ms per pair"] / values["core only, ms per pair"]
        > 0
    )
    assert 10 < values["peak memory on a tenth of the pairs, MB"] < 2000


def test_format_suite_replays_every_source_that_it_writes():
    pair_ms = dict(measure_formats(PresetSet(["live"], {}), CLIP, frame_count=2).rows)
    assert {"core only", "raw SQLite", "side-by-side video", "--bag"} < set(pair_ms)
    assert min(pair_ms.values()) > 0

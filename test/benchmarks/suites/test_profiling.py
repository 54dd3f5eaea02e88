from importlib.util import find_spec

from stereosal_ros import Config
from stereosal_ros.benchmarks import timing
from stereosal_ros.benchmarks.clips import create_panning_clip
from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.suites.profiling import profile_stages
from stereosal_ros.sample_data.synthetic import create_discs_on_slope


def test_stages_are_labeled_by_package_and_module(monkeypatch):
    monkeypatch.setattr(timing, "SLICE_DURATION", 0)
    clip = create_panning_clip(StereoScene("", *create_discs_on_slope()), (120, 160))
    stage_ms = profile_stages(clip, Config(), round_count=1)
    assert stage_ms.pop("other") >= 0
    assert all(find_spec(f"stereosal_ros.{stage.replace('/', '.')}") for stage in stage_ms)
    assert {stage.partition("/")[0] for stage in stage_ms} >= {"stereo", "saliency", "attention"}
    assert min(stage_ms.values()) >= 0

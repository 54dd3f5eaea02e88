"""The time of each stage. A stage is a module, so a profiler separates them and the core needs no hooks."""

import cProfile
import pstats
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from stereosal_ros.benchmarks import timing
from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.benchmarks.frame_steps import create_core_step
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.config import Config

#: The profiler's key for a function: its file, line and name.
FunctionKey = tuple[str, int, str]

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_OTHER_STAGE = "other"
#: Stages below this fraction of the frame time are listed under `_OTHER_STAGE`.
_MIN_STAGE_FRACTION = 0.02


class _FunctionStatistics(NamedTuple):
    """A value of `pstats.Stats.stats`."""

    primitive_call_count: int
    call_count: int
    own_seconds: float
    cumulative_seconds: float
    #: The first four fields, by caller.
    callers: dict[FunctionKey, tuple[Any, ...]]


def measure_stages(presets: PresetSet, clip: Clip, round_count: int) -> Table:
    """List each preset's slowest modules."""
    rows = []
    for name, config in presets.configs.items():
        stage_ms = profile_stages(clip, config, round_count)
        total_ms = sum(stage_ms.values())
        listed_ms = {
            stage: stage_ms[stage]
            for stage in sorted(stage_ms, key=stage_ms.__getitem__, reverse=True)
            if stage_ms[stage] >= _MIN_STAGE_FRACTION * total_ms and stage != _OTHER_STAGE
        }
        listed_ms[_OTHER_STAGE] = total_ms - sum(listed_ms.values())
        rows.append((name, total_ms, ", ".join(f"{stage} {ms:.2f}" for stage, ms in listed_ms.items())))
    return Table(
        f"Stages of a full frame at {clip.size_label}",
        {"preset": "", "ms": "{:.2f}", "ms by module": ""},
        rows,
        ["Measured on one thread under a profiler, which adds overhead to each call.", *presets.notes],
    )


def profile_stages(clip: Clip, config: Config, round_count: int) -> dict[str, float]:
    """Return the milliseconds per frame by "package/module", in the time slice with the median total."""
    step = create_core_step(clip, config.replace(threads=1))
    timing.time_one_slice(step)  # Some kernels load only at the first scene cut.
    profiles: list[dict[str, float]] = []
    deadline = time.monotonic() + round_count * timing.SLICE_DURATION
    while not profiles or time.monotonic() < deadline:  # A slow preset gets fewer slices.
        with cProfile.Profile(builtins=False) as profiler:
            frame_count = timing.time_one_slice(step).step_count
        raw_statistics = pstats.Stats(profiler).stats  # type: ignore[attr-defined]
        statistics = {key: _FunctionStatistics(*values) for key, values in raw_statistics.items()}
        stage_ms: dict[str, float] = defaultdict(float)
        for key, entry in statistics.items():
            _attribute_time(key, 1000 * entry.own_seconds / frame_count, statistics, stage_ms)
        profiles.append(dict(stage_ms))
    return sorted(profiles, key=lambda profile: sum(profile.values()))[(len(profiles) - 1) // 2]


def _attribute_time(
    key: FunctionKey,
    ms: float,
    statistics: dict[FunctionKey, _FunctionStatistics],
    stage_ms: dict[str, float],
    call_chain: tuple[FunctionKey, ...] = (),
) -> None:
    """Add `ms` to the function's module. A library's time is divided among its callers, recursively."""
    file_name, _, _ = key
    if (path := Path(file_name)).is_relative_to(_PACKAGE_DIRECTORY):
        stage = path.relative_to(_PACKAGE_DIRECTORY).with_suffix("").as_posix()
        stage_ms[_OTHER_STAGE if stage.startswith("benchmarks/") else stage] += ms
        return
    caller_seconds = {
        caller: cumulative_seconds
        for caller, (*_, cumulative_seconds) in statistics[key].callers.items()
        if caller not in call_chain
    }
    if total_seconds := sum(caller_seconds.values()):
        for caller, seconds in caller_seconds.items():
            _attribute_time(caller, ms * seconds / total_seconds, statistics, stage_ms, (*call_chain, key))
    else:
        stage_ms[_OTHER_STAGE] += ms

"""The time of a full frame, by preset, image size and thread count."""

from stereosal_ros.benchmarks.clips import Clip, create_full_frame_clip
from stereosal_ros.benchmarks.frame_steps import (
    BASELINE,
    FULL_SIZE_BASELINE,
    create_baseline_cases,
    create_core_step,
)
from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.opencv_baseline import BASELINE_NOTE, FULL_SIZE_BASELINE_NOTE
from stereosal_ros.benchmarks.presets import PresetSet
from stereosal_ros.benchmarks.report import Table, format_image_size
from stereosal_ros.benchmarks.timing import Key, Step, Timing, time_interleaved
from stereosal_ros.config import Config
from stereosal_ros.sample_data.synthetic import VGA_SHAPE

#: The second is the reference for the others.
SHAPES = ((240, 320), VGA_SHAPE, (720, 1280), (1080, 1920))
_NOTE = (
    "A full frame calls process with a stamp, a calibration and incremental=false, and reads all four maps "
    "and the targets."
)


def measure_presets(presets: PresetSet, clip: Clip, round_count: int) -> Table:
    """Time each preset and the OpenCV baseline."""
    cases = {name: _create_full_frame_step(clip, config) for name, config in presets.configs.items()}
    baseline_cases = create_baseline_cases(clip, presets.thread_count, include_full_size="paper-a" in cases)
    timings = time_interleaved(baseline_cases | cases, round_count)
    baseline, full_size_baseline, paper_a = map(timings.get, (BASELINE, FULL_SIZE_BASELINE, "paper-a"))
    paper_names = [name for name, config in presets.configs.items() if config.family == "paper"]
    rows = [
        (
            name,
            timing.ms,
            timing.compute_speedup(baseline) if name not in ("paper-a", FULL_SIZE_BASELINE) else None,
            timing.ms / full_size_baseline.ms if full_size_baseline and name == "paper-a" else None,
            timing.ms / paper_a.ms if paper_a and name in paper_names else None,
            timing.cores,
            timing.reused,
        )
        for name, timing in timings.items()
    ]
    columns = {
        "preset": "",
        "ms": "{:.2f}",
        "speed / baseline": "{:.2f}×",
        "time / full-size baseline": "{:.2f}×",
        "time / paper-a": "{:.2f}×",
        "cores": "{:.2f}",
        "reused": "{:.0%}",
    }
    notes = [_NOTE, BASELINE_NOTE]
    if full_size_baseline:
        notes.append(FULL_SIZE_BASELINE_NOTE)
    return Table(
        f"A full frame at {clip.size_label}",
        columns,
        [*rows, *((name, "not run", *[None] * (len(columns) - 2)) for name in presets.errors)],
        [*notes, *presets.notes],
    )


def measure_sizes(presets: PresetSet, scenes: list[StereoScene], round_count: int) -> Table:
    """Time each preset and the baseline at each of `SHAPES`."""
    clips, reference_shape = {shape: create_full_frame_clip(scenes, shape) for shape in SHAPES}, SHAPES[1]
    rows = []
    for name, config in presets.configs.items():
        timings, speedups = _time_variants(
            {shape: (clip, config) for shape, clip in clips.items()}, round_count
        )
        rows += [
            (
                name,
                format_image_size(shape),
                timing.ms,
                timing.ms / timings[reference_shape].ms,
                speedups[shape],
                timing.cores,
            )
            for shape, timing in timings.items()
        ]
    columns = {
        "preset": "",
        "size": "",
        "ms": "{:.2f}",
        f"time / {format_image_size(reference_shape)}": "{:.2f}×",
        "speed / baseline": "{:.2f}×",
        "cores": "{:.2f}",
    }
    return Table("A full frame by size", columns, rows, presets.notes)


def measure_threads(presets: PresetSet, clip: Clip, round_count: int) -> Table:
    """Time each preset and the baseline with one thread, two threads and the configured number."""
    rows = []
    for name, config in presets.configs.items():
        variants = {count: (clip, config.replace(threads=count)) for count in sorted({1, 2, config.threads})}
        timings, speedups = _time_variants(variants, round_count)
        rows += [
            (
                name,
                count,
                timing.ms,
                timing.compute_speedup(timings[1]),
                speedups[count],
                timing.ms * timing.cores,
                timing.cores,
            )
            for count, timing in timings.items()
        ]
    columns = {
        "preset": "",
        "threads": "{}",
        "ms": "{:.2f}",
        "speed / one thread": "{:.2f}×",
        "speed / baseline": "{:.2f}×",
        "CPU ms": "{:.2f}",
        "cores": "{:.2f}",
    }
    return Table(f"A full frame at {clip.size_label} by threads", columns, rows, presets.notes)


def _create_full_frame_step(clip: Clip, config: Config) -> Step:
    return create_core_step(clip, config.replace(incremental=False))


def _time_variants(
    variants: dict[Key, tuple[Clip, Config]], round_count: int
) -> tuple[dict[Key, Timing], dict[Key, float | None]]:
    """Return each variant's timing, and its speedup over the baseline with the same clip and thread count."""
    cases: dict[tuple[Key, str], Step] = {}
    for key, (clip, config) in variants.items():
        steps = {"core": _create_full_frame_step(clip, config), **create_baseline_cases(clip, config.threads)}
        cases |= {(key, name): step for name, step in steps.items()}
    timings = time_interleaved(cases, round_count)
    core_timings = {key: timings[key, "core"] for key in variants}
    return core_timings, {
        key: timing.compute_speedup(timings.get((key, BASELINE))) for key, timing in core_timings.items()
    }

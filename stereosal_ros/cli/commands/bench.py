"""`stereosal bench`."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stereosal_ros.cli.console import print_table, register_compile_notice
from stereosal_ros.cli.options import Assignments, Presets, parse_assignments
from stereosal_ros.errors import SettingsError, require_ros

if TYPE_CHECKING:
    from stereosal_ros.benchmarks.options import BenchmarkOptions
    from stereosal_ros.benchmarks.report import Table

_SPEED_TABLES = ("presets", "sizes", "threads", "streams", "stages", "kernels")
#: The module in `benchmarks.suites` of each suite that --accuracy runs, by its name for --only.
_ACCURACY_SUITES = {
    "depth": "depth_accuracy",
    "ranges": "range_accuracy",
    "objects": "object_accuracy",
    "motion": "motion_accuracy",
    "rig-faults": "rig_faults",
    "disparity": "bad_pixels",
}
_SELECTABLE_NAMES = (*_SPEED_TABLES, *_ACCURACY_SUITES)
#: A clip of this size takes about 1.2 GB.
_MAX_PIXELS = 3840 * 2160
#: Of --node, in seconds.
_NODE_DURATION = 12


def _create_flag(name: str, description: str) -> Any:
    return typer.Option(name, help=description)


def run_bench(
    presets: Presets = None,
    assignments: Assignments = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="TABLE", help=f"One of {', '.join(_SELECTABLE_NAMES)}; may be repeated."),
    ] = None,
    accuracy: Annotated[
        bool, _create_flag("--accuracy", "Run the accuracy suites: all, or those in --only.")
    ] = False,
    node: Annotated[
        bool, _create_flag("--node", "Time the node over DDS, on a drive or each --recording.")
    ] = False,
    soak: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Run the node this long, with faults and commands."),
    ] = None,
    replay: Annotated[bool, _create_flag("--replay", "Time replay against the core alone.")] = False,
    formats: Annotated[bool, _create_flag("--formats", "Time each of replay's sources and writers.")] = False,
    encodings: Annotated[bool, _create_flag("--encodings", "Time each image encoding.")] = False,
    metrics: Annotated[bool, _create_flag("--metrics", "Time each of evaluate's metrics.")] = False,
    data_directory: Annotated[
        Path | None,
        typer.Option("--data", metavar="DIR", help="The parent directory of the public data sets."),
    ] = None,
    images: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="LEFT RIGHT", help="Your own rectified pair.")
    ] = None,
    recordings: Annotated[
        list[Path] | None,
        typer.Option("--recording", metavar="SOURCE", help="Your own recording; may be repeated."),
    ] = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="Resize the timed scenes to this.")] = "640x480",
    rounds: Annotated[int, typer.Option(metavar="N", help="Time slices of 0.1 s for each case.")] = 5,
    frames: Annotated[int, typer.Option(metavar="N", help="Pairs for --replay and --formats.")] = 200,
    rate: Annotated[float, typer.Option(metavar="HZ", help="Pairs per second for --node and --soak.")] = 30,
    unrectified: Annotated[
        bool, _create_flag("--unrectified", "Give --node and --soak distorted images to rectify.")
    ] = False,
    cuts: Annotated[
        bool, _create_flag("--cuts", "Give --node full frames with frequent scene cuts.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The first seed of generated accuracy scenes.")] = 0,
) -> None:
    """Measure speed on this machine, or accuracy.

    Without --preset, the tables presets and stages cover every preset, streams covers the incremental ones,
    and the others cover live.
    """
    from stereosal_ros.benchmarks.inputs import describe_scenes
    from stereosal_ros.benchmarks.options import BenchmarkOptions
    from stereosal_ros.benchmarks.report import describe_machine
    from stereosal_ros.common.settings import create_unknown_name_error

    for name in only or ():
        if name not in _SELECTABLE_NAMES:
            raise create_unknown_name_error("table", name, _SELECTABLE_NAMES)
    limits = {
        "rounds": (rounds, 1000),
        "frames": (frames, 10_000),
        "rate": (rate, 1000),
        "soak": (soak, 86_400),
    }
    for name, (value, max_value) in limits.items():
        if value is not None and not 1 <= value <= max_value:
            raise SettingsError(f"--{name} must be from 1 to {max_value}, not {value:g}")
    if seed < 0:
        raise SettingsError(f"--seed must be 0 or more, not {seed}")
    options = BenchmarkOptions(
        presets or (),
        parse_assignments(assignments),
        data_directory,
        images,
        recordings or (),
        _parse_size(size),
        seed,
    )
    flags = {
        **dict.fromkeys(_ACCURACY_SUITES, accuracy and not _ACCURACY_SUITES.keys() & (only or ())),
        "node": node,
        "soak": soak,
        "replay": replay,
        "formats": formats,
        "encodings": encodings,
        "metrics": metrics,
    }
    suite_names = [*(only or ()), *(name for name in flags if flags[name])] or list(_SPEED_TABLES)

    register_compile_notice()
    # Load the inputs first, so that invalid ones are rejected before any measurement.
    _ = options.presets, "streams" in suite_names and options.recorded_clips
    header = describe_machine()
    if set(suite_names) - {*_ACCURACY_SUITES, "soak", *([] if cuts else ["node"])}:
        header += f"\n{describe_scenes(options.timing_scenes)}"
    typer.echo(header)
    timing_suites = _create_timing_suites(options, rounds, frames)
    timing_suites["node"] = partial(_run_node_suite, options, rate, unrectified, cuts)
    timing_suites["soak"] = partial(_run_soak_suite, options, rate, unrectified, soak or 0)
    for name in dict.fromkeys(suite_names):
        if name in _ACCURACY_SUITES:
            tables = import_module(
                f"stereosal_ros.benchmarks.suites.{_ACCURACY_SUITES[name]}"
            ).measure_accuracy(options)
        else:
            tables = timing_suites[name]()
        for table in tables:
            print_table(table)


def _create_timing_suites(
    options: "BenchmarkOptions", round_count: int, frame_count: int
) -> "dict[str, Callable[[], list[Table]]]":
    from stereosal_ros.benchmarks.clips import iter_stream_clips
    from stereosal_ros.benchmarks.suites.encodings import measure_encodings
    from stereosal_ros.benchmarks.suites.frame_time import measure_presets, measure_sizes, measure_threads
    from stereosal_ros.benchmarks.suites.incremental import measure_streams
    from stereosal_ros.benchmarks.suites.kernel_throughput import measure_kernels
    from stereosal_ros.benchmarks.suites.metrics import measure_metrics
    from stereosal_ros.benchmarks.suites.profiling import measure_stages
    from stereosal_ros.benchmarks.suites.replay import measure_formats, measure_replay

    def run_stream_suite() -> "list[Table]":
        clips = iter_stream_clips(options.timing_scenes[0], options.shape, options.recorded_clips)
        return [measure_streams(options.all_presets, clips, round_count)]

    return {
        "presets": lambda: [measure_presets(options.all_presets, options.full_frame_clip, round_count)],
        "sizes": lambda: [measure_sizes(options.presets, options.timing_scenes, round_count)],
        "threads": lambda: [measure_threads(options.presets, options.full_frame_clip, round_count)],
        "streams": run_stream_suite,
        "stages": lambda: [measure_stages(options.all_presets, options.full_frame_clip, round_count)],
        "kernels": lambda: [measure_kernels(options.full_frame_clip.pairs[0][0], round_count)],
        "replay": lambda: [measure_replay(options.presets, options.full_frame_clip, frame_count)],
        "formats": lambda: [measure_formats(options.presets, options.full_frame_clip, frame_count)],
        "encodings": lambda: [
            measure_encodings(config, options.full_frame_clip, round_count)
            for config in options.presets.configs.values()
        ],
        "metrics": lambda: [measure_metrics(round_count)],
    }


def _run_node_suite(
    options: "BenchmarkOptions", rate: float, is_unrectified: bool, has_cuts: bool
) -> "list[Table]":
    with require_ros():
        from stereosal_ros.benchmarks.suites.node import measure_node
    from stereosal_ros.benchmarks.camera_streams import create_camera_stream, create_drive_stream
    from stereosal_ros.benchmarks.clips import read_recorded_clip

    clips = [
        *map(read_recorded_clip, options.recording_paths),
        *([options.full_frame_clip] if has_cuts else []),
    ]
    streams = [create_camera_stream(clip, is_unrectified) for clip in clips]
    return [
        measure_node(options.presets, stream, _NODE_DURATION, rate)
        for stream in streams or [create_drive_stream(options.shape, is_unrectified)]
    ]


def _run_soak_suite(
    options: "BenchmarkOptions", rate: float, is_unrectified: bool, duration: float
) -> "list[Table]":
    with require_ros():
        from stereosal_ros.benchmarks.suites.soak import measure_soak
    from stereosal_ros.benchmarks.camera_streams import create_drive_stream

    return [measure_soak(options.presets, create_drive_stream(options.shape, is_unrectified), duration, rate)]


def _parse_size(text: str) -> tuple[int, int]:
    """Return the (height, width) of "WxH"."""
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise SettingsError(f"--size must be a width and a height, such as 1280x720, not '{text}'")
    width, height = map(int, match.groups())
    shorter_side, longer_side = sorted((width, height))
    if shorter_side < 64 or longer_side > 8 * shorter_side or width * height > _MAX_PIXELS:
        raise SettingsError(
            f"--size must be from 64x64 to 3840x2160, with an aspect ratio of at most 8, not {text}"
        )
    return height, width

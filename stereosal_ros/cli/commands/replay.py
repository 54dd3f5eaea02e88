"""`stereosal replay`."""

import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from stereosal_ros.cli import options
from stereosal_ros.cli.console import handle_cache_misses

INTERRUPTED_EXIT_CODE = 130


def run_replay(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Bags, videos, or directories of images.")
    ],
    output_directory: options.OutputDirectory,
    preset: options.OptionalPreset = None,
    parameter_file: Annotated[
        Path | None,
        typer.Option("--params", "--params-file", metavar="FILE", help="The node's parameter file."),
    ] = None,
    assignments: options.Assignments = None,
    left: options.Left = None,
    right: options.Right = None,
    depth: options.Depth = None,
    depth_scale: options.DepthScale = None,
    disparity: options.Disparity = None,
    disparity_scale: options.DisparityScale = None,
    left_info: options.LeftInfo = None,
    right_info: options.RightInfo = None,
    layout: options.Layout = None,
    calibration: options.CalibrationFiles = None,
    start: options.Start = 0.0,
    end: options.End = None,
    fps: options.Fps = None,
    frame_offset: options.FrameOffset = None,
    poses: options.Poses = None,
    frame_skip: Annotated[
        int | None, typer.Option(metavar="N", help="Skip N pairs after each processed pair.")
    ] = None,
    maps: Annotated[bool, typer.Option("--maps", help="Write each pair's maps.")] = False,
    video: Annotated[bool, typer.Option("--video", help="Write the overlay as a video.")] = False,
    bag: Annotated[bool, typer.Option("--bag", help="Write the node's topics as a ROS 2 bag.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Write only this map or topic; may be repeated.")
    ] = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run recordings through the node's pipeline, without ROS."""
    from stereosal_ros.offline.replay import Extras, replay

    settings, node_topics = _read_parameters(parameter_file) if parameter_file else ({}, {})
    overrides = {"preset": preset, "layout": layout, "frame_skip": frame_skip}
    settings |= options.parse_assignments(assignments) | options.parse_calibration_files(calibration)
    settings |= {key: value for key, value in overrides.items() if value is not None}
    selection = options.create_selection({**locals(), "node_topics": node_topics})
    # Job schedulers and `timeout` send SIGTERM, which must close the files as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with handle_cache_misses(is_stream=True):
            job_results = replay(
                sources,
                output_directory,
                settings,
                selection,
                Extras(maps, video, bag, tuple(only or ())),
                overwrite=overwrite,
                jobs=jobs,
                scheduler=scheduler,
                progress=True,
            )
    except KeyboardInterrupt:
        typer.echo(
            f"stereosal: interrupted; unfinished results in {output_directory} are marked incomplete",
            err=True,
        )
        raise typer.Exit(INTERRUPTED_EXIT_CODE) from None
    has_subdirectories = len(job_results) > 1
    for job_result in job_results:
        if job_result.error:
            typer.echo(f"stereosal: {job_result.name}: {job_result.error}", err=True)
        else:
            directory = output_directory / job_result.name if has_subdirectories else output_directory
            suffix = " (finished earlier; skipped)" if job_result.skipped else ""
            typer.echo(f"{job_result.name} → {directory}{suffix}")
            typer.echo("\n".join(f"  {line}" for line in _iter_summary_lines(job_result.result)))
    error_count = sum(job_result.error is not None for job_result in job_results)
    if has_subdirectories:
        typer.echo(f"{len(job_results) - error_count} of {len(job_results)} recordings are complete")
    raise typer.Exit(1 if error_count else 0)


def _read_parameters(path: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the settings that replay shares with the node, and the node's input topics."""
    from stereosal_ros.io.ros_parameters import from_ros_value, load_parameters
    from stereosal_ros.pipeline.settings import NodeSettings

    settings, topics = {}, {}
    for key, value in load_parameters(path).items():
        if key in NodeSettings.model_fields and key.endswith("_topic"):
            topics[key.removesuffix("_topic")] = str(value)
        elif key not in (*NodeSettings.model_fields, "use_sim_time") and "qos_overrides" not in str(key):
            settings[key] = from_ros_value(value)
    return settings, topics


def _iter_summary_lines(run: Mapping[str, Any]) -> Iterator[str]:
    """`run` is the content of run.json."""
    streams, counts, duration = run["streams"], run["counts"], run["seconds"]["total"]
    # An unpaired image is a dropped frame, so the total is not the number of pairs.
    frame_count = max(counts["left_images"], counts["right_images"])
    yield f"{streams['layout']}: {' and '.join(filter(None, (streams['left'], streams['right'])))}"
    yield f"calibration: {' and '.join(run['calibration']['from']) or 'none, so targets are in pixels'}"
    yield (
        f"processed {counts['processed']} of {frame_count} frames in {duration:.1f} s: "
        f"{counts['with_target']} with a target, {counts['with_point']} with a 3D point"
    )
    if counts["dropped"]:
        yield "dropped: " + ", ".join(f"{count} {cause}" for cause, count in counts["dropped"].items())
    if counts["restarts"]:
        yield f"the stamps jumped back {counts['restarts']}×, and each jump reset the tracker"
    yield from run["notes"]
    yield from (f"{problem} ({count} of the frames)" for problem, count in run["problems"].items())
    yield from (f"warning: {read_error}" for read_error in run["damage"])
    if run["damage"]:
        span = (run["last_stamp_ns"] - run["first_stamp_ns"]) / 1e9
        yield f"the last frame processed has the stamp {run['last_stamp_ns']}, {span:.3f} s after the first"

"""`stereosal image`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stereosal_ros.cli import options
from stereosal_ros.cli.console import handle_cache_misses
from stereosal_ros.common.file_names import TARGETS_FILE

if TYPE_CHECKING:
    from stereosal_ros.result import Target


def run_image(
    left: Annotated[Path, typer.Argument(metavar="LEFT", help="The left or only view.")],
    output_directory: options.OutputDirectory,
    right: Annotated[Path | None, typer.Argument(metavar="[RIGHT]", help="The right view.")] = None,
    preset: options.OptionalPreset = None,
    assignments: options.Assignments = None,
    calibration: options.CalibrationFiles = None,
    depth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The view's depth, in 16-bit millimeters or float meters."),
    ] = None,
    disparity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The rectified view's disparity.")
    ] = None,
    depth_scale: options.DepthScale = None,
    disparity_scale: options.DisparityScale = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Find the targets in one pair, and write them with the maps and a figure."""
    from stereosal_ros.io.output_directory import open_output_directory
    from stereosal_ros.offline.single_pair import InputFiles, process_files
    from stereosal_ros.offline.writers.single_pair import (
        FIGURE_FILE,
        SINGLE_PAIR_LAYOUT,
        write_result,
    )
    from stereosal_ros.recordings.paths import resolve_setting_paths

    settings = options.parse_assignments(assignments)
    settings |= {"preset": preset} if preset else {}
    settings |= {key: path for key, path in options.parse_calibration_files(calibration).items() if path}
    files = InputFiles(left, right, depth, disparity, depth_scale, disparity_scale)
    input_paths = [*files.paths.values(), *filter(Path.is_file, resolve_setting_paths(settings)[1])]
    with open_output_directory(output_directory, SINGLE_PAIR_LAYOUT, input_paths, overwrite) as directory:
        directory.check_writable(SINGLE_PAIR_LAYOUT.names)
        with handle_cache_misses(is_stream=False):
            result = process_files(files, settings)
            with directory.stage_files() as staging_directory:
                write_result(staging_directory, result)
    for note in directory.notes:
        typer.echo(note, err=True)
    if result.problem:
        typer.echo(f"warning: {result.problem}", err=True)
    typer.echo(_describe_target(result.output.target))
    typer.echo(f"Wrote {output_directory / FIGURE_FILE}, with {TARGETS_FILE} and the maps beside it.")


def _describe_target(target: "Target | None") -> str:
    if target is None:
        return "No target: no region is salient."
    disparity = f"{target.disparity:.1f} px" if math.isfinite(target.disparity) else "unknown"
    line = f"Target: u {target.u:.1f}, v {target.v:.1f}, disparity {disparity}, score {target.score:.2f}"
    if target.point is not None:
        line += ", at x {:.3f}, y {:.3f}, z {:.3f} m".format(*target.point)
    return line

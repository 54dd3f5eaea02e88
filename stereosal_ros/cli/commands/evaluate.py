"""`stereosal evaluate`."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stereosal_ros.cli import options
from stereosal_ros.errors import SettingsError

if TYPE_CHECKING:
    from stereosal_ros.evaluation.runner.request import Variant
    from stereosal_ros.evaluation.scoring.results import Results

Source = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A data set directory, or a recording with --gaze.")
]
Variants = Annotated[
    list[str] | None,
    typer.Option(
        "--preset",
        metavar="NAME[:KEY=VALUE,…]",
        help="A preset with optional settings, or all; may be repeated. [default: live, unless --maps]",
    ),
]
MapDirectories = Annotated[
    list[str] | None,
    typer.Option(
        "--maps", metavar="[NAME=]DIR", help="Another model's maps, named as the images; may be repeated."
    ),
]
ProtocolName = Annotated[str, typer.Option(metavar="NAME", help="uejima, wang, or plain (unmodified maps).")]
MaxBlur = Annotated[
    int | None,
    typer.Option(
        min=0, max=100, metavar="PERCENT", help="Try blurs up to this percentage of the width; 0 for none."
    ),
]
Half = Annotated[
    str | None, typer.Option(metavar="even|odd", help="Only the images at even or odd indices, from 0.")
]
Subsets = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="image,subset rows to compare. [default: subsets.csv]")
]
PixelsPerDegree = Annotated[
    float | None,
    typer.Option(metavar="PIXELS", help="Overrides dataset.yaml. [default: longer side/33.3]"),
]
GazeUnit = Annotated[
    str | None,
    typer.Option(metavar="UNIT", help="Of x and y: pixels, percent or fraction. Overrides dataset.yaml."),
]
Tables = Annotated[
    bool, typer.Option(help="Add Wang's Tables II and III to --protocol wang, if there is depth.")
]
DepthAblation = Annotated[
    bool, typer.Option(help="On a data set with depth, also run each preset without it.")
]
Match = Annotated[bool, typer.Option("--match", help="Match the views even if depth is supplied.")]
GazeTable = Annotated[
    Path | None, typer.Option(metavar="TABLE", help="stamp_ns,observer,x,y rows of gaze on a recording.")
]


def run_evaluate(
    source: Source,
    output_directory: options.OutputDirectory,
    presets: Variants = None,
    assignments: options.Assignments = None,
    maps: MapDirectories = None,
    protocol: ProtocolName = "uejima",
    widest_blur: MaxBlur = None,
    half: Half = None,
    subsets: Subsets = None,
    pixels_per_degree: PixelsPerDegree = None,
    gaze_unit: GazeUnit = None,
    tables: Tables = True,
    depth_ablation: DepthAblation = True,
    match: Match = False,
    gaze: GazeTable = None,
    left: options.Left = None,
    right: options.Right = None,
    depth: options.Depth = None,
    disparity: options.Disparity = None,
    depth_scale: options.DepthScale = None,
    disparity_scale: options.DisparityScale = None,
    left_info: options.LeftInfo = None,
    right_info: options.RightInfo = None,
    calibration: options.CalibrationFiles = None,
    start: options.Start = 0.0,
    end: options.End = None,
    fps: options.Fps = None,
    frame_offset: options.FrameOffset = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Score presets and other models' maps against eye tracking, object masks or instance labels."""
    if calibration and not gaze:
        raise SettingsError("--calibration needs --gaze; a data set's calibration is in its dataset.yaml")
    # There is already one process per core. BLAS reads this when NumPy is first imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from stereosal_ros.evaluation.runner.evaluate import run_evaluation
    from stereosal_ros.evaluation.runner.request import Request
    from stereosal_ros.evaluation.scoring.protocols import get_protocol

    request = Request(
        source,
        [variant for text in presets or ([] if maps else ["live"]) for variant in _parse_variants(text)],
        [_parse_map_directory(text) for text in maps or []],
        options.parse_assignments(assignments) | options.parse_calibration_files(calibration),
        get_protocol(protocol, widest_blur),
        tables=tables,
        depth_ablation=depth_ablation,
        half=half,
        match=match,
        pixels_per_degree=pixels_per_degree,
        gaze_unit=gaze_unit,
        subsets=subsets,
        gaze=gaze,
        selection=options.create_selection(locals()),
    )
    results, skipped_count = run_evaluation(
        request, output_directory, overwrite=overwrite, process_count=jobs, scheduler=scheduler
    )
    _print_results(results)
    if skipped_count:
        typer.echo(f"Skipped {skipped_count} finished jobs; --overwrite runs them again.")
    typer.echo(f"Wrote {output_directory / 'report.html'} and {output_directory / 'scores.csv'}")
    if not results.is_complete:
        raise typer.Exit(1)


def _parse_variants(text: str) -> list["Variant"]:
    from stereosal_ros.config import PRESETS
    from stereosal_ros.evaluation.runner.request import Variant

    if text == "all":
        return [Variant(name, name) for name in PRESETS]
    preset, _, settings = text.partition(":")
    return [Variant(text, preset, options.parse_assignments(settings.split(",") if settings else []))]


def _parse_map_directory(text: str) -> tuple[str, Path]:
    label, separator, directory = text.partition("=")
    if not separator or Path(text).is_dir():
        return Path(text).resolve().name, Path(text)
    return label, Path(directory).expanduser()


def _print_results(results: "Results") -> None:
    from rich import box
    from rich.align import Align
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from stereosal_ros.evaluation.report.tables import iter_report_tables

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(results.summary)
    for report_table in iter_report_tables(results):
        # A right-justified column would strip the trailing space that aligns numbers without an asterisk.
        table = Table(Column(report_table.header[0], overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False)
        for title in report_table.header[1:]:
            table.add_column(Align.right(title))
        for row in report_table.rows:
            name, *numbers = (
                Text(_replace_control_characters(cell.text), "bold" if cell.is_best else "") for cell in row
            )
            table.add_row(name, *map(Align.right, numbers))
        console.print(f"\n{report_table.title}", style="bold")
        console.print(table)
        console.print(report_table.caption, style="dim")
    console.print()
    for note in results.notes:
        console.print(_replace_control_characters(note), soft_wrap=True)


def _replace_control_characters(text: str) -> str:
    """Keep a name from a user's file from injecting terminal escape sequences."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)

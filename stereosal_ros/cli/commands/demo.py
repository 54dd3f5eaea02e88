"""`stereosal demo`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stereosal_ros.cli.options import OutputDirectory
from stereosal_ros.errors import require_ros

if TYPE_CHECKING:
    from stereosal_ros.sample_data.motorcycle import StereoSample

_MAP_NAMES = ("saliency", "near", "zero", "far")
_FIGURE_FILE, _VIDEO_FILE = "maps.png", "robot.mp4"


def run_demo(
    output: OutputDirectory = Path("stereosal-demo"),
    robot: Annotated[
        bool,
        typer.Option(
            "--robot", help="Instead, run both nodes on a simulated mobile robot, and save a video."
        ),
    ] = False,
) -> None:
    """Play a real stereo scene to the node over ROS 2, print the targets and save an image of the maps."""
    if robot:
        _run_robot_demo(output)
    else:
        _run_pair_demo(output)


def _run_robot_demo(output: Path) -> None:
    with require_ros("demo"):
        from stereosal_ros.ros.tools.robot_demo import run_robot_demo

    with _stage_output_file(output, _VIDEO_FILE) as video_path:
        run_robot_demo(video_path, typer.echo)
    typer.echo(f"The video is {output / _VIDEO_FILE}")


def _run_pair_demo(output: Path) -> None:
    from stereosal_ros.camera.decoding import decode_image
    from stereosal_ros.sample_data.motorcycle import load_motorcycle
    from stereosal_ros.visualization.figure import write_figure

    with require_ros("demo"):
        from stereosal_ros.ros.tools.demo import parse_target_cloud, run_node_on_sample

    sample = load_motorcycle()
    with _stage_output_file(output, _FIGURE_FILE) as figure_path:
        messages = run_node_on_sample(sample, typer.echo)
        _print_targets(parse_target_cloud(messages["targets"]), sample)
        views = {"left": sample.left, "overlay": decode_image(messages["overlay"])}
        maps = {name: decode_image(messages[name]) / 255 for name in _MAP_NAMES}
        write_figure(figure_path, views | maps)
    typer.echo(f"The maps are in {output / _FIGURE_FILE}")


@contextmanager
def _stage_output_file(output: Path, name: str) -> Iterator[Path]:
    """The demo has no --overwrite. It always replaces its file, and backs up one that was edited."""
    from stereosal_ros.io.output_directory import OutputLayout, open_output_directory

    with (
        open_output_directory(output, OutputLayout((name,)), overwrite=True) as directory,
        directory.stage_files() as staging_directory,
    ):
        yield staging_directory / name
    for note in directory.notes:
        typer.echo(note, err=True)


def _print_targets(targets: Any, sample: "StereoSample") -> None:
    from rich import box, print
    from rich.table import Column, Table

    headings = ("id", "u", "v", "score", "x (m)", "y (m)", "z (m)", "true z (m)")
    table = Table(*(Column(heading, justify="right") for heading in headings), box=box.SIMPLE)
    for target in targets:
        distances = target["x"], target["y"], target["z"], sample.get_true_range(target["u"], target["v"])
        table.add_row(
            *(f"{target[name]:.0f}" for name in ("id", "u", "v")),
            *(f"{value:.2f}" for value in (target["score"], *distances)),
        )
    print(table)

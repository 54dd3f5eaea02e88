"""`stereosal discs`."""

from typing import Annotated

import typer

from stereosal_ros.cli.options import Assignments, OutputDirectory, Overwrite, parse_assignments
from stereosal_ros.cli.training_options import Seed


def run_discs(
    output_directory: OutputDirectory,
    scene_count: Annotated[
        int, typer.Option("--scenes", min=1, max=10_000, help="The number of scenes. The paper used 118.")
    ] = 118,
    width: Annotated[int, typer.Option(min=320, max=7680, help="The image width in pixels.")] = 1920,
    height: Annotated[
        int | None,
        typer.Option(min=200, max=4320, help="The image height in pixels. [default: 10/16 of the width]"),
    ] = None,
    observer_count: Annotated[
        int,
        typer.Option(
            "--observers",
            min=0,
            max=1000,
            help="The number of simulated observers, whose fixations are sampled from wang_curve.",
        ),
    ] = 0,
    assignments: Assignments = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Write the synthetic stimuli of Wang et al. as a data set, for an experiment and for `fit`."""
    from stereosal_ros.saliency.wang.settings import WangSettings
    from stereosal_ros.training.depth_curve.disc_dataset import write_disc_dataset

    settings = WangSettings(**parse_assignments(assignments))
    shape = (height or width * 10 // 16, width)
    write_disc_dataset(output_directory, scene_count, shape, observer_count, settings, seed, overwrite)
    gaze_summary = (
        f"and the gaze of {observer_count} simulated observers" if observer_count else "without gaze"
    )
    typer.echo(f"Wrote {scene_count} scenes to {output_directory}, {gaze_summary}.")

"""`stereosal train`."""

from pathlib import Path
from typing import Annotated

import typer

from stereosal_ros.cli.options import Overwrite
from stereosal_ros.cli.training_options import (
    BackboneName,
    Seed,
    TrainingHalf,
    WeightsDirectory,
    limit_blas_threads,
    read_training_dataset,
)


def run_train(
    dataset_directory: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A data set directory as for `evaluate`.")
    ],
    output_path: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The readout to write.")
    ],
    backbone_name: BackboneName = "mobilenetv3",
    weights_directory: WeightsDirectory = None,
    half: TrainingHalf = None,
    step_count: Annotated[
        int | None,
        typer.Option(
            "--steps",
            min=1,
            help="The number of optimizer steps. [default: set by the backbone, and at least two per image]",
        ),
    ] = None,
    seed: Seed = 0,
    thread_count: Annotated[
        int, typer.Option("--threads", min=1, max=64, help="The maximum number of threads.")
    ] = 2,
    credit: Annotated[str, typer.Option(help="The attribution of the data set; stored in the readout.")] = "",
    overwrite: Overwrite = False,
) -> None:
    """Learn the readout of the preset `semantic` from gaze data."""
    limit_blas_threads()
    from rich.console import Console
    from rich.progress import Progress

    from stereosal_ros.io.staging import stage_output_files
    from stereosal_ros.saliency.semantic.backbones.registry import get_backbone
    from stereosal_ros.training.readout.trainer import train_readout

    backbone = get_backbone(backbone_name)
    with stage_output_files([output_path], overwrite=overwrite) as (staged_path,):
        dataset = read_training_dataset(dataset_directory, half, [output_path])
        with Progress(console=Console(stderr=True), transient=True) as progress:
            task = progress.add_task(f"Training on {len(dataset)} images", total=1)
            readout = train_readout(
                dataset,
                backbone,
                step_count=step_count,
                seed=seed,
                thread_count=thread_count,
                weights_directory=weights_directory,
                credit=credit,
                on_progress=lambda fraction: progress.update(task, completed=fraction),
            )
        readout.save(staged_path)
    typer.echo(f"Trained on {len(readout.images)} images. To use it, set semantic_readout={output_path}")

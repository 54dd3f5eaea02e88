"""Options and helpers that the commands `basis`, `discs`, `download`, `fit` and `train` share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from stereosal_ros.evaluation.dataset.reader import Dataset

Seed = Annotated[int, typer.Option(min=0, help="The random seed. The same seed gives the same result.")]
TrainingHalf = Annotated[
    Literal["even", "odd"] | None,
    typer.Option(
        metavar="even|odd", help="Use only every second image, and hold out the others for evaluation."
    ),
]
BackboneName = Annotated[
    str,
    typer.Option("--backbone", metavar="NAME", help="mobilenetv3, or the slower and more accurate dinov2."),
]
WeightsDirectory = Annotated[
    str | None,
    typer.Option(
        "--folder", metavar="DIR", help="The directory of the weights. [default: the Hugging Face cache]"
    ),
]


def limit_blas_threads() -> None:
    """Limit OpenBLAS to one thread. This has an effect only before NumPy is imported.

    The matrices are small, so BLAS threads gain little and compete with the commands' own threads.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def read_training_dataset(
    directory: Path, half: Literal["even", "odd"] | None, output_paths: list[Path]
) -> "Dataset":
    """Read a data set or one half of it, and print its notes to standard error.

    Raises:
        OutputError: One of `output_paths` is a file of the data set.
    """
    from stereosal_ros.evaluation.dataset.reader import read_dataset
    from stereosal_ros.io.input_protection import check_not_inputs

    dataset = read_dataset(directory)
    tables = [path for pattern in ("*.csv", "*.yaml", "*.yml") for path in directory.glob(pattern)]
    check_not_inputs(output_paths, [*tables, *(path for entry in dataset for path in entry.files.values())])
    if half:
        dataset = dataset.half(half)
    for note in dataset.notes:
        typer.echo(note, err=True)
    return dataset.require_gaze()

"""`stereosal fit`."""

from pathlib import Path
from typing import Annotated

import typer

from stereosal_ros.cli.options import Assignments, Overwrite, parse_assignments
from stereosal_ros.cli.training_options import (
    TrainingHalf,
    limit_blas_threads,
    read_training_dataset,
)
from stereosal_ros.errors import SettingsError


def run_fit(
    dataset_directory: Annotated[
        Path, typer.Argument(metavar="DATASET", help="A data set directory as for `evaluate`, with depth.")
    ],
    output_path: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The curve to write. Its plot has the same name, with .png.",
        ),
    ],
    assignments: Assignments = None,
    half: TrainingHalf = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn the depth-contrast curve of the `wang` presets from gaze data."""
    plot_path = output_path.parent / f"{output_path.stem}.png"
    if output_path.suffix.lower() == plot_path.suffix:
        raise SettingsError(f"{output_path} is the path of the plot: name the curve {output_path.stem}.json")
    limit_blas_threads()
    from rich.console import Console
    from rich.progress import track

    from stereosal_ros.io.staging import stage_output_files
    from stereosal_ros.training.depth_curve.fit import fit_curve
    from stereosal_ros.training.depth_curve.histograms import (
        compute_contrast_histograms,
        resolve_fit_settings,
    )
    from stereosal_ros.training.depth_curve.plot import plot_fit

    output_paths = [output_path, plot_path]
    with stage_output_files(output_paths, overwrite=overwrite) as (staged_curve, staged_plot):
        dataset = read_training_dataset(dataset_directory, half, output_paths)
        settings = resolve_fit_settings(dataset, parse_assignments(assignments))
        console = Console(stderr=True)
        histograms = compute_contrast_histograms(
            dataset,
            settings,
            lambda results: track(
                results, "Measuring", len(dataset), console=console, disable=not console.is_terminal
            ),
        )
        provenance = {
            "dataset": dataset_directory.resolve().name,
            "images": len(dataset),
            "fixations": sum(len(entry.gaze) for entry in dataset),
            "settings": settings.model_dump(exclude_unset=True),
        }
        curve = fit_curve(histograms, provenance)
        curve.save(staged_curve)
        plot_fit(curve, histograms, staged_plot)
    typer.echo(
        f"Learned from {len(dataset)} images; see {plot_path}. To use the curve, set wang_curve={output_path}"
    )

"""`stereosal basis`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stereosal_ros.cli.options import Overwrite
from stereosal_ros.cli.training_options import Seed, limit_blas_threads
from stereosal_ros.errors import ImageError

if TYPE_CHECKING:
    from stereosal_ros.common.arrays import FloatArray


def run_basis(
    output_path: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The basis to write.")],
    image_directory: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]", help="A directory of photographs. [default: the images of the default basis]"
        ),
    ] = None,
    credit: Annotated[str, typer.Option(help="The attribution of the images; stored in the basis.")] = "",
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Learn the filters of the preset `wang-aim` from photographs, by ICA."""
    limit_blas_threads()
    from stereosal_ros.evaluation.dataset.image_directory import ImageDirectory
    from stereosal_ros.io.images import read_image
    from stereosal_ros.io.staging import stage_output_files
    from stereosal_ros.saliency.wang.basis import save_basis
    from stereosal_ros.training import aim_basis

    def read_training_image(path: Path) -> "FloatArray":
        image = read_image(path)
        try:
            return aim_basis.preprocess_image(image)
        except ImageError as error:
            raise ImageError(f"{path}: {error}") from None

    paths = [] if image_directory is None else ImageDirectory(image_directory).files
    if image_directory is None:
        images, image_count = iter(aim_basis.load_sample_images()), len(aim_basis.SAMPLE_CREDITS)
        credit = aim_basis.DEFAULT_BASIS_CREDIT
    else:
        images, image_count = map(read_training_image, paths), len(paths)
    with stage_output_files([output_path], paths, overwrite) as (staged_path,):
        filters = aim_basis.learn_basis(images, image_count, seed)
        save_basis(staged_path, filters, credit)
    typer.echo(
        f"Learned {len(filters)} filters from {image_count} images. To use them, set wang_basis={output_path}"
    )

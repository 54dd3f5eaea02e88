"""`stereosal download`."""

import typer

from stereosal_ros.cli.training_options import BackboneName, WeightsDirectory


def run_download(
    backbone_name: BackboneName = "mobilenetv3", weights_directory: WeightsDirectory = None
) -> None:
    """Download the backbone of the preset `semantic`, which then runs without network access."""
    from stereosal_ros.saliency.semantic.backbones.registry import get_backbone
    from stereosal_ros.saliency.semantic.weights import download_weights

    backbone = get_backbone(backbone_name)
    path = download_weights(backbone, weights_directory)
    typer.echo(f"{backbone.repository} is ready, and its SHA-256 is verified: {path}")
    if weights_directory:
        typer.echo(f"To use it, set semantic_folder={weights_directory}")

"""`stereosal compile`."""

import typer

from stereosal_ros.cli import options


def run_compile(presets: options.Presets = None) -> None:
    """Compile the kernels for this CPU now, so that no later start has to. The default preset is live."""
    from stereosal_ros.precompilation.presets import compile_presets

    directory = compile_presets(presets or ["live"], lambda: typer.echo("Compiling the kernels.", err=True))
    typer.echo(f"The kernels are cached in {directory}")

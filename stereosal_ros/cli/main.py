"""The `stereosal` command. Commands defer their slow imports, so that `--help` is fast."""

import atexit
import gc
import sys

import typer

from stereosal_ros.cli.commands.basis import run_basis
from stereosal_ros.cli.commands.bench import run_bench
from stereosal_ros.cli.commands.compile import run_compile
from stereosal_ros.cli.commands.demo import run_demo
from stereosal_ros.cli.commands.discs import run_discs
from stereosal_ros.cli.commands.download import run_download
from stereosal_ros.cli.commands.evaluate import run_evaluate
from stereosal_ros.cli.commands.fit import run_fit
from stereosal_ros.cli.commands.image import run_image
from stereosal_ros.cli.commands.play import run_play
from stereosal_ros.cli.commands.replay import run_replay
from stereosal_ros.cli.commands.train import run_train
from stereosal_ros.errors import StereosalError

_GC_THRESHOLD = 20_000

app = typer.Typer(
    help="Tells a robot with two cameras where to look.",
    callback=lambda: None,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(name="demo")(run_demo)
app.command(name="image")(run_image)
app.command(name="play")(run_play)
app.command(name="replay")(run_replay)
app.command(name="evaluate")(run_evaluate)
app.command(name="fit")(run_fit)
app.command(name="discs")(run_discs)
app.command(name="basis")(run_basis)
app.command(name="train")(run_train)
app.command(name="download")(run_download)
app.command(name="compile")(run_compile)
app.command(name="bench")(run_bench)


def main() -> None:
    # Most objects come from imports and are never garbage. Traversing them takes a fifth of a short command.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        app()
    except (StereosalError, OSError) as error:
        sys.exit(f"stereosal: {error}")

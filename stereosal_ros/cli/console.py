"""Console output that several commands share."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from stereosal_ros.benchmarks.report import Table


def handle_cache_misses(is_stream: bool) -> AbstractContextManager[None]:
    """Within the block, compile missing kernels on all cores, and explain the delay."""
    from stereosal_ros.precompilation.workers import compile_in_parallel

    return compile_in_parallel(is_stream, _print_compile_notice)


def register_compile_notice() -> None:
    """Only explain the delay, for a command whose timings worker processes would disturb."""
    from stereosal_ros.kernels.jit import CompileListener

    CompileListener(_print_compile_notice).register()


def _print_compile_notice() -> None:
    typer.echo("Compiling the kernels; later runs skip this.", err=True)


def print_table(table: "Table") -> None:
    """Print `table` as Markdown. Lines are wrapped only on a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable

    columns = (
        Column(heading, justify="right" if format_spec else "left")
        for heading, format_spec in table.columns.items()
    )
    rich_table = RichTable(*columns, box=box.MARKDOWN)
    for cells in table.format_rows():
        rich_table.add_row(*cells)
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(f"\n{table.title}", style="bold")
    if table.rows:
        console.print(rich_table)
    for note in table.notes:
        console.print(note, style="dim")

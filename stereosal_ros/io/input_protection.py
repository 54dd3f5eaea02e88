"""Rejects outputs that would replace an input, or be read as one."""

import os
from collections.abc import Iterable
from pathlib import Path

from stereosal_ros.errors import OutputError


def check_outside_inputs(path: Path, input_paths: Iterable[Path]) -> None:
    """Raise `OutputError` if `path` is in one of the directories among `input_paths`."""
    for input_path in input_paths:
        if input_path.is_dir() and any(
            resolve(path).is_relative_to(resolve(input_path)) for resolve in (Path.resolve, _normalize_path)
        ):
            raise OutputError(
                f"the output directory {path} is inside the input {input_path}: choose a directory outside it"
            )


def check_not_inputs(output_paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    """Raise `OutputError` if an input is one of `output_paths`, or is inside one."""
    if existing_paths := {path.resolve() for path in output_paths if path.exists()}:
        for input_path in input_paths:
            resolved_path = input_path.resolve()
            if input_path.exists() and not existing_paths.isdisjoint((resolved_path, *resolved_path.parents)):
                raise OutputError(
                    f"{input_path} is an input, and is among the results to replace: choose another output"
                )


def _normalize_path(path: Path) -> Path:
    """Return an absolute path with links kept: a camera's directory can be a link to another disk."""
    return Path(os.path.normpath(path.absolute()))

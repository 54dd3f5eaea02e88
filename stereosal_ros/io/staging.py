"""Writes outputs under temporary paths, so that a failed run leaves the earlier ones intact."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from stereosal_ros.errors import OutputError
from stereosal_ros.io.input_protection import check_not_inputs
from stereosal_ros.io.output_lock import LOCK_FILE, hold_lock

STAGING_DIRECTORY = ".stereosal-staging"


@contextmanager
def stage_output_files(
    paths: Sequence[Path], input_paths: Iterable[Path] = (), overwrite: bool = False
) -> Iterator[list[Path]]:
    """Lock the files `paths`, and yield a temporary path for each. They replace `paths` on success.

    Raises:
        OutputError: A path is a directory, an input, locked, or exists without `overwrite`; or the disk is
            full.
    """
    check_not_inputs(paths, input_paths)
    with ExitStack() as resources:
        staged_paths = []
        for path in paths:
            if path.exists() and not path.is_file():
                raise OutputError(f"{path} is a directory or a device: give the path of the output file")
            resources.enter_context(hold_lock(path.with_name(f".{path.name}{LOCK_FILE}"), path))
            if os.path.lexists(path) and not overwrite:
                raise OutputError(f"{path} exists: choose another name, or pass --overwrite")
            staging_directory = create_staging_directory(path.with_name(f".{path.name}{STAGING_DIRECTORY}"))
            staged_paths.append(resources.enter_context(staging_directory) / path.name)
        yield staged_paths
        for staged_path, path in zip(staged_paths, paths, strict=True):
            staged_path.replace(path)


@contextmanager
def create_staging_directory(path: Path) -> Iterator[Path]:
    """The caller holds the lock, so an existing directory was left by a killed run."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)

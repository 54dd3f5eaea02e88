"""A command's output directory, in which only that command's own, unedited files are replaced."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from stereosal_ros.common.file_names import BACKUP_PREFIX
from stereosal_ros.errors import OutputError
from stereosal_ros.io.input_protection import check_not_inputs, check_outside_inputs
from stereosal_ros.io.manifest import (
    CHECKPOINT_STATE,
    FileState,
    ManifestWriter,
    infer_file_state,
    read_manifest,
)
from stereosal_ros.io.output_lock import lock_directory, remove_empty_directories
from stereosal_ros.io.staging import STAGING_DIRECTORY, create_staging_directory


@dataclass(frozen=True)
class OutputLayout:
    """The outputs of one command. Commands with different `names` can share a directory."""

    #: Every top-level file and directory that the command can write.
    names: tuple[str, ...]
    #: The JSON file, with a `format_version`, that every run writes last.
    marker_name: str | None = None
    #: Matches the relative path of each file that the command writes. It identifies the outputs in a
    #: directory that has a marker file and no manifest, as version 0.1.0 wrote them.
    file_pattern: str = ".*"


class OutputDirectory:
    """A locked directory, from `open_output_directory`. Names are POSIX paths relative to `path`.

    It deletes only files that a run recorded and that are unchanged since. An edited file, or a file of the
    user under an output's name, is rejected; with `overwrite` it is moved to a backup directory.
    """

    def __init__(self, path: Path, layout: OutputLayout, input_paths: list[Path], overwrite: bool) -> None:
        self.path = path
        self._layout, self._input_paths, self._overwrite = layout, input_paths, overwrite
        #: The files of earlier runs.
        self._states = read_manifest(path)
        if layout.marker_name and layout.marker_name not in self._states:
            self._states = {**_find_unrecorded_outputs(path, layout, layout.marker_name), **self._states}
        self._open_names: set[str] = set()
        self._manifest: ManifestWriter | None = None
        self._backup_directory: Path | None = None
        self._backup_names: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Lines for the user, which name the files that were moved to a backup directory."""
        if not self._backup_names:
            return []
        names = _format_names(self._backup_names)
        return [f"moved {names} to {self._backup_directory}: edited, or not written by stereosal"]

    def check_writable(self, names: Sequence[str], is_same_run: bool = False) -> None:
        """Check, before any work, that this run may write `names` and replace the earlier results.

        Args:
            names: The top-level files and directories that this run will write.
            is_same_run: The earlier results have the same settings and inputs, so they need no `overwrite`.

        Raises:
            OutputError: An input would be replaced, or `overwrite` is needed.
        """
        earlier_names = self._list_earlier_names()
        check_not_inputs([self.path / name for name in (*names, *earlier_names)], self._input_paths)
        if self._overwrite:
            return
        if earlier_names and not is_same_run:
            raise OutputError(
                f"{self.path} contains results of other settings or inputs, or of another version: "
                "choose another directory, or give --overwrite"
            )
        existing_names = [n for n in names if os.path.lexists(self.path / n) and not (self.path / n).is_dir()]
        self._check_replaceable(dict.fromkeys([*earlier_names, *existing_names]))

    def check_exclusive(self, name: str) -> None:
        """Raise `OutputError` if the subdirectory `name` contains a file that no run recorded."""
        if names := [file for file in _list_files(self.path, name) if file not in self._states]:
            raise OutputError(
                f"{self.path} contains {_format_names(names)}, which stereosal did not write, and {name} "
                "must have no other files: move them, or choose another directory"
            )

    def check_no_other_files(self) -> None:
        """Raise `OutputError` if the directory contains anything but this command's unedited outputs."""
        own_names = set(filter(self._is_unchanged_output, self._list_earlier_names()))
        files = (name for name in _list_files(self.path) if not name.startswith(".stereosal-"))
        if names := [name for name in files if name not in own_names]:
            raise OutputError(
                f"{self.path} contains {_format_names(names)}, edited or not written by this command: "
                "choose a new directory"
            )

    def delete_earlier_files(self) -> None:
        """Delete this command's files of earlier runs, and the directories that become empty."""
        # The marker goes first, so that an interruption cannot leave partial results marked as complete.
        for name in sorted(self._list_earlier_names(), key=lambda name: name != self._layout.marker_name):
            self.delete_file(name)

    def delete_file(self, name: str) -> None:
        """Delete the file `name` if an earlier run wrote it, and its parents that become empty."""
        if name in self._states:
            self._vacate_path(name)
            remove_empty_directories(self.path / parent for parent in list(Path(name).parents)[:-1])

    def reserve_file(self, name: str) -> Path:
        """Record that this run writes `name`, and return its path, which is vacant. Call it once per file.

        The caller creates the parent directory, and may write the file until `record_file` or the end.
        """
        self._vacate_path(name)
        self._open_manifest().append(name, None)
        self._open_names.add(name)
        return self.path / name

    def reserve_checkpoint(self, name: str) -> Path:
        """As `reserve_file`, but keep an existing checkpoint, so that any process can resume from it.

        Workers can outlive this run, so edits are detected only in the marker file, which they never write.
        """
        is_edited = name in self._states and not self._is_unchanged_output(name)
        if is_edited or "fingerprint" not in _read_marker(self.path / name):
            self._vacate_path(name)
        is_marker = name == self._layout.marker_name
        self._open_manifest().append(name, None if is_marker else CHECKPOINT_STATE)
        self._states[name] = CHECKPOINT_STATE
        if is_marker:
            self._open_names.add(name)
        return self.path / name

    def record_file(self, name: str, content: bytes | None = None) -> None:
        """Record the final content of a reserved file. Those still reserved at the end are recorded then."""
        self._open_names.remove(name)
        if (self.path / name).is_file():
            self._open_manifest().append(name, FileState.from_file(self.path / name, content))

    def write_file(self, name: str, content: bytes) -> None:
        """Write and record the file `name`. A failed write leaves no partial file."""
        path = self.reserve_file(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(content)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        self.record_file(name, content)

    @contextmanager
    def stage_files(self) -> Iterator[Path]:
        """Yield an empty directory, whose files replace all earlier results if the block succeeds."""
        with create_staging_directory(self.path / STAGING_DIRECTORY) as staging_directory:
            yield staging_directory
            self.delete_earlier_files()
            for name in sorted(_list_files(staging_directory), key=lambda n: n == self._layout.marker_name):
                path = self.reserve_file(name)
                path.parent.mkdir(parents=True, exist_ok=True)
                (staging_directory / name).rename(path)
                self.record_file(name)

    def close(self) -> None:
        if self._manifest:
            # On a full disk the files stay recorded without a state, as after a kill.
            with suppress(OSError):
                for name in sorted(self._open_names):
                    self.record_file(name)
            with suppress(OSError):
                self._manifest.close()

    def _list_earlier_names(self) -> list[str]:
        return [name for name in self._states if name.partition("/")[0] in self._layout.names]

    def _is_unchanged_output(self, name: str) -> bool:
        state = self._states.get(name)
        return state is not None and (state == CHECKPOINT_STATE or state.matches_file(self.path / name))

    def _check_replaceable(self, names: Iterable[str]) -> None:
        if user_names := [name for name in names if not self._is_unchanged_output(name)]:
            raise OutputError(
                f"{self.path} contains {_format_names(user_names)}, edited or not written by stereosal: "
                "choose another directory, or give --overwrite, which keeps a backup"
            )

    def _vacate_path(self, name: str) -> None:
        path = self.path / name
        if os.path.lexists(path):
            if self._is_unchanged_output(name):
                path.unlink()
            else:
                if not self._overwrite:
                    self._check_replaceable([name])
                self._move_to_backup(name)
        self._states.pop(name, None)

    def _move_to_backup(self, name: str) -> None:
        if self._backup_directory is None:
            candidates = (self.path / f"{BACKUP_PREFIX}{number}" for number in count(1))
            self._backup_directory = next(path for path in candidates if not os.path.lexists(path))
        (self._backup_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.path / name, self._backup_directory / name)
        self._backup_names.append(name)

    def _open_manifest(self) -> ManifestWriter:
        """The manifest is first written with the first output, so that a rejected run changes nothing."""
        self._manifest = self._manifest or ManifestWriter(self.path, self._states)
        return self._manifest


@contextmanager
def open_output_directory(
    path: Path, layout: OutputLayout, input_paths: Iterable[Path] = (), overwrite: bool = False
) -> Iterator[OutputDirectory]:
    """Lock the directory `path` for one run. If it is new and the run writes nothing, it is removed again.

    Args:
        path: The output directory, which need not exist.
        layout: The outputs of the command.
        input_paths: The files and directories that the run reads.
        overwrite: Allow replacing the results of other settings or inputs.

    Raises:
        OutputError: `path` is a file, is inside an input directory, or is locked; or the disk is full.
    """
    input_paths = list(input_paths)
    check_outside_inputs(path, input_paths)
    with lock_directory(path):
        directory = OutputDirectory(path, layout, input_paths, overwrite)
        try:
            yield directory
        finally:
            directory.close()


def _find_unrecorded_outputs(directory: Path, layout: OutputLayout, marker_name: str) -> dict[str, FileState]:
    """Identify the outputs of a run that left no manifest by their names."""
    if not (marker := _read_marker(directory / marker_name)):
        return {}
    listed_names = marker.get("files")
    top_names = [name for name in layout.names if not isinstance(listed_names, list) or name in listed_names]
    names = [file for top in top_names for file in _list_files(directory, top)]
    run_end_ns = (directory / marker_name).stat().st_mtime_ns
    return {
        name: infer_file_state(directory / name, run_end_ns)
        for name in (marker_name, *names)
        if name == marker_name or re.fullmatch(layout.file_pattern, name)
    }


def _read_marker(path: Path) -> dict[str, object]:
    """Return the content of a JSON file of this package, or an empty dict for any other file."""
    with suppress(OSError, ValueError):
        content = json.loads(path.read_bytes())
        if isinstance(content, dict) and "format_version" in content:
            return content
    return {}


def _list_files(directory: Path, name: str = ".") -> list[str]:
    """Return the file `name`, or all files below it, as paths relative to `directory`."""
    paths = [directory / name, *(directory / name).rglob("*")]
    files = (path for path in paths if os.path.lexists(path) and not path.is_dir())
    return sorted(file.relative_to(directory).as_posix() for file in files)


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more files" if len(names) > 3 else "")

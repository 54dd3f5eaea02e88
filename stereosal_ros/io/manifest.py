"""The record of the files that commands wrote in a directory, from which later edits are detected."""

import json
import os
import stat
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple

MANIFEST_FILE = ".stereosal-manifest"
#: A larger file is compared only by size and mtime, so that closing a long bag does not read it back.
MAX_CHECKSUM_BYTES = 1 << 25
#: Seconds between updates of the manifest's mtime, which tell when a killed run was last alive.
HEARTBEAT_PERIOD = 0.5
#: A file without a recorded state is edited if its mtime is this long after the end of its run.
MTIME_TOLERANCE_NS = 2_000_000_000


class FileState(NamedTuple):
    size: int
    mtime_ns: int
    #: Recognizes a copy, whose mtime differs.
    crc32: int | None = None

    @classmethod
    def from_file(cls, path: Path, content: bytes | None = None) -> "FileState":
        """`content` is what was just written to `path`, which saves reading it back."""
        status, crc32 = path.lstat(), None
        if status.st_size <= MAX_CHECKSUM_BYTES:
            crc32 = zlib.crc32(path.read_bytes() if content is None else content)
        return cls(status.st_size, status.st_mtime_ns, crc32)

    def matches_file(self, path: Path) -> bool:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode) or status.st_size != self.size:
            return False
        if self.crc32 is None:
            return status.st_mtime_ns == self.mtime_ns
        # An mtime can be too coarse to show an edit that directly follows the write.
        return zlib.crc32(path.read_bytes()) == self.crc32


#: The state of a checkpoint, which other processes rewrite. It is never reported as edited.
CHECKPOINT_STATE = FileState(-1, 0)
#: Matches no file.
_EDITED_STATE = FileState(-2, 0)


def infer_file_state(path: Path, run_end_ns: int) -> FileState:
    """Return the state of a file whose run recorded none, given the time at which that run ended."""
    status = path.lstat()
    is_edited = status.st_mtime_ns > run_end_ns + MTIME_TOLERANCE_NS
    return _EDITED_STATE if is_edited else FileState(status.st_size, status.st_mtime_ns)


def read_manifest(directory: Path) -> dict[str, FileState]:
    """Return the recorded state of each file that still exists, by its path relative to `directory`."""
    path = directory / MANIFEST_FILE
    if not path.exists():
        return {}
    states: dict[str, FileState | None] = {}
    for line in path.read_bytes().splitlines():
        # A kill or a full disk can truncate the last line.
        with suppress(ValueError, KeyError, TypeError):
            entry = json.loads(line)
            name = PurePath(entry["name"])
            if name.parts and not name.is_absolute() and ".." not in name.parts:
                states[name.as_posix()] = FileState(*entry["state"]) if entry["state"] else None
    run_end_ns = path.stat().st_mtime_ns
    return {
        name: state or infer_file_state(directory / name, run_end_ns)
        for name, state in states.items()
        if os.path.lexists(directory / name)
    }


class ManifestWriter:
    """Appends JSON lines, so that a killed run loses none. The last line for a name is valid."""

    def __init__(self, directory: Path, states: Mapping[str, FileState]) -> None:
        """Atomically replace the manifest of `directory` with one that contains `states`."""
        self._path = directory / MANIFEST_FILE
        temp_path = directory / f"{MANIFEST_FILE}.draft"
        entries = [{"format_version": 1}, *({"name": name, "state": state} for name, state in states.items())]
        try:
            temp_path.write_bytes(b"".join(map(_encode_entry, entries)))
            temp_path.replace(self._path)
        finally:
            temp_path.unlink(missing_ok=True)
        self._file = self._path.open("ab")
        self._closed_event = threading.Event()
        threading.Thread(target=self._run_heartbeat, daemon=True).start()

    def append(self, name: str, state: FileState | None) -> None:
        """Record the final `state` of a file, or None before the file is written."""
        self._file.write(_encode_entry({"name": name, "state": state}))
        self._file.flush()

    def close(self) -> None:
        self._closed_event.set()
        self._file.close()

    def _run_heartbeat(self) -> None:
        while not self._closed_event.wait(HEARTBEAT_PERIOD):
            with suppress(OSError):
                os.utime(self._path)


def _encode_entry(entry: Any) -> bytes:
    return json.dumps(entry).encode() + b"\n"

"""Excludes other runs from an output, and reports why an output cannot be written."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from stereosal_ros.errors import OutputError

LOCK_FILE = ".stereosal-lock"
_WRITE_ERROR_REASONS = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is exceeded",
    errno.EFBIG: os.strerror(errno.EFBIG),
}


@contextmanager
def lock_directory(path: Path) -> Iterator[None]:
    """Exclude other runs from `path`. The operating system releases the lock if the process is killed.

    Raises:
        OutputError: `path` is a file or is locked, or the disk is full.
    """
    if path.exists() and not path.is_dir():
        raise OutputError(f"{path} is a file, and -o takes a directory")
    with hold_lock(path / LOCK_FILE, path):
        yield


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Convert the `OSError` of a full disk, a quota or a file size limit to an `OutputError` for `path`."""
    try:
        yield
    except OSError as error:
        if error.errno not in _WRITE_ERROR_REASONS:
            raise
        raise OutputError(f"cannot write to {path}: {_WRITE_ERROR_REASONS[error.errno]}") from error


@contextmanager
def hold_lock(lock_path: Path, output_path: Path) -> Iterator[None]:
    """Lock `lock_path`. Parent directories that this creates are removed again if they stay empty."""
    new_directories = list(takewhile(lambda parent: not parent.exists(), lock_path.parents))
    with report_write_errors(output_path), ExitStack() as resources:
        resources.callback(remove_empty_directories, new_directories)
        try:
            lock_path.parent.mkdir(parents=True, exist_ok=True)
            resources.enter_context(FileLock(lock_path, timeout=0))
        except Timeout:
            raise OutputError(
                f"another run is writing to {output_path}: wait for it to end, or choose another output"
            ) from None
        except (PermissionError, NotADirectoryError) as error:
            raise OutputError(f"cannot write to {output_path}: {error.strerror}") from error
        try:
            yield
        finally:
            # Unlinked while it is held. filelock rejects a lock on an unlinked file, so this is no race.
            with suppress(OSError):
                lock_path.unlink()


def remove_empty_directories(directories: Iterable[Path]) -> None:
    """Remove `directories` in order, up to the first that is not empty."""
    with suppress(OSError):
        for directory in directories:
            directory.rmdir()

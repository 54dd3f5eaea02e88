"""Finds the files of a bag, and opens each with the storage class of its format."""

import re
import shutil
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
import zstandard

from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.bags.storage import Storage
from stereosal_ros.recordings.bags.storage_mcap import MCAP_MAGIC, McapStorage
from stereosal_ros.recordings.bags.storage_ros1 import ROS1_MAGIC, Ros1Storage
from stereosal_ros.recordings.bags.storage_sqlite import SQLITE_MAGIC, SqliteStorage, find_write_ahead_log

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
METADATA_FILE = "metadata.yaml"

_STORAGE_CLASSES: dict[bytes, type[Storage]] = {
    ROS1_MAGIC: Ros1Storage,
    MCAP_MAGIC: McapStorage,
    SQLITE_MAGIC: SqliteStorage,
}
#: ROS 1 appends `.active` while it writes the file.
_BAG_FILE_NAME = re.compile(r"(?P<stem>[^.].*?)\.(bag(\.active)?|db3|mcap)(\.zstd?)?", re.I)
_DATE_TIME = r"\d{4}([-_]\d\d){5}"
#: The stems of the parts of a split bag. rosbag2 0.33 and later put the index first.
_INDEX_FIRST_STEM = re.compile(r"(?P<index>\d+)_(?P<recording>.*?)_?\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d")
_INDEX_LAST_STEM = re.compile(
    rf"(?!.*{_DATE_TIME}$)(?P<recording>.*?)(_?\d{{4}}(-\d\d){{5}})?_(?P<index>\d+)"
)


class EmptyFileError(SourceError):
    """A bag file that ends before its magic number is complete."""


def is_bag(path: Path) -> bool:
    """Return whether `path` is a bag file, a bag directory or its metadata.yaml."""
    if path.is_dir():
        has_bag_file = any(_BAG_FILE_NAME.fullmatch(file.name) for file in path.iterdir())
        return has_bag_file or bool(_read_metadata_file_names(path))
    return path.name == METADATA_FILE or bool(
        _BAG_FILE_NAME.fullmatch(path.name) or _detect_storage_class(path)
    )


def find_bag_files(path: Path) -> tuple[list[Path], list[str]]:
    """Return the bag's files in order, and the names of missing ones. metadata.yaml is optional.

    Raises:
        SourceError: The directory contains none of the bag's files, or several separate bags.
    """
    if path.name == METADATA_FILE:
        path = path.parent
    if not path.is_dir():
        return [path], []
    # A recorder that is killed during compression leaves both files. The uncompressed one is complete.
    files_by_name = {file.name.removesuffix(".zstd"): file for file in sorted(path.iterdir(), reverse=True)}
    names = [name for name in files_by_name if _BAG_FILE_NAME.fullmatch(name)]
    metadata_names = _read_metadata_file_names(path)
    if not names:
        raise SourceError(
            f"{path} lacks the files that its {METADATA_FILE} lists: {', '.join(metadata_names)}"
        )
    missing_names = [name for name in metadata_names if name not in files_by_name]
    if parts := _index_parts(names, path.name):
        names = [parts[index] for index in sorted(parts)]
        if not metadata_names:
            missing_names = [
                f"the part after {parts[index]}" for index in sorted(parts)[:-1] if index + 1 not in parts
            ]
    elif set(names) <= set(metadata_names):
        names.sort(key=metadata_names.index)
    elif len(names) > 1:
        raise SourceError(f"{path} contains separate bags, so name those to run: {', '.join(sorted(names))}")
    return [files_by_name[name] for name in names], missing_names


def open_storage(path: Path, resources: ExitStack) -> Storage:
    """Open one bag file and load its index. It stays open until `resources` closes.

    A compressed file, or a database with a write-ahead log, is read from a temporary copy, so that the
    user's files are never modified.

    Raises:
        EmptyFileError: The file contains no data.
        SourceError: The file is not a bag of a supported format.
    """
    write_ahead_log, is_compressed = find_write_ahead_log(path), _read_magic(path).startswith(ZSTD_MAGIC)
    readable_path = path
    if write_ahead_log or is_compressed:
        readable_path = Path(resources.enter_context(TemporaryDirectory(prefix="stereosal-")), path.name)
        for file in [path, write_ahead_log] if write_ahead_log else []:
            shutil.copyfile(file, readable_path.with_name(file.name))
    is_complete = _decompress_file(path, readable_path) if is_compressed else True
    if (storage_class := _detect_storage_class(readable_path)) is None:
        first_bytes = _read_magic(readable_path).rstrip(b"\0")
        if any(magic.startswith(first_bytes) for magic in _STORAGE_CLASSES):
            raise EmptyFileError(
                f"{path} is {'truncated before its first data' if is_compressed else 'empty'}"
            )
        if first_bytes.startswith(b"#ROS"):
            raise SourceError(f"{path} is a ROS 1 bag older than format 2.0: run `rosbag fix` on it")
        raise SourceError(f"{path} is not a bag: it has no ROS 1, MCAP or SQLite magic number")
    storage = resources.enter_context(closing(storage_class(readable_path)))
    storage.load_index()
    if not is_complete:
        storage.read_error = (
            f"is truncated or corrupt after {readable_path.stat().st_size:,} decompressed bytes"
        )
    return storage


def _read_metadata_file_names(directory: Path) -> list[str]:
    """Return the file names in metadata.yaml; none if it is missing or malformed."""
    try:
        metadata = yaml.safe_load((directory / METADATA_FILE).read_bytes())["rosbag2_bagfile_information"]
        return [Path(name).name.removesuffix(".zstd") for name in metadata["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []


def _index_parts(names: list[str], directory_name: str) -> dict[int, str]:
    """Return the file names by part index if they form one split bag, and else nothing."""
    stems = [match["stem"] for name in names if (match := _BAG_FILE_NAME.fullmatch(name))]
    for pattern in (_INDEX_FIRST_STEM, _INDEX_LAST_STEM):
        matches = [match for stem in stems if (match := pattern.fullmatch(stem))]
        parts = {int(match["index"]): name for match, name in zip(matches, names, strict=False)}
        recordings = {match["recording"] for match in matches}
        if len(parts) != len(names) or len(recordings) != 1:
            continue
        # Parts are numbered from 0, so run_1.bag and run_2.bag are separate unless the directory is `run`.
        if 0 in parts or directory_name in recordings or pattern is _INDEX_FIRST_STEM:
            return parts
    return {}


def _read_magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(max(map(len, _STORAGE_CLASSES)))


def _detect_storage_class(path: Path) -> type[Storage] | None:
    first_bytes = _read_magic(path)
    return next(
        (storage for magic, storage in _STORAGE_CLASSES.items() if first_bytes.startswith(magic)), None
    )


def _decompress_file(path: Path, output_path: Path) -> bool:
    """Decompress as much as possible, and return whether no error occurred."""
    with path.open("rb") as input_file, output_path.open("wb") as output_file:
        try:
            zstandard.ZstdDecompressor().copy_stream(input_file, output_file)
        except zstandard.ZstdError:
            return False
    return True

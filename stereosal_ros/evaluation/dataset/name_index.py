"""Matches the image names in tables and directories with each other."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import normalize_name

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".npy", ".pfm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


class _ParsedName(NamedTuple):
    directories: tuple[str, ...]
    stem: str
    #: Empty unless it is one of `SUFFIXES`.
    suffix: str


class NameIndex:
    """The relative paths `names` of the images in the directory `root`.

    A name matches whatever its suffix and letter case, and with more or fewer leading directories:
    `C:\\set\\A\\001.JPG` and `001` match `A/001.png`, but `B/001.png` does not.
    """

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self._root = root
        self._parsed_names = {name: _parse_name(name) for name in names}
        self._names_by_stem = defaultdict(list)
        self._names_by_path = defaultdict(list)
        for name, (directories, stem, _) in self._parsed_names.items():
            self._names_by_stem[stem].append(name)
            self._names_by_path[directories, stem].append(name)

    def find_name(self, query: str) -> str | None:
        """Return the indexed name that has the most directories in common with `query`.

        Raises:
            DatasetError: Several names match equally well.
        """
        query_directories, stem, suffix = _parse_name(query)
        ranks = {}
        # Many directories can repeat the same stems, so the full path is looked up first.
        for name in self._names_by_path.get((query_directories, stem)) or self._names_by_stem.get(stem, []):
            directories, _, name_suffix = self._parsed_names[name]
            depth = min(len(directories), len(query_directories))
            if directories[::-1][:depth] == query_directories[::-1][:depth]:
                ranks[name] = (depth, depth == len(directories), name == query, name_suffix == suffix)
        best_rank = max(ranks.values(), default=None)
        matches = [name for name, rank in ranks.items() if rank == best_rank]
        if len(matches) > 1:
            raise DatasetError(f"{query!r} could be {self._root / matches[0]} or {self._root / matches[1]}")
        return matches[0] if matches else None

    def match_table_names(self, queries: Iterable[str], table_path: Path) -> dict[str, str | None]:
        """Return `find_name` of each distinct query.

        Raises:
            DatasetError: Two queries match one name, although they differ in their directory or suffix.
        """
        name_by_query = {query: self.find_name(query) for query in dict.fromkeys(queries)}
        queries_by_name: dict[str, list[str]] = defaultdict(list)
        for query, name in name_by_query.items():
            if name is None:
                continue
            for other_query in queries_by_name[name]:
                if not self._is_same_image(query, other_query):
                    raise DatasetError(
                        f"{table_path}: the images {other_query!r} and {query!r} both match "
                        f"{self._root / name}: put each image in the subdirectory that the table names, or "
                        "use one name per image"
                    )
            queries_by_name[name].append(query)
        return name_by_query

    def _is_same_image(self, first: str, second: str) -> bool:
        names = _parse_name(first), _parse_name(second)
        directories = {self._remove_root(name.directories) for name in names}
        return len(directories) == 1 and len({name.suffix for name in names} - {""}) <= 1

    def _remove_root(self, directories: tuple[str, ...]) -> tuple[str, ...]:
        """Observers' computers may have had the image directory at different paths."""
        root_name = normalize_name(self._root.name)
        while root_name in directories:
            directories = directories[directories.index(root_name) + 1 :]
        return directories


def _parse_name(name: str) -> _ParsedName:
    path = PureWindowsPath(normalize_name(name))
    if path.suffix in SUFFIXES:
        return _ParsedName(path.parent.parts, path.stem, path.suffix)
    return _ParsedName(path.parent.parts, path.name, "")

"""Hashes a module together with every project module that it imports, directly or transitively."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
#: Faster than parsing, which every start would pay for. A false match only adds a dependency.
_IMPORT_PATTERN = re.compile(r"(?:\bfrom +(\.*)([\w.]*) +)?\bimport +(\([^)]*\)|.*)")


@cache
def compute_source_digest(source_path: Path) -> str:
    """Return a digest that changes when `source_path` or any project module that it imports changes.

    Project modules are those of stereosal_ros, and of the top-level package that contains `source_path`.
    """
    visited, pending = {source_path}, [source_path]
    while pending:
        imported = _scan_module(pending.pop())[1] - visited
        visited |= imported
        pending += imported
    return hashlib.sha256(b"".join(sorted(_scan_module(path)[0] for path in visited))).hexdigest()


@cache
def _scan_module(source_path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return the digest of a module's name and text, and the project files that it imports."""
    source = source_path.read_bytes()
    imported = {
        path
        for level, name in _iter_imported_names(source.decode(errors="replace"))
        for path in _find_module_files(source_path.parent, level, name)
    }
    return hashlib.sha256(source_path.name.encode() + source).digest(), frozenset(imported)


def _iter_imported_names(source: str) -> Iterator[tuple[int, str]]:
    """Yield the relative level and the dotted name of everything that may be an imported module."""
    code = "\n".join(line.partition("#")[0] for line in source.replace("\\\n", " ").splitlines() if line)
    for dots, module, names in _IMPORT_PATTERN.findall(code):
        for parts in (name.split(".") for name in re.findall(r"[\w.]+", names)):
            if dots or module:
                yield from ((len(dots), module), (len(dots), f"{module}.{parts[0]}"))
            else:  # `import a.b` also exposes the attributes of `a`.
                yield from ((0, ".".join(parts[: index + 1])) for index in range(len(parts)))


@cache
def _find_module_files(directory: Path, level: int, name: str) -> list[Path]:
    parts = name.split(".")
    root = (directory, *directory.parents)[level - 1] if level else _find_roots(directory).get(parts.pop(0))
    if root is None:
        return []
    base = root.joinpath(*parts)
    return list(filter(Path.is_file, (base.with_suffix(".py"), base / "__init__.py")))


@cache
def _find_roots(directory: Path) -> dict[str, Path]:
    """Return the directories of stereosal_ros and of the top-level package of `directory`, by name."""
    packages = [each for each in (directory, *directory.parents) if (each / "__init__.py").is_file()]
    return {each.name: each for each in (_PACKAGE_DIRECTORY, *packages[-1:])}

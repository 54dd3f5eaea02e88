"""Splits the text tables that accompany image files into lines and cells."""

import csv
from collections.abc import Iterator
from pathlib import Path

_MAX_ROW_LENGTH = 10_000


def iter_data_lines(file: Path, keep_comments: bool = False) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line, except for blank lines, empty rows and comments."""
    lines = map(str.strip, file.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    skipped_prefixes = ("",) if keep_comments else ("", "#")
    return (
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.lstrip('",;|\t ')[:1] not in skipped_prefixes
    )


def split_cells(line: str, delimiters: str) -> list[str]:
    """Split a line at the first of `delimiters` that it contains. Trailing empty cells are removed."""
    delimiter = next((character for character in delimiters if character in line), delimiters[-1])
    line = line[:_MAX_ROW_LENGTH].rstrip(delimiter + " ")
    if delimiter == " ":
        return line.split()
    return [cell.strip("' ") for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]

"""Reads CSV tables in the dialects that spreadsheets and eye trackers export."""

import csv
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.number_format import (
    AMBIGUOUS_NUMBER,
    find_decimal_separators,
    normalize_number,
)

MAX_FILE_BYTES = 200_000_000
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
_MISSING_VALUES = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-", "."}


@dataclass(frozen=True)
class Table:
    """Columns of stripped text, keyed by their normalized names."""

    path: Path
    columns: dict[str, list[str]]
    #: The line of each row in the file, from 1.
    line_numbers: list[int]
    #: The header text of each column.
    titles: dict[str, str]
    delimiter: str

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __len__(self) -> int:
        return len(self.line_numbers)

    def get_names(self, column: str) -> list[str]:
        """Return the cells of `column`, none of which may be empty."""
        cells = self.columns[column]
        if "" in cells:
            raise self.create_cell_error(column, cells.index(""), "is empty")
        return cells

    def get_labels(self, column: str) -> list[str]:
        """Return the cells of `column` as case-insensitive names."""
        return list(map(normalize_name, self.get_names(column)))

    def parse_floats(self, column: str) -> NDArray[np.float64]:
        """Parse numbers with decimal points or decimal commas. A missing value becomes NaN."""
        cells = self.columns[column]
        decimal_separator = self._infer_decimal_separator(column)
        if decimal_separator == ".":
            with suppress(ValueError):
                return np.array(cells, np.float64)
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if cell.casefold() not in _MISSING_VALUES:
                try:
                    values[row] = float(normalize_number(cell, decimal_separator))
                except ValueError:
                    raise self.create_cell_error(column, row, "is not a number") from None
        return values

    def parse_integers(self, column: str) -> NDArray[np.int64]:
        """Parse integers exactly. A float would lose the last digits of a nanosecond stamp."""
        values, decimal_separator = np.empty(len(self), np.int64), self._infer_decimal_separator(column)
        for row, cell in enumerate(self.columns[column]):
            try:
                digits = cell if cell.isdigit() else normalize_number(cell, decimal_separator)
                values[row] = int(re.sub(r"\.0*$", "", digits))
            except (ValueError, OverflowError):
                raise self.create_cell_error(column, row, "is not an integer with all its digits") from None
        return values

    def create_cell_error(self, column: str, row: int, reason: str) -> DatasetError:
        """Return an error that names the file, line, column and value of a cell."""
        cell = self.columns[column][row]
        return DatasetError(f"{self.path}, line {self.line_numbers[row]}: {column} {cell!r} {reason}")

    def _infer_decimal_separator(self, column: str) -> str:
        """Decide from the column's unambiguous numbers, or else from those of the whole table."""
        cells = self.columns[column]
        separators = find_decimal_separators(cells)
        if len(separators) > 1:
            row = next(row for row, cell in enumerate(cells) if find_decimal_separators([cell]) == {","})
            raise self.create_cell_error(
                column, row, "has a decimal comma among decimal points: use one decimal separator"
            )
        if separators:
            return separators.pop()
        ambiguous_rows = [row for row, cell in enumerate(cells) if AMBIGUOUS_NUMBER.fullmatch(cell)]
        if not ambiguous_rows:
            return "."
        separators = find_decimal_separators(chain.from_iterable(self.columns.values()))
        if len(separators) == 1:
            return separators.pop()
        # A writer of three decimals writes them in every row, and decimal commas rule out comma delimiters.
        has_three_decimals = self.delimiter == "," or not any(cell.isdigit() for cell in cells)
        if has_three_decimals and not separators and all("." in cells[row] for row in ambiguous_rows):
            return "."
        raise self.create_cell_error(
            column,
            ambiguous_rows[0],
            "may be decimals or thousands: remove the thousands separators, or "
            "write one value with other than three decimals",
        )


def normalize_name(name: str) -> str:
    """Return a key that ignores letter case and the Unicode encoding of accents and full-width letters."""
    return unicodedata.normalize("NFKC", name).casefold()


def read_table(path: Path, required_columns: Sequence[str]) -> Table:
    """Read the rows below the first line that names `required_columns`. Skip empty rows and # comments.

    Raises:
        DatasetError: The file exceeds `MAX_FILE_BYTES`, is not UTF-8 CSV, or lacks a required column.
    """
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DatasetError(
            f"{path} exceeds the limit of {MAX_FILE_BYTES // 10**6} MB: subsample the gaze data"
        )
    try:
        with path.open(encoding="utf-8-sig") as stream:
            return _parse_table(path, stream, required_columns)
    except UnicodeDecodeError:
        raise DatasetError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise DatasetError(f"{path} is not a CSV table: {error}") from None


def _parse_table(path: Path, stream: TextIO, required_columns: Sequence[str]) -> Table:
    header_line, delimiter, titles = _find_header(path, stream, required_columns)
    names = list(map(_normalize_column_name, titles))
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    column_count = max(index for index, name in enumerate(names) if name) + 1
    # One flat list, because a list per row makes garbage collection dominate the run time.
    cells, line_numbers = [], []
    for row in reader:
        text = "".join(row).strip()
        if not text or (text[0] == "#" and (len(row) < column_count or text == row[0].strip())):
            continue
        line_numbers.append(header_line + reader.line_num)
        if len(row) != column_count and (len(row) < column_count or "".join(row[column_count:]).strip()):
            raise DatasetError(
                f"{path}, line {line_numbers[-1]}: {len(row)} values under {column_count} column names"
            )
        cells += row[:column_count]
    if not line_numbers:
        raise DatasetError(f"{path} has no rows under its header")
    columns = {
        name: list(map(str.strip, cells[index::column_count])) for index, name in enumerate(names) if name
    }
    return Table(path, columns, line_numbers, dict(zip(names, titles, strict=True)), delimiter)


def _normalize_column_name(title: str) -> str:
    return re.sub(r"\W+", "_", normalize_name(title)).strip("_")


def _find_header(path: Path, stream: TextIO, required_columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, delimiter and cells, and leave `stream` after that line."""
    min_missing_columns = list(required_columns)
    for line_number, line in enumerate(islice(stream, _MAX_TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = list(map(_normalize_column_name, cells))
            missing_columns = [name for name in required_columns if name not in names]
            if not missing_columns:
                if duplicates := [name for name in names if name and names.count(name) > 1]:
                    raise DatasetError(f"{path}, line {line_number}: two columns are named {duplicates[0]}")
                return line_number, delimiter, cells
            min_missing_columns = min(min_missing_columns, missing_columns, key=len)
    raise DatasetError(
        f"{path} has no column named {' or '.join(min_missing_columns)}: "
        f"its header needs {','.join(required_columns)}"
    )

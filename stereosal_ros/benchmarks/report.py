"""The tables that the benchmark suites return."""

import platform
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import cv2
import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from stereosal_ros.common.arrays import Shape


class SuccessCount(NamedTuple):
    """A table cell that is formatted as "18/20, 90.0%"."""

    successes: int
    trials: int

    def __format__(self, ratio_format: str) -> str:
        return f"{self.successes}/{self.trials}, {self.successes / self.trials:{ratio_format}}"


@dataclass(frozen=True)
class Table:
    """One benchmark's measurements."""

    title: str
    #: Each column's heading and format string. A text column has an empty one.
    columns: dict[str, str]
    #: A cell is a number, text, or None if it does not apply.
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()

    def format_rows(self) -> Iterator[list[str]]:
        """Yield the text of each row's cells."""
        for row in self.rows:
            yield [
                "–" if value is None else value if isinstance(value, str) else cell_format.format(value)
                for value, cell_format in zip(row, self.columns.values(), strict=True)
            ]


def count_successes(outcomes: Sequence[bool]) -> SuccessCount | None:
    """Return the number of true outcomes among all, or None if there are no outcomes."""
    return SuccessCount(sum(outcomes), len(outcomes)) if outcomes else None


def format_successes(outcomes: Iterable[bool]) -> str:
    """Return "18/20, 90.0%", or a dash if there are no outcomes."""
    count = count_successes(list(outcomes))
    return f"{count:.1%}" if count else "–"


def compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are no such values."""
    numbers = [value for value in values if value is not None]
    return fmean(numbers) if numbers else None


def format_image_size(shape: Shape) -> str:
    """Return "width×height"."""
    return f"{shape[1]}×{shape[0]}"


def describe_machine() -> str:
    """Return the CPU and the library versions in one line."""
    return (
        f"{cv2.getNumberOfCPUs()} cores of {platform.machine()} ({get_host_cpu_name()}); "
        f"Python {platform.python_version()}, Numba {numba.__version__}, NumPy {np.__version__}, "
        f"OpenCV {cv2.__version__}"
    )

"""Writes targets.csv, with one row for each processed frame."""

from pathlib import Path

from stereosal_ros.offline.writers.base import Writer
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.target_fields import CSV_COLUMNS, format_csv_cells


class TargetsCsvWriter(Writer):
    def __init__(self, path: Path) -> None:
        # Unbuffered, so that a killed run loses no rows.
        self._file = path.open("wb", buffering=0)
        self._append_row(["stamp_ns", *CSV_COLUMNS])

    def write(self, output: PipelineOutput) -> None:
        self._append_row([str(output.stamp_ns), *format_csv_cells(output.target)])

    def close(self) -> None:
        self._file.close()

    def _append_row(self, cells: list[str]) -> None:
        """A partially written row is removed, because a truncated number would parse as another value."""
        data, row_offset = (",".join(cells) + "\n").encode(), self._file.tell()
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.truncate(row_offset)
            raise

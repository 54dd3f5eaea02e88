"""Reads a table of stamped gaze points, and assigns them to the frames of a recording."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import read_table
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.gaze_coordinates import parse_gaze
from stereosal_ros.evaluation.dataset.metadata import DatasetMetadata

NO_FRAME = -1
#: A point whose stamp is farther than this from every frame is excluded.
_MAX_STAMP_DIFFERENCE_NS = NANOSECONDS_PER_SECOND // 2


def read_gaze_by_frame(
    path: Path, metadata: DatasetMetadata, frame_stamps: NDArray[np.int64]
) -> tuple[dict[int, Gaze], list[str]]:
    """Return the gaze in the table's unit by frame stamp, and notes. `frame_stamps` must be sorted."""
    table = read_table(path, ("stamp_ns", "x", "y"))
    stamps = table.parse_integers("stamp_ns")
    gazes = parse_gaze(table, metadata).group_by_key(find_nearest_frames(stamps, frame_stamps))
    excluded_count = len(gazes.pop(NO_FRAME, ()))
    if not gazes:
        raise DatasetError(
            f"{path} has stamps from {stamps.min()} to {stamps.max()}, but the frames have stamps from "
            f"{frame_stamps[0]} to {frame_stamps[-1]}: use nanoseconds on the recording's clock"
        )
    note = f"{excluded_count} of {len(stamps)} points have no frame near their stamp."
    return {int(frame_stamps[index]): gaze for index, gaze in gazes.items()}, [note] if excluded_count else []


def find_nearest_frames(stamps: NDArray[np.int64], frame_stamps: NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the index of the frame nearest to each stamp, or `NO_FRAME` in a gap or beyond either end."""
    intervals = np.diff(frame_stamps)
    indices = (frame_stamps[:-1] + intervals // 2).searchsorted(stamps)
    period = int(np.median(intervals)) if intervals.size else _MAX_STAMP_DIFFERENCE_NS
    is_near = np.abs(stamps - frame_stamps[indices]) < min(period, _MAX_STAMP_DIFFERENCE_NS)
    return np.where(is_near, indices, NO_FRAME)

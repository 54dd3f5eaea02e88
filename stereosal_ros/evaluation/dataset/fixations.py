"""The gaze points of the observers of an image."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.evaluation.dataset.csv_table import Table
from stereosal_ros.evaluation.scoring.dct_blur import PixelIndices
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.geometry.coordinates import rescale_coordinate

_SIDE_BY_EYE_LABEL = {"left": "left", "l": "left", "right": "right", "r": "right"}


@dataclass(frozen=True)
class Gaze:
    """Fixations or raw gaze samples, one per array element. Pixel centers are at integers, from 0."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    #: The observer's index, from 0.
    observer: NDArray[np.intp]
    #: Seconds since the image appeared; NaN if unknown.
    onset: NDArray[np.float64]
    #: Seconds; NaN if unknown.
    duration: NDArray[np.float64]
    #: Whether the point is in the view that is not the reference view.
    is_other_eye: NDArray[np.bool_]

    @classmethod
    def from_table(cls, table: Table, reference: Side = "left") -> "Gaze":
        """Parse the columns x and y, and any of observer, eye, time_ms and duration_ms."""
        observers = table.get_labels("observer") if "observer" in table else [""] * len(table)
        eyes: list[str] = table.get_labels("eye") if "eye" in table else [reference] * len(table)
        if invalid_eyes := set(eyes) - set(_SIDE_BY_EYE_LABEL):
            raise table.create_cell_error("eye", eyes.index(min(invalid_eyes)), "is neither left nor right")
        return cls(
            table.parse_floats("x"),
            table.parse_floats("y"),
            np.unique(observers, return_inverse=True)[1],
            _parse_seconds(table, "time_ms"),
            _parse_seconds(table, "duration_ms"),
            np.array([_SIDE_BY_EYE_LABEL[eye] != reference for eye in eyes]),
        )

    @classmethod
    def create_empty(cls) -> "Gaze":
        return cls(
            np.empty(0), np.empty(0), np.empty(0, np.intp), np.empty(0), np.empty(0), np.empty(0, bool)
        )

    @classmethod
    def concatenate(cls, gazes: Sequence["Gaze"]) -> "Gaze":
        return cls(*(np.concatenate([getattr(gaze, field.name) for gaze in gazes]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, index: Any) -> "Gaze":
        return Gaze(*(getattr(self, field.name)[index] for field in fields(self)))

    def group_by_key(self, keys: NDArray[np.intp]) -> dict[int, "Gaze"]:
        """Split the points by `keys`, which has one key per point. Each group keeps its order."""
        order = np.argsort(keys, kind="stable")
        unique_keys, starts = np.unique(keys[order], return_index=True)
        groups = (self[rows] for rows in np.split(order, starts[1:]))
        return dict(zip(unique_keys.tolist(), groups, strict=True))

    def filter_in_bounds(self, shape: Shape) -> "Gaze":
        """Drop the points that are NaN or outside an image of `shape`."""
        return self[(self.x >= -0.5) & (self.x < shape[1]) & (self.y >= -0.5) & (self.y < shape[0])]

    def rescale_points(self, shape: Shape, new_shape: Shape) -> "Gaze":
        """Convert the points from an image of `shape` to the same image resized to `new_shape`."""
        return replace(
            self,
            x=rescale_coordinate(self.x, shape[1], new_shape[1]),
            y=rescale_coordinate(self.y, shape[0], new_shape[0]),
        )

    def get_normalized_coordinates(self, shape: Shape) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return y and x as fractions of the height and width, from 0 to 1."""
        return (self.y + 0.5) / shape[0], (self.x + 0.5) / shape[1]

    def get_pixel_indices(self, shape: Shape) -> PixelIndices:
        """Return the row and column of the pixel nearest to each point."""
        return to_pixel_indices(self.y + 0.5, self.x + 0.5, shape)

    def infer_onsets(self) -> "Gaze":
        """If no onset is known, start each fixation when the previous one of that observer and eye ends."""
        if not np.isnan(self.onset).all():
            return self
        onset = self.onset.copy()
        scanpath_ids = 2 * self.observer + self.is_other_eye
        for scanpath_id in np.unique(scanpath_ids):
            durations = self.duration[scanpath_ids == scanpath_id]
            onset[scanpath_ids == scanpath_id] = np.nancumsum(durations) - durations
        return replace(self, onset=onset)

    def map_to_reference_view(self, disparity: FloatArray, reference: Side) -> "Gaze":
        """Shift the other eye's points by `disparity`, which is the reference view's and NaN if unknown."""
        sign = 1 if reference == "left" else -1
        shape = disparity.shape[0], disparity.shape[1]
        rows, columns = self.get_pixel_indices(shape)
        x = self.x.copy()
        for row in np.unique(rows[self.is_other_eye]):
            row_mask = self.is_other_eye & (rows == row)
            x[row_mask] += sign * _warp_row_to_other_view(disparity[row], sign)[columns[row_mask]]
        return replace(self, x=x, is_other_eye=np.zeros_like(self.is_other_eye)).filter_in_bounds(shape)


def to_pixel_indices(y: NDArray[Any], x: NDArray[Any], shape: Shape) -> PixelIndices:
    """Return the rows and columns at distances `y` and `x` from the image's top and left edges."""
    return y.astype(np.intp).clip(0, shape[0] - 1), x.astype(np.intp).clip(0, shape[1] - 1)


def _parse_seconds(table: Table, column: str) -> NDArray[np.float64]:
    if column not in table:
        return np.full(len(table), np.nan)
    milliseconds = table.parse_floats(column)
    if (invalid_rows := np.flatnonzero((milliseconds < 0) | np.isinf(milliseconds))).size:
        raise table.create_cell_error(column, invalid_rows[0], "must be 0 or more")
    return milliseconds / 1000


def _warp_row_to_other_view(disparity: FloatArray, sign: int) -> NDArray[np.float64]:
    """Forward-warp one row of disparities. The nearer surface occludes, and holes take the farther one."""
    width = len(disparity)
    target_columns = np.rint(np.arange(width) - sign * disparity)
    in_bounds = (target_columns >= 0) & (target_columns < width)
    warped_row = np.full(width, np.nan)
    np.fmax.at(warped_row, target_columns[in_bounds].astype(np.intp), disparity[in_bounds])
    valid_columns = np.flatnonzero(~np.isnan(warped_row))
    if not valid_columns.size:
        return np.zeros(width)
    previous_indices = (valid_columns.searchsorted(np.arange(width), "right") - 1).clip(0)
    next_indices = valid_columns.searchsorted(np.arange(width), "left").clip(max=valid_columns.size - 1)
    return np.minimum(warped_row[valid_columns[previous_indices]], warped_row[valid_columns[next_indices]])

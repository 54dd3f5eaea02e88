"""Converts the coordinates of a gaze table to pixels, and detects lost samples and undeclared units."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from stereosal_ros.common.arrays import Shape
from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import Table
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.metadata import DatasetMetadata

_FULL_SCALE_BY_UNIT = {"percent": 100, "fraction": 1}
_UNIT_ADVICE = "set gaze_unit in dataset.yaml, or --gaze-unit, to pixels, percent or fraction"
#: The unit is inferred from this fraction of the points, because gaze also leaves the screen.
_INLIER_FRACTION = 0.9
_MAX_FRACTION, _MAX_PERCENT = 2, 110
#: With fewer points, or a shorter longer side in pixels, values up to 100 are no evidence of percent.
_MIN_PERCENT_POINT_COUNT, _MIN_PERCENT_IMAGE_LENGTH = 5, 200
#: On fewer images, all the gaze can be in the top left quadrant by chance.
_MIN_QUADRANT_IMAGE_COUNT = 8
#: x = y at or above this is an eye tracker's code for a lost sample, such as 9999, 32767 or 1e8.
_MIN_LOST_SAMPLE_CODE = 9999


def parse_gaze(table: Table, metadata: DatasetMetadata) -> Gaze:
    """Return the points of `table` in its own unit, with NaN for lost samples."""
    if metadata.gaze_unit != "percent" and "%" in table.titles["x"]:
        raise DatasetError(f"{table.path}: the column {table.titles['x']!r} is in percent: {_UNIT_ADVICE}")
    gaze = Gaze.from_table(table, metadata.reference)
    origin = 0 if metadata.gaze_unit in _FULL_SCALE_BY_UNIT else metadata.first_pixel
    # During a blink, eye trackers write the origin or a code such as −1 in both columns.
    is_lost = (gaze.x == gaze.y) & ((gaze.x <= 0) | (gaze.x == origin) | (gaze.x >= _MIN_LOST_SAMPLE_CODE))
    is_lost |= ~np.isfinite([gaze.x, gaze.y]).all(axis=0)
    return replace(gaze, x=np.where(is_lost, np.nan, gaze.x), y=np.where(is_lost, np.nan, gaze.y))


def convert_to_pixels(gaze: Gaze, shape: Shape, metadata: DatasetMetadata) -> Gaze:
    """Convert the result of `parse_gaze` to the zero-based pixels of an image of `shape`."""
    if full_scale := _FULL_SCALE_BY_UNIT.get(metadata.gaze_unit or "pixels"):
        return replace(gaze, x=gaze.x * shape[1] / full_scale - 0.5, y=gaze.y * shape[0] / full_scale - 0.5)
    return replace(gaze, x=gaze.x - metadata.first_pixel, y=gaze.y - metadata.first_pixel)


def validate_pixel_unit(table_path: Path, gazes: Sequence[Gaze], shapes: Sequence[Shape]) -> None:
    """Raise DatasetError if the gaze, which is one `Gaze` per distinct image, is too confined for pixels."""
    points = np.hstack([np.abs([gaze.y, gaze.x]) for gaze in gazes])
    point_shapes = np.repeat(shapes, [len(gaze) for gaze in gazes], axis=0).T
    is_valid = ~np.isnan(points).any(axis=0)
    points, point_shapes = points[:, is_valid], point_shapes[:, is_valid]
    if not points.size:
        return
    extent = np.quantile(points.max(axis=0), _INLIER_FRACTION)
    image_length = np.median(point_shapes.max(axis=0))
    if extent <= _MAX_FRACTION or (
        extent <= _MAX_PERCENT
        and points.shape[1] >= _MIN_PERCENT_POINT_COUNT
        and image_length >= _MIN_PERCENT_IMAGE_LENGTH
    ):
        raise DatasetError(
            f"{table_path}: x and y must be pixels, but {_INLIER_FRACTION:.0%} of the points are within "
            f"{extent:.3g} of the origin, on images of {image_length:.0f} pixels: {_UNIT_ADVICE}"
        )
    quadrant_fraction = (points < point_shapes / 2).all(axis=0).mean()
    if len(gazes) >= _MIN_QUADRANT_IMAGE_COUNT and quadrant_fraction >= _INLIER_FRACTION:
        raise DatasetError(
            f"{table_path}: {quadrant_fraction:.0%} of the points are in the top left quadrant, so x and y "
            f"may be the pixels of smaller images: rescale them, or {_UNIT_ADVICE}"
        )


def report_excluded_points(table_path: Path, gazes: Sequence[Gaze], shapes: Sequence[Shape]) -> list[str]:
    """Return a note on the points that are lost or outside their image, if there are any.

    Raises:
        DatasetError: Every point is lost, or most others are outside, which indicates another unit or origin.
    """
    point_count = sum(map(len, gazes))
    lost_count = sum(int(np.isnan(gaze.x).sum()) for gaze in gazes)
    inside_count = sum(len(gaze.filter_in_bounds(shape)) for gaze, shape in zip(gazes, shapes, strict=True))
    summary = (
        f"{point_count - inside_count} of {point_count} points are lost samples, such as 0,0, "
        "or outside the image"
    )
    if inside_count == point_count:
        return []
    if inside_count < max(1, (point_count - lost_count) / 2):
        raise DatasetError(f"{table_path}: {summary}; x and y must be image pixels, from the top left")
    return [f"{summary}, and are excluded."]

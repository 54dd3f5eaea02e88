"""Indexes a data set directory and reads its gaze table. docs/evaluation.md describes the layout."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from stereosal_ros.common.arrays import Shape
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.errors import DatasetError, ImageError
from stereosal_ros.evaluation.dataset.csv_table import read_table
from stereosal_ros.evaluation.dataset.entry import DatasetEntry
from stereosal_ros.evaluation.dataset.fixations import Gaze
from stereosal_ros.evaluation.dataset.gaze_coordinates import (
    convert_to_pixels,
    parse_gaze,
    report_excluded_points,
    validate_pixel_unit,
)
from stereosal_ros.evaluation.dataset.image_directory import ImageDirectory, find_child, read_shape
from stereosal_ros.evaluation.dataset.metadata import DatasetMetadata, read_metadata
from stereosal_ros.evaluation.dataset.notes import abbreviate_names
from stereosal_ros.evaluation.dataset.shuffle import ShuffledAucNegatives

HALVES = {"even": slice(0, None, 2), "odd": slice(1, None, 2)}
_NO_IMAGE = -1
#: The directories that have one file per image.
_ROLES = ("right", "depth", "disparity", "density", "masks", "instances")


@dataclass(frozen=True)
class Dataset:
    directory: Path
    #: Sorted by name.
    entries: tuple[DatasetEntry, ...]
    #: What was excluded, and why.
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[DatasetEntry]:
        return iter(self.entries)

    @property
    def has_depth(self) -> bool:
        return self.has_role("right", "depth", "disparity")

    def has_role(self, *roles: str) -> bool:
        """Return whether the data set has one of the directories `roles`."""
        return any(role in entry.files for entry in self for role in roles)

    def require_gaze(self) -> "Dataset":
        """Drop the images that have only a mask or instances. Raise DatasetError if that is all of them."""
        # An unreadable image stays, so that loading it reports the error.
        entries = tuple(entry for entry in self if entry.has_gaze or entry.shape is None)
        if self.entries and not entries:
            raise DatasetError(f"{self.directory} has neither fixations.csv nor a directory 'density'")
        return replace(self, entries=entries)

    def create_negatives(self) -> ShuffledAucNegatives:
        return ShuffledAucNegatives.from_gazes(
            [entry.gaze for entry in self], [entry.shape or (0, 0) for entry in self]
        )

    def half(self, which: str) -> "Dataset":
        """Return every second image, in name order.

        Args:
            which: "even" for the indices 0, 2, …, or "odd" for 1, 3, ….

        Raises:
            SettingsError: `which` is neither.
        """
        if which not in HALVES:
            raise create_unknown_name_error("half", which, HALVES)
        return replace(self, entries=self.entries[HALVES[which]])


def read_dataset(directory: Path | str, **overrides: Any) -> Dataset:
    """Index the files of a data set and read its gaze. The images are decoded later, on demand.

    Args:
        directory: The directory that contains `stimuli/` or `left/`.
        **overrides: Values that replace those of `dataset.yaml`, such as `pixels_per_degree`.

    Returns:
        The data set, with notes on the points and images that were excluded.

    Raises:
        DatasetError: A required file is missing, or a table or `dataset.yaml` is invalid.
    """
    directory = Path(directory)
    metadata = read_metadata(directory).replace(**overrides)
    image_path = find_child(directory, "stimuli") or find_child(directory, "left")
    if image_path is None:
        raise DatasetError(f"{directory} is not a data set: it has no directory 'stimuli' or 'left'")
    images = ImageDirectory(image_path)
    role_paths = {role: path for role in _ROLES if (path := find_child(directory, role)) and path.is_dir()}
    if metadata.reference == "right" and "right" not in role_paths:
        raise DatasetError(f"{directory} has no directory 'right', but that view is its reference")
    table_path = find_child(directory, "fixations.csv")
    has_objects = "masks" in role_paths or "instances" in role_paths
    if table_path is None and "density" not in role_paths and not has_objects:
        raise DatasetError(
            f"{directory} has neither fixations.csv nor a directory 'density', 'masks' or 'instances'"
        )

    shapes = {name: _try_read_shape(image_path / name) for name in images.names}
    gazes, notes = _read_gaze_by_image(table_path, images, shapes, metadata) if table_path else ({}, [])
    names = [name for name in images.names if name in gazes or table_path is None or has_objects]
    if excluded_names := [name for name in images.names if name not in gazes and table_path]:
        scope = " from the fixation metrics" if has_objects else ""
        notes.append(f"Images without fixations are excluded{scope}: {abbreviate_names(excluded_names)}.")
    files_by_role = {role: ImageDirectory(path).require_files(names) for role, path in role_paths.items()}
    entries = tuple(
        DatasetEntry(
            name,
            shapes[name],
            {"left": image_path / name, **{role: files[name] for role, files in files_by_role.items()}},
            gazes.get(name, Gaze.create_empty()),
            metadata,
        )
        for name in names
    )
    return Dataset(directory, entries, tuple(notes))


def _try_read_shape(path: Path) -> Shape | None:
    try:
        return read_shape(path)
    except ImageError:
        return None  # `load_stimulus` raises the error again, for this image alone.


def _read_gaze_by_image(
    path: Path, images: ImageDirectory, shapes: dict[str, Shape | None], metadata: DatasetMetadata
) -> tuple[dict[str, Gaze], list[str]]:
    """Return the in-bounds gaze of each image that has any, and notes. An unreadable image's is empty."""
    table_gazes, notes = _group_gaze_by_image(path, images, metadata)
    readable_shapes = {name: shape for name in table_gazes if (shape := shapes[name])}
    gazes = {name: Gaze.create_empty() for name in table_gazes if name not in readable_shapes}
    if not readable_shapes:
        return gazes, notes
    shape_list = list(readable_shapes.values())
    pixel_gazes = [
        convert_to_pixels(table_gazes[name], shape, metadata) for name, shape in readable_shapes.items()
    ]
    if metadata.gaze_unit is None:
        validate_pixel_unit(path, pixel_gazes, shape_list)
    notes += report_excluded_points(path, pixel_gazes, shape_list)
    for (name, shape), gaze in zip(readable_shapes.items(), pixel_gazes, strict=True):
        # The onsets come first, because an excluded point still takes time.
        if len(in_bounds_gaze := gaze.infer_onsets().filter_in_bounds(shape)):
            gazes[name] = in_bounds_gaze
    return gazes, notes


def _group_gaze_by_image(
    path: Path, images: ImageDirectory, metadata: DatasetMetadata
) -> tuple[dict[str, Gaze], list[str]]:
    table = read_table(path, ("image", "x", "y"))
    name_by_cell = images.index.match_table_names(table.get_names("image"), path)
    unknown_names = abbreviate_names(repr(cell) for cell, name in name_by_cell.items() if name is None)
    if not any(name_by_cell.values()):
        raise DatasetError(f"{path} names no image of {images.path}, only {unknown_names}")
    index_by_name = {name: index for index, name in enumerate(images.names)}
    index_by_cell = {cell: index_by_name[name] if name else _NO_IMAGE for cell, name in name_by_cell.items()}
    image_indices = np.array([index_by_cell[cell] for cell in table.columns["image"]])
    gazes = parse_gaze(table, metadata).group_by_key(image_indices)
    note = f"{path.name} names images that are not in {images.path.name}: {unknown_names}."
    gaze_by_name = {images.names[index]: gaze for index, gaze in gazes.items() if index != _NO_IMAGE}
    return gaze_by_name, [note] if unknown_names else []

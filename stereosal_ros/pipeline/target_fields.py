"""Serialization of targets for targets.csv, targets.json and the `~/targets` point cloud."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.result import Target

#: The names of the scalar fields into which each vector is flattened.
_COMPONENT_NAMES = {
    "point": ("x", "y", "z"),
    "box": ("u_min", "v_min", "u_max", "v_max"),
    **{
        name: (f"{name}_x", f"{name}_y", f"{name}_z")
        for name in ("size", "center", "position", "velocity", "direction")
    },
}
_INTEGER_FIELDS = ("id", "is_moving", "is_visible")
_OBJECT_FIELDS = (
    "box",
    "range_sigma",
    "size",
    "center",
    "position",
    "velocity",
    "is_moving",
    "is_visible",
    "age",
)


def _expand_names(*names: str) -> tuple[str, ...]:
    return tuple(component for name in names for component in _COMPONENT_NAMES.get(name, (name,)))


#: Both orders are released formats, so new fields are appended.
CSV_COLUMNS = _expand_names("u", "v", "disparity", "point", "score", "id", *_OBJECT_FIELDS, "direction")
TARGET_CLOUD_DTYPE = np.dtype(
    [
        (name, "<u4" if name in _INTEGER_FIELDS else "<f4")
        for name in _expand_names("point", "u", "v", "disparity", "score", "id", *_OBJECT_FIELDS, "direction")
    ]
)


def target_to_json(target: Target) -> dict[str, Any]:
    """Return the fields of `target` as JSON values. An unknown value is None."""
    names = (
        "u",
        "v",
        "disparity",
        "score",
        "id",
        "direction",
        "point",
        *_OBJECT_FIELDS,
        "position_covariance",
    )
    values = {name: np.asarray(getattr(target, name)).tolist() for name in names}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def format_csv_cells(target: Target | None) -> list[str]:
    """Return one cell for each of `CSV_COLUMNS`. The cell of an unknown value is empty."""
    if target is None:
        return [""] * len(CSV_COLUMNS)
    fields = _flatten_target(target)
    return [repr(fields[name]) if math.isfinite(fields[name]) else "" for name in CSV_COLUMNS]


def targets_to_array(targets: Sequence[Target]) -> NDArray[np.void]:
    """Return one record of `TARGET_CLOUD_DTYPE` for each target. An unknown value is NaN."""
    names = TARGET_CLOUD_DTYPE.names or ()
    records = [tuple(fields[name] for name in names) for fields in map(_flatten_target, targets)]
    return np.array(records, TARGET_CLOUD_DTYPE)


def _flatten_target(target: Target) -> dict[str, Any]:
    """Return the fields with each vector split into scalars, NaN for None, and 0 or 1 for a bool."""
    fields = target_to_json(target)
    for name, component_names in _COMPONENT_NAMES.items():
        fields.update(zip(component_names, fields.pop(name) or [None] * len(component_names), strict=True))
    fields.update({name: int(fields[name]) for name in _INTEGER_FIELDS})
    return {name: math.nan if value is None else value for name, value in fields.items()}

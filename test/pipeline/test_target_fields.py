import json
from dataclasses import fields

import numpy as np

from stereosal_ros import Target
from stereosal_ros.pipeline.target_fields import (
    CSV_COLUMNS,
    format_csv_cells,
    target_to_json,
    targets_to_array,
)

TARGET = Target(
    *(1.5, 2.5, 3.5, 0.25, 2**24 + 1, np.array([0.0, 0, 1]), np.array([4.0, 5, 6])),
    box=(7, 8, 9, 10),
    range_sigma=np.float32(0.5),
    size=np.array([11.0, 12, 13]),
    center=np.array([14.0, 15, 16]),
    position=np.array([17.0, 18, 19]),
    velocity=np.array([20.0, 21, 22]),
    is_moving=np.True_,
    age=23.0,
)
UNRANGED_TARGET = Target(1.0, 2.0, np.nan, 0.5, 3, None, None)


def test_csv_and_cloud_have_equal_values_after_released_fields():
    cells, (record,) = (
        dict(zip(CSV_COLUMNS, format_csv_cells(TARGET), strict=True)),
        targets_to_array([TARGET]),
    )
    assert CSV_COLUMNS[:8] == ("u", "v", "disparity", "x", "y", "z", "score", "id")
    assert record.dtype.names[:8] == ("x", "y", "z", "u", "v", "disparity", "score", "id")
    assert {name: float(cell) for name, cell in cells.items()} == {
        name: record[name] for name in record.dtype.names
    }
    expected = {"id": "16777217", "v_min": "8", "size_y": "12.0", "velocity_z": "22.0", "is_moving": "1"}
    assert cells.items() >= expected.items()


def test_json_has_every_field_of_target():
    content = json.loads(json.dumps(target_to_json(TARGET), allow_nan=False))
    assert content.keys() == {field.name for field in fields(Target)}
    assert (content["box"], content["center"], content["is_moving"]) == ([7, 8, 9, 10], [14, 15, 16], True)


def test_unknown_values_are_empty_null_or_nan():
    cells = dict(zip(CSV_COLUMNS, format_csv_cells(UNRANGED_TARGET), strict=True))
    content, (record,) = target_to_json(UNRANGED_TARGET), targets_to_array([UNRANGED_TARGET])
    assert [content[name] for name in ("disparity", "range_sigma", "size", "box")] == [None] * 4
    for name in ("disparity", "z", "range_sigma", "size_x", "u_min"):
        assert (cells[name], np.isnan(record[name])) == ("", True)

"""The keys and values of a calibration file, with typed access."""

from typing import Any

import numpy as np

from stereosal_ros.camera.calibration.camera_model import Matrix, flatten_to_tuple, is_rotation
from stereosal_ros.common.arrays import MAX_PIXELS
from stereosal_ros.errors import CalibrationError


class Section:
    """A mapping from a calibration file. Its getters raise CalibrationError with `name` and the key."""

    def __init__(self, name: str, values: dict[Any, Any]) -> None:
        self.name = name
        self.values = {str(key): value for key, value in values.items() if value is not None}

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def get_section(self, key: str) -> "Section":
        values = self._get_value(key)
        return Section(f"{self.name}, {key}", values if isinstance(values, dict) else {})

    def get_text(self, key: str, default: str) -> str:
        value = self.values.get(key, default)
        return value.strip().lower() if isinstance(value, str) else default

    def get_numbers(self, key: str, count: int | None = None) -> tuple[float, ...]:
        """Parse a number, a list, a list of rows, a matrix with `data`, or space-separated numbers."""
        value = self._get_value(key)
        if isinstance(value, dict):
            rows, columns, value = str(value.get("rows")), str(value.get("cols")), value.get("data")
            count = count or (int(rows) * int(columns) if rows.isdecimal() and columns.isdecimal() else None)
        try:
            numbers = flatten_to_tuple(value.split() if isinstance(value, str) else value)
        except (TypeError, ValueError, OverflowError):
            numbers = (np.nan,)
        if not np.isfinite(numbers).all():
            raise CalibrationError(f"{self.name}: {key} contains a value that is not a number")
        if count is not None and len(numbers) != count:
            raise CalibrationError(f"{self.name}: {key} needs {count} numbers, not {len(numbers)}")
        return numbers

    def get_number(self, key: str, default: float | None = None) -> float:
        return default if default is not None and key not in self else self.get_numbers(key, 1)[0]

    def get_image_size(self, *keys: str) -> tuple[int, int]:
        """Return (width, height) from one key with both numbers, or from a key for each."""
        width, height = (number for key in keys for number in self.get_numbers(key, 2 // len(keys)))
        if min(width, height) < 1 or width * height > MAX_PIXELS:
            raise CalibrationError(
                f"{self.name}: {' and '.join(keys)}={width:g}×{height:g} is not a valid image size"
            )
        return int(width), int(height)

    def get_pose(self, key: str) -> Matrix:
        pose = np.reshape(self.get_numbers(key, 16), (4, 4))
        if not is_rotation(pose[:3, :3]) or pose[3, 3] != 1:
            raise CalibrationError(f"{self.name}: {key} is not a rotation and a translation")
        return pose

    def _get_value(self, key: str) -> Any:
        if key not in self:
            raise CalibrationError(f"{self.name}: {key} is missing")
        return self.values[key]

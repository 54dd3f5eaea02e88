"""The geometry of a rectified stereo rig: pixels and disparities to rays and meters."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import CalibrationError

Side = Literal["left", "right"]


@dataclass(frozen=True)
class Calibration:
    """The calibration of a rectified stereo pair.

    Args:
        fx, fy: The focal lengths in pixels.
        cx, cy: The left view's principal point in pixels.
        baseline: The distance between the cameras in meters. Without it targets have rays but no points.
        cx_right: The right view's cx; by default the same as `cx`.

    Raises:
        CalibrationError: A value is not finite, or `fx`, `fy` or `baseline` is not positive.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float | None = None
    cx_right: float | None = None

    def __post_init__(self) -> None:
        if self.cx_right is None:
            object.__setattr__(self, "cx_right", self.cx)
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and not math.isfinite(value):
                raise CalibrationError(f"{field.name} must be finite, not {value}")
            if value is not None and value <= 0 and field.name in ("fx", "fy", "baseline"):
                raise CalibrationError(f"{field.name} must be positive, not {value}")

    @property
    def disparity_at_infinity(self) -> float:
        """cx − cx_right, in pixels."""
        assert self.cx_right is not None
        return self.cx - self.cx_right

    def compute_range(self, disparity: Any) -> Any:
        """Return z = fx·baseline/(disparity + cx_right − cx) in meters; NaN at or beyond infinity."""
        parallax = np.asarray(disparity) - self.disparity_at_infinity
        return self._focal_baseline / np.where(parallax > 0, parallax, np.nan)

    def compute_disparity(self, distance: Any) -> Any:
        """Return the disparity in pixels at z = `distance` meters. Both methods take numbers or arrays."""
        return self._focal_baseline / distance + self.disparity_at_infinity

    def compute_ray(self, u: float, v: float, side: Side = "left") -> NDArray[np.float64]:
        """Return the point at z = 1 that projects to pixel (u, v), in the optical frame (REP 103)."""
        cx = self.cx if side == "left" else self.cx - self.disparity_at_infinity
        return np.array([(u - cx) / self.fx, (v - self.cy) / self.fy, 1.0])

    @property
    def _focal_baseline(self) -> float:
        if self.baseline is None:
            raise CalibrationError("ranges need a baseline, and this calibration has none")
        return self.fx * self.baseline

"""The depth-contrast curve, P(fixated | depth contrast) up to a factor (Eq. 3), and its file format.

Depth contrast is in meters. It is positive where a region is nearer than its surround (convex).
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, ValidationError, model_validator

from stereosal_ros.errors import SettingsError

Curve = Callable[[NDArray[Any]], NDArray[Any]]

FORMAT_VERSION: Final = 1

#: The default curve is 1 at zero contrast and 2 at this contrast.
_DOUBLING_CONTRAST = 0.005
#: The concave branch starts at half the convex slope, and becomes logarithmic beyond this contrast.
_CONCAVE_KNEE = 0.01


def default_curve(contrast: NDArray[Any]) -> NDArray[Any]:
    """Approximate the paper's Figure 3, which gives no values: linear if convex, logarithmic if concave."""
    concave_term = 0.5 * _CONCAVE_KNEE * np.log1p(np.maximum(-contrast, 0) / _CONCAVE_KNEE)
    return 1 + (np.maximum(contrast, 0) + concave_term) / _DOUBLING_CONTRAST


class LearnedCurve(BaseModel):
    """A piecewise linear curve that is constant beyond its first and last knots."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1]
    #: The knots, in meters.
    contrast: list[float]
    #: The value at each knot.
    likelihood: list[NonNegativeFloat]
    #: Provenance: the data set and the settings of the fit.
    learned_from: dict[str, Any] = {}

    @model_validator(mode="after")
    def _validate_knots(self) -> "LearnedCurve":
        if len(self.contrast) != len(self.likelihood) or len(self.contrast) < 2:
            raise ValueError(
                "contrast and likelihood must have the same length of at least 2, "
                f"not {len(self.contrast)} and {len(self.likelihood)}"
            )
        if (np.diff(self.contrast) <= 0).any():
            raise ValueError("contrast must be strictly increasing")
        return self

    def __call__(self, contrast: NDArray[Any]) -> NDArray[Any]:
        return np.interp(contrast, self.contrast, self.likelihood)

    def save(self, path: Path) -> None:
        """Write the curve to `path` as JSON."""
        path.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_curve(path: str | None) -> Curve:
    """Read a curve.

    Args:
        path: A file from `stereosal fit`, or None for `default_curve`.

    Returns:
        A function from depth contrast in meters to the relative probability of a fixation.

    Raises:
        SettingsError: The file is unreadable or is not a valid curve.
    """
    if not path:
        return default_curve
    try:
        return LearnedCurve.model_validate_json(Path(path).expanduser().read_text("utf-8-sig", "replace"))
    except OSError as error:
        raise SettingsError(f"wang_curve: cannot read {path}: {error.strerror}") from None
    except ValidationError as error:
        first_error = error.errors()[0]
        reason = ": ".join([*map(str, first_error["loc"]), first_error["msg"].removeprefix("Value error, ")])
        raise SettingsError(
            f"wang_curve: {path} is not a curve file from `stereosal fit` ({reason})"
        ) from None

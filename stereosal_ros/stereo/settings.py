"""Settings of stereo matching."""

from pydantic import Field, model_validator

from stereosal_ros.common.settings import Settings
from stereosal_ros.geometry.calibration import Side

MAX_DISPARITY = 4096


class StereoSettings(Settings):
    reference: Side = Field("left", description="The view that maps and pixels belong to.")
    min_disparity: float | None = Field(
        None,
        ge=-MAX_DISPARITY,
        le=MAX_DISPARITY,
        description="Start of the search range, in pixels. Unset: 0, or the calibration's disparity at "
        "infinity if that is less.",
    )
    max_disparity: float | None = Field(
        None,
        ge=-MAX_DISPARITY,
        le=MAX_DISPARITY,
        description="End of the search range, in pixels. Unset: at least 20% of the width.",
    )

    @model_validator(mode="after")
    def _validate_search_range(self) -> "StereoSettings":
        if self.max_disparity is not None and self.max_disparity <= (self.min_disparity or 0):
            raise ValueError(
                f"max_disparity={self.max_disparity:g} must exceed min_disparity={self.min_disparity or 0:g}"
            )
        return self

"""Settings of the zero plane and of the choice of targets."""

from typing import Literal

from pydantic import Field, field_validator, model_validator

from stereosal_ros.common.settings import Settings
from stereosal_ros.io.masks import read_mask

#: The settings that need a calibration with a baseline.
METRIC_FILTERS = ("min_range", "max_range", "min_size", "max_size", "min_height", "max_height")
METRIC_SETTINGS = ("fixation_distance", *METRIC_FILTERS)


class AttentionSettings(Settings):
    zero_plane: Literal["scene", "target"] = Field(
        "scene",
        description="What the zero plane follows unless it is fixed: the scene's median disparity, or the "
        "target's.",
    )
    zero_disparity: float | None = Field(
        None, ge=-4096, le=4096, description="Fixes the zero plane at this disparity, in pixels."
    )
    zero_halfwidth: float | None = Field(
        None, ge=0, le=4096, description="Half the zero band's width, in pixels. Unset: set by the scene."
    )
    fixation_distance: float | None = Field(
        None, ge=1e-3, le=1e6, description="Fixes the zero plane in meters instead. Needs a calibration."
    )
    vergence_time: float = Field(
        0.3, ge=0, le=60, description="Time constant of the zero plane's movement, in seconds."
    )
    max_targets: int = Field(5, ge=1, le=32, description="The maximum number of targets to list.")
    switch_margin: float = Field(
        0.25,
        ge=0,
        le=10,
        description="An object replaces the target when its score is higher by this fraction.",
    )
    explore: bool = Field(False, description="Visit one object after another, by inhibition of return.")
    dwell_time: float = Field(1.0, ge=0.01, le=3600, description="Seconds on each object while exploring.")
    recovery_time: float | None = Field(
        None,
        ge=0.01,
        le=3600,
        description="Seconds until a visited object regains its full score. Unset: no object is visited "
        "again before the others.",
    )
    min_range: float | None = Field(
        None,
        ge=0,
        le=1e6,
        description="No target is nearer to the camera than this, in meters. Needs a calibration.",
    )
    max_range: float | None = Field(
        None,
        gt=0,
        le=1e6,
        description="No target is farther from the camera than this, in meters. Needs a calibration.",
    )
    min_score: float = Field(0.0, ge=0, le=1e6, description="No target has a lower score than this.")
    min_size: float | None = Field(
        None, ge=0, le=1e6, description="No target's largest extent is below this, in meters."
    )
    max_size: float | None = Field(
        None, gt=0, le=1e6, description="No target's largest extent is above this, in meters."
    )
    min_height: float | None = Field(
        None, ge=-1e6, le=1e6, description="No target's center is below this z of the supplied world frame."
    )
    max_height: float | None = Field(
        None, ge=-1e6, le=1e6, description="No target's center is above this z of the supplied world frame."
    )
    memory_time: float = Field(
        30.0, ge=0, le=3600, description="Seconds for which a static object is remembered out of view."
    )
    body_mask: str | None = Field(
        None,
        description="An image file that covers the view. No target lies where it is not black or, if its "
        "background is transparent, where it is opaque.",
    )
    bias_gain: float = Field(
        9.0, ge=0, le=1000, description="A top-down map multiplies saliency by 1 + this × its brightness."
    )
    bias_anchor: Literal["scene", "image"] = Field(
        "scene",
        description="What a top-down map stays on while the camera rotates. With image, a head that follows "
        "the target turns toward the bright side indefinitely.",
    )
    bias_timeout: float = Field(1.0, gt=0, le=1e6, description="Seconds for which a top-down map is applied.")

    @field_validator("body_mask")
    @classmethod
    def _validate_body_mask(cls, path: str | None) -> str | None:
        if path:
            read_mask(path)
        return path or None

    @model_validator(mode="after")
    def _validate_filters(self) -> "AttentionSettings":
        for quantity in ("range", "size", "height"):
            low, high = getattr(self, f"min_{quantity}"), getattr(self, f"max_{quantity}")
            if low is not None and high is not None and high <= low:
                raise ValueError(f"max_{quantity}={high:g} must be above min_{quantity}={low:g}")
        return self

"""Settings of the `wang` presets. The viewing geometry defaults to the paper's experiment (section IV-B)."""

from typing import Literal

from pydantic import Field

from stereosal_ros.saliency.settings import ModelSettings

DepthMapKind = Literal["saliency", "contrast", "depth"]
Combination = Literal["add", "multiply", "depth-only", "2d-only"]


class WangSettings(ModelSettings):
    wang_depth_map: DepthMapKind = Field(
        "saliency", description="The depth map to use: depth saliency, depth contrast or depth."
    )
    wang_combine: Combination = Field(
        "add", description="How the depth map and the 2D saliency map are combined."
    )
    wang_curve: str | None = Field(
        None,
        description="A depth-contrast curve file from `stereosal fit`. Unset: the default curve, which "
        "approximates the shape that the paper describes.",
    )
    wang_basis: str | None = Field(
        None,
        description="An ICA basis file for `wang-aim`, from `stereosal basis`. Unset: the default basis.",
    )
    wang_depth_scale: Literal["auto", "perceived", "metric"] = Field(
        "auto",
        description="Depth as perceived on a screen, or as the rig measures it. `auto` selects `metric` if "
        "there is a baseline or a depth image.",
    )
    wang_sigma: float | None = Field(
        None,
        gt=0,
        le=1000,
        description="σ of the difference of Gaussians, in pixels. Unset: 1/60 of the width, as in the paper.",
    )
    screen_width: float = Field(
        0.552, gt=0, le=50, description="Width of the image on the screen, in meters."
    )
    screen_distance: float = Field(
        0.93, gt=0, le=50, description="Distance from the viewer to the screen, in meters."
    )
    screen_disparity: float | None = Field(
        None,
        description="Disparity of the screen plane, in pixels. Unset: the center of the disparity range.",
    )
    eye_separation: float = Field(
        0.063, gt=0, le=0.2, description="Distance between the viewer's eyes, in meters."
    )

"""Settings that every saliency model reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.stereo.settings import StereoSettings


def _create_weight_field(group: str) -> Any:
    return Field(1.0, ge=0, le=100, description=f"Weight of the {group} conspicuity map; 0 disables it.")


class ModelSettings(StereoSettings):
    intensity_weight: float = _create_weight_field("intensity")
    color_weight: float = _create_weight_field("color")
    orientation_weight: float = _create_weight_field("orientation")
    depth_weight: float = _create_weight_field("depth")
    motion_weight: float = _create_weight_field("motion")
    incremental: bool = Field(
        False,
        description="Reuse work between frames: all of it while the views are unchanged, and the warped "
        "results of a key frame for up to 0.11 s while motion explains the change.",
    )
    change_threshold: float = Field(
        4.0,
        ge=0,
        le=255,
        description="A tile is recomputed when it differs from its cached content by more than noise "
        "of this RMS, in gray levels of 255. 0 recomputes every change, and warps nothing.",
    )
    threads: int = Field(2, ge=1, le=64, description="The maximum number of cores to use.")

    def get_group_weight(self, group: str) -> float:
        return getattr(self, f"{group}_weight")

    def sum_weighted_groups(self, groups: Mapping[str, FloatArray]) -> FloatArray:
        total = np.zeros(next(iter(groups.values())).shape, np.float32)
        for name, group in groups.items():
            weight = self.get_group_weight(name)
            total += group if weight == 1 else np.float32(weight) * group
        return total

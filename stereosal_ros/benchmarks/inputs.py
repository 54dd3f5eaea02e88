"""Finds and loads the stereo pairs and recordings that the benchmarks run on."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ImageError, MissingExtraError
from stereosal_ros.features.views import ViewValidator
from stereosal_ros.io.images import read_image, to_uint8
from stereosal_ros.sample_data.motorcycle import load_motorcycle
from stereosal_ros.sample_data.synthetic import Views, create_discs_on_slope

#: Middlebury's third-size scenes store full-size disparities.
_MIDDLEBURY_DISPARITY_SCALE = 3
_MAX_TIMING_SCENE_COUNT = 3


@dataclass(frozen=True)
class StereoScene:
    """One rectified pair."""

    name: str
    views: Views
    #: Of the left view; NaN where unknown.
    true_disparity: FloatArray | None = None


def load_scenes(
    data_directory: Path | None = None, image_paths: tuple[Path, Path] | None = None
) -> list[StereoScene]:
    """Return the pair at `image_paths`, or else the Middlebury scenes, or else one built-in scene."""
    if image_paths:
        return [StereoScene(image_paths[0].name, read_stereo_views(*image_paths))]
    if data_directory and (middlebury_directory := data_directory / "middlebury").is_dir():
        if not (left_paths := sorted(middlebury_directory.glob("*/view1.png"))):
            raise ImageError(f"{middlebury_directory} contains no SCENE/view1.png")
        return [_read_middlebury_scene(path.parent) for path in left_paths]
    try:
        left, right, disparity, _ = load_motorcycle()
    except MissingExtraError:
        return [StereoScene("a synthetic scene", *create_discs_on_slope())]
    return [StereoScene("the motorcycle", (left, right), np.where(np.isfinite(disparity), disparity, np.nan))]


def select_timing_scenes(scenes: list[StereoScene]) -> list[StereoScene]:
    """Return a few evenly spaced scenes, so that a clip of them has few scene cuts."""
    return scenes[:: math.ceil(len(scenes) / _MAX_TIMING_SCENE_COUNT)]


def describe_scenes(scenes: list[StereoScene]) -> str:
    """Return a line that names the scenes."""
    return f"Images: {', '.join(scene.name for scene in scenes)}"


def _read_middlebury_scene(directory: Path) -> StereoScene:
    views = read_stereo_views(directory / "view1.png", directory / "view5.png")
    scaled_disparity = read_image(directory / "disp1.png")
    if scaled_disparity.shape != views[0].shape[:2]:
        raise ImageError(f"{directory / 'disp1.png'} must be a gray image of the same size as view1.png")
    disparity = np.where(scaled_disparity > 0, scaled_disparity / _MIDDLEBURY_DISPARITY_SCALE, np.nan)
    return StereoScene(directory.name, views, disparity.astype(np.float32))


def read_stereo_views(left_path: Path, right_path: Path) -> Views:
    left, right = read_image(left_path), read_image(right_path)
    # Validate now, because resizing would hide a size mismatch.
    ViewValidator().create_views(left, right, None, "left", None)
    return to_uint8(left), to_uint8(right)

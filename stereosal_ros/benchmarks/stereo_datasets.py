"""Loads the public stereo data sets that have true disparities of the unoccluded pixels."""

from pathlib import Path

import numpy as np

from stereosal_ros.benchmarks.inputs import StereoScene, read_stereo_views
from stereosal_ros.io.images import read_image

_KITTI_DISPARITY_SCALE = 256
_MIDDLEBURY_UNOCCLUDED = 255


def load_kitti_scenes(directory: Path) -> list[StereoScene]:
    """Load KITTI 2015's image_2, image_3 and disp_noc_0."""
    scenes = []
    for path in sorted(directory.glob("disp_noc_0/*.png")):
        views = read_stereo_views(directory / "image_2" / path.name, directory / "image_3" / path.name)
        disparity = read_image(path) / np.float32(_KITTI_DISPARITY_SCALE)
        scenes.append(StereoScene(path.stem, views, np.where(disparity > 0, disparity, np.float32(np.nan))))
    return scenes


def load_middlebury_2014_scenes(directory: Path) -> list[StereoScene]:
    """Load each subdirectory with im0.png, im1.png, disp0GT.pfm and mask0nocc.png."""
    scenes = []
    for path in sorted(directory.glob("*/disp0GT.pfm")):
        views = read_stereo_views(path.with_name("im0.png"), path.with_name("im1.png"))
        is_unoccluded = read_image(path.with_name("mask0nocc.png")) == _MIDDLEBURY_UNOCCLUDED
        scenes.append(
            StereoScene(
                path.parent.name, views, np.where(is_unoccluded, read_image(path), np.float32(np.nan))
            )
        )
    return scenes

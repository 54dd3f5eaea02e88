"""Writes disc stimuli, and optionally simulated fixations, as a data set."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import yaml

from stereosal_ros.common.arrays import Shape
from stereosal_ros.io.images import write_image
from stereosal_ros.io.output_directory import OutputLayout, open_output_directory
from stereosal_ros.saliency.wang.curve import load_curve
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.training.depth_curve.disc_stimuli import (
    compute_plane_disparities,
    create_disc_scene,
    simulate_gaze,
)

#: Per scene, which the paper displayed for three seconds.
_FIXATIONS_PER_OBSERVER = 10
_VIEWING_GEOMETRY_SETTINGS = {"screen_width", "screen_distance", "eye_separation"}
_TIFF_COMPRESSION_DEFLATE = 8
_LAYOUT = OutputLayout(("left", "right", "disparity", "dataset.yaml", "fixations.csv"))


def write_disc_dataset(
    output_directory: Path,
    scene_count: int,
    shape: Shape,
    observer_count: int,
    settings: WangSettings,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Write a data set that `read_dataset` can read once it has fixations.

    Args:
        output_directory: A directory with no other files.
        scene_count: The number of stereo pairs.
        shape: Their (height, width) in pixels.
        observer_count: The number of simulated observers. With 0, no `fixations.csv` is written.
        settings: The viewing geometry, and the `wang_curve` from which fixations are sampled.
        seed: Seeds the scenes and the fixations.
        overwrite: Replace an earlier data set, unless a file was added to it or edited.

    Raises:
        OutputError: `output_directory` has other files, needs `overwrite`, or is locked.
        SettingsError: The curve or the viewing geometry is invalid.
    """
    with open_output_directory(output_directory, _LAYOUT, overwrite=overwrite) as directory:
        # Other stimuli would invalidate the gaze that was recorded on the present ones.
        directory.check_no_other_files()
        directory.check_writable(_LAYOUT.names)
        with directory.stage_files() as staging_directory:
            _write_files(staging_directory, scene_count, shape, observer_count, settings, seed)


def _write_files(
    output_directory: Path,
    scene_count: int,
    shape: Shape,
    observer_count: int,
    settings: WangSettings,
    seed: int,
) -> None:
    curve = load_curve(settings.wang_curve)

    def write_scene(index: int) -> list[tuple[str, str, int, int]]:
        """Write one scene's images, and return its rows of `fixations.csv`."""
        rng = np.random.default_rng((seed, index))
        scene, name = create_disc_scene(shape, settings, rng), f"{index:04}"
        for subdirectory in ("left", "right", "disparity"):
            (output_directory / subdirectory).mkdir(parents=True, exist_ok=True)
        write_image(output_directory / "left" / f"{name}.png", scene.left)
        write_image(output_directory / "right" / f"{name}.png", scene.right)
        # Disparities behind the screen are negative, which requires a float format.
        _, tiff = cv2.imencode(
            ".tif", scene.disparity, (cv2.IMWRITE_TIFF_COMPRESSION, _TIFF_COMPRESSION_DEFLATE)
        )
        (output_directory / "disparity" / f"{name}.tif").write_bytes(tiff.data)
        if not observer_count:
            return []
        fixation_count = observer_count * _FIXATIONS_PER_OBSERVER
        rows, columns = simulate_gaze(scene.disparity, curve, settings, fixation_count, rng)
        return [
            (f"{name}.png", f"simulated-{fixation_index // _FIXATIONS_PER_OBSERVER + 1}", x, y)
            for fixation_index, (x, y) in enumerate(zip(columns.tolist(), rows.tolist(), strict=True))
        ]

    with ThreadPoolExecutor(settings.threads) as executor:
        fixations = [row for rows in executor.map(write_scene, range(scene_count)) for row in rows]
    (output_directory / "dataset.yaml").write_text(_format_metadata(shape[1], settings), encoding="utf-8")
    if observer_count:
        with (output_directory / "fixations.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("image", "observer", "x", "y"), *fixations])


def _format_metadata(width: int, settings: WangSettings) -> str:
    pixels_per_degree = np.radians(1) * settings.screen_distance * width / settings.screen_width
    plane_disparities = compute_plane_disparities(width, settings)
    metadata = {
        "format_version": 1,
        "pixels_per_degree": round(float(pixels_per_degree), 1),
        "settings": {
            **settings.model_dump(include=_VIEWING_GEOMETRY_SETTINGS),
            "screen_disparity": 0,
            "min_disparity": int(plane_disparities[0]),
            "max_disparity": int(plane_disparities[-1]),
        },
    }
    return yaml.safe_dump(metadata, sort_keys=False)

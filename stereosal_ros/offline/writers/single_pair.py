"""The output files of `stereosal image`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros import __version__
from stereosal_ros.common.file_names import TARGETS_FILE
from stereosal_ros.io.images import to_uint8, write_image
from stereosal_ros.io.output_directory import OutputLayout
from stereosal_ros.offline.metadata import settings_to_json
from stereosal_ros.offline.single_pair import SinglePairResult
from stereosal_ros.offline.writers.maps import MAP_NAMES, encode_map, get_map_suffix
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.target_fields import target_to_json
from stereosal_ros.visualization.figure import write_figure
from stereosal_ros.visualization.overlay import draw_result

FORMAT_VERSION = 1
FIGURE_FILE, OVERLAY_FILE = "figure.png", "overlay.png"
_FILE_NAMES = (
    *(FIGURE_FILE, OVERLAY_FILE, TARGETS_FILE),
    *dict.fromkeys(name + get_map_suffix(name, enc) for name in MAP_NAMES for enc in ("mono8", "32FC1")),
)
#: A directory without a manifest predates the object maps, so files with their names are the user's.
SINGLE_PAIR_LAYOUT = OutputLayout(
    _FILE_NAMES, marker_name=TARGETS_FILE, file_pattern=r"(?!labels|object_saliency).*"
)


def write_result(directory: Path, pair_result: SinglePairResult) -> None:
    """Write the figure, the overlay, the maps and targets.json into the existing `directory`."""
    output, result = pair_result.output, pair_result.output.result
    maps = {name: values for name in MAP_NAMES if (values := getattr(result, name)) is not None}
    for name in MAP_NAMES:
        if encoded := encode_map(output, name):
            suffix, content = encoded
            (directory / (name + suffix)).write_bytes(content)
    overlay = draw_result(output.image, result)
    write_image(directory / OVERLAY_FILE, overlay)
    # The overlay shows the labels as outlines.
    map_panels = {name.replace("_", " "): values for name, values in maps.items() if name != "labels"}
    panels = {
        **_create_view_panels(output),
        "targets": overlay,
        **map_panels,
        **_create_group_panels(result.groups),
    }
    write_figure(directory / FIGURE_FILE, panels)
    text = json.dumps(_result_to_json(pair_result), indent=2, allow_nan=False)
    (directory / TARGETS_FILE).write_text(text + "\n", "utf-8")


def _create_view_panels(output: PipelineOutput) -> dict[str, NDArray[Any]]:
    left, other = output.views
    panels = {"left view": to_uint8(left)}
    if other is not None and not output.settings.has_range_image:
        panels["right view"] = to_uint8(other)
    return panels


def _create_group_panels(groups: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Return the conspicuity maps on a common scale. A single pair has no motion."""
    maximum = max(float(group.max()) for group in groups.values()) or 1
    return {
        f"{name} group": np.clip(group / maximum, 0, 1) for name, group in groups.items() if name != "motion"
    }


def _result_to_json(pair_result: SinglePairResult) -> dict[str, Any]:
    output, result = pair_result.output, pair_result.output.result
    targets = [target_to_json(target) for target in output.targets]
    return {
        "format_version": FORMAT_VERSION,
        "target": targets[0] if targets else None,
        "targets": targets,
        "zero_disparity": result.zero_disparity,
        "zero_halfwidth": result.zero_halfwidth,
        "problem": pair_result.problem,
        "height": result.shape[0],
        "width": result.shape[1],
        "inputs": {role: str(path) for role, path in pair_result.files.paths.items()},
        "scale": pair_result.files.scale,
        "calibration": asdict(output.calibration) if output.calibration else None,
        "settings": settings_to_json(output.config, output.settings),
        "stereosal_ros": __version__,
    }

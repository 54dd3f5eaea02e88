"""KITTI sequences through the pipeline, and their ground truth."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.config import Config
from stereosal_ros.pipeline.pipeline import Pipeline
from stereosal_ros.recordings.source import open_source
from stereosal_ros.result import Result

#: u_min, v_min, u_max and v_max.
Box = tuple[float, float, float, float]

#: A target has found a labeled object from this IoU of their boxes.
MIN_BOX_IOU = 0.4
_MAX_DISTANCE = 20.0


class StreetLabel(NamedTuple):
    track_id: int
    box: Box


def iter_results(directory: Path, config: Config) -> Iterator[Result]:
    """Yield the result of each frame of a recording, as replay computes it."""
    pipeline = Pipeline(config)
    with open_source(directory) as source:
        for frame in source.iter_stereo_frames():
            yield pipeline.process(frame).result


def read_street_labels(directory: Path) -> dict[int, list[StreetLabel]]:
    """Return, by frame index, the pedestrians and cyclists within 20 m that are not truncated or occluded."""
    labels = defaultdict(list)
    for line in (directory / "labels.txt").read_text("utf-8").splitlines():
        index, track_id, kind, truncation, occlusion, _, left, top, right, bottom, *rest = line.split()
        _, _, _, _, _, z, _ = map(float, rest)
        if kind in ("Pedestrian", "Cyclist") and truncation == occlusion == "0" and z <= _MAX_DISTANCE:
            box = float(left), float(top), float(right), float(bottom)
            labels[int(index)].append(StreetLabel(int(track_id), box))
    return labels


def read_true_poses(directory: Path) -> NDArray[np.float64]:
    """Return N×4×4 camera poses."""
    rows = np.loadtxt(directory / "poses.txt").reshape(-1, 3, 4)
    return np.concatenate([rows, np.broadcast_to([[0, 0, 0, 1]], (len(rows), 1, 4))], axis=1)


def compute_box_iou(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    intersection = max(width, 0) * max(height, 0)
    total = sum((right - left) * (bottom - top) for left, top, right, bottom in (first, second))
    return intersection / (total - intersection)

"""Joins the parts of an upright object, such as a person's head, torso and legs."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.segmentation.grid import NEIGHBOR_OFFSETS, Labels
from stereosal_ros.objects.segmentation.runs import (
    Boxes,
    encode_runs,
    measure_regions,
    relabel_runs,
    sum_runs,
)

#: In meters: the least height of the whole, its greatest width, and the greatest z between two parts.
_MIN_HEIGHT, _MAX_WIDTH, _MAX_Z_DISTANCE = 0.7, 1.2, 0.4
#: In cells: the greatest vertical gap between two parts.
_MAX_GAP = 1
#: The fraction of the narrower box's columns that lie in the other box, widened by one cell.
_MIN_OVERLAP = 0.7


@kernel
def join_parts(labels: Labels, count: int, parallax: FloatArray, camera: Pinhole) -> Boxes:
    """Give one label to regions above each other at one depth, in place. Returns the new regions' boxes."""
    runs = encode_runs(labels)
    (areas, boxes), sums = measure_regions(runs, count), sum_runs(runs, parallax, count)
    new_labels, ranges = np.zeros(count, np.int32), np.empty(count, np.float32)
    for label in range(1, count):
        z = camera.focal_baseline * areas[label] / sums[label]
        new_labels[label], ranges[label] = label, z
        for other in range(1, label):
            if new_labels[other] != other or abs(ranges[other] - z) > _MAX_Z_DISTANCE:
                continue
            first, second = boxes[other], boxes[label]
            left, right, bottom = min(first[0], second[0]), max(first[2], second[2]), max(first[3], second[3])
            top, overlap = min(first[1], second[1]), min(first[2], second[2]) - max(first[0], second[0]) + 1
            if (
                max(first[1], second[1]) - min(first[3], second[3]) <= _MAX_GAP
                and overlap >= _MIN_OVERLAP * min(first[2] - first[0], second[2] - second[0])
                and (right - left) * z / camera.fx < _MAX_WIDTH
                and (bottom - top) * z / camera.fy > _MIN_HEIGHT
                and _is_adjacent(labels, new_labels, label, other, first, second)
            ):
                first[0], first[1], first[2], first[3] = left, top, right, bottom
                areas[other] += areas[label]
                sums[other] += sums[label]
                ranges[other] = camera.focal_baseline * areas[other] / sums[other]
                new_labels[label], second[2], second[3] = other, second[0], second[1]
                break
    relabel_runs(runs, new_labels, labels)
    return boxes


@kernel
def _is_adjacent(
    labels: Labels,
    new_labels: Labels,
    label: int,
    other: int,
    other_box: NDArray[np.int64],
    box: NDArray[np.int64],
) -> bool:
    """Whether a cell of `label` is beside, above or below one whose new label is `other`."""
    (rows, columns), reach = labels.shape, _MAX_GAP + 1
    for y in range(max(box[1], other_box[1] - reach), min(box[3], other_box[3] + reach)):
        for x in range(max(box[0], other_box[0] - 1), min(box[2], other_box[2] + 1)):
            if labels[y, x] != label:
                continue
            for dy, dx in NEIGHBOR_OFFSETS:
                row, column = min(max(y + reach * dy, 0), rows - 1), min(max(x + dx, 0), columns - 1)
                if new_labels[labels[row, column]] == other:
                    return True
    return False

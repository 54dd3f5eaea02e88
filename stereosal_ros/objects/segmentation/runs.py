"""Run-length encoded labels. A run fits in one vector, so that a sum over regions needs no inner loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import find_nonzero
from stereosal_ros.kernels.simd import LANES, iota, load, reduce_sum, where
from stereosal_ros.objects.segmentation.grid import Labels

#: N×4, in raster order: the label, the row, the first column, and the column after the last.
Runs = NDArray[np.uint32]
#: N×4, by label: left, top, right and bottom in cells. The last two are exclusive.
Boxes = NDArray[np.int64]


@kernel
def encode_runs(labels: Labels) -> Runs:
    """Return the runs of every label but 0."""
    (rows, columns), cells = labels.shape, labels.ravel()
    is_last, following = np.empty(len(cells), np.uint8), cells[1:]
    for cell in range(len(following)):
        is_last[cell] = cells[cell] != following[cell]
    for y in range(rows):
        for x in range(columns - 1, -1, -LANES):
            is_last[y * columns + x] = 1
    last_cells = find_nonzero(is_last)
    runs, count, y, left = np.empty((len(last_cells), 4), np.uint32), np.uint32(0), 0, 0
    for cell in last_cells:
        right = cell + 1 - y * columns
        runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = cells[cell], y, left, right
        count = np.uint32(count + (cells[cell] != 0))
        y, left = y + (right == columns), right * (right != columns)
    return runs[:count]


@kernel
def locate_run(runs: Runs, index: int, columns: int) -> tuple[int, int, int, Any]:
    """Return a run's label, the y and x of a vector that contains it, and the mask of its lanes."""
    left = runs[index, 2]
    x = min(int(np.int64(left)), columns - LANES)
    lanes = iota() + x
    return runs[index, 0], runs[index, 1], x, (lanes >= left) & (lanes < runs[index, 3])


@kernel
def measure_regions(runs: Runs, count: int) -> tuple[NDArray[np.int32], Boxes]:
    """Return the areas and the boxes of `count` labels. An unused label has an empty box."""
    areas, boxes = np.zeros(count, np.int32), np.zeros((count, 4), np.int64)
    for index in range(len(runs)):
        label, y, left, right = runs[index, 0], runs[index, 1], runs[index, 2], runs[index, 3]
        if not areas[label]:
            boxes[label, 0], boxes[label, 1] = left, y
        boxes[label, 0], boxes[label, 2] = min(boxes[label, 0], left), max(boxes[label, 2], right)
        boxes[label, 3] = y + 1
        areas[label] += right - left
    return areas, boxes


@kernel
def sum_runs(runs: Runs, image: FloatArray, count: int) -> FloatArray:
    """Return the sums of the h×w `image` for `count` labels."""
    sums = np.zeros(count, np.float32)
    for index in range(len(runs)):
        label, y, x, is_inside = locate_run(runs, index, image.shape[1])
        sums[label] += reduce_sum(where(is_inside, load(image, (y, x)), 0))
    return sums


@kernel
def relabel_runs(runs: Runs, new_labels: NDArray[np.int32], labels: Labels) -> None:
    """Write `new_labels[label]` over each run in `labels`."""
    for index in range(len(runs)):
        if new_labels[runs[index, 0]] != runs[index, 0]:
            for x in range(runs[index, 2], runs[index, 3]):
                labels[runs[index, 1], x] = new_labels[runs[index, 0]]

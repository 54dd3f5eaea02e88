"""Lists of cells: the queue of a breadth-first flood fill, and a new region from such a list."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.objects.segmentation.grid import NEIGHBOR_OFFSETS, Labels

#: N×2: rows and columns.
Cells = NDArray[np.int32]


@kernel
def start_flood_fill(shape: tuple[int, int], y: int, x: int) -> tuple[Cells, ByteMask]:
    """Return a queue that holds the cell (y, x), and the mask of the cells that were queued."""
    queue, is_queued = np.empty((shape[0] * shape[1] + 1, 2), np.int32), np.zeros(shape, np.uint8)
    queue[0, 0], queue[0, 1], is_queued[y, x] = y, x, 1
    return queue, is_queued


@kernel
def enqueue_neighbors(queue: Cells, end: int, is_queued: ByteMask, y: int, x: int) -> int:
    """Append the cell's new neighbors at index `end`, and return the queue's new end."""
    for dy, dx in NEIGHBOR_OFFSETS:
        row = np.uint32(min(max(y + dy, 0), is_queued.shape[0] - 1))
        column = np.uint32(min(max(x + dx, 0), is_queued.shape[1] - 1))
        queue[np.uint32(end), 0], queue[np.uint32(end), 1] = row, column
        end, is_queued[row, column] = end + (is_queued[row, column] == 0), 1
    return end


@kernel
def get_cell(cells: Cells, index: int) -> tuple[int, int]:
    return int(np.int64(cells[index, 0])), int(np.int64(cells[index, 1]))


@kernel
def relabel_cells(
    labels: Labels, objectness: FloatArray, cells: Cells, label: int, min_fraction: float
) -> bool:
    """Give `label` to the `cells` of regions with less objectness, if they are `min_fraction` of all.

    A region that loses half of its cells was the same object, and its objectness is set to 0.
    """
    lost_counts, free_count = np.zeros(len(objectness), np.int32), 0
    for index in range(len(cells)):
        owner = labels[cells[index, 0], cells[index, 1]]
        is_free = objectness[owner] < objectness[label]
        lost_counts[owner] += is_free
        free_count += is_free
    if free_count < min_fraction * len(cells):
        return False
    for index in range(len(cells)):
        if lost_counts[labels[cells[index, 0], cells[index, 1]]]:
            labels[cells[index, 0], cells[index, 1]] = label
    all_cells = labels.ravel()
    for owner in range(1, len(objectness)):
        remaining_count = np.int32(0)
        for cell in range(len(all_cells) if lost_counts[owner] else 0):
            remaining_count = np.int32(remaining_count + (all_cells[cell] == np.int32(owner)))
        if 0 < lost_counts[owner] >= remaining_count:
            objectness[owner] = 0
    return True

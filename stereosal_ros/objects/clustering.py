"""Groups the peaks that lie on one object. Positions are in input pixels."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.peaks import Peaks
from stereosal_ros.objects.segmentation.grid import locate_cell

#: A peak's region is the connected area above this fraction of its height.
_PEAK_REGION_THRESHOLD = 0.75
#: In view diagonals: peaks this close are always merged.
_MERGE_DISTANCE = 0.05


@kernel
def cluster_peaks(priority: FloatArray, peaks: Peaks, shape: Shape) -> NDArray[np.int64]:
    """For each of the peaks, which are sorted best first, return the index of the best on its object."""
    labels = np.full(priority.shape, -1, np.int32)
    cells = np.empty((priority.size, 2), np.int32)
    cluster_indices = np.arange(len(peaks.u))
    for peak in range(len(peaks.u)):
        u, v = peaks.u[peak], peaks.v[peak]
        adjacent_label = _flood_fill(
            priority,
            locate_cell(u, v, shape, priority.shape),
            _PEAK_REGION_THRESHOLD * peaks.score[peak],
            labels,
            peak,
            cells,
        )
        for other in range(peak if adjacent_label < 0 else 0):
            distance = math.hypot(peaks.u[other] - u, peaks.v[other] - v)
            if (
                adjacent_label < 0
                and other == cluster_indices[other]
                and distance < _MERGE_DISTANCE * math.hypot(shape[0], shape[1])
            ):
                adjacent_label = other
        if adjacent_label >= 0:
            cluster_indices[peak] = cluster_indices[adjacent_label]
    return cluster_indices


@kernel
def _flood_fill(
    image: FloatArray,
    start: tuple[int, int],
    level: float,
    labels: NDArray[np.int32],
    label: int,
    cells: NDArray[np.int32],
) -> int:
    """Label the unlabeled cells above `level` that connect to `start`.

    Returns the lowest other label that is adjacent to them above `level`, or −1.
    """
    if labels[start] >= 0:
        return int(labels[start])
    cells[0], labels[start] = start, label
    cursor, count, adjacent_label = 0, 1, label
    while cursor < count:
        for dy, dx in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            y, x = cells[cursor, 0] + dy, cells[cursor, 1] + dx
            if not (0 <= y < image.shape[0] and 0 <= x < image.shape[1] and image[y, x] >= level):
                continue
            if labels[y, x] >= 0:
                adjacent_label = min(adjacent_label, labels[y, x])
            else:
                cells[count, 0], cells[count, 1], labels[y, x] = y, x, label
                count += 1
        cursor += 1
    return adjacent_label if adjacent_label < label else -1

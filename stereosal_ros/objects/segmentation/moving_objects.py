"""Segments a moving object as the convex hull of its moving edges."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.segmentation.cell_lists import (
    Cells,
    enqueue_neighbors,
    get_cell,
    relabel_cells,
    start_flood_fill,
)
from stereosal_ros.objects.segmentation.grid import Segmentation

#: An object's edges lie in the connected area that has this fraction of its peak's motion conspicuity.
_MOTION_LEVEL = 0.4
_MIN_EDGE_STRENGTH = 0.2
#: A hull that overlaps known objects by more than the rest of this fraction is their motion or their shadow.
_MIN_FREE_FRACTION = 0.95
#: A region is the moving object itself if it and the hull each cover this fraction of the other.
_MIN_REGION_COVERAGE, _MIN_HULL_COVERAGE = 0.5, 0.4


@kernel
def add_moving_object(
    segmentation: Segmentation, motion: FloatArray, edges: FloatArray, y: int, x: int, label: int
) -> None:
    """Give `label` to the object at the peak (y, x) of `motion`, in place of regions with less objectness."""
    (labels, objectness), overlap, area = segmentation, 0, 0
    region = labels[y, x]
    if objectness[region] >= objectness[label]:
        return
    hull = _fill_convex_hull(_find_edge_extents(motion, edges, y, x), labels.size)
    for index in range(len(hull)):
        overlap += labels[hull[index, 0], hull[index, 1]] == region
    cells = labels.ravel()
    for cell in range(len(cells)):
        area += cells[cell] == region
    if overlap > max(_MIN_REGION_COVERAGE * area, _MIN_HULL_COVERAGE * len(hull)):
        for cell in range(len(cells)):
            cells[cell] = label if cells[cell] == region else cells[cell]
    else:
        relabel_cells(labels, objectness, hull, label, _MIN_FREE_FRACTION)


@kernel
def _find_edge_extents(
    motion: FloatArray, edges: FloatArray, peak_y: int, peak_x: int
) -> NDArray[np.float64]:
    """Return 2×h: the highest −x and x of the peak's moving edges in each row, or −∞."""
    extents, level = np.empty((2, len(motion))), _MOTION_LEVEL * motion[peak_y, peak_x]
    for y in range(len(motion)):
        extents[0, y] = extents[1, y] = -np.inf
    (queue, is_queued), cursor, end = start_flood_fill(motion.shape, peak_y, peak_x), 0, 1
    while cursor < end:
        (y, x), cursor = get_cell(queue, cursor), cursor + 1
        if motion[y, x] >= level:
            end = enqueue_neighbors(queue, end, is_queued, y, x)
            if edges[y, x] > _MIN_EDGE_STRENGTH:
                extents[0, y], extents[1, y] = max(extents[0, y], -x), max(extents[1, y], x)
    return extents


@kernel
def _fill_convex_hull(extents: NDArray[np.float64], capacity: int) -> Cells:
    """Return the cells of the convex hull of `_find_edge_extents`, which it overwrites."""
    for side in range(2):
        _raise_to_upper_hull(extents[side])
    cells, count = np.empty((capacity, 2), np.int32), 0
    for y in range(extents.shape[1]):
        if extents[1, y] >= 0:
            for x in range(int(0.5 - extents[0, y]), int(extents[1, y] + 0.5) + 1):
                cells[count, 0], cells[count, 1], count = y, x, count + 1
    return cells[:count]


@kernel
def _raise_to_upper_hull(values: NDArray[np.float64]) -> None:
    """Replace `values` by their least concave majorant, with Andrew's monotone chain. −∞ is no point."""
    vertices, count = np.empty(len(values), np.int64), 0
    for index in range(len(values)):
        if values[index] > -np.inf:
            while count > 1:
                first, second = vertices[count - 2], vertices[count - 1]
                if (values[second] - values[first]) * (index - first) > (values[index] - values[first]) * (
                    second - first
                ):
                    break
                count -= 1
            vertices[count], count = index, count + 1
    for vertex in range(1, count):
        first, second = vertices[vertex - 1], vertices[vertex]
        for index in range(first + 1, second):
            values[index] = values[first] + (values[second] - values[first]) * (index - first) / (
                second - first
            )

"""Corrects a segmentation with the tracker's predictions of moving objects.

A walker's legs often become a separate region, and two walkers side by side often become one.
"""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.kernels.simd import LANES, absolute, iota, load, store, where
from stereosal_ros.objects.detection import Record, Records
from stereosal_ros.objects.segmentation.grid import Labels, Segmentation, copy_segmentation
from stereosal_ros.objects.segmentation.runs import Boxes, encode_runs, measure_regions

#: Masks index movers from 1, in one byte.
_MAX_MOVER_COUNT = 255
#: A cell can belong to a mover within this multiple of its predicted box, and this many meters of its range.
_BOX_MARGIN, _RANGE_TOLERANCE = 1.3, 0.7
#: The limits of that tolerance, as fractions of the parallax.
_MIN_PARALLAX_TOLERANCE, _MAX_PARALLAX_TOLERANCE = 0.08, 0.2
#: A region is regrouped if this fraction of it can belong to movers.
_MIN_COVERED_FRACTION = 0.7
#: A mover without a region of its own is split from another's if it gets this fraction of its box.
_MIN_SPLIT_FRACTION = 0.2
#: A second region in a mover's box stays separate if it is this high and this wide relative to the first.
_NEIGHBOR_HEIGHT, _NEIGHBOR_WIDTH = 0.7, 0.5


@kernel
def regroup_regions(
    segmentation: Segmentation,
    movers: Records,
    disparity: FloatArray,
    camera: Pinhole,
    shape: Shape,
) -> Segmentation:
    """Return a copy in which each of `movers`, IMAGE_STATE records in a view of `shape`, is one region."""
    labels, region_count, movers = (
        segmentation.labels,
        len(segmentation.objectness),
        movers[:_MAX_MOVER_COUNT],
    )
    owners, runs = _find_nearest_movers(disparity, camera, movers, shape), encode_runs(labels)
    areas, boxes = measure_regions(runs, region_count)
    counts = _count_mover_cells(labels, region_count, owners, movers, shape)
    new_labels = _assign_labels(counts, areas, boxes, movers, labels.size / (shape[0] * shape[1]))
    result = copy_segmentation(segmentation, len(movers))
    for label in range(1, region_count):
        for new_label in new_labels[label]:
            result.objectness[new_label] = max(result.objectness[new_label], segmentation.objectness[label])
    for index in range(len(runs)):
        label, y = runs[index, 0], runs[index, 1]
        if new_labels[label, 0] != label:
            for x in range(runs[index, 2], runs[index, 3]):
                result.labels[y, x] = new_labels[label, owners[y, x]]
    return result


@kernel
def _locate_mover(
    mover: Record, grid_shape: Shape, shape: Shape
) -> tuple[tuple[float, ...], tuple[int, int, int, int]]:
    """Return the mover's enlarged box in cells: as center and radii, and as left, top, right and bottom."""
    rows, columns = grid_shape
    x, y = (mover.u + 0.5) * columns / shape[1] - 0.5, (mover.v + 0.5) * rows / shape[0] - 0.5
    radius_x = _BOX_MARGIN * mover.width / 2 * columns / shape[1] + 1
    radius_y = _BOX_MARGIN * mover.height / 2 * rows / shape[0] + 1
    left, right = max(int(x - radius_x) + 1, 0), min(int(x + radius_x) + 1, columns)
    top, bottom = max(int(y - radius_y) + 1, 0), min(int(y + radius_y) + 1, rows)
    return (x, y, radius_x, radius_y), (left, top, right, bottom)


@kernel
def _find_nearest_movers(disparity: FloatArray, camera: Pinhole, movers: Records, shape: Shape) -> ByteMask:
    """Return for each cell 1 + the index of the mover that it fits best, or 0."""
    owners, costs = np.zeros(disparity.shape, np.uint8), np.empty(disparity.shape, np.float32)
    for index in range(len(movers)):
        (x0, y0, radius_x, radius_y), (left, top, right, bottom) = _locate_mover(
            movers[index], disparity.shape, shape
        )
        parallax = movers[index].parallax
        tolerance = _RANGE_TOLERANCE * parallax / camera.focal_baseline
        tolerance = min(max(tolerance, _MIN_PARALLAX_TOLERANCE), _MAX_PARALLAX_TOLERANCE)
        for y in range(top, bottom):
            for start in range(left, right, LANES):
                x = min(start, disparity.shape[1] - LANES)
                xs, owner = iota() + x, load(owners, (y, x))
                depth_error = load(disparity, (y, x)) - (camera.disparity_at_infinity + parallax)
                depth_error, dx = (
                    depth_error * (1 / (parallax * tolerance)),
                    (xs - x0) * (1 / radius_x),
                )
                cost = dx * dx + depth_error * depth_error + ((y - y0) / radius_y) ** 4
                is_better = (owner == 0) | (cost < load(costs, (y, x)))
                is_better = is_better & (absolute(depth_error) < 1) & (xs >= left) & (xs < right)
                store(owners, (y, x), where(is_better, index + 1, owner))
                store(costs, (y, x), where(is_better, cost, load(costs, (y, x))))
    return owners


@kernel
def _count_mover_cells(
    labels: Labels, region_count: int, owners: ByteMask, movers: Records, shape: Shape
) -> NDArray[np.int64]:
    """Return for each region its cells of each mover."""
    counts = np.zeros((region_count, len(movers)), np.int64)
    for index in range(len(movers)):
        _, (left, top, right, bottom) = _locate_mover(movers[index], labels.shape, shape)
        for y in range(top, bottom):
            for x in range(left, right):
                counts[np.uint32(labels[y, x]), index] += owners[y, x] == index + 1
    return counts


@kernel
def _assign_labels(
    counts: NDArray[np.int64], areas: NDArray[np.int32], boxes: Boxes, movers: Records, cells_per_pixel: float
) -> NDArray[np.int64]:
    """Return for each region the new label of its cells of no mover, and then of each mover.

    Mover i gets the label `len(counts)` + i.
    """
    region_count = len(counts)
    # The region with the most cells of each mover, and the mover with the most cells of each region.
    main_regions, main_movers = np.zeros(len(movers), np.int64), np.full(region_count, -1, np.int64)
    for label in range(region_count):
        covered_count = 0
        for index in range(len(movers)):
            counts[label, index] *= label > 0
            covered_count += counts[label, index]
        for index in range(
            len(movers) if covered_count >= _MIN_COVERED_FRACTION * max(areas[label], 1) else 0
        ):
            if counts[label, index] > counts[main_regions[index], index]:
                main_regions[index] = label
            if not index or counts[label, index] > counts[label, main_movers[label]]:
                main_movers[label] = index
    new_labels = np.empty((region_count, len(movers) + 1), np.int64)
    for label in range(region_count):
        owner = main_movers[label]
        is_regrouped = owner >= 0 and not _is_neighbor(boxes, label, main_regions[owner])
        new_labels[label, 0] = region_count + owner if is_regrouped else label
        for index in range(len(movers)):
            min_count = _MIN_SPLIT_FRACTION * movers[index].width * movers[index].height * cells_per_pixel
            is_split = is_regrouped and main_regions[index] == label and counts[label, index] > min_count
            new_labels[label, index + 1] = region_count + index if is_split else new_labels[label, 0]
    return new_labels


@kernel
def _is_neighbor(boxes: Boxes, label: int, main_label: int) -> bool:
    (left, top, right, bottom), (main_left, main_top, main_right, main_bottom) = (
        boxes[label],
        boxes[main_label],
    )
    is_high = bottom - top > _NEIGHBOR_HEIGHT * (main_bottom - main_top)
    is_beside = min(right, main_right) - max(left, main_left) < (right - left) / 2
    return is_high and is_beside and right - left > _NEIGHBOR_WIDTH * (main_right - main_left)

"""Chooses the pixel of an object to look at."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    BYTE_LANES,
    LANES,
    iota,
    load,
    load_bytes,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    reduce_sum,
    splat,
    splat_bytes,
    store,
    where,
)
from stereosal_ros.objects.gaps import find_gap_cells
from stereosal_ros.objects.scoring import GridMaps
from stereosal_ros.objects.segmentation.grid import Labels
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE

#: In cells: a distance from the outline that is enough, unless half of the object's greatest is less.
_INTERIOR_DISTANCE = 3
#: A cell without a measured disparity counts as this many cells further from the centroid.
_UNMEASURED_PENALTY = 3.0
#: A cell that may be a gap in the object counts as this many cells further from the centroid.
_GAP_PENALTY = 2.0
#: In cells of disparity: a cell this far behind the object's front has half of its matchability.
#: Reflections, glass and gaps all appear as recesses.
_HALF_WEIGHT_RECESS = 0.5
#: A moving object's pixel is chosen again in each frame, so matchability counts less or it would jump about.
_MOVING_GAIN = 0.3
#: A previous position may be this many cells from the centroid, plus this fraction of √area, and it may
#: have this fraction less matchability than the best cell.
_REUSE_DISTANCE, _REUSE_FRACTION, _REUSE_MATCHABILITY_FRACTION = 1.5, 0.5, 0.5
#: The third cell is over this fraction of √area from the second, so that it rarely fails for the same reason.
_EXCLUSION_FRACTION = 0.2
#: The zero columns at each side of the interior distances.
_PADDING = 2 * BYTE_LANES


class RangeMaps(NamedTuple):
    """h×w maps that predict where a range can be measured."""

    disparity: FloatArray
    confidence: FloatArray
    #: It is 0 everywhere unless the views are matched.
    matchability: FloatArray
    #: In the pixels of `disparity`.
    cell_width: float


class _Summary(NamedTuple):
    """Of an object's unmasked cells."""

    area: float
    max_distance: float
    max_priority: float
    #: The centroid, weighted by the distance from the outline and by priority⁴.
    x: float
    y: float
    color: tuple[float, float, float]
    #: Weighted by confidence.
    mean_disparity: float
    #: Whether no cell is matchable.
    is_plain: bool


@kernel
def find_target_cell(
    labels: Labels,
    label: int,
    box: NDArray[np.int64],
    maps: GridMaps,
    colors: FloatArray,
    ranges: RangeMaps,
    previous_x: float,
    previous_y: float,
    has_motion: bool,
) -> tuple[float, float, bool, tuple[int, int]]:
    """Return (x, y) in cells: the interior point nearest to the object's centroid, weighted by priority⁴.

    A cell of high matchability may lie up to √area further from the centroid, so that it gets a range.
    The third value is whether (`previous_x`, `previous_y`), which may be NaN, is good enough to reuse.
    The last is the flat indices of two other matchable cells, or −1.
    """
    distances = _compute_interior_distances(labels, label, box, maps.is_masked)
    summary = _summarize_object(distances, box, maps.priority, colors, ranges)
    costs = _compute_cell_costs(
        distances, box, maps.priority, colors, ranges, summary, _MOVING_GAIN if has_motion else 1.0
    )
    min_distance = min(_INTERIOR_DISTANCE, summary.max_distance // 2 + 1)
    previous_cost, previous_row, previous_column = np.inf, previous_y + 0.5 - box[1], previous_x + 0.5
    if 0 <= previous_row < len(costs) and box[0] <= previous_column < box[2]:
        is_interior = 2 * distances[int(previous_row) + 1, int(previous_column) + _PADDING] >= min_distance
        previous_cost = costs[int(previous_row), int(previous_column)] if is_interior else np.inf
    x, y, cost = _take_best_cell(costs, distances, box, min_distance, 1)
    radius = 1 + int(_EXCLUSION_FRACTION * math.sqrt(summary.area))
    second = _get_matchable_index(_take_best_cell(costs, distances, box, min_distance, radius), ranges)
    third = _get_matchable_index(_take_best_cell(costs, distances, box, min_distance, 0), ranges)
    dx, dy = x - summary.x, y - summary.y
    reuse_distance = _REUSE_DISTANCE + _REUSE_FRACTION * math.sqrt(summary.area)
    tolerance = reuse_distance * reuse_distance + _REUSE_MATCHABILITY_FRACTION * max(
        dx * dx + dy * dy - cost, 0
    )
    is_pixel_reused = previous_cost < cost + tolerance
    alternatives = _get_matchable_index((x, y, cost), ranges) if is_pixel_reused else second, third
    if summary.is_plain:  # Its outline gives the range, which is best known at the centroid.
        alternatives = -1, -1
    if max(abs(dx), abs(dy)) < 0.5:
        return summary.x, summary.y, is_pixel_reused, alternatives
    return float(x), float(y), is_pixel_reused, alternatives


@kernel
def _get_matchable_index(cell: tuple[int, int, float], ranges: RangeMaps) -> int:
    """Return the flat index of a result of `_take_best_cell`, or −1 unless it is matchable or measured."""
    x, y, cost = cell
    is_usable = cost < np.inf and (ranges.matchability[y, x] > 0 or ranges.confidence[y, x] >= MIN_CONFIDENCE)
    return y * int(ranges.matchability.shape[1]) + x if is_usable else -1


@kernel
def _compute_interior_distances(
    labels: Labels, label: int, box: NDArray[np.int64], is_masked: NDArray[np.uint8]
) -> NDArray[np.uint8]:
    """Return the city-block distance to a masked or outside cell, at [y − top + 1, x + `_PADDING`]."""
    left, top, width, height = box[0], box[1], box[2] - box[0], box[3] - box[1]
    distances = np.zeros((height + 2, labels.shape[1] + 2 * _PADDING), np.uint8)
    for y in range(height):
        row, row_labels, row_mask = (
            distances[y + 1, _PADDING + left :],
            labels[top + y, left:],
            is_masked[top + y, left:],
        )
        for x in range(width):
            row[x] = 255 * ((row_labels[x] == label) & (row_mask[x] == 0))
    for x in range(_PADDING + left, _PADDING + left + width, BYTE_LANES):
        for direction in (1, -1):
            distance = splat_bytes(0)
            for y in range(1, height + 1) if direction > 0 else range(height, 0, -1):
                distance = minimum(load_bytes(distances, (y, x)), distance + 1)
                store(distances, (y, x), distance)
    # Along the rows, each pass doubles the range over which distances have spread.
    step = 1
    while step <= min(_PADDING - BYTE_LANES, (min(width, height) + 1) // 2):
        for x in range(_PADDING + left, _PADDING + left + width, BYTE_LANES):
            for y in range(1, height + 1):
                nearest = minimum(load_bytes(distances, (y, x - step)), load_bytes(distances, (y, x + step)))
                store(distances, (y, x), minimum(load_bytes(distances, (y, x)), nearest + step))
        step *= 2
    return distances


@kernel
def _load_distances(distances: NDArray[np.uint8], row: int, start: int) -> tuple[int, Any]:
    """Return the column of a vector in the grid that covers `start`, and its distances from `start` on."""
    x = min(start, distances.shape[1] - 2 * _PADDING - LANES)
    return x, where(iota() >= start - x, load(distances, (row + 1, x + _PADDING)), 0)


@kernel
def _summarize_object(
    distances: NDArray[np.uint8],
    box: NDArray[np.int64],
    priorities: FloatArray,
    colors: FloatArray,
    ranges: RangeMaps,
) -> _Summary:
    area = max_distance = max_priority = mass = sum_x = sum_y = splat(0)
    first_color = second_color = third_color = confidence_sum = disparity_sum = matchability = splat(0)
    for y in range(box[1], box[3]):
        for start in range(box[0], box[2], LANES):
            x, distance = _load_distances(distances, y - box[1], start)
            inside = minimum(distance, 1)
            priority, confidence = (
                (load(priorities, (y, x)) + 1e-6) * inside,
                load(ranges.confidence, (y, x)) * inside,
            )
            area, max_distance, max_priority = (
                area + inside,
                maximum(max_distance, distance),
                maximum(max_priority, priority),
            )
            weight = distance * (priority * priority) * (priority * priority)
            mass, sum_x, sum_y = mass + weight, sum_x + weight * (iota() + x), sum_y + weight * y
            first_color += inside * load(colors, (0, y, x))
            second_color += inside * load(colors, (1, y, x))
            third_color += inside * load(colors, (2, y, x))
            matchability += inside * load(ranges.matchability, (y, x))
            confidence_sum += confidence
            disparity_sum += confidence * load(ranges.disparity, (y, x))
    count, total_mass = np.float64(reduce_sum(area)), np.float64(reduce_sum(mass))
    return _Summary(
        count,
        reduce_max(max_distance),
        reduce_max(max_priority),
        reduce_sum(sum_x) / total_mass,
        reduce_sum(sum_y) / total_mass,
        (reduce_sum(first_color) / count, reduce_sum(second_color) / count, reduce_sum(third_color) / count),
        reduce_sum(disparity_sum) / (reduce_sum(confidence_sum) + 1e-6),
        reduce_sum(matchability) == 0,
    )


@kernel
def _estimate_front_disparity(
    distances: NDArray[np.uint8], box: NDArray[np.int64], ranges: RangeMaps, mean: float
) -> float:
    """Return the mean of the object's disparities that exceed `mean`."""
    total = weight_sum = splat(0)
    for y in range(box[1], box[3]):
        for start in range(box[0], box[2], LANES):
            x, distance = _load_distances(distances, y - box[1], start)
            excess = load(ranges.disparity, (y, x)) - mean
            weight = where((distance > 0) & (excess > 0), load(ranges.confidence, (y, x)), 0)
            total, weight_sum = total + weight * excess, weight_sum + weight
    return float(mean + reduce_sum(total) / (reduce_sum(weight_sum) + 1e-6))


@kernel
def _compute_cell_costs(
    distances: NDArray[np.uint8],
    box: NDArray[np.int64],
    priorities: FloatArray,
    colors: FloatArray,
    ranges: RangeMaps,
    summary: _Summary,
    matchability_gain: float,
) -> FloatArray:
    """Return costs in squared cells at [y − top, x], for the vectors that cover `box`."""
    costs = np.empty((box[3] - box[1], priorities.shape[1]), np.float32)
    front = _estimate_front_disparity(distances, box, ranges, summary.mean_disparity)
    recess_scale, gain_scale = (
        1 / (_HALF_WEIGHT_RECESS * ranges.cell_width),
        matchability_gain * summary.area / summary.max_priority,
    )
    is_gap = find_gap_cells(colors, box, summary.color)
    for y in range(box[1], box[3]):
        for start in range(box[0], box[2], LANES):
            x = min(start, priorities.shape[1] - LANES)
            dx, dy = iota() + (x - summary.x), y - summary.y
            penalty = _UNMEASURED_PENALTY * (1 - load(ranges.confidence, (y, x)))
            recess = maximum(front - load(ranges.disparity, (y, x)), 0) * recess_scale
            gain = load(priorities, (y, x)) * load(ranges.matchability, (y, x)) * gain_scale / (1 + recess)
            # The contrast of an outermost cell may be that of the background.
            cost = penalty * penalty - where(load(distances, (y - box[1] + 1, x + _PADDING)) > 1, gain, 0)
            cost = where(load(is_gap, (y - box[1], x)) > 0, _GAP_PENALTY * _GAP_PENALTY, cost)
            store(costs, (y - box[1], x), dx * dx + dy * dy + cost)
    return costs


@kernel
def _take_best_cell(
    costs: FloatArray, distances: NDArray[np.uint8], box: NDArray[np.int64], min_distance: float, radius: int
) -> tuple[int, int, float]:
    """Return (x, y, cost) of the cheapest interior cell, and exclude those within `radius` of it."""
    lowest, best_x, best_y = splat(np.inf), splat(box[0]), splat(0)
    for row in range(len(costs)):
        for start in range(box[0], box[2], LANES):
            x, distance = _load_distances(distances, row, start)
            cost = where(distance >= min_distance, load(costs, (row, x)), np.inf)
            best_x, best_y = where(cost < lowest, iota() + x, best_x), where(cost < lowest, row, best_y)
            lowest = minimum(cost, lowest)
    cost = reduce_min(lowest)
    row, column = divmod(
        int(reduce_max(where(lowest == cost, best_y * costs.shape[1] + best_x, 0))), costs.shape[1]
    )
    for y in range(max(row - radius, 0), min(row + radius + 1, len(costs))):
        for x in range(max(column - radius, 0), min(column + radius + 1, costs.shape[1])):
            costs[y, x] = np.inf
    return column, box[1] + row, float(cost)

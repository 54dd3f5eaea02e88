"""Splits objects that stand side by side at one depth, along a vertical seam.

People are split at a notch in their common silhouette, and smaller objects where one color meets another.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, splat, store, where
from stereosal_ros.objects.segmentation.grid import SAME_COLOR_DISTANCE, Labels
from stereosal_ros.objects.segmentation.runs import Boxes

#: The rows of the column sums: cells, those that differ from the background, parallax, chroma, and its norm².
_AREA, _VISIBLE_AREA, _PARALLAX, _CHROMA, _CHROMA_SQUARED = 0, 1, 2, 3, 5
_MAX_SPLIT_COUNT, _MAX_SAMPLED_ROWS = 32, 24

#: In meters: the least height and width of a part at a notch. It also has this fraction of the area.
_MIN_HEIGHT, _MIN_WIDTH, _MIN_AREA_FRACTION = 0.8, 0.25, 0.2
#: In meters. Higher parts are those of a wall or a truck.
_MAX_HEIGHT = 2.3
#: In square meters: the least area of a part. Half of a person in mid-stride has less.
_MIN_PART_AREA = 0.5
#: A notch is this much lower than both parts, if both are upright: this many times as high as wide.
_NOTCH_DEPTH, _UPRIGHT_RATIO = 0.25, 1.5
#: The same beside a wide part, such as the end of a motorcycle or a car.
_WIDE_NOTCH_DEPTH = 0.6
#: In meters. A wider region may be two people with a gap that matching has bridged, and only color shows.
_MAX_PERSON_WIDTH = 0.8

#: In meters: taller objects, such as people, are not split by color.
_MAX_COLOR_HEIGHT = 1.0
#: In cells: the width of the uniform color on each side of a seam, and the least area of a part.
_COLOR_WINDOW, _MIN_AREA = 6, 25
#: The chroma distance of a seam, in standard deviations within the two windows plus this noise.
_CHROMA_SEPARATION, _CHROMA_NOISE = 3.0, 0.03


@kernel
def split_at_seams(
    labels: Labels, initial_boxes: Boxes, parallax: FloatArray, colors: FloatArray, camera: Pinhole
) -> int:
    """Split regions in place, and return the new label count. `camera` is in cells."""
    label, count = 1, len(initial_boxes)
    boxes = np.empty((count + _MAX_SPLIT_COUNT, 4), np.int64)
    for index in range(count):
        for side in range(4):
            boxes[index, side] = initial_boxes[index, side]
    while label < count < len(boxes):
        left, top, right, bottom, seam = boxes[label, 0], boxes[label, 1], boxes[label, 2], boxes[label, 3], 0
        if min(right - left, bottom - top) > _COLOR_WINDOW:
            sums = _sum_columns(labels, label, boxes[label], parallax, colors)
            cell_size = camera.focal_baseline * sums[_AREA, -1] / sums[_PARALLAX, -1] / camera.fx
            is_wide = (right - left) * cell_size > _MAX_PERSON_WIDTH
            if (bottom - top) * cell_size <= _MAX_COLOR_HEIGHT:
                seam = _find_color_seam(sums)
            else:
                seam = _find_notch(sums, _VISIBLE_AREA if is_wide else _AREA, cell_size)
        if not seam:
            label += 1
            continue
        for y in range(top, bottom):
            for x in range(left + seam, right):
                labels[y, x] = count if labels[y, x] == label else labels[y, x]
        boxes[count, 0], boxes[count, 1], boxes[count, 2], boxes[count, 3] = left + seam, top, right, bottom
        boxes[label, 2], count = left + seam, count + 1
    return count


@kernel
def _sum_columns(
    labels: Labels, label: int, box: NDArray[np.int64], parallax: FloatArray, colors: FloatArray
) -> FloatArray:
    """Return 6×(width + 1) sums over the region's cells in the columns before each x."""
    left, right, columns = box[0], box[2], labels.shape[1]
    column_sums = np.empty((_CHROMA_SQUARED + 1, columns), np.float32)
    step = 1 + (box[3] - box[1]) // _MAX_SAMPLED_ROWS
    for start in range(left, right, LANES):
        x = min(start, columns - LANES)
        area = visible_area = total = first_total = second_total = squares = splat(0)
        for y in range(box[1], box[3], step):
            is_inside = load(labels, (y, x)) == label
            is_visible = _differs_in_color(colors, y, x, max(left - 1, 0)) & _differs_in_color(
                colors, y, x, min(right, columns - 1)
            )
            first = where(is_inside, load(colors, (1, y, x)), 0)
            second = where(is_inside, load(colors, (2, y, x)), 0)
            area += where(is_inside, 1, 0)
            visible_area += where(is_inside & is_visible, 1, 0)
            total += where(is_inside, load(parallax, (y, x)), 0)
            first_total, second_total = first_total + first, second_total + second
            squares += first * first + second * second
        store(column_sums, (_AREA, x), area)
        store(column_sums, (_VISIBLE_AREA, x), visible_area)
        store(column_sums, (_PARALLAX, x), total)
        store(column_sums, (_CHROMA, x), first_total)
        store(column_sums, (_CHROMA + 1, x), second_total)
        store(column_sums, (_CHROMA_SQUARED, x), squares)
    sums = np.zeros((_CHROMA_SQUARED + 1, right - left + 1), np.float32)
    for x in range(right - left):
        for index in range(_CHROMA_SQUARED + 1):
            sums[index, x + 1] = sums[index, x] + np.float32(step) * column_sums[index, left + x]
    return sums


@kernel
def _differs_in_color(colors: FloatArray, y: int, x: int, other_x: int) -> Any:
    """Return the mask of the cells from (y, x) on whose color is not that of (y, `other_x`)."""
    total = splat(0)
    for channel in range(3):
        difference = load(colors, (channel, y, x)) - load_broadcast(colors, (channel, y, other_x))
        total += difference * difference
    return total > SAME_COLOR_DISTANCE**2


@kernel
def _find_notch(sums: FloatArray, area_row: int, cell_size: float) -> int:
    """Return the first column after the deepest notch in `area_row` of the column `sums`, or 0."""
    areas, full_areas = sums[area_row], sums[_AREA]
    width, margin = len(areas) - 1, max(3, math.ceil(_MIN_WIDTH / cell_size))
    right_heights = np.zeros(width + 1, np.float32)
    for x in range(width - 1, -1, -1):
        right_heights[x] = max(right_heights[x + 1], areas[x + 1] - areas[x])
    best_evidence, best_seam, left_height = 1.0, 0, 0.0
    for x in range(1, width - margin + 1):
        left_height = max(left_height, areas[x] - areas[x - 1])
        height, left_area, right_area = min(left_height, right_heights[x]), areas[x], areas[width] - areas[x]
        is_large = min(left_area, right_area) > _MIN_AREA_FRACTION * areas[width]
        is_large &= min(full_areas[x], full_areas[width] - full_areas[x]) * cell_size**2 > _MIN_PART_AREA
        if x >= margin and is_large and _MIN_HEIGHT < height * cell_size < _MAX_HEIGHT:
            # Color alone splits only upright parts, since a car's window can have the background's color.
            left_ratio = left_height * left_height / left_area
            right_ratio = right_heights[x] * right_heights[x] / right_area
            is_upright = min(left_ratio, right_ratio) > _UPRIGHT_RATIO
            profile = areas if is_upright else full_areas
            depth = 1 - (profile[x + 1] - profile[x - 1]) / 2 / height
            evidence = depth / (_NOTCH_DEPTH if is_upright else _WIDE_NOTCH_DEPTH)
            if evidence > best_evidence:
                best_evidence, best_seam = evidence, x
    return best_seam


@kernel
def _find_color_seam(sums: FloatArray) -> int:
    """Return the first column after the best separation of two uniform chromas, or 0."""
    areas, squares = sums[_AREA], sums[_CHROMA_SQUARED]
    best_separation, best_seam = _CHROMA_SEPARATION**2, 0
    for x in range(_COLOR_WINDOW + 1, len(areas) - 1 - _COLOR_WINDOW):
        # The windows are the columns from a to b and from c to d. Those at the seam have mixed colors.
        a, b, c, d = x - _COLOR_WINDOW, x - 1, x + 1, x + _COLOR_WINDOW
        left_area, right_area = areas[b] - areas[a], areas[d] - areas[c]
        distance, scatter = 0.0, float(squares[b] - squares[a] + squares[d] - squares[c])
        for index in range(_CHROMA, _CHROMA + 2):
            left_mean = (sums[index, b] - sums[index, a]) / left_area
            right_mean = (sums[index, d] - sums[index, c]) / right_area
            distance += (left_mean - right_mean) ** 2
            scatter -= left_area * left_mean**2 + right_area * right_mean**2
        separation = distance / (scatter / (left_area + right_area) + _CHROMA_NOISE**2)
        if separation > best_separation and min(areas[x], areas[-1] - areas[x]) > _MIN_AREA:
            best_separation, best_seam = separation, x
    return best_seam

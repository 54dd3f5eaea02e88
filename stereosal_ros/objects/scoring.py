"""Scores each region as a whole, from its objectness and the saliency that it covers."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.linear_upsampling import upsample_linear
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.kernels.simd import load, reduce_max, reduce_sum, where
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.segmentation.grid import FLAT_OBJECTNESS, Labels
from stereosal_ros.objects.segmentation.runs import Boxes, Runs, encode_runs, locate_run, measure_regions
from stereosal_ros.saliency.base import SaliencyOutput

#: A region has motion if the motion conspicuity is this fraction of its saliency.
_MIN_MOTION_FRACTION = 0.15
#: The gain of a region's motion, which is complete if its moving edges sum to this fraction of its perimeter.
_MOTION_GAIN, _MOVING_EDGE_FRACTION = 2.0, 0.25
#: A region's outline moves if its moving edges sum to this fraction of its perimeter.
_MIN_MOVING_EDGE_FRACTION = 0.12
#: In cells: the area that halves that gain, since false motion comes in small spots.
_HALF_MOTION_AREA = 30.0
#: A region is dropped if exclusion masks cover more than this fraction of it.
_MAX_MASKED_FRACTION = 0.6


class GridMaps(NamedTuple):
    """h×w maps on the segmentation's grid. They are read-only, and may share their memory."""

    saliency: FloatArray
    #: The saliency, multiplied by the top-down bias.
    priority: FloatArray
    #: The motion conspicuity's part of the saliency.
    motion: FloatArray
    moving_edges: FloatArray
    is_masked: ByteMask


class RegionScores(NamedTuple):
    """By label."""

    #: 0 for a region that is masked or empty.
    score: FloatArray
    #: The mean of the region's mean and maximum saliency.
    saliency: FloatArray
    has_motion: NDArray[np.bool_]
    has_moving_outline: NDArray[np.bool_]
    boxes: Boxes


def create_grid_maps(
    saliency: SaliencyOutput, request: DetectionRequest, moving_edges: FloatArray | None, shape: Shape
) -> GridMaps:
    """Resample the maps and masks to `shape`."""
    zeros, is_masked = get_zero_maps(shape)
    resized, motion = _resample_map(saliency.saliency, 1.0, zeros), saliency.groups.get("motion")
    priority = (
        resized if request.priority is saliency.saliency else _resample_map(request.priority, 1.0, zeros)
    )
    motion = zeros if motion is None else _resample_map(motion, float(request.motion_weight), zeros)
    if moving_edges is None:
        moving_edges = motion
    elif moving_edges.shape != shape:
        moving_edges = _resample_map(moving_edges, 1.0, zeros)
    for mask in request.masks:
        is_masked = is_masked | cv2.resize(
            mask.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )
    return GridMaps(resized, priority, motion, moving_edges, is_masked)


def _resample_map(source: FloatArray, gain: float, zeros: FloatArray) -> FloatArray:
    """Return `gain` × `source` in the shape of `zeros`, or `zeros` itself if it is 0 everywhere."""
    if source.shape[1] > zeros.shape[1]:
        return gain * cv2.resize(source, zeros.shape[::-1])
    return _upsample_map(source, gain, zeros)


@kernel
def _upsample_map(source: FloatArray, gain: float, zeros: FloatArray) -> FloatArray:
    scaled, is_nonzero = np.empty(source.shape, np.float32), False
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            scaled[y, x] = np.float32(gain) * source[y, x]
            is_nonzero |= source[y, x] != 0
    if not is_nonzero:
        return zeros
    image = np.empty(zeros.shape, np.float32)
    upsample_linear(scaled, image)
    return image


@lru_cache(maxsize=4)
def get_zero_maps(shape: Shape) -> tuple[FloatArray, ByteMask]:
    """The maps are shared, and must not be written."""
    return np.zeros(shape, np.float32), np.zeros(shape, np.uint8)


@kernel
def score_regions(
    labels: Labels, objectness: FloatArray, maps: GridMaps, base_saliency: float
) -> RegionScores:
    """score = bias × (objectness × (saliency + base × objectness) + gain × √objectness × motion)."""
    count, runs = len(objectness), encode_runs(labels)
    (areas, boxes), sums = measure_regions(runs, count), _sum_maps(runs, objectness, maps)
    has_motion, has_moving_outline = np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    scores, saliencies = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for label in range(1, count):
        masked_area, total, priority, total_motion, edges, max_static = sums[label]
        area, weight = areas[label], objectness[label]
        if total > 0 and masked_area <= _MAX_MASKED_FRACTION * area:
            # The motion conspicuity is blurred, and belongs only to the regions that have moving edges.
            perimeter = 2 * (boxes[label, 2] - boxes[label, 0] + boxes[label, 3] - boxes[label, 1])
            motion = total_motion / area * min(edges / (_MOVING_EDGE_FRACTION * perimeter), 1)
            static = ((total - total_motion) / area + max_static) / 2
            score = weight * (static + base_saliency * max(weight - FLAT_OBJECTNESS, 0))
            score += _MOTION_GAIN * math.sqrt(weight) * motion / (1 + _HALF_MOTION_AREA / area)
            scores[label], saliencies[label] = priority / total * score, static + motion
            has_motion[label] = motion > _MIN_MOTION_FRACTION * (static + motion)
            has_moving_outline[label] = edges > _MIN_MOVING_EDGE_FRACTION * perimeter
    return RegionScores(scores, saliencies, has_motion, has_moving_outline, boxes)


@kernel
def _sum_maps(runs: Runs, objectness: FloatArray, maps: GridMaps) -> FloatArray:
    """Return by label the sums of `is_masked` and of the other maps, and the highest static saliency."""
    saliency, priority, motion, moving_edges, is_masked = maps
    sums = np.zeros((len(objectness), 6), np.float32)
    for index in range(len(runs)):
        label, y, x, is_inside = locate_run(runs, index, saliency.shape[1])
        if objectness[label] > 0:
            saliencies = where(is_inside, load(saliency, (y, x)), 0)
            motions = where(is_inside, load(motion, (y, x)), 0)
            sums[label, 0] += reduce_sum(where(is_inside, load(is_masked, (y, x)), 0))
            sums[label, 1] += reduce_sum(saliencies)
            sums[label, 2] += reduce_sum(where(is_inside, load(priority, (y, x)), 0))
            sums[label, 3] += reduce_sum(motions)
            sums[label, 4] += reduce_sum(where(is_inside, load(moving_edges, (y, x)), 0))
            sums[label, 5] = max(sums[label, 5], reduce_max(saliencies - motions))
    return sums

"""Detects objects as the best regions of a segmentation, as `live` and `semantic` do."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import (
    DETECTION,
    Detection,
    DetectorOutput,
    Record,
    Records,
    unpack_detections,
)
from stereosal_ros.objects.object_saliency import compute_object_saliency
from stereosal_ros.objects.peak_regions import add_peak_regions
from stereosal_ros.objects.ranking import UNMATCHED, apply_switch_margin, predict_detections, select_best
from stereosal_ros.objects.regrouping import regroup_regions
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.scoring import GridMaps, RegionScores, create_grid_maps, score_regions
from stereosal_ros.objects.segmentation.grid import Labels, Segmentation, locate_cell
from stereosal_ros.objects.segmenter import SegmentedFrame
from stereosal_ros.objects.target_pixel import RangeMaps, find_target_cell
from stereosal_ros.saliency.base import SaliencyOutput

#: A region with less objectness is clutter or a part of the background.
_MIN_OBJECTNESS = 0.06
#: An object of the previous frame stays valid down to this fraction of each threshold.
_HYSTERESIS_RATIO = 0.5
#: Added to the saliency of a region whose objectness is 1, so that a dull object beats a bright pattern.
_BASE_SALIENCY = 0.3
#: A learned map already tells objects from patterns, so objectness weighs less, above all without depth.
_LEARNED_EXPONENT, _LEARNED_SINGLE_VIEW_EXPONENT = 0.7, 0.3
#: The previous frame's weight in an object's objectness, unless that changes by more than this factor.
_SMOOTHING_WEIGHT, _MAX_SMOOTHED_RATIO = 0.75, 3.0


class _Ranking(NamedTuple):
    objectness_exponent: float
    base_saliency: float
    noise_threshold: float
    switch_margin: float


def detect_regions(
    frame: FrameContext,
    segmented: SegmentedFrame,
    saliency: SaliencyOutput,
    request: DetectionRequest,
    previous: Sequence[Detection],
) -> DetectorOutput:
    """Return the best objects, best first. `previous` are the last frame's, with its target first."""
    shape, egomotion, dense = saliency.shape, frame.get_egomotion(), frame.get_disparity_map()
    maps = create_grid_maps(saliency, request, egomotion.moving_edges, frame.views.disparity_shape)
    segmentation = add_peak_regions(frame, segmented, saliency, request, maps)
    if len(request.movers) and dense and frame.camera:
        segmentation = regroup_regions(segmentation, request.movers, dense.disparity, frame.camera, shape)
    exponent, base_saliency = 1.0, _BASE_SALIENCY
    if "semantic" in saliency.groups:
        exponent = _LEARNED_EXPONENT if "depth" in saliency.groups else _LEARNED_SINGLE_VIEW_EXPONENT
        base_saliency = 0.0
    records, matchability = np.empty(request.max_count, DETECTION), frame.matchability
    disparity, confidence = (dense.disparity, dense.confidence) if dense else (matchability, maps.saliency)
    count = _select_regions(
        segmentation,
        maps,
        segmented.colors,
        RangeMaps(disparity, confidence, matchability, shape[1] / matchability.shape[1]),
        predict_detections(previous, egomotion),
        _Ranking(exponent, base_saliency, float(saliency.noise_threshold), float(request.switch_margin)),
        shape,
        records,
    )
    detections = unpack_detections(records[:count], segmentation.labels)
    if request.masks:
        detections = [each for each in detections if not request.is_masked(each.u, each.v, shape)]
    return DetectorOutput(
        detections, partial(compute_object_saliency, detections, segmented.figure_probability)
    )


@kernel
def _select_regions(
    segmentation: Segmentation,
    maps: GridMaps,
    colors: FloatArray,
    ranges: RangeMaps,
    previous: Records,
    ranking: _Ranking,
    shape: Shape,
    records: Records,
) -> int:
    """Fill the DETECTION `records` with the best regions, and return their count."""
    labels, objectness = segmentation
    matches = _match_previous(labels, len(objectness), previous, shape)
    weights = np.zeros(len(objectness), np.float32)
    for label in range(len(objectness)):
        if matches[label] != UNMATCHED:
            objectness[label] = _smooth_objectness(objectness[label], previous[matches[label]].objectness)
        if objectness[label] > _MIN_OBJECTNESS * _HYSTERESIS_RATIO:  # The others need no score.
            weights[label] = objectness[label] ** ranking.objectness_exponent
    regions = score_regions(labels, weights, maps, ranking.base_saliency)
    order = _rank_regions(objectness, regions, matches, ranking, len(records))
    for rank in range(len(order)):
        label, record = order[rank], records[rank]
        record.label, record.score, record.objectness = label, regions.score[label], objectness[label]
        record.left, record.top, record.right, record.bottom = regions.boxes[label]
        record.has_motion, record.has_moving_outline = (
            regions.has_motion[label],
            regions.has_moving_outline[label],
        )
        record.u = record.v = record.disparity = record.disparity_sigma = math.nan
        if matches[label] != UNMATCHED and not record.has_motion:
            record.u, record.v = previous[matches[label]].u, previous[matches[label]].v
        _update_pixel(record, labels, regions.boxes[label], maps, colors, ranges, shape)
    return len(order)


@kernel
def _match_previous(labels: Labels, count: int, previous: Records, shape: Shape) -> NDArray[np.int64]:
    """Return by label the lowest index of a previous detection whose pixel lies on it, or UNMATCHED."""
    matches = np.full(count, UNMATCHED, np.int64)
    for index in range(len(previous) - 1, -1, -1):
        u, v = previous[index].u, previous[index].v
        if 0 <= u <= shape[1] - 1 and 0 <= v <= shape[0] - 1:
            matches[labels[locate_cell(u, v, shape, labels.shape)]] = index
    return matches


@kernel
def _smooth_objectness(objectness: float, previous: float) -> float:
    """Average over time, since the outline that it is measured on changes with noise."""
    if 1 / _MAX_SMOOTHED_RATIO < objectness / previous < _MAX_SMOOTHED_RATIO:
        return objectness + _SMOOTHING_WEIGHT * (previous - objectness)
    return objectness


@kernel
def _rank_regions(
    objectness: FloatArray,
    regions: RegionScores,
    matches: NDArray[np.int64],
    ranking: _Ranking,
    max_count: int,
) -> NDArray[np.int64]:
    """Return the labels of the best objects."""
    scores = np.zeros(len(objectness))
    for label in range(len(objectness)):
        ratio = 1.0 if matches[label] == UNMATCHED else _HYSTERESIS_RATIO
        if (
            objectness[label] > _MIN_OBJECTNESS * ratio
            and regions.saliency[label] > ranking.noise_threshold * ratio
        ):
            scores[label] = apply_switch_margin(
                np.float64(regions.score[label]), matches[label], ranking.switch_margin
            )
    return select_best(scores, max_count)


@kernel
def _update_pixel(
    record: Record,
    labels: Labels,
    box: NDArray[np.int64],
    maps: GridMaps,
    colors: FloatArray,
    ranges: RangeMaps,
    shape: Shape,
) -> None:
    """Choose the record's pixel. One that is set and well placed is kept, so that noise doesn't move it."""
    cell_height, cell_width = shape[0] / labels.shape[0], shape[1] / labels.shape[1]
    previous_x, previous_y = (record.u + 0.5) / cell_width - 0.5, (record.v + 0.5) / cell_height - 0.5
    x, y, record.is_pixel_reused, (record.second_cell, record.third_cell) = find_target_cell(
        labels, record.label, box, maps, colors, ranges, previous_x, previous_y, record.has_motion
    )
    if not record.is_pixel_reused:
        record.u, record.v = (x + 0.5) * cell_width - 0.5, (y + 0.5) * cell_height - 0.5
    if labels[locate_cell(np.rint(record.u), np.rint(record.v), shape, labels.shape)] != record.label:
        record.u, record.v = (np.rint(x) + 0.5) * cell_width - 0.5, (np.rint(y) + 0.5) * cell_height - 0.5

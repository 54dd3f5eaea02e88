"""Adds the objects that a segmentation misses and the saliency map finds: flat, small or moving ones."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.frame import FrameContext
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.peaks import find_local_maxima
from stereosal_ros.objects.ranking import select_best
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.scoring import GridMaps, get_zero_maps
from stereosal_ros.objects.segmentation.grid import (
    FLAT_OBJECTNESS,
    Segmentation,
    copy_segmentation,
    locate_cell,
)
from stereosal_ros.objects.segmentation.moving_objects import add_moving_object
from stereosal_ros.objects.segmentation.pop_outs import MAX_AREA_FRACTION, MIN_CONTRAST, Seed, add_pop_out
from stereosal_ros.objects.segmenter import SegmentedFrame
from stereosal_ros.saliency.base import SaliencyOutput

#: A figure is sought under this many peaks at most, and down to this fraction of the highest static one.
_MAX_PEAK_COUNT, _MIN_PEAK_FRACTION = 12, 0.3
#: The search ends after this many peaks without a figure, since each costs time in a cluttered view.
_MAX_FAILURE_COUNT = 2
#: With metric depth a lower peak is the texture of a wall. Without, a higher one is an object in any color.
_CERTAIN_SALIENCY = 0.2
#: Figure and ground are relative, so even an empty room has a figure. A view needs a peak this high.
_MIN_FIGURE_SALIENCY = 0.15
#: The color contrast that tells the figure under a lower peak from texture.
_LOW_PEAK_CONTRAST = 0.15
#: In a single view, a color with this conspicuity is unique in the view, and beats any figure.
_SINGLETON_SALIENCY = 0.6
#: With metric depth, a flat figure has its full objectness from this saliency. Weaker ones are often clutter.
_POP_OUT_SALIENCY = 0.7
#: A peak is a moving object if the motion conspicuity is this high, and this fraction of its saliency.
_MIN_PEAK_MOTION, _MOVING_PEAK_FRACTION = 0.3, 0.4
#: In cells: a motion peak within this distance of an object is that object's.
_MOTION_BLUR = 6
#: In square meters: a larger color figure is a pavement or a facade, unless under this fraction of the view.
_MAX_FLAT_AREA, _SMALL_AREA_FRACTION = 3.0, 0.02


def add_peak_regions(
    frame: FrameContext,
    segmented: SegmentedFrame,
    saliency: SaliencyOutput,
    request: DetectionRequest,
    maps: GridMaps,
) -> Segmentation:
    """Return a copy of the segmentation, with a region for each clear peak that lies on no object."""
    segmentation, has_metric_depth = segmented.segmentation, segmented.figure_probability is None
    if not has_metric_depth and saliency.saliency.max() < _MIN_FIGURE_SALIENCY:
        segmentation = segmentation._replace(objectness=np.zeros_like(segmentation.objectness))
    is_single_view = not has_metric_depth and "depth" not in saliency.groups
    (zeros, _), dense, camera = get_zero_maps(maps.saliency.shape), frame.get_disparity_map(), frame.camera
    depth_inputs = zeros, 0.0, math.nan
    if has_metric_depth and dense and camera:
        view_area = math.prod(saliency.shape) * camera.focal_baseline**2 / (camera.fx * camera.fy)
        depth_inputs = dense.disparity, camera.disparity_at_infinity, view_area
    return _add_figures(
        segmentation,
        segmented.colors,
        maps,
        (request.priority, saliency.saliency, float(saliency.noise_threshold)),
        saliency.groups["color"] if is_single_view else zeros,
        depth_inputs,
    )


@kernel
def _add_figures(
    original: Segmentation,
    colors: FloatArray,
    maps: GridMaps,
    peak_inputs: tuple[FloatArray, FloatArray, float],
    color_conspicuity: FloatArray,
    depth_inputs: tuple[FloatArray, float, float],
) -> Segmentation:
    """Return a copy of `original` with the color figures, and then the moving objects.

    `peak_inputs` are the arguments of `find_local_maxima`. `depth_inputs` are the disparity map, its value
    at infinity, and the view's area in square meters at a parallax of 1: NaN without metric depth.
    """
    disparity, disparity_at_infinity, view_area = depth_inputs
    has_metric_depth = not math.isnan(view_area)
    cells = _find_peak_cells(peak_inputs[0], find_local_maxima(*peak_inputs), maps)
    segmentation, label = copy_segmentation(original, 2 * len(cells)), len(original.objectness)
    moving_count, failure_count, min_priority = 0, 0, 0.0
    for index in range(len(cells)):
        y, x = cells[index, 0], cells[index, 1]
        saliency, objectness, is_certain, min_contrast = (
            np.float64(maps.saliency[y, x]),
            0.0,
            False,
            MIN_CONTRAST,
        )
        is_high = bool(saliency > _CERTAIN_SALIENCY)
        if maps.motion[y, x] > max(_MIN_PEAK_MOTION, _MOVING_PEAK_FRACTION * saliency):
            if not (has_metric_depth and _is_near_object(original, y, x)):
                cells[moving_count, 0], cells[moving_count, 1], moving_count = y, x, moving_count + 1
                objectness = FLAT_OBJECTNESS * has_metric_depth
        elif (is_high or not has_metric_depth) and maps.priority[y, x] > min_priority:
            min_priority = min_priority or _MIN_PEAK_FRACTION * maps.priority[y, x]
            row, column = locate_cell(float(x), float(y), maps.saliency.shape, color_conspicuity.shape)
            objectness = _rate_peak(saliency, color_conspicuity[row, column], has_metric_depth)
            min_contrast = MIN_CONTRAST if is_high else _LOW_PEAK_CONTRAST
            is_certain = is_high and not has_metric_depth
        is_free = segmentation.objectness[segmentation.labels[y, x]] < np.float32(objectness)
        if is_free and failure_count < _MAX_FAILURE_COUNT:
            parallax, max_fraction = disparity[y, x] - disparity_at_infinity, MAX_AREA_FRACTION
            if has_metric_depth:
                fraction = _MAX_FLAT_AREA * parallax * parallax / view_area
                max_fraction = min(max(fraction, _SMALL_AREA_FRACTION), max_fraction)
            seed = Seed(y, x, is_certain, objectness, min_contrast, max_fraction)
            is_added = add_pop_out(segmentation, colors, maps.priority, seed, label)
            label, failure_count = label + is_added, failure_count + (not is_added)
    for index in range(moving_count):
        # Metric depth outlines an object better than its motion does, and color does so worse.
        segmentation.objectness[label] = FLAT_OBJECTNESS if has_metric_depth else 1.0
        add_moving_object(
            segmentation, maps.motion, maps.moving_edges, cells[index, 0], cells[index, 1], label
        )
        label += 1
    return Segmentation(segmentation.labels, segmentation.objectness[:label])


@kernel
def _find_peak_cells(priority: FloatArray, maxima: NDArray[np.int64], maps: GridMaps) -> NDArray[np.int64]:
    """Return the N×2 cells on the grid of `maps` of the best `maxima` of `priority` that are not masked."""
    scores = np.zeros(len(maxima))
    for index in range(len(maxima)):
        row, column = maxima[index, 0], maxima[index, 1]
        y, x = maxima[index, 0], maxima[index, 1] = locate_cell(
            float(column), float(row), priority.shape, maps.saliency.shape
        )
        scores[index] = 0 if maps.is_masked[y, x] else priority[row, column]
    order = select_best(scores, _MAX_PEAK_COUNT)
    cells = np.empty((len(order), 2), np.int64)
    for rank in range(len(order)):
        cells[rank, 0], cells[rank, 1] = maxima[order[rank], 0], maxima[order[rank], 1]
    return cells


@kernel
def _is_near_object(segmentation: Segmentation, y: int, x: int) -> bool:
    labels, objectness = segmentation
    for row in range(max(y - _MOTION_BLUR, 0), min(y + _MOTION_BLUR + 1, labels.shape[0])):
        for column in range(max(x - _MOTION_BLUR, 0), min(x + _MOTION_BLUR + 1, labels.shape[1])):
            if objectness[labels[row, column]] > FLAT_OBJECTNESS:
                return True
    return False


@kernel
def _rate_peak(saliency: float, color_conspicuity: float, has_metric_depth: bool) -> float:
    """Return the objectness of the flat figure under a peak."""
    if has_metric_depth:
        return FLAT_OBJECTNESS * min(saliency / _POP_OUT_SALIENCY, 1.0)
    # The saliency limits the color conspicuity, whose weight may be 0.
    return 1.0 if min(color_conspicuity, saliency) > _SINGLETON_SALIENCY else FLAT_OBJECTNESS

"""Segments a view without metric depth: one camera, or a disparity map of unknown scale and offset."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, store
from stereosal_ros.objects.segmentation.boundaries import MAX_STRENGTH
from stereosal_ros.objects.segmentation.figure_ground import (
    DEPTH,
    DEPTH_WEIGHT,
    FigureGround,
    compute_figure_ground,
)
from stereosal_ros.objects.segmentation.grid import FLAT_OBJECTNESS, Labels, Segmentation
from stereosal_ros.objects.segmentation.region_merging import label_regions
from stereosal_ros.objects.segmentation.superpixels import FEATURE_COUNT, compute_superpixels

#: Nearness spans the disparities between these quantiles, and at least this fraction of the view's width.
_RANGE_QUANTILE, _MIN_DISPARITY_RANGE = 0.02, 0.02
#: The probability from which a cell is a part of a figure.
_THRESHOLD = 0.45
#: The nearness step between adjacent cells that separates two figures.
_SEPARATING_STEP = 0.15
#: In cells: the smallest figure, and the largest that has no advantage over a pop-out.
_MIN_AREA, _POP_OUT_AREA = 30, 140.0
#: A figure behind a lower barrier is shading or noise.
_MIN_BARRIER = 0.04
#: With depth, a lower barrier is the texture of a floor. A figure's protrusion adds to it with this gain.
_MIN_FLAT_BARRIER, _PROTRUSION_GAIN = 0.3, 5.0


def segment_figures(
    colors: FloatArray, disparity: FloatArray | None, view_width: int
) -> tuple[Segmentation, FloatArray]:
    """Return the figures, and each cell's probability of being a part of one. `colors` is 3×h×w."""
    if disparity is None:
        return _segment_features(colors, colors[0], 0.0, 0.0, _MIN_BARRIER)
    samples = np.sort(disparity[1::4, 1::4], axis=None)
    margin = int(_RANGE_QUANTILE * len(samples))
    low, high = float(samples[margin]), float(samples[-1 - margin])
    gain = DEPTH_WEIGHT / max(high - low, _MIN_DISPARITY_RANGE * view_width)
    return _segment_features(colors, disparity, low, gain, _MIN_FLAT_BARRIER)


@kernel
def _segment_features(
    colors: FloatArray, disparity: FloatArray, low: float, gain: float, min_barrier: float
) -> tuple[Segmentation, FloatArray]:
    """The depth feature is `gain` × (`disparity` − `low`)."""
    _, rows, columns = colors.shape
    features = np.empty((FEATURE_COUNT, rows, columns), np.float32)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            for channel in range(DEPTH):
                store(features, (channel, y, x), load(colors, (channel, y, x)))
            store(features, (DEPTH, y, x), (load(disparity, (y, x)) - low) * gain)
    superpixels, means = compute_superpixels(features)
    figure_ground = compute_figure_ground(means, (rows, columns))
    probability, is_figure = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.uint8)
    for y in range(rows):
        for x in range(columns):
            value = figure_ground.probability[np.uint32(superpixels[y, x])]
            probability[y, x], is_figure[y, x] = value, value > np.float32(_THRESHOLD)
    labels, count = label_regions(is_figure, _compute_depth_steps(features[DEPTH]), _MIN_AREA)
    return Segmentation(
        labels, _rate_figures(labels, count, superpixels, figure_ground, min_barrier)
    ), probability


@kernel
def _compute_depth_steps(depth_feature: FloatArray) -> FloatArray:
    """Return boundary strengths in the layout of `boundaries`."""
    rows, columns = depth_feature.shape
    strengths, gain = (
        np.zeros((2, rows, columns), np.float32),
        np.float32(1 / DEPTH_WEIGHT / _SEPARATING_STEP),
    )
    for axis in range(2):
        for y in range(rows - axis):
            values, following, row = depth_feature[y], depth_feature[y + axis, 1 - axis :], strengths[axis, y]
            for x in range(len(following)):
                row[x] = min(abs(following[x] - values[x]) * gain, np.float32(MAX_STRENGTH))
    return strengths


@kernel
def _rate_figures(
    labels: Labels, count: int, superpixels: Labels, figure_ground: FigureGround, min_barrier: float
) -> FloatArray:
    """Return each figure's objectness: a pop-out's if it is small, and up to 1 if it is large and clear."""
    sums = np.zeros((count, 3), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label, node = labels[y, x], superpixels[y, x]
            if label:
                sums[label, 0] += 1
                sums[label, 1] = max(sums[label, 1], figure_ground.probability[node])
                sums[label, 2] += (
                    figure_ground.barrier[node] + _PROTRUSION_GAIN * figure_ground.protrusion[node]
                )
    objectness, total_area = np.zeros(count, np.float32), 0.0
    for label in range(count):
        total_area += sums[label, 0]
    for label in range(1, count):
        area = sums[label, 0]
        if sums[label, 2] > min_barrier * area:
            strength = sums[label, 1] ** 4 * max(area - _POP_OUT_AREA, 0) / area
            # One of many equal figures has no advantage over the odd one.
            strength *= min(2 * area / total_area, 1) ** 2
            objectness[label] = FLAT_OBJECTNESS + (1 - FLAT_OBJECTNESS) * strength
    return objectness

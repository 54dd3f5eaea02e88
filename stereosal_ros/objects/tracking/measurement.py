"""Summarizes each detection for the tracker: box, depth, extent, color and motion."""

import math

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.cell_colors import read_rgb
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record, Records, convert_box_to_pixels
from stereosal_ros.objects.extent import has_range, measure_extent
from stereosal_ros.objects.segmentation.grid import Labels
from stereosal_ros.objects.tracking.records import MEASUREMENT

#: The samples per axis of a mask from which its color and its unverified disparity are averaged.
_MAX_SAMPLES = 12
#: The standard deviation of an unverified parallax: this fraction of the view's width, plus of its value.
_GUESS_SIGMA, _RELATIVE_GUESS_SIGMA = 0.002, 0.1


@kernel
def measure_detections(
    detections: Records,
    labels: Labels,
    colors: FloatArray,
    disparity: FloatArray,
    confidence: FloatArray,
    camera: Pinhole,
    shape: Shape,
    has_moving_edges: bool,
) -> Records:
    """Return one MEASUREMENT for each DETECTION record. With a `camera` of NaN none has a parallax."""
    measurements = np.empty(len(detections), MEASUREMENT)
    for index in range(len(detections)):
        detection, measurement = detections[index], measurements[index]
        image = measurement.image
        _measure_box(measurement, detection, labels.shape, shape)
        measurement.pixel[0], measurement.pixel[1], measurement.score = (
            detection.u,
            detection.v,
            detection.score,
        )
        measurement.has_motion = detection.has_moving_outline if has_moving_edges else detection.has_motion
        measurement.has_range = has_range(detection, camera)
        mean_disparity = _average_mask(measurement, detection, labels, colors, disparity)
        if measurement.has_range:
            measure_extent(measurement, detection, labels, disparity, confidence, camera, shape)
            image.parallax = camera.focal_baseline / measurement.center[2]
            image.parallax_sigma = image.parallax * measurement.range_sigma / measurement.center[2]
        else:
            for axis in range(3):
                measurement.point[axis] = measurement.center[axis] = measurement.size[axis] = math.nan
            measurement.range_sigma, image.parallax = math.nan, mean_disparity - camera.disparity_at_infinity
            image.parallax_sigma = _GUESS_SIGMA * shape[1] + _RELATIVE_GUESS_SIGMA * abs(image.parallax)
    return measurements


@kernel
def _measure_box(measurement: Record, detection: Record, grid_shape: Shape, shape: Shape) -> None:
    cell_box = detection.left, detection.top, detection.right, detection.bottom
    (left, top, right, bottom), image = convert_box_to_pixels(cell_box, grid_shape, shape), measurement.image
    measurement.box[0], measurement.box[1], measurement.box[2], measurement.box[3] = left, top, right, bottom
    image.u, image.v = (left + right) / 2, (top + bottom) / 2
    image.width, image.height = right - left + 1, bottom - top + 1
    measurement.is_truncated = left == 0 or top == 0 or right == shape[1] - 1 or bottom == shape[0] - 1


@kernel
def _average_mask(
    measurement: Record, detection: Record, labels: Labels, colors: FloatArray, disparity: FloatArray
) -> float:
    """Set the mean color of the detection's mask, and return its mean disparity."""
    left, top, right, bottom = detection.left, detection.top, detection.right, detection.bottom
    step_y, step_x = 1 + (bottom - top) // _MAX_SAMPLES, 1 + (right - left) // _MAX_SAMPLES
    count, red, green, blue, total = 0, 0.0, 0.0, 0.0, 0.0
    for y in range(top, bottom, step_y):
        x = left
        while x < right:
            if labels[y, x] == detection.label:
                color = read_rgb(colors, y, x)
                red, green, blue = red + color[0], green + color[1], blue + color[2]
                count, total = count + 1, total + disparity[y, x]
            x += step_x if count else 1  # A thin mask needs at least one sample.
    measurement.color[0], measurement.color[1], measurement.color[2] = (
        red / count,
        green / count,
        blue / count,
    )
    return total / count

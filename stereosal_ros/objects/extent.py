"""The metric position and extent of a detection, in the rectified optical frame."""

import math

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.geometry.pinhole import Pinhole, Vector, back_project
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Record
from stereosal_ros.objects.segmentation.grid import Labels, locate_cell
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE

#: A point is withheld unless twice its standard deviation is under this fraction of its range.
_MAX_RELATIVE_ERROR = 0.1
#: The center is this fraction of the thickness behind the mean surface: ⅓ in a sphere, ¼ to ½ in a box.
_CENTER_OFFSET = 0.3
#: The part of the thickness that shows as a side face: none of a sphere's, all of a box's.
_SIDE_FACE_FRACTION = 0.6
#: The least depth of an object's box, as a fraction of its narrower side.
_MIN_THICKNESS = 0.05
#: The samples per axis of a mask's parallax. They count within this fraction of the verified one.
_SAMPLE_COUNT, _MAX_PARALLAX_DEVIATION = 10, 0.2
#: The dense map describes an object if it agrees with the verified parallax within this fraction.
_AGREEMENT = 0.03
#: In pixels: the standard deviation of the dense map, which is no part of an object's depth extent.
_DENSE_SIGMA = 0.4
#: In cells: the distance from a mask's box at which the surround is sampled.
_SURROUND_MARGIN = 3


@kernel
def has_range(detection: Record, camera: Pinhole) -> bool:
    """Whether the disparity of a DETECTION record is accurate enough for a point."""
    parallax = detection.disparity - camera.disparity_at_infinity
    return bool(2 * detection.disparity_sigma < _MAX_RELATIVE_ERROR * parallax)


@kernel
def measure_extent(
    measurement: Record,
    detection: Record,
    labels: Labels,
    disparity: FloatArray,
    confidence: FloatArray,
    camera: Pinhole,
    shape: Shape,
) -> None:
    """Set the metric fields of `measurement` from its `image`, for a detection that has a range.

    An object is assumed as thick as its narrower side, but ends at the surface behind it: a sign is flat.
    """
    image, parallax = measurement.image, detection.disparity - camera.disparity_at_infinity
    z, cell = camera.focal_baseline / parallax, locate_cell(detection.u, detection.v, shape, disparity.shape)
    mean_z, z_extent, surround_z = _measure_surface(
        detection, labels, disparity, confidence, cell, parallax, camera
    )
    width, height = image.width * mean_z / camera.fx, image.height * mean_z / camera.fy
    thickness = min(width, height, max(surround_z - mean_z, 0.0))
    # Off the optical axis, a side face widens the outline.
    side_width = _SIDE_FACE_FRACTION * thickness * abs(image.u - camera.cx) / camera.fx
    width = max(width - side_width, width / 2)
    center = back_project(camera, image.u, image.v, mean_z + _CENTER_OFFSET * thickness)
    point = back_project(camera, detection.u, detection.v, z)
    size = width, height, max(thickness, z_extent, _MIN_THICKNESS * min(width, height))
    for axis in range(3):
        measurement.point[axis], measurement.center[axis] = point[axis], center[axis]
        measurement.size[axis] = size[axis]
    measurement.range_sigma = z * detection.disparity_sigma / parallax


@kernel
def _measure_surface(
    detection: Record,
    labels: Labels,
    disparity: FloatArray,
    confidence: FloatArray,
    cell: tuple[int, int],
    parallax: float,
    camera: Pinhole,
) -> Vector:
    """Return the mean z of the mask, the extent of its z, and the largest z beside or above it.

    `parallax` is the verified one at `cell`. Where the dense map contradicts it, the mask is taken as flat.
    """
    columns, infinity = disparity.shape[1], camera.disparity_at_infinity
    offset, count, total, squares = parallax + infinity - disparity[cell], 1, 0.0, 0.0
    step_y, step_x = (
        1 + (detection.bottom - detection.top) // _SAMPLE_COUNT,
        1 + (detection.right - detection.left) // _SAMPLE_COUNT,
    )
    for y in range(
        detection.top + step_y // 2, detection.bottom if abs(offset) < _AGREEMENT * parallax else 0, step_y
    ):
        for x in range(detection.left + step_x // 2, detection.right, step_x):
            deviation = disparity[y, x] - disparity[cell]
            is_measured = labels[y, x] == detection.label and confidence[y, x] >= MIN_CONFIDENCE
            if is_measured and abs(deviation) < _MAX_PARALLAX_DEVIATION * parallax:
                count, total, squares = count + 1, total + deviation, squares + deviation**2
    mean = parallax + total / count
    spread = math.sqrt(12 * max(squares / count - (total / count) ** 2 - _DENSE_SIGMA**2, 0.0))
    middle_y, middle_x, farthest = (
        (detection.top + detection.bottom) // 2,
        (detection.left + detection.right) // 2,
        mean,
    )
    for y, x in (
        (middle_y, max(detection.left - _SURROUND_MARGIN, 0)),
        (middle_y, min(detection.right + _SURROUND_MARGIN, columns) - 1),
        (max(detection.top - _SURROUND_MARGIN, 0), middle_x),
    ):
        is_known = confidence[y, x] >= MIN_CONFIDENCE and labels[y, x] != detection.label
        farthest = min(farthest, max(disparity[y, x] - infinity, 0.0) if is_known else 0.0)
    z = camera.focal_baseline / mean
    return z, z * spread / mean, camera.focal_baseline / farthest

"""The 3D points of a key frame's corners."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.corner_detection import detect_corners
from stereosal_ros.egomotion.feature_tracking import Points, track_points
from stereosal_ros.egomotion.image_pyramid import LEVEL_COUNT, ImagePyramid, build_image_pyramid
from stereosal_ros.egomotion.pnp import MIN_INLIER_COUNT
from stereosal_ros.features.views import Views
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.geometry.pinhole import Pinhole, back_project
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE, DisparityMap

#: In working pixels: how far the stereo match of a corner may lie from the dense map and from its row.
_MAX_DISPARITY_CORRECTION, _MAX_ROW_ERROR = 1.0, 0.7
#: In working pixels. Farther corners are placed at this parallax, and constrain only the rotation.
_MIN_PARALLAX = 0.05
#: The views contradict the calibration if this fraction of the corners lies this many pixels beyond infinity.
_MAX_IMPOSSIBLE_FRACTION, _MIN_NEGATIVE_PARALLAX = 0.25, 0.7


class Corners(NamedTuple):
    pixels: Points
    #: N×3, in the optical frame.
    points: NDArray[np.float64]
    #: Whether the views contradict the calibration.
    is_beyond_infinity: bool


def measure_corners(
    pyramid: ImagePyramid,
    views: Views,
    working: WorkingViews,
    disparity_map: DisparityMap,
    camera: Pinhole,
    disparity_offset: float,
) -> Corners:
    """Return the corners at which the dense map is measured, and a stereo match doesn't contradict it.

    `camera` and `disparity_offset` are in working pixels.
    """
    pixels, sign = detect_corners(pyramid), 1.0 if views.side == "left" else -1.0
    scale = sign * views.working_shape[1] / views.shape[1]
    matches = predictions = _predict_matches(disparity_map.disparity, disparity_map.confidence, pixels, scale)
    if views.disparity is None:
        other = working.other.gray
        matches = track_points(pyramid, (other, other, other, other), pixels, predictions, 1)
    pixels, points = _triangulate_matches(camera, pixels, predictions, matches, sign, disparity_offset)
    count, min_count = len(points), max(_MAX_IMPOSSIBLE_FRACTION * len(pixels), MIN_INLIER_COUNT)
    is_beyond_infinity = (
        views.disparity is None
        and len(pixels) - count >= max(min_count, count)
        and _count_negative_parallaxes(pyramid, working.other.gray, pixels[count:], camera, sign) >= min_count
    )
    return Corners(pixels[:count], points, is_beyond_infinity)


def _count_negative_parallaxes(
    pyramid: ImagePyramid, other: FloatArray, pixels: Points, camera: Pinhole, sign: float
) -> int:
    """The dense matcher doesn't search beyond infinity."""
    at_infinity = pixels - (sign * camera.disparity_at_infinity, 0)
    matches = track_points(pyramid, build_image_pyramid(other), pixels, at_infinity, LEVEL_COUNT)
    dx, dy = (matches - at_infinity).T
    return int(np.count_nonzero((sign * dx > _MIN_NEGATIVE_PARALLAX) & (np.abs(dy) < _MAX_ROW_ERROR)))


@kernel
def _predict_matches(disparity: FloatArray, confidence: FloatArray, pixels: Points, scale: float) -> Points:
    """Shift `pixels` left by `scale` times a map of half the working size; NaN where it is not measured."""
    matches = np.empty((len(pixels), 2))
    for index in range(len(pixels)):
        x, y = int(pixels[index, 0]) // 2, int(pixels[index, 1]) // 2
        total, low, high, min_confidence = 0.0, np.inf, -np.inf, 1.0
        for cell in range(4):
            row, column = y + cell // 2, x + cell % 2
            value, min_confidence = disparity[row, column], min(min_confidence, confidence[row, column])
            total, low, high = total + value, min(low, value), max(high, value)
        is_valid = high - low < 1 + 0.1 * abs(high) and min_confidence >= MIN_CONFIDENCE
        matches[index, 0] = pixels[index, 0] - scale * total / 4 if is_valid else np.nan
        matches[index, 1] = pixels[index, 1]
    return matches


@kernel
def _triangulate_matches(
    camera: Pinhole, pixels: Points, predictions: Points, matches: Points, sign: float, offset: float
) -> tuple[Points, NDArray[np.float64]]:
    """Return `pixels` reordered so that those with a valid match come first, and the points of those."""
    ordered, points, count = np.empty((len(pixels), 2)), np.empty((len(pixels), 3)), 0
    for index in range(len(pixels)):
        u, v, position = pixels[index, 0], pixels[index, 1], len(pixels) - 1 - (index - count)
        if (
            abs(matches[index, 0] - predictions[index, 0]) < _MAX_DISPARITY_CORRECTION
            and abs(matches[index, 1] - v) < _MAX_ROW_ERROR
        ):
            parallax = sign * (u - matches[index, 0]) + offset - camera.disparity_at_infinity
            z = camera.focal_baseline / max(parallax, _MIN_PARALLAX)
            points[count, 0], points[count, 1], points[count, 2] = back_project(camera, u, v, z)
            position, count = count, count + 1
        ordered[position, 0], ordered[position, 1] = u, v
    return ordered, points[:count]

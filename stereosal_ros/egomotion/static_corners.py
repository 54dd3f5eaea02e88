"""Tests a new key frame's corners against the frame before, so that a large mover gets no majority."""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.egomotion.feature_tracking import Points, track_points
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.egomotion.pnp import predict_pixels
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform, compute_rotation_angle
from stereosal_ros.kernels.jit import kernel

#: In working pixels: a static corner's error in the previous frame, and the border in which it has no match.
_MAX_ERROR, _MARGIN = 0.5, 7.0
#: In radians. A faster rotation between two frames deforms the patches of static corners too.
_MAX_ROTATION = math.radians(5)
_IDENTITY = np.eye(4)


def find_static_corners(
    camera: Pinhole,
    pyramid: ImagePyramid,
    previous_pyramid: ImagePyramid,
    motion: Transform,
    pixels: Points,
    points: NDArray[np.float64],
) -> NDArray[np.bool_] | None:
    """Return which corners follow `motion` into the previous frame; None if it rotates too much to tell."""
    if compute_rotation_angle(motion, _IDENTITY) > _MAX_ROTATION:
        return None
    _, predicted = predict_pixels(camera, motion, _IDENTITY, 0.0, points)
    matches = track_points(pyramid, previous_pyramid, pixels, predicted, 1)
    return _compare_matches(predicted, matches, *pyramid[0].shape)


@kernel
def _compare_matches(predicted: Points, matches: Points, height: int, width: int) -> NDArray[np.bool_]:
    """Return whether each match agrees with its prediction, or the prediction is not inside the view."""
    is_static = np.empty(len(predicted), np.bool_)
    for index in range(len(predicted)):
        x, y = predicted[index, 0], predicted[index, 1]
        is_match = abs(matches[index, 0] - x) < _MAX_ERROR and abs(matches[index, 1] - y) < _MAX_ERROR
        is_static[index] = is_match or not (_MARGIN < x < width - _MARGIN and _MARGIN < y < height - _MARGIN)
    return is_static

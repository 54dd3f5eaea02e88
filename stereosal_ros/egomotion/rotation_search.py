"""Finds a large rotation between two frames, as at the start of a fast head movement."""

import math
from functools import lru_cache

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.egomotion.homography import Homography, create_denormalization, warp_perspective
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, splat, store

#: The largest shift that is searched, as fractions of the image's width and height.
_MAX_SHIFT_X, _MAX_SHIFT_Y = 0.16, 0.35
#: The coarse rotations around which shifts are searched: yaw as a fraction of the view's width, and roll per
#: yaw. A head that pans while it is tilted also rolls the image.
_COARSE_ROTATIONS = (0.0, 0.0), *((yaw, roll) for yaw in (-0.28, 0.28) for roll in (-0.5, 0.0, 0.5))
_CANDIDATE_COUNT, _MIN_CORRELATION = 3, 0.15


def find_rotations(previous: ImagePyramid, current: ImagePyramid, camera: Pinhole) -> list[Transform]:
    """Return the likeliest rotations from the previous optical frame to the current one, best first.

    It correlates the coarsest levels. Phase correlation's window would leave too little overlap.
    """
    previous_image, image = _normalize_contrast(previous[-1]), _normalize_contrast(current[-1])
    camera = camera.rescale(current[0].shape, image.shape)
    candidates = [
        (*_find_best_shift(warp_perspective(previous_image, warp), image), coarse)
        for coarse, warp in _create_coarse_rotations(camera, image.shape)
    ]
    candidates.sort(key=lambda candidate: -candidate[0])
    return [
        _create_rotation(math.atan(dy / camera.fy), -math.atan(dx / camera.fx), 0) @ coarse
        for score, dx, dy, coarse in candidates[:_CANDIDATE_COUNT]
        if score > _MIN_CORRELATION
    ]


@lru_cache(maxsize=1)
def _create_coarse_rotations(camera: Pinhole, shape: Shape) -> list[tuple[Transform, Homography]]:
    """Return each rotation with its normalized warp from the current frame to the previous one."""
    matrix, rotations = cv2.invert(create_denormalization(shape))[1] @ camera.get_matrix(), []
    for yaw_fraction, roll_ratio in _COARSE_ROTATIONS:
        yaw = math.atan(yaw_fraction * shape[1] / camera.fx)
        rotation = _create_rotation(0, yaw, roll_ratio * yaw)
        rotations.append((rotation, matrix @ rotation[:3, :3].T @ cv2.invert(matrix)[1]))
    return rotations


def _create_rotation(*rotation_vector: float) -> Transform:
    rotation = np.eye(4)
    rotation[:3, :3] = cv2.Rodrigues(np.array(rotation_vector, np.float64))[0]
    return rotation


def _normalize_contrast(image: FloatArray) -> FloatArray:
    """Band-pass and compress, so that a few strong edges don't decide."""
    detail = image - cv2.blur(image, (5, 5))
    return detail / (np.abs(detail) + np.float32(0.01))


@kernel
def _find_best_shift(previous_image: FloatArray, image: FloatArray) -> tuple[float, int, int]:
    """Return the best shift's normalized correlation, and its (dx, dy) from `image` to `previous_image`.

    `previous_image` is NaN outside its view.
    """
    rows, columns = image.shape
    max_dy, max_dx = int(_MAX_SHIFT_Y * rows), int(_MAX_SHIFT_X * columns)
    padded = np.zeros((rows + 2 * max_dy + 3, columns + 2 * max_dx + LANES), np.float32)
    for y in range(rows):
        for x in range(columns):
            padded[max_dy + y, max_dx + x] = previous_image[y, x] if previous_image[y, x] < np.inf else 0.0
    products = _correlate_images(padded, image, 2 * max_dy + 1, 2 * max_dx + 1)
    top = left = 0
    for y in range(2 * max_dy + 1):
        for x in range(2 * max_dx + 1):
            if products[y, x] > products[top, left]:
                top, left = y, x
    total_energy = energy = previous_energy = 1e-9
    for y in range(rows):
        for x in range(columns):
            value, previous_value = image[y, x], padded[top + y, left + x]
            square, previous_square = value * value, previous_value * previous_value
            total_energy, previous_energy = total_energy + square, previous_energy + previous_square
            energy += square * (previous_square > 0)
    # A small overlap must not win by chance.
    score = products[top, left] / max(math.sqrt(energy * previous_energy), 0.3 * total_energy)
    return score, left - max_dx, top - max_dy


@kernel
def _correlate_images(padded: FloatArray, image: FloatArray, row_count: int, column_count: int) -> FloatArray:
    """Return the sum of `image` times the window of `padded` at each (top, left)."""
    products = np.empty((row_count + 3, column_count + LANES), np.float32)
    for top in range(0, row_count, 4):
        for left in range(0, column_count, LANES):
            first = second = third = fourth = splat(0)
            for y in range(image.shape[0]):
                for x in range(image.shape[1]):
                    value = load_broadcast(image, (y, x))
                    first += value * load(padded, (top + y, left + x))
                    second += value * load(padded, (top + y + 1, left + x))
                    third += value * load(padded, (top + y + 2, left + x))
                    fourth += value * load(padded, (top + y + 3, left + x))
            store(products, (top, left), first)
            store(products, (top + 1, left), second)
            store(products, (top + 2, left), third)
            store(products, (top + 3, left), fourth)
    return products

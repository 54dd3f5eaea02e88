"""Synthetic displays with a known correct target."""

import cv2
import numpy as np

from stereosal_ros.sample_data.synthetic import (
    VGA_SHAPE,
    add_gaussian_noise,
    create_disc_mask,
    create_hidden_disc,
    create_stereogram,
)

__all__ = [
    "VGA_SHAPE",
    "add_gaussian_noise",
    "compute_correlation",
    "compute_pixel_distance",
    "create_disc_mask",
    "create_hidden_disc",
    "create_search_display",
    "create_stereogram",
]


def create_search_display(odd_item, common_item, background, seed=0, shape=VGA_SHAPE, grid=(4, 5)):
    """Return an image of a jittered grid of items of which one differs, and that item's center.

    An item is (color, None) for a disc, or (color, angle in degrees) for a bar.
    """
    rng = np.random.default_rng(seed)
    image = np.full((*shape, 3), background, np.uint8)
    pitch = np.array(shape[::-1]) / grid[::-1]
    centers = [(np.array(cell[::-1]) + 0.5 + rng.uniform(-0.1, 0.1, 2)) * pitch for cell in np.ndindex(grid)]
    odd_index = rng.integers(len(centers))
    for index, center in enumerate(centers):
        color, angle = odd_item if index == odd_index else common_item
        if angle is None:
            radius = round(0.17 * pitch.min())
            cv2.circle(image, np.rint(center).astype(int).tolist(), radius, color, cv2.FILLED, cv2.LINE_AA)
        else:
            corners = cv2.boxPoints((center.tolist(), (0.5 * pitch.min(), 0.11 * pitch.min()), angle))
            cv2.fillConvexPoly(image, np.rint(corners).astype(np.int32), color, cv2.LINE_AA)
    return image, centers[odd_index]


def compute_pixel_distance(target, pixel):
    return float(np.hypot(target.u - pixel[0], target.v - pixel[1]))


def compute_correlation(first, second):
    """Return Pearson's r, computed in float64."""
    return np.corrcoef(np.ravel(first).astype(float), np.ravel(second).astype(float))[0, 1]

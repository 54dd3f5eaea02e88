"""Pairs of one flat object before a flat wall, and the range of a chosen pixel in them."""

from typing import NamedTuple

import cv2
import numpy as np

from stereosal_ros import Config
from stereosal_ros.egomotion.estimator import EgomotionEstimator
from stereosal_ros.objects.detection import Detection, ObjectMask
from stereosal_ros.objects.range_estimation import estimate_ranges
from stereosal_ros.objects.tracking.tracker import Tracker
from stereosal_ros.sample_data.synthetic import add_gaussian_noise, create_texture
from stereosal_ros.stages import History, ImageStages

SHAPE, CENTER = (120, 320), (200, 60)
DISPARITY, WALL_DISPARITY = 25.3, 6.4
RED = (200, 50, 40)


class LayeredPair(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    #: The object's pixels in the left view.
    mask: np.ndarray


def create_rectangle_mask(width, height, center=CENTER):
    y, x = np.indices(SHAPE)
    return (abs(x - center[0] + 0.5) < width / 2) & (abs(y - center[1] + 0.5) < height / 2)


def create_textured_surface(color=RED, seed=1):
    return create_texture(SHAPE, color, np.random.default_rng(seed))


def create_pair(
    mask, surface=RED, disparity=DISPARITY, wall=None, wall_disparity=WALL_DISPARITY, row_offset=0
):
    """`surface` and `wall` are colors or images. `row_offset` moves the right view down."""
    wall = create_textured_surface((128, 128, 128), seed=0) if wall is None else wall
    layers = [
        np.broadcast_to(layer, (*SHAPE, 3)).astype(np.float32) for layer in (surface, mask[..., None], wall)
    ]
    shifted_layers = [
        cv2.warpAffine(
            layer,
            np.array([[1, 0, -shift], [0, 1.0, row_offset]]),
            SHAPE[::-1],
            borderMode=cv2.BORDER_REFLECT,
        )
        for layer, shift in zip(layers, (disparity, disparity, wall_disparity), strict=True)
    ]
    rng = np.random.default_rng(2)
    views = (alpha * front + (1 - alpha) * back for front, alpha, back in (layers, shifted_layers))
    return LayeredPair(*(add_gaussian_noise(view, rng) for view in views), mask)


def create_frame(left, right=None, disparity=None, calibration=None, **settings):
    config = Config(**settings)
    stages = ImageStages(config)
    views = stages.validator.create_views(left, right, disparity, config.reference, None)
    return stages.create_frame(
        views, None, calibration, None, History(views.shape, EgomotionEstimator(None), Tracker()), config
    )


def create_detection(frame, mask, pixel=CENTER):
    """The detection's mask is a cell larger than `mask`, as a segmentation's may be."""
    cells = cv2.resize(
        mask.astype(np.uint8), frame.views.disparity_shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    cells = cv2.dilate(cells, np.ones((3, 3), np.uint8))
    left, top, width, height = cv2.boundingRect(cells)
    return Detection(
        *pixel, 1.0, ObjectMask(cells.astype(np.int32), 1, left, top, left + width, top + height)
    )


def measure_pixel(pair, pixel=CENTER, **options):
    """Return the ranged detection at `pixel`. `options` are those of `create_frame`."""
    frame = create_frame(pair.left, pair.right, **options)
    return estimate_ranges(frame, [create_detection(frame, pair.mask, pixel)])[0]

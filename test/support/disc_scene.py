"""A small stereo scene with known disparities, for tests of the node."""

import cv2
import numpy as np

from stereosal_ros import Calibration
from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND

WIDTH, HEIGHT, PERIOD_NS = 320, 240, NANOSECONDS_PER_SECOND // 30
CALIBRATION = Calibration(300, 300, 160, 120, baseline=0.1)
CAMERAS = StereoCameraModel.from_calibration(CALIBRATION, WIDTH, HEIGHT)
DISC_U, DISC_V, DISC_RADIUS, DISC_DISPARITY, WALL_DISPARITY = 220, 100, 24, 20, 6


def create_disc_scene(*columns):
    """Return both views of red discs at `columns`, 1.5 m away, in front of a textured wall."""
    noise = np.random.default_rng(0).normal(0, 40, (2, HEIGHT, WIDTH))
    wall_texture, disc_texture = (cv2.GaussianBlur(layer, (0, 0), 1)[..., None] for layer in noise)
    left = wall_texture + np.array([110, 110, 110])
    right = np.roll(left, -WALL_DISPARITY, axis=1)
    v, u = np.mgrid[:HEIGHT, :WIDTH]
    for column in columns or [DISC_U]:
        mask = np.hypot(u - column, v - DISC_V) < DISC_RADIUS
        left[mask] = right[np.roll(mask, -DISC_DISPARITY, axis=1)] = disc_texture[mask] + np.array(
            [210, 50, 50]
        )
    return tuple(view.clip(0, 255).astype(np.uint8) for view in (left, right))


def is_on_disc(pixel, column=DISC_U):
    """Whether a `~/salient_pixel` message lies on the disc at `column`."""
    return np.hypot(pixel.point.x - column, pixel.point.y - DISC_V) < DISC_RADIUS

import math

import numpy as np
import pytest

from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.segmentation.planes import find_background

CAMERA = Pinhole(120.0, 120.0, 75.5, 56.5, 50.0, 0.0)
Y, X = np.indices((114, 152))
BOX = (abs(X - 90) < 12) & (abs(Y - 70) < 15)


def create_floor(height, tilt):
    """Return the parallax of a floor `height` meters below a camera that is tilted down by `tilt`."""
    return CAMERA.focal_baseline / height * (math.cos(tilt) * (Y - CAMERA.cy) / CAMERA.fy + math.sin(tilt))


@pytest.mark.parametrize(("height", "tilt"), [(1.2, 0.0), (0.6, 0.5), (0.8, 1.0)])
def test_floor_and_wall_are_background_and_a_box_is_not(height, tilt):
    floor = create_floor(height, tilt)
    parallax = np.where(BOX, 1.2 * floor[85, 90], np.maximum(floor, max(floor[40, 0], 8)))
    parallax += np.random.default_rng(0).normal(0, 0.05, parallax.shape)
    background = find_background(parallax.astype(np.float32), 0.05, CAMERA)
    assert background.mask[~BOX].mean() > 0.99
    assert not background.mask[BOX].any()
    assert background.camera_height == pytest.approx(height, rel=0.02)
    assert background.up == pytest.approx((0, -math.cos(tilt), -math.sin(tilt)), abs=0.02)


def test_map_without_measurements_has_no_background():
    background = find_background(np.full(X.shape, np.nan, np.float32), 0.05, CAMERA)
    assert not background.mask.any()
    assert math.isnan(background.camera_height)

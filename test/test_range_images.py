"""Depth and disparity images in a wrong unit, and corrupt frames, through the library's interface."""

import numpy as np
import pytest

from stereosal_ros import Calibration, Config, ImageError, StereoSaliency
from stereosal_ros.features.views import ViewValidator

CALIBRATION = Calibration(200, 200, 80, 60, 0.1)
OBJECT_MASK = np.hypot(*(np.indices((120, 160)) - np.array([60, 80])[:, None, None])) < 14
VIEW = np.where(OBJECT_MASK[..., None], (230, 30, 30), (90, 90, 90)).astype(np.uint8)


def process_frame(config=None, **range_image):
    return StereoSaliency(config, CALIBRATION).process(VIEW, **range_image)


@pytest.mark.parametrize(("saturated", "wall", "dtype"), [(65535, 4000, np.uint16), (65.535, 4, np.float32)])
def test_saturated_depth_is_a_hole(saturated, wall, dtype):
    result = process_frame(depth=np.where(OBJECT_MASK, saturated, wall).astype(dtype))
    assert np.isnan(result.disparity[60, 80])
    assert all(target.point is None or target.point[2] < 5 for target in result.targets)


def test_float_millimeters_are_rejected_unless_max_range_permits_them():
    depth = np.where(OBJECT_MASK, 200.0, 400.0)
    with pytest.raises(ImageError, match="--depth-scale 1000"):
        process_frame(depth=depth)
    assert process_frame(Config.preset("live", max_range=500), depth=depth).disparity[
        60, 80
    ] == pytest.approx(0.1)


def test_near_object_before_distant_sky_is_not_taken_for_millimeters():
    assert process_frame(depth=np.where(OBJECT_MASK, 2.0, 1000.0)).target.point[2] == pytest.approx(
        2, rel=0.01
    )


def test_uint16_meters_are_rejected():
    with pytest.raises(ImageError, match="must be in millimeters"):
        process_frame(depth=np.where(OBJECT_MASK, 2, 4).astype(np.uint16))


@pytest.mark.parametrize(
    ("disparity", "cause"),
    [
        (np.where(OBJECT_MASK, 128, 32).astype(np.int16), "is int16"),
        (np.where(OBJECT_MASK, 2048, 512).astype(np.uint16), "is uint16"),
        (np.where(OBJECT_MASK, 128, -16).astype(np.float32), "holes of -16"),
        (np.where(OBJECT_MASK, 2048, 512).astype(np.float32), "exceed its width"),
        (VIEW, "one channel"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_disparity_that_is_not_in_pixels_is_rejected(disparity, cause):
    with pytest.raises(ImageError, match=cause):
        process_frame(disparity=disparity)


def test_one_corrupt_frame_does_not_raise_stream_bit_depth():
    validator = ViewValidator()
    max_values = [4095, 65535, 4095, 100, 16000, 16000, 16000, 100]
    white_levels = [
        validator.create_views(
            np.full((32, 32), value, np.uint16), None, None, "left", stamp
        ).reference.white_level
        for stamp, value in enumerate(max_values)
    ]
    assert white_levels == [4095, 65535, 4095, 4095, 16383, 16383, 16383, 16383]

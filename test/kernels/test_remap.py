import cv2
import numpy as np
import pytest

from stereosal_ros.kernels.remap import create_remap_table, remap_image


@pytest.mark.parametrize(
    "shape", [(2, 2), (2, 3, 3), (8, 8), (8, 8, 3), (37, 51), (37, 51, 3), (481, 641, 3)]
)
def test_remap_equals_opencv_inside_and_outside_the_image(shape):
    rng, (height, width) = np.random.default_rng(0), shape[:2]
    image = rng.integers(0, 256, (height, 2 * width, *shape[2:]), np.uint8)[:, :width]
    x, y = (rng.uniform(-3, length + 3, (height, width)).astype(np.float32) for length in (width, height))
    maps = cv2.convertMaps(x, y, cv2.CV_16SC2)
    expected = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    np.testing.assert_array_equal(remap_image(image, create_remap_table(*maps)), expected)


@pytest.mark.parametrize("channel_shape", [(), (3,)])
@pytest.mark.parametrize("scale", [0.5, 0.93, 1, 1.1, -1])
def test_smooth_map_with_runs_of_any_length_equals_opencv(channel_shape, scale):
    image = np.random.default_rng(0).integers(0, 256, (61, 83, *channel_shape), np.uint8)
    y, x = np.indices(image.shape[:2], np.float32)
    maps = cv2.convertMaps((x - 41) * scale + 41.3, y + 0.02 * x - 0.9, cv2.CV_16SC2)
    expected = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    np.testing.assert_array_equal(remap_image(image, create_remap_table(*maps)), expected)


@pytest.mark.parametrize("channel_shape", [(), (3,)])
def test_uint16_image_equals_opencv_up_to_rounding(channel_shape):
    image = np.random.default_rng(0).integers(0, 65536, (61, 83, *channel_shape), np.uint16)
    y, x = np.indices(image.shape[:2], np.float32)
    maps = cv2.convertMaps(1.07 * x - 2.3, y + 0.02 * x - 0.9, cv2.CV_16SC2)
    expected = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(remap_image(image, create_remap_table(*maps)), expected, atol=1)

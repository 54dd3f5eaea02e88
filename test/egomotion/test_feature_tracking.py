import cv2
import numpy as np
import pytest

from stereosal_ros.egomotion.corner_detection import detect_corners
from stereosal_ros.egomotion.feature_tracking import track_points
from stereosal_ros.egomotion.image_pyramid import LEVEL_COUNT, build_image_pyramid


def create_texture(seed):
    noise = np.random.default_rng(seed).normal(size=(3, 120, 160)).astype(np.float32)
    return 0.5 + sum(
        0.1 * sigma * cv2.GaussianBlur(n, (0, 0), sigma) for n, sigma in zip(noise, (1.5, 4, 9), strict=True)
    )


def track_corners(source_image, target_image):
    source = build_image_pyramid(source_image)
    corners = detect_corners(source)
    return track_points(source, build_image_pyramid(target_image), corners, corners, LEVEL_COUNT) - corners


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.5, 0.1)])
@pytest.mark.parametrize("shift", [(0.25, -0.5), (9.5, 4.25)])
def test_shift_is_recovered_to_subpixel_accuracy_at_any_exposure(shift, gain, offset):
    image, matrix = create_texture(0), np.array([[1, 0, shift[0]], [0, 1, shift[1]]])
    shifted = cv2.warpAffine(image, matrix, (160, 120), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    errors = np.linalg.norm(track_corners(image, gain * shifted + np.float32(offset)) - shift, axis=1)
    assert len(errors) > 30
    assert np.mean(errors < 0.15) > 0.7


def test_constant_image_has_no_corners_and_matches_none():
    constant = np.full((120, 160), 0.4, np.float32)
    assert len(detect_corners(build_image_pyramid(constant))) == 0
    assert np.isnan(track_corners(create_texture(0), constant)).all()


def test_flicker_bands_do_not_bias_the_flow():
    image = create_texture(1)
    bands = (1 + 0.25 * np.sin(np.arange(120) / 10))[:, None].astype(np.float32)
    pyramid = build_image_pyramid(image)
    corners = detect_corners(pyramid)
    flows = track_points(pyramid, build_image_pyramid(image * bands), corners, corners, 1) - corners
    assert np.mean(np.linalg.norm(flows, axis=1) < 0.15) > 0.7


def test_points_and_predictions_outside_the_view_are_not_found():
    pyramid = build_image_pyramid(create_texture(2))
    outside = np.array([[-30, 50], [80, 500], [np.nan, 50], [1e30, -np.inf]])
    inside = np.full_like(outside, 50)
    assert np.isnan(track_points(pyramid, pyramid, outside, inside, LEVEL_COUNT)).all()
    assert np.isnan(track_points(pyramid, pyramid, inside, outside, LEVEL_COUNT)).all()


@pytest.mark.parametrize("shape", [(32, 32), (38, 54), (260, 34)])
def test_each_pyramid_level_is_the_block_mean_of_the_image(shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    for index, level in enumerate(build_image_pyramid(image)):
        size, (rows, columns) = 2**index, (shape[0] >> index, shape[1] >> index)
        blocks = image[: rows * size, : columns * size].reshape(rows, size, columns, size)
        np.testing.assert_allclose(level, blocks.mean(axis=(1, 3)), atol=1e-6)

import cv2
import numpy as np
import pytest

from stereosal_ros.kernels.separable import allocate_planes
from stereosal_ros.saliency.live.filter_bank import get_channel_filters
from stereosal_ros.saliency.live.proto_objects import RESERVED_PLANE_COUNT, compute_proto_objects

CHANNEL_COUNT = 5


def compute_maps(image, planes=None):
    if planes is None:
        planes = allocate_planes(RESERVED_PLANE_COUNT + CHANNEL_COUNT + 1, image.shape)
    maps = planes[RESERVED_PLANE_COUNT:-1, : image.shape[0], : image.shape[1]]
    maps[0] = image
    compute_proto_objects(planes, get_channel_filters(image.shape), RESERVED_PLANE_COUNT, CHANNEL_COUNT, 3e-3)
    return maps.copy()


def draw_disc(shape, center):
    return cv2.circle(np.zeros(shape, np.float32), center, 3, 1, cv2.FILLED)


@pytest.mark.parametrize("shape", [(57, 76), (16, 263), (263, 16)])
def test_center_surround_channel_peaks_on_a_disc(shape):
    center = shape[1] // 2, shape[0] // 2
    response = compute_maps(draw_disc(shape, center))[0]
    assert np.unravel_index(response.argmax(), shape)[::-1] == pytest.approx(center, abs=2)


def test_shifted_disc_gives_shifted_peak_of_equal_height():
    responses = [compute_maps(draw_disc((57, 76), (30 + shift, 25 + shift)))[0] for shift in range(8)]
    for shift, response in enumerate(responses):
        assert np.unravel_index(response.argmax(), response.shape) == (25 + shift, 30 + shift)
        assert response.max() == pytest.approx(responses[0].max(), rel=0.05)


def test_flipped_image_gives_flipped_maps_with_oblique_channels_exchanged():
    image = np.random.default_rng(0).random((56, 76), np.float32)
    flipped = compute_maps(image[::-1])[[0, 1, 4, 3, 2], ::-1]
    np.testing.assert_allclose(flipped, compute_maps(image), rtol=0.05, atol=1e-4)


def test_maps_are_independent_of_the_previous_image():
    previous, image = np.random.default_rng(0).random((2, 57, 76), np.float32)
    planes = allocate_planes(RESERVED_PLANE_COUNT + CHANNEL_COUNT + 1, image.shape)
    compute_maps(previous, planes)
    np.testing.assert_array_equal(compute_maps(image, planes), compute_maps(image))

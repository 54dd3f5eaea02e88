import cv2
import numpy as np
import pytest

from stereosal_ros.stereo.row_offset import estimate_row_offset
from stereosal_ros.stereo.volume import VolumeShape

SHAPE = VolumeShape(114, 152, -1, 64)


@pytest.mark.parametrize("expected", [-0.5, 0, 0.25, 0.5])
def test_row_offset_is_recovered_despite_disparity_and_gain(expected):
    reference = cv2.GaussianBlur(np.random.default_rng(0).random((228, 304), np.float32), (0, 0), 1)
    translation = np.float32([[1, 0, -17.3], [0, 1, expected]])
    other = 0.6 * cv2.warpAffine(reference, translation, (304, 228), flags=cv2.INTER_LANCZOS4)
    assert estimate_row_offset(reference, other, SHAPE) == expected


@pytest.mark.parametrize("amplitude", [0, 1])
def test_row_offset_of_uniform_or_unrelated_views_is_zero(amplitude):
    views = amplitude * np.random.default_rng(0).random((2, 228, 304), np.float32)
    assert estimate_row_offset(*views, SHAPE) == 0

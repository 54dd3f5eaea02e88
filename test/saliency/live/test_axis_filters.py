import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from stereosal_ros.saliency.live.axis_filters import GaussianWindow, create_zero_padded_blur


def test_zero_padded_blur_equals_scipy():
    signal = np.random.default_rng(0).random(40)
    expected = gaussian_filter1d(signal, 2, mode="constant", truncate=3)
    np.testing.assert_allclose(create_zero_padded_blur((40, 16), 2).vertical @ signal, expected)


@pytest.mark.parametrize("new_length", [57, 29])
def test_gabor_pair_and_derivative_reject_a_constant_signal(new_length):
    window = GaussianWindow(57, new_length, 2.2, 4.5)
    for matrix in (*window.create_gabor_pair(4), window.create_derivative()):
        np.testing.assert_allclose(matrix @ np.ones(57), 0, atol=1e-12)


def test_derivative_of_a_ramp_is_its_slope_per_unit_length():
    derivative = GaussianWindow(20, 40, 2.4, 6, spacing=2).create_derivative()
    np.testing.assert_allclose((derivative @ np.arange(20))[10:-10], 0.5)

import numpy as np

from stereosal_ros.kernels.fourier import FFT_LENGTH, INPUT_ROWS, transform_columns
from stereosal_ros.kernels.simd import LANES


def test_selected_columns_equal_numpy_fft_and_others_are_unchanged():
    signals = np.random.default_rng(0).standard_normal((FFT_LENGTH, 2, 3 * LANES), np.float32)
    values = signals[INPUT_ROWS]
    transform_columns(values, LANES, 3 * LANES)
    expected = np.fft.fft(signals[:, 0] + 1j * signals[:, 1], axis=0)
    np.testing.assert_allclose((values[:, 0] + 1j * values[:, 1])[:, LANES:], expected[:, LANES:], atol=1e-4)
    np.testing.assert_array_equal(values[..., :LANES], signals[INPUT_ROWS, :, :LANES])

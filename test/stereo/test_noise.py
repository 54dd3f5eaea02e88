import numpy as np
import pytest

from stereosal_ros.stereo.noise import estimate_noise_level


@pytest.mark.parametrize("sigma", [0.25 / 255, 0.8 / 255])
def test_noise_level_ignores_textured_and_clipped_regions(sigma):
    rng = np.random.default_rng(0)
    gray = 0.5 + sigma * rng.standard_normal((228, 304), np.float32)
    gray[:60], gray[60:130] = 1, rng.random((70, 304))
    # The mixed derivative of white noise has a standard deviation of 2σ.
    assert estimate_noise_level(gray) == pytest.approx(2 * sigma * np.sqrt(2 / np.pi), rel=0.25)

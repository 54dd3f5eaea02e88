import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from stereosal_ros.kernels.bilinear import sample_planes


@pytest.mark.parametrize("noise_sigma", [0, 0.05, 30])
@pytest.mark.parametrize("shape", [(2, 17), (57, 76)])
def test_sampling_equals_scipy_with_replicated_borders(shape, noise_sigma):
    rng = np.random.default_rng(0)
    planes = rng.random((3, *shape), np.float32)
    positions = np.float32(1.02 * np.indices(shape)[::-1] - 0.7 + rng.normal(0, noise_sigma, (2, *shape)))
    expected = [map_coordinates(plane, positions[::-1], order=1, mode="nearest") for plane in planes]
    np.testing.assert_allclose(sample_planes(planes, np.ascontiguousarray(positions)), expected, atol=3e-4)

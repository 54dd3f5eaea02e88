import numpy as np
import pytest

from stereosal_ros.saliency.live.relative_disparity import compute_relative_disparity


@pytest.mark.parametrize("shape", [(114, 152), (17, 19), (33, 527)])
def test_slanted_plane_is_near_zero_and_protrusion_is_positive(shape):
    y, x = np.indices(shape, np.float32)
    disparity = 5 + 0.4 * y + 0.1 * x
    disparity[4:8, 4:6] += 12
    relative, mean_confidence = compute_relative_disparity(disparity, np.ones_like(disparity), 12.0)
    expected = np.zeros((shape[0] // 2, shape[1] // 2))
    expected[2:4, 2] = 0.5 * 4 / 5
    np.testing.assert_allclose(relative, expected, atol=0.03)
    assert mean_confidence == pytest.approx(1)


def test_zero_confidence_gives_zeros():
    disparity = np.random.default_rng(0).random((40, 60), np.float32) * 50
    relative, mean_confidence = compute_relative_disparity(disparity, np.zeros_like(disparity), 12.0)
    assert (abs(relative).max(), mean_confidence) == (0, 0)

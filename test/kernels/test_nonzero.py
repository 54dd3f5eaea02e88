import numpy as np
import pytest

from stereosal_ros.kernels.nonzero import find_nonzero


@pytest.mark.parametrize("length", [64, 65, 127, 128, 1000])
@pytest.mark.parametrize("density", [0.0, 0.3, 1.0])
def test_indices_equal_those_of_numpy(length, density):
    mask = (np.random.default_rng(length).random(length) < density) * np.uint8(200)
    np.testing.assert_array_equal(find_nonzero(mask), np.flatnonzero(mask))

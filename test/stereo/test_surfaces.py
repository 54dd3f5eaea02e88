import numpy as np
import pytest
from scipy import ndimage

from stereosal_ros.stereo.surfaces import INVALID_DISPARITY, label_surfaces


@pytest.mark.parametrize("seed", range(3))
def test_surfaces_equal_connected_components_of_each_disparity(seed):
    disparity = np.full((40, 64), INVALID_DISPARITY, np.float32)
    values = [INVALID_DISPARITY, 5, 10]
    disparity[3:-3, 3:-5] = np.random.default_rng(seed).choice(values, (34, 56), p=[0.1, 0.6, 0.3])
    bounds, run_labels, _ = label_surfaces(disparity)
    labels = np.repeat(run_labels, np.diff(bounds[: len(run_labels) + 1])).reshape(-1, 64)
    for value in values[1:]:
        expected, _ = ndimage.label(disparity[2:-1] == value)
        for component in np.unique(expected)[1:]:
            np.testing.assert_array_equal(labels == labels[expected == component][0], expected == component)

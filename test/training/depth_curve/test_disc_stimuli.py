import numpy as np
import pytest
from scipy import ndimage

from stereosal_ros.saliency.wang.depth import compute_perceived_depth
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.training.depth_curve.disc_stimuli import create_disc_scene

SETTINGS = WangSettings()


@pytest.mark.parametrize("seed", range(4))
def test_discs_have_equal_size_and_lie_on_circle_at_depths_of_paper(seed):
    scene = create_disc_scene((600, 960), SETTINGS, np.random.default_rng(seed))
    labels, disc_count = ndimage.label(ndimage.binary_opening(scene.left == 0, iterations=2))
    assert 5 <= disc_count <= 9
    assert np.ptp(areas := np.bincount(labels.ravel())[1:]) < 0.02 * areas.mean()
    y, x = np.transpose(ndimage.center_of_mass(labels > 0, labels, range(1, disc_count + 1)))
    disparities = scene.disparity[y.astype(int), x.astype(int)]
    assert np.ptp(np.hypot(x - disparities / 2 - 479.5, y - 299.5)) < 1
    depths_cm = 100 * compute_perceived_depth(np.append(disparities, scene.disparity[0, 0]), 960, SETTINGS)
    np.testing.assert_allclose(depths_cm, np.clip(5 * np.rint(depths_cm / 5), -20, 20), atol=0.6)
    assert depths_cm[-1] == pytest.approx(-20, abs=0.6)


def test_views_are_consistent_with_disparity():
    scene = create_disc_scene((300, 480), SETTINGS, np.random.default_rng(0))
    y, x = np.indices(scene.left.shape)[:, :, 20:-20]
    matches = scene.right[y, x - scene.disparity[y, x].astype(int)]
    # Only background that a disc occludes in the right view has no match.
    assert not matches[matches != scene.left[y, x]].any()
    assert (matches == scene.left[y, x]).mean() > 0.97

import numpy as np

from stereosal_ros.saliency.upsampling import upsample_disparity
from stereosal_ros.stereo.disparity_map import DisparityMap


def test_upsampled_disparity_reproduces_a_slanted_plane():
    y, x = np.indices((30, 40), np.float32) + 0.5
    disparity = upsample_disparity(DisparityMap(1.2 * y - 0.4 * x, np.ones_like(x)), (120, 160))
    y, x = (np.indices((120, 160)) + 0.5) / 4
    np.testing.assert_allclose(disparity[4:-4, 4:-4], (1.2 * y - 0.4 * x)[4:-4, 4:-4], atol=1e-4)


def test_upsampled_disparity_keeps_depth_edges_and_holes():
    cells = np.random.default_rng(0).choice(np.float32([5, 12, 30, np.nan]), (30, 40))
    disparity_map = DisparityMap(np.nan_to_num(cells), np.isfinite(cells).astype(np.float32))
    np.testing.assert_array_equal(
        upsample_disparity(disparity_map, (90, 120)), cells.repeat(3, 0).repeat(3, 1)
    )

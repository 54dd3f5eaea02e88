import numpy as np

from stereosal_ros.stereo.refinement.matchability import compute_matchability, is_inside_surface

DISPARITY, CONFIDENCE = np.full((30, 60), 20, np.float32), np.ones((30, 60), np.float32)
TEXTURE = np.random.default_rng(0).normal(0.5, 0.08, (60, 120)).astype(np.float32)


def create_step_with_hole():
    disparity, confidence = DISPARITY.copy(), CONFIDENCE.copy()
    disparity[:, 30:], confidence[10, 10] = 5, 0
    return disparity, confidence


def test_only_contrast_along_rows_is_matchable():
    gray = TEXTURE.copy()
    gray[:, 60:] = gray[:, :1]
    matchability = compute_matchability(gray, DISPARITY, CONFIDENCE, 4.0)
    assert matchability[5:25, 5:25].mean() > 0.2
    assert not matchability[5:25, 35:55].any()


def test_depth_edge_reduces_matchability_and_hole_has_none():
    matchability = compute_matchability(TEXTURE, *create_step_with_hole(), 4.0)
    flat = compute_matchability(TEXTURE, DISPARITY, CONFIDENCE, 4.0)
    assert (matchability[1:-1, 26:34] < flat[1:-1, 26:34]).all()
    assert matchability[10, 10] == 0
    np.testing.assert_array_equal(matchability[15, [25, 34]], flat[15, [25, 34]])


def test_cells_near_depth_edge_hole_or_border_are_not_inside_a_surface():
    maps = create_step_with_hole()
    outside = [x for x in range(60) if not is_inside_surface(*maps, 10, x, 4.0)]
    assert outside == [*range(4), 10, *range(26, 34), *range(56, 60)]

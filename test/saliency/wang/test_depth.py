import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support.stimuli import create_disc_mask

from stereosal_ros import Calibration
from stereosal_ros.saliency.wang.depth import (
    compute_difference_of_gaussians,
    compute_metric_depth,
    compute_perceived_depth,
    compute_screen_disparity,
)
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.saliency.wang.single_pair import compute_depth_features

DEFAULT_SETTINGS = WangSettings()


def test_perceived_depth_matches_example_in_paper():
    """−8 pixels on a 24-inch full-HD display at 1 m are about 3.5 cm behind it."""
    settings = WangSettings(screen_width=24 * 0.0254 * 16 / np.hypot(16, 9), screen_distance=1)
    assert compute_perceived_depth(np.float32([-8]), 1920, settings) == pytest.approx(-0.035, abs=0.002)


def test_perceived_depth_matches_equation_1_and_is_invertible():
    disparity = np.float32([-60, -1, 2, 90])
    depth = compute_perceived_depth(disparity, 1920, DEFAULT_SETTINGS)
    np.testing.assert_allclose(depth, 0.93 / (1 + 0.063 * 1920 / (disparity * 0.552)), rtol=1e-4)
    np.testing.assert_allclose(compute_screen_disparity(depth, 1920, DEFAULT_SETTINGS), disparity, rtol=1e-4)


def test_perceived_depth_is_finite_and_monotonic_at_divergent_disparities():
    depth = compute_perceived_depth(np.linspace(-2000, 0, 500, dtype=np.float32), 1920, DEFAULT_SETTINGS)
    assert np.isfinite(depth).all()
    assert (np.diff(depth) >= 0).all()


def test_metric_depth_is_proportional_to_range():
    calibration, ranges = Calibration(700, 700, 300, 200, 0.12, cx_right=331), np.float32([2, 4, 5])
    depth = compute_metric_depth(calibration.compute_disparity(ranges), calibration, 0.05, DEFAULT_SETTINGS)
    np.testing.assert_allclose(0.93 - depth, ranges * 0.93 / 4, rtol=1e-5)


def test_difference_of_gaussians_matches_equation_4():
    surface = (create_disc_mask((40, 70), 15, (120, 160)) + 2.0 * (np.arange(160) > 100)).astype(np.float32)
    expected = gaussian_filter(surface, 4) - gaussian_filter(surface, 6.4)
    np.testing.assert_allclose(compute_difference_of_gaussians(surface, 4), expected, atol=5e-4)


def test_slanted_plane_has_no_contrast_at_image_borders():
    y, x = np.indices((120, 160), np.float32)
    assert np.abs(compute_difference_of_gaussians(0.01 * x - 0.02 * y, 4)).max() < 1e-5


def test_floor_has_contrast_at_wall_junction_but_not_at_image_border():
    surface = np.tile(np.maximum(np.arange(120, dtype=np.float32) - 70, 0)[:, None], 160)
    contrast = compute_difference_of_gaussians(surface, 4)
    expected = gaussian_filter(surface, 4) - gaussian_filter(surface, 6.4)
    np.testing.assert_allclose(contrast[30:90], expected[30:90], atol=2e-3)
    assert np.abs(contrast[-15:]).max() < 0.02 * np.abs(contrast).max()


@pytest.mark.parametrize(("width", "sigma"), [(1920, None), (480, None), (480, 20)])
def test_sigma_is_one_sixtieth_of_width_unless_set(width, sigma):
    step = np.tile(np.where(np.arange(width) < width / 2, -10, 10), (width // 2, 1))
    view = np.zeros(step.shape, np.uint8)
    _, features = compute_depth_features(WangSettings(wang_sigma=sigma), view, disparity=step)
    row = features.contrast[0]
    # The response to a step peaks 1.24 σ from it.
    peak_to_trough = (row.argmax() - row.argmin()) * width / len(row)
    assert peak_to_trough == pytest.approx(2.48 * (sigma or width / 60), rel=0.12)


@pytest.mark.parametrize(("screen_disparity", "expected_disparities"), [(None, [-10, 10]), (20, [0, 20])])
def test_screen_disparity_is_center_of_range_unless_set(screen_disparity, expected_disparities):
    disparity = np.where(create_disc_mask((80, 60), 20, (120, 160)), 40, 20)
    view = np.zeros(disparity.shape, np.uint8)
    _, features = compute_depth_features(
        WangSettings(screen_disparity=screen_disparity), view, disparity=disparity
    )
    np.testing.assert_allclose(
        np.unique(features.depth),
        compute_perceived_depth(np.float32(expected_disparities), 160, DEFAULT_SETTINGS),
    )

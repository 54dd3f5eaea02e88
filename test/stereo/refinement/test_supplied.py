import numpy as np
import pytest

from stereosal_ros.stereo.refinement.supplied import read_supplied_disparity

Y, X = np.indices((40, 40), np.float32)


def read_pixel(disparity, u=20, v=20):
    return read_supplied_disparity(disparity.astype(np.float32), u, v, 1, 0.0)


@pytest.mark.parametrize(("u", "expected"), [(17, 6), (18, 25), (20, 25), (21, 6)])
def test_pixel_at_a_depth_edge_keeps_its_own_surface(u, expected):
    assert read_pixel(np.where(abs(X - 19) <= 1, 25, 6), u)[0] == pytest.approx(expected)


@pytest.mark.parametrize(("u", "v"), [(20, 20), (0, 0), (39, 20)])
def test_slant_does_not_bias_the_disparity(u, v):
    assert read_pixel(30 + 0.2 * X + 0.1 * Y, u, v)[0] == pytest.approx(30 + 0.2 * u + 0.1 * v)


@pytest.mark.parametrize("value", [np.nan, np.inf, 60])
def test_single_hole_or_speckle_takes_the_surrounding_surface(value):
    assert read_pixel(np.where((X == 20) & (Y == 20), value, 25))[0] == pytest.approx(25)


@pytest.mark.parametrize(
    "disparity",
    [np.where(np.hypot(X - 20, Y - 20) < 3, np.nan, 25), np.select([X < 20, X > 20], [25, 6], 15)],
    ids=["hole", "flying pixel"],
)
def test_pixel_without_a_surface_has_no_disparity(disparity):
    assert np.isnan(read_pixel(disparity)).all()


def test_sigma_covers_noise_without_overstating_it():
    rng = np.random.default_rng(0)
    disparities, sigmas = np.array([read_pixel(rng.normal(25, 0.4, X.shape)) for _ in range(200)]).T
    assert np.mean(abs(disparities - 25) < 2 * sigmas) >= 0.9
    assert np.median(sigmas) < 2 * np.sqrt(np.mean((disparities - 25) ** 2))

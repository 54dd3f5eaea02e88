import numpy as np
import pytest
from scipy.ndimage import correlate

from stereosal_ros.features import receptive_fields
from stereosal_ros.kernels.correlation import FilterBank, filter_levels
from stereosal_ros.kernels.pyramid import (
    PyramidLayout,
    pad_levels,
)

EVEN, ODD = zip(
    *(receptive_fields.create_gabor_pair(theta, 4, 2.24, 0.5) for theta in receptive_fields.ORIENTATIONS),
    strict=True,
)
SIDES = (receptive_fields.create_grouping_fields()[1::2] - receptive_fields.create_grouping_fields()[::2]) / 2


@pytest.fixture
def levels():
    layout = PyramidLayout.from_shapes([(111, 53), (17, 20), (3, 2)])
    plane = layout.allocate_planes()
    plane[:] = np.random.default_rng(0).random(plane.shape)
    pad_levels(plane, plane, layout, 1.0)
    return layout, plane


@pytest.mark.parametrize("filters", [[receptive_fields.create_center_surround_field()], EVEN, ODD, SIDES])
def test_filter_bank_equals_scipy_correlation_at_every_level(levels, filters):
    layout, plane = levels
    results = layout.allocate_planes(len(filters))
    filter_levels(plane, results, FilterBank.from_filters(filters), layout, as_energy=False)
    for level in range(3):
        expected = [correlate(layout.get_level(plane, level), field, mode="nearest") for field in filters]
        np.testing.assert_allclose(layout.get_level(results, level), expected, atol=1e-5)


def test_energy_filter_returns_hypot_of_even_and_odd_responses(levels):
    layout, plane = levels
    even, odd = layout.allocate_planes(2, 4)
    filter_levels(plane, even, FilterBank.from_filters(EVEN), layout, as_energy=False)
    filter_levels(plane, odd, FilterBank.from_filters(ODD), layout, as_energy=False)
    expected = np.hypot(even, odd)
    filter_levels(plane, even, FilterBank.from_filters(ODD), layout, as_energy=True)
    np.testing.assert_allclose(even, expected, atol=1e-6)


def test_rectified_bank_filters_the_magnitude_of_its_source(levels):
    layout, plane = levels
    plane -= 0.5
    actual, expected = layout.allocate_planes(2, 4)
    filter_levels(plane, actual, FilterBank.from_filters(SIDES, is_rectified=True), layout, as_energy=False)
    filter_levels(abs(plane), expected, FilterBank.from_filters(SIDES), layout, as_energy=False)
    np.testing.assert_array_equal(actual, expected)

"""The specialized linear resamplers, compared with the general one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.kernels.linear_downsampling import MIN_SIDE
from stereosal_ros.kernels.linear_upsampling import upsample_linear
from stereosal_ros.kernels.resample import LINEAR, InterpolationKernel, resize, resize_planes

#: It equals `LINEAR`, but selects the general resampler.
GENERAL_LINEAR = InterpolationKernel(*LINEAR)
sides, increments = st.integers(MIN_SIDE, 70), st.integers(0, 200)


@pytest.mark.parametrize(("channel_count", "to_gray"), [(1, False), (3, False), (3, True)])
@given(st.tuples(sides, sides), st.tuples(increments, increments))
def test_downsampling_equals_general_resampler(channel_count, to_gray, shape, increment):
    image = np.random.default_rng(0).integers(0, 256, (*np.add(shape, increment), channel_count), np.uint8)
    actual, expected = (
        resize_planes(image, shape, each, 1 / 255, to_gray) for each in (LINEAR, GENERAL_LINEAR)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@given(st.tuples(sides, sides), st.tuples(increments, increments))
def test_upsampling_equals_general_resampler_and_keeps_the_range(shape, increment):
    source = np.random.default_rng(0).integers(0, 4, shape).astype(np.float32) / 3
    upsample_linear(source, actual := np.empty(np.add(shape, increment), np.float32))
    np.testing.assert_allclose(actual, resize(source, actual.shape, GENERAL_LINEAR), atol=1e-6)
    assert 0 <= actual.min() <= actual.max() <= 1


@pytest.mark.parametrize("channel_count", [1, 3])
@given(st.tuples(sides, sides), st.tuples(increments, increments))
def test_binned_planes_are_the_means_of_four_pixels(channel_count, half_shape, increment):
    shape, binned = tuple(2 * side for side in half_shape), np.empty((channel_count, *half_shape), np.float32)
    image = np.random.default_rng(0).random((*np.add(shape, increment), channel_count), np.float32)
    gray, planes = resize_planes(image, shape, to_gray=True, binned=binned), resize_planes(image, shape)
    expected = planes.reshape(channel_count, half_shape[0], 2, -1, 2).mean(axis=(2, 4))
    np.testing.assert_allclose(binned, expected, atol=1e-6)
    np.testing.assert_allclose(gray[0], planes.mean(axis=0), atol=1e-6)

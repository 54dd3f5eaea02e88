import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stereosal_ros.kernels.resample import (
    CUBIC,
    LINEAR,
    AxisWeights,
    get_resampler,
    resize,
    resize_planes,
    upsample_plane,
)

shapes = st.tuples(st.integers(1, 90), st.integers(1, 90))
interpolations = st.sampled_from([CUBIC, LINEAR])


def create_dense_matrix(length, new_length, interpolation):
    axis, dense = AxisWeights.create(length, new_length, interpolation), np.zeros((new_length, length))
    np.add.at(dense, (np.arange(new_length)[:, None], axis.inputs), axis.weights)
    return dense


@given(shapes, shapes, interpolations)
def test_resize_and_upsample_equal_dense_matrix_products(shape, new_shape, interpolation):
    image = np.random.default_rng(0).random(shape, np.float32)
    expected = (
        create_dense_matrix(shape[0], new_shape[0], interpolation)
        @ image
        @ create_dense_matrix(shape[1], new_shape[1], interpolation).T
    )
    np.testing.assert_allclose(resize(image, new_shape, interpolation), expected, atol=1e-5)
    upsampled = np.empty(new_shape, np.float32)
    upsample_plane(image, upsampled, get_resampler(shape, new_shape, interpolation), 0, 1.0)
    np.testing.assert_allclose(upsampled, expected, atol=1e-5)


@given(shapes, shapes, st.sampled_from([np.uint8, np.uint16]))
def test_resize_planes_of_interleaved_integers_equals_resize_of_each_channel(shape, new_shape, dtype):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (*shape, 3), dtype)
    expected = [resize(image[..., channel].astype(np.float32), new_shape) / 2 for channel in range(3)]
    np.testing.assert_allclose(resize_planes(image, new_shape, gain=0.5), expected, rtol=1e-4)
    gray = resize_planes(image, new_shape, gain=0.5, to_gray=True)
    np.testing.assert_allclose(gray, np.mean(expected, axis=0, keepdims=True), rtol=1e-4)


def test_cubic_weights_at_half_scale_equal_matlab_imresize():
    expected = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
    np.testing.assert_allclose(create_dense_matrix(16, 8, CUBIC)[4, 5:13], expected)

import numpy as np
import pytest

from stereosal_ros.kernels.separable import SeparableBank, Term, allocate_planes, apply_stage
from stereosal_ros.kernels.simd import LANES


def create_banded_matrix(rng, new_length, length):
    distances = np.arange(length) - np.arange(new_length)[:, None] * length / new_length
    return rng.standard_normal((new_length, length)) * (abs(distances) < 4)


@pytest.mark.parametrize(
    ("shape", "new_shape"), [((57, 76), (29, 38)), ((5, 3), (20, 41)), ((16, 263), (16, 263))]
)
def test_stage_equals_sum_of_matrix_products_and_ignores_padding(shape, new_shape):
    rng = np.random.default_rng(0)
    rows, columns = (
        [create_banded_matrix(rng, *lengths) for _ in range(2)]
        for lengths in zip(new_shape, shape, strict=True)
    )
    terms = [
        Term(rows[0], columns[0], 0, 0),
        Term(rows[0], columns[1], 0, 1),
        Term(rows[1], columns[1], 1, 0),
    ]
    planes = allocate_planes(6, max(shape, new_shape))
    planes[:] = np.nan
    planes[1:3, : shape[0], : shape[1]] = images = rng.standard_normal((2, *shape))
    apply_stage(planes, SeparableBank.from_stages([terms[:1], terms]), 1, 1, 3)
    expected = np.zeros((2, new_shape[0], new_shape[1] + -new_shape[1] % LANES))
    for vertical, horizontal, source, output in terms:
        expected[output, :, : new_shape[1]] += vertical @ images[source] @ horizontal.T
    np.testing.assert_allclose(planes[3:5, : new_shape[0], : expected.shape[2]], expected, atol=1e-4)

import numpy as np
from scipy.ndimage import map_coordinates

from stereosal_ros.kernels.gather import sample_bilinear, sample_floor
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, store


@kernel
def sample_image(image, xs, ys):
    samples = np.empty((2, len(xs)), np.float32)
    for start in range(0, len(xs), LANES):
        x, y = load(xs, (start,)), load(ys, (start,))
        store(samples, (0, start), sample_bilinear(image, x, y))
        store(samples, (1, start), sample_floor(image, x, y))
    return samples


def test_samples_at_random_positions_match_scipy_and_indexing():
    rng = np.random.default_rng(0)
    image = rng.random((7, 11), np.float32)
    xs, ys = 10 * rng.random(8 * LANES, np.float32), 6 * rng.random(8 * LANES, np.float32)
    bilinear, floor = sample_image(image, xs, ys)
    np.testing.assert_allclose(bilinear, map_coordinates(image, [ys, xs], order=1), atol=1e-6)
    np.testing.assert_array_equal(floor, image[ys.astype(int), xs.astype(int)])

import numpy as np
import pytest

from stereosal_ros.features.views import View
from stereosal_ros.stereo.refinement.strips import ROW_PADDING, create_pixel_buffers, flatten_view, read_strip


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize(("u", "v"), [(0, 0), (20, 15), (40, 32)])
def test_strip_equals_cell_means_of_luminance_with_replicated_border(u, v, scale):
    pixels = np.random.default_rng(0).integers(256, size=(33, 41, 3), dtype=np.uint8)
    view = flatten_view(View(pixels, 255))
    strip = read_strip(create_pixel_buffers(view, view)[0], 1, u, v, 3, -20, 22, scale)
    padded = np.pad(pixels @ [0.25, 0.5, 0.25], 64, mode="edge")
    top, left = 64 + v - 3 * scale - scale // 2, 64 + u - 20 * scale - scale // 2
    cells = padded[top : top + 7 * scale, left : left + 43 * scale].reshape(7, scale, 43, scale)
    np.testing.assert_allclose(strip[0, :, :-ROW_PADDING], cells.mean(axis=(1, 3)), atol=1e-3)

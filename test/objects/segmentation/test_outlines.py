import numpy as np
import pytest

from stereosal_ros.objects.segmentation.outlines import trim_outlines


@pytest.mark.parametrize(("hole_intensity", "expected_left"), [(0.8, 16), (0.2, 10)])
def test_filled_hole_stays_on_the_mask_only_if_a_color_edge_bounds_it(hole_intensity, expected_left):
    labels, colors = np.zeros((30, 40), np.int32), np.zeros((3, 30, 40), np.float32)
    labels[5:25, 10:30] = 1
    colors[0] = np.where(labels, 0.2, 0.8)
    colors[0, 5:25, 10:16] = hole_intensity
    parallax = np.where(labels, 30, 10).astype(np.float32)
    measured = parallax.copy()
    measured[5:25, 10:16] = np.nan
    trim_outlines(labels, parallax, measured, colors)
    assert np.flatnonzero(labels.any(axis=0)).tolist() == list(range(expected_left, 30))

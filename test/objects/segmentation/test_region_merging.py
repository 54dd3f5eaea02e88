import numpy as np
import pytest

from stereosal_ros.objects.segmentation.region_merging import label_regions


def segment_square(strengths):
    return label_regions(np.ones((40, 40), np.uint8), strengths, 9)[0]


@pytest.mark.parametrize("gap_start", [1, 3, 7, 11, 16, 22, 38])
def test_boundary_with_a_gap_separates_two_regions(gap_start):
    strengths = np.zeros((2, 40, 40), np.float32)
    strengths[0, :, 19] = 2
    strengths[0, gap_start : gap_start + 1, 19] = 0
    labels = segment_square(strengths)
    assert set(np.unique(labels[:, :16])) == {labels[0, 0]}
    assert set(np.unique(labels[:, 24:])) == {labels[0, -1]}
    assert labels[0, 0] != labels[0, -1]


def test_scattered_strong_edges_leave_one_region():
    strengths = np.float32(2) * (np.random.default_rng(0).random((2, 40, 40)) < 0.1)
    assert (segment_square(strengths) == 1).mean() > 0.99

import cv2
import numpy as np
import pytest

from stereosal_ros.objects.segmentation.grid import Segmentation
from stereosal_ros.objects.segmentation.moving_objects import add_moving_object


@pytest.mark.parametrize("seed", range(3))
def test_mask_is_the_convex_hull_of_the_moving_edges(seed):
    points = np.random.default_rng(seed).integers(5, 55, (12, 2), np.int32)
    edges = np.zeros((60, 70), np.float32)
    edges[points[:, 1], points[:, 0]] = 1
    segmentation = Segmentation(np.zeros(edges.shape, np.int32), np.array([0, 1], np.float32))
    add_moving_object(segmentation, np.ones_like(edges), edges, 30, 30, 1)
    expected = cv2.fillConvexPoly(np.zeros(edges.shape, np.uint8), cv2.convexHull(points), 1)
    assert segmentation.labels[points[:, 1], points[:, 0]].all()
    assert (segmentation.labels != expected).sum() < 0.05 * expected.sum()


def test_peak_without_moving_edges_adds_no_cells():
    segmentation = Segmentation(np.zeros((20, 20), np.int32), np.array([0, 1], np.float32))
    add_moving_object(segmentation, np.ones((20, 20), np.float32), np.zeros((20, 20), np.float32), 5, 5, 1)
    assert not segmentation.labels.any()

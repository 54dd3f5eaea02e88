import cv2
import numpy as np
import pytest

from stereosal_ros.egomotion.moving_edges import blur_and_pad
from stereosal_ros.egomotion.reprojection import compute_depth_bounds, reproject_bounds
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.simulation import create_pose

ROWS, COLUMNS = 40, 53
CAMERA = Pinhole(50.0, 50.0, 26.0, 19.5, 10.0, 0.0)
#: At z = 2 m, where the disparity is 5 px, the earlier frame saw each point 3 px farther right.
MOTION = create_pose((0.12, 0, 0))
GRAY = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32)


def create_depth_bounds(disparity):
    disparity = np.asarray(disparity, np.float32) + np.zeros((ROWS, COLUMNS), np.float32)
    return compute_depth_bounds(disparity, np.ones_like(disparity), CAMERA, COLUMNS, ROWS, COLUMNS)


def reproject_image(previous_disparity=5, edges=None):
    image, depths = blur_and_pad(GRAY), (create_depth_bounds(previous_disparity), create_depth_bounds(5))
    return reproject_bounds(
        image, *depths, CAMERA, MOTION, image if edges is None else edges, edges is not None
    )


def test_blur_matches_opencv_inside_a_border_of_nan():
    image, expected = blur_and_pad(GRAY), np.full_like(blur_and_pad(GRAY), np.nan)
    expected[1:-1, 1 : COLUMNS - 1] = cv2.GaussianBlur(GRAY, (3, 3), 0)[1:-1, 1:-1]
    np.testing.assert_allclose(image, expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(ROWS, COLUMNS), (16, 21)])
def test_depth_bounds_are_the_extrema_of_5_by_5_cells(shape):
    disparity, window = 1 + 9 * np.random.default_rng(1).random(shape, np.float32), np.ones((5, 5), np.uint8)
    bounds = compute_depth_bounds(disparity, np.ones_like(disparity), CAMERA, 0, ROWS, COLUMNS)
    cells = np.ix_(
        (2 * np.arange(ROWS) + 1) * shape[0] // (2 * ROWS),
        (2 * np.arange(COLUMNS) + 1) * shape[1] // (2 * COLUMNS),
    )
    expected = [cv2.erode(disparity, window)[cells], cv2.dilate(disparity, window)[cells]]
    np.testing.assert_allclose(bounds[:, :, :COLUMNS] * CAMERA.focal_baseline, expected, atol=1e-5)


def test_frontal_plane_is_shifted_by_its_parallax_and_is_nan_outside_the_view():
    for bound in reproject_image():
        np.testing.assert_allclose(bound[2:-3, 2:45], blur_and_pad(GRAY)[2:-3, 5:48], atol=1e-4)
        assert np.isnan(bound[:, COLUMNS - 4 :]).all()


def test_points_behind_an_earlier_occluder_are_nan():
    low, _ = reproject_image(previous_disparity=np.where(np.arange(COLUMNS) < 25, 9, 5))
    assert np.isnan(low[:, :18]).all()
    assert np.isfinite(low[2:-3, 22:45]).all()


def test_sparse_bounds_equal_dense_bounds_around_an_edge():
    edges = np.zeros_like(blur_and_pad(GRAY))
    edges[20, 16] = 1
    sparse, dense = reproject_image(edges=edges)[0], reproject_image()[0]
    cross = [19, 20, 20, 20, 21], [16, 15, 16, 17, 16]
    np.testing.assert_array_equal(sparse[cross], dense[cross])
    assert np.isnan(sparse[:19]).all()

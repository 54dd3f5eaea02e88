import cv2
import numpy as np
import pytest

from stereosal_ros.egomotion.disparity_offset import DisparityOffsetEstimator
from stereosal_ros.egomotion.pnp import predict_pixels, solve_pnp
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.simulation import create_pose

CAMERA = Pinhole(240.0, 240.0, 151.5, 113.5, 24.0, 0.0)
MOTION = create_pose((0.02, -0.01, -0.15), yaw=0.01, pitch=0.04, roll=-0.02)
POINT_COUNT = 150


def create_points(seed):
    """Return points all over the view, nearest first."""
    rng = np.random.default_rng(seed)
    rays = np.column_stack([rng.uniform(-0.45, 0.45, (POINT_COUNT, 2)), np.ones(POINT_COUNT)])
    return rays * np.sort(rng.uniform(2, 9, (POINT_COUNT, 1)), axis=0)


def project_points(points, motion, noise_sigma=0.03):
    rotation_vector = cv2.Rodrigues(motion[:3, :3])[0]
    pixels = cv2.projectPoints(points, rotation_vector, motion[:3, 3].copy(), CAMERA.get_matrix(), None)[0][
        :, 0
    ]
    return pixels + np.random.default_rng(0).normal(0, noise_sigma, pixels.shape)


@pytest.mark.parametrize("outlier_count", [0, 40, 75])
def test_motion_is_recovered_despite_outliers_and_untracked_points(outlier_count):
    points, rng = create_points(0), np.random.default_rng(1)
    pixels, order = project_points(points, MOTION), rng.permutation(POINT_COUNT)
    pixels[order[:outlier_count]] += rng.choice([-1, 1], (outlier_count, 2)) * rng.uniform(
        3, 30, (outlier_count, 2)
    )
    pixels[order[-10:]] = np.nan
    fit = solve_pnp(CAMERA, points, pixels, np.eye(4))
    np.testing.assert_allclose(fit.motion, MOTION, atol=1e-3)
    assert fit.inlier_count == POINT_COUNT - 10 - outlier_count


def test_near_moving_object_does_not_shift_the_translation():
    points = create_points(2)
    points[:60] *= 1.3 / points[:60, 2:]
    moved = points.copy()
    moved[:60, 0] += 0.03
    fit = solve_pnp(CAMERA, points, project_points(moved, MOTION), np.eye(4))
    np.testing.assert_allclose(fit.motion, MOTION, atol=1e-3)


def test_noise_on_static_points_gives_exactly_the_identity():
    points = create_points(3)
    fit = solve_pnp(CAMERA, points, project_points(points, np.eye(4)), MOTION)
    np.testing.assert_array_equal(fit.motion, np.eye(4))


def test_no_tracked_point_gives_no_inlier():
    assert solve_pnp(CAMERA, create_points(4), np.full((POINT_COUNT, 2), np.nan), MOTION).inlier_count == 0


def test_prediction_scales_the_step_and_projects_the_points():
    points = create_points(5)
    prediction, pixels = predict_pixels(CAMERA, MOTION, create_pose((0, 0, -0.1), pitch=0.2), 0.5, points)
    np.testing.assert_allclose(prediction, create_pose((0, 0, -0.05), pitch=0.1) @ MOTION, atol=1e-12)
    np.testing.assert_allclose(pixels, project_points(points, prediction, 0), atol=1e-9)


def test_disparity_offset_converges_to_the_rigs_error():
    estimator = DisparityOffsetEstimator()
    for seed in range(30):
        points = create_points(seed)
        parallaxes = CAMERA.focal_baseline / points[:, 2:]
        measured, pixels = (
            points * parallaxes / (parallaxes - 0.3 + estimator.offset),
            project_points(points, MOTION),
        )
        estimator.update(CAMERA, solve_pnp(CAMERA, measured, pixels, MOTION).motion, measured, pixels)
    assert estimator.offset == pytest.approx(0.3, abs=0.05)

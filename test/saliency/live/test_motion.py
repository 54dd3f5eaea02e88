import math

import cv2
import numpy as np
import pytest
from support.attention_trials import (
    SAMPLE_IMAGE_NAMES,
    create_rotating_view,
    draw_patch,
    is_target_near,
    load_sample_image,
    measure_false_motion_rate,
    measure_incremental_correlation,
    measure_motion_pop_out,
    measure_tracking_rate,
    process_sequence,
)
from support.gaze_scenes import add_cached_noise, create_camera_matrix, create_pan_tilt_rotation

from stereosal_ros.egomotion.independent_motion import IndependentMotion
from stereosal_ros.egomotion.odometry import OdometryEstimate

pytestmark = pytest.mark.slow

SEEDED_IMAGES = list(enumerate(SAMPLE_IMAGE_NAMES))


def find_edges(estimator, gray, stamp):
    """Return the moving edges and the homography from the previous frame."""
    homography = estimator.align_frame(gray, OdometryEstimate(None))
    edges = estimator.find_edges(stamp, OdometryEstimate(None), None)
    return np.zeros_like(gray) if edges is None else edges, homography


def compute_edge_sequence(render_scene, frame_count, rate=30):
    """Return `find_edges` of each frame, at a quarter of the resolution."""
    estimator, random, results = IndependentMotion((120, 160), None), np.random.default_rng(0), []
    for stamp in np.arange(frame_count) / rate:
        gray = cv2.cvtColor(add_cached_noise(render_scene(stamp), random), cv2.COLOR_RGB2GRAY) / np.float32(
            255
        )
        results.append(
            find_edges(estimator, cv2.resize(gray, (160, 120), interpolation=cv2.INTER_AREA), stamp)
        )
    return results


@pytest.mark.parametrize(("seed", "speed", "rate"), [(0, 30, 30), (1, 120, 30), (2, 60, 5), (3, 60, 60)])
def test_single_moving_disc_is_the_target(seed, speed, rate):
    assert measure_motion_pop_out(seed, speed, rate) == 1


@pytest.mark.parametrize(("seed", "name"), SEEDED_IMAGES)
@pytest.mark.parametrize("degrees_per_second", [0, 20])
def test_moving_patch_on_photograph_is_target_with_one_id(seed, name, degrees_per_second):
    tracked_fraction, id_count = measure_tracking_rate(
        create_rotating_view(load_sample_image(name), degrees_per_second), seed
    )
    assert tracked_fraction >= 0.9
    assert id_count == 1


def test_oscillating_object_stays_target():
    def get_position(stamp):
        return 480 + 40 * math.sin(13 * stamp), 380

    frames = process_sequence(
        lambda stamp: draw_patch(load_sample_image("coffee"), get_position(stamp), 0), 1.2
    )
    assert all(is_target_near(result, get_position(stamp), 55) for stamp, result in frames[5:])


@pytest.mark.parametrize(
    ("name", "degrees_per_second", "rate"),
    list(zip(SAMPLE_IMAGE_NAMES, [5, 30, 90, 30], [30, 30, 30, 5], strict=True)),
)
def test_camera_rotation_gives_no_motion(name, degrees_per_second, rate):
    assert (
        measure_false_motion_rate(create_rotating_view(load_sample_image(name), degrees_per_second), 0, rate)
        == 0
    )


@pytest.mark.parametrize(("degrees_per_second", "rate"), [(20, 30), (50, 5)])
def test_homography_matches_camera_rotation(degrees_per_second, rate):
    camera_matrix, speed = create_camera_matrix(160, 120, 65), math.radians(degrees_per_second)
    poses = [create_pan_tilt_rotation(angle, angle / 4) for angle in (np.arange(4) / rate - 0.3) * speed]
    points = np.array([[[50.0, 40], [110, 40], [80, 90]]])
    for frame, (_, homography) in enumerate(
        compute_edge_sequence(
            create_rotating_view(load_sample_image("astronaut"), degrees_per_second), 4, rate
        )[1:]
    ):
        true_homography = camera_matrix @ poses[frame + 1].T @ poses[frame] @ np.linalg.inv(camera_matrix)
        actual, expected = (cv2.perspectiveTransform(points, each) for each in (homography, true_homography))
        assert actual == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("name", SAMPLE_IMAGE_NAMES)
def test_lighting_change_and_scene_cut_give_no_motion(name):
    image = load_sample_image(name)
    shadow = 1 - 0.3 * np.exp(-(np.linspace(-3, 3, 640)[:, None] ** 2))
    for before in (image // 8, image // 2, cv2.add(image, image), image * shadow, image[::-1]):
        views = before.astype(np.uint8), image
        assert compute_edge_sequence(lambda stamp, views=views: views[int(stamp > 0.05)], 4)[-1][0].sum() < 3


def test_large_moving_object_is_not_taken_for_camera_motion():
    def render_scene(stamp):
        image, left = load_sample_image("chelsea").copy(), round(100 + 180 * stamp)
        image[60:, left : left + 200] = load_sample_image("astronaut")[60:, 150:350]
        return image

    results = compute_edge_sequence(render_scene, 10)
    assert all(homography is None for _, homography in results)
    assert results[-1][0][:, 36:92].sum() > 0.95 * results[-1][0].sum() > 300


def test_edges_mark_moving_object_and_vanish_when_it_stops():
    def render_scene(stamp):
        return draw_patch(load_sample_image("chelsea"), (100 + 600 * min(stamp, 0.6), 240), 0)

    results = [edges for edges, _ in compute_edge_sequence(render_scene, 30)]
    assert results[18][48:72, 103:127].sum() > 0.95 * results[18].sum() > 30
    assert not results[27].any()
    assert not results[29].any()


def test_repeated_frame_gives_same_edges():
    estimator = IndependentMotion((120, 160), None)
    for frame in range(3):
        gray = draw_patch(load_sample_image("rocket"), (200 + 8 * frame, 240), 0)[::4, ::4, 1] / np.float32(
            255
        )
        edges, _ = find_edges(estimator, gray, frame / 30)
    assert edges.any()
    assert np.array_equal(find_edges(estimator, gray, 3 / 30)[0], edges)


@pytest.mark.parametrize(("seed", "name"), SEEDED_IMAGES[:2])
def test_incremental_and_full_saliency_agree_through_start_and_stop(seed, name):
    assert measure_incremental_correlation(load_sample_image(name), seed) >= 0.97

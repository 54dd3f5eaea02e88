import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from stereosal_ros.errors import CalibrationError, SettingsError
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.simulation import (
    Scene,
    SceneObject,
    SimulatedRig,
    create_box,
    create_camera_pose,
    create_chessboard_material,
    create_emissive_material,
    create_linear_trajectory,
    create_noise_material,
    create_plain_material,
    create_pose,
    create_rectangle,
    create_sphere,
    create_stripe_material,
    render_frame,
    render_sequence,
)

CALIBRATION = Calibration(200, 200, 80, 60, baseline=0.1)
RIG = SimulatedRig(CALIBRATION, (120, 160), noise_sigma=0)
WHITE = create_emissive_material(240)
NOISE = create_noise_material(130, texel_size=0.01)


def create_single_object_scene(*parts, **options):
    return Scene({"object": SceneObject(parts, **options)}, sky_color=0)


def create_flat_scene(material, **options):
    """Return a wall at 2 m, where one pixel is 1 cm and the disparity is 10 px."""
    return Scene(background=[create_rectangle((2, 0, 0), 50, 50, material)], **options)


def compute_centroid(image):
    moments = cv2.moments(np.float32(image[..., 0]))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def test_rectangle_projects_with_subpixel_position_and_area():
    frame = render_frame(
        create_single_object_scene(create_rectangle((3, 0.304, 0.152), 0.2, 0.1, WHITE)), rig=RIG
    )
    u, v = 80 - 200 * 0.304 / 3, 60 - 200 * 0.152 / 3
    assert compute_centroid(frame.left) == pytest.approx((u, v), abs=0.05)
    assert compute_centroid(frame.right) == pytest.approx((u - 20 / 3, v), abs=0.05)
    assert frame.left[..., 0].sum() / 240 == pytest.approx(0.2 * 0.1 * (200 / 3) ** 2, rel=0.015)
    assert (frame.get_object_name(u, v), frame.get_object_name(-5, 500)) == ("object", None)
    assert frame.depth[frame.get_mask("object")] == pytest.approx(3)
    assert (frame.depth[0, 0], frame.disparity[0, 0]) == (math.inf, 0)


def test_sphere_depth_back_projects_onto_the_sphere():
    frame = render_frame(create_single_object_scene(create_sphere((2, -0.3, 0.1), 0.5, WHITE)), rig=RIG)
    pixels = np.argwhere(frame.labels)
    points = np.array([frame.depth[v, u] * CALIBRATION.compute_ray(u, v) for v, u in pixels])
    assert np.linalg.norm(points - (0.3, -0.1, 2), axis=1) == pytest.approx(0.25, abs=1e-5)
    assert points[:, 2].min() == pytest.approx(1.75, abs=1e-3)
    assert len(pixels) == pytest.approx(math.pi * 25**2, rel=0.05)


def test_floor_that_extends_behind_the_camera_has_true_depth():
    floor = create_rectangle((0, 0, 0), 40, 40, NOISE, pitch=math.pi / 2)
    frame = render_frame(Scene(background=[floor]), rig=RIG, camera_trajectory=create_camera_pose((0, 0, 1)))
    assert frame.depth[71:, 5] == pytest.approx(200 / np.arange(11, 60), rel=1e-5)
    assert np.isinf(frame.depth[:70]).all()


def test_nearer_object_occludes_in_either_order_and_parts_share_a_label():
    near = SceneObject([create_box((2, 0, 0), 0.2, WHITE), create_sphere((2, 0, 0.3), 0.2, WHITE)])
    far = SceneObject([create_box((4, 0, 0), 1.5, NOISE)])
    behind = SceneObject([create_sphere((-2, 0, 0), 1, WHITE), create_box((-3, 0, 0), 1, WHITE)])
    for objects in (
        {"near": near, "far": far, "behind": behind},
        {"behind": behind, "far": far, "near": near},
    ):
        frame = render_frame(Scene(objects), rig=RIG)
        assert [frame.get_object_name(80, v) for v in (60, 30, 90)] == ["near", "near", "far"]
        assert not frame.get_mask("behind").any()


@pytest.mark.parametrize("cx_right", [80, 95.5])
def test_views_agree_when_warped_by_the_true_disparity(cx_right):
    parts = [
        create_sphere((2, 0.3, 0), 0.6, NOISE),
        create_box((2.2, -0.4, 0), 0.5, NOISE, yaw=0.6, pitch=0.3),
    ]
    scene = Scene(background=[*parts, create_rectangle((4, 0, 0), 20, 20, NOISE, yaw=0.5)])
    frame = render_frame(scene, rig=replace(RIG, calibration=replace(CALIBRATION, cx_right=cx_right)))
    v, u = np.indices(RIG.shape, np.float32)
    errors = [
        np.median(
            cv2.absdiff(cv2.remap(frame.right, u - frame.disparity + offset, v, cv2.INTER_CUBIC), frame.left)
        )
        for offset in (0, 1)
    ]
    assert errors[0] <= 1 and errors[1] >= 4


def test_moving_object_reports_its_state_in_both_frames():
    trajectory = create_linear_trajectory(create_pose((1, 2, 0), yaw=math.pi / 2), (0.5, 0, 0))
    parts = create_box((0, 0, 0.3), (0.2, 0.4, 0.6), NOISE), create_sphere((0, 0, 0.7), 0.2, NOISE)
    pose = create_camera_pose((1.8, 0, 0.5), pan=math.pi / 2)
    frame = render_frame(create_single_object_scene(*parts, trajectory=trajectory), 2, RIG, pose)
    truth = frame.objects["object"]
    assert truth.position == pytest.approx((2, 2, 0.4))
    assert truth.velocity == pytest.approx((0.5, 0, 0))
    assert truth.center == pytest.approx((0.2, 0.1, 2))
    assert truth.size == pytest.approx((0.4, 0.8, 0.2))
    assert truth.dimensions == pytest.approx((0.2, 0.4, 0.8))
    assert frame.pose @ (*truth.center, 1) == pytest.approx((*truth.position, 1))
    assert frame.depth[70, 100] == pytest.approx(1.9)


def test_patterns_have_their_period_and_average_to_gray_below_one_pixel():
    stripes, chessboard, fine_stripes = (
        render_frame(create_flat_scene(material, ambient_fraction=1), rig=RIG).left[..., 0].astype(int)
        for material in (
            create_stripe_material(0.2),
            create_chessboard_material(0.2),
            create_stripe_material(0.0043),
        )
    )
    assert {stripes[3, 5], stripes[3, 15]} == {30, 230}
    assert np.ptp(stripes[:, 5::20]) == 0
    assert chessboard[5, 5] == chessboard[15, 15] == 260 - chessboard[5, 15] != 130
    assert np.abs(fine_stripes - 130).max() <= 1


def test_lambert_shading_follows_the_light_and_a_lamp_saturates():
    lit_scene = create_flat_scene(
        create_plain_material(200), light_direction=(-1, 0, 0), ambient_fraction=0.5
    )
    for direction, expected in [((-1, 0, 0), 200), ((-1, 0, math.sqrt(3)), 150), ((1, 0, 0), 100)]:
        assert (
            render_frame(replace(lit_scene, light_direction=direction), rig=RIG).left[60, 80, 0] == expected
        )
    lamp_scene = create_flat_scene(create_emissive_material())
    assert render_frame(lamp_scene, rig=replace(RIG, left_gain=0.5, noise_sigma=2)).left.min() == 255


def test_noise_is_reproducible_and_independent_between_cameras_frames_and_seeds():
    scene, rig = Scene(sky_color=100), replace(RIG, noise_sigma=3, right_gain=0.8)
    first, second = render_sequence(scene, 0.2, 10, rig)
    assert (first.left.mean(), first.right.mean(), first.left.std()) == pytest.approx((100, 80, 3), abs=0.1)
    np.testing.assert_array_equal(render_frame(scene, 0.1, rig).left, second.left)
    images = first.left, first.right, second.left, render_frame(replace(scene, seed=1), 0, rig).left
    assert np.corrcoef([image.ravel() for image in images]) == pytest.approx(np.eye(4), abs=0.03)


def test_flicker_bands_are_horizontal_and_roll():
    rig = replace(RIG, flicker_amplitude=0.2)
    first, second = (
        frame.left[..., 0].astype(int) for frame in render_sequence(Scene(sky_color=100), 0.01, 200, rig)
    )
    assert (first.min(), first.max(), np.ptp(first, axis=1).max()) == (80, 120, 0)
    assert first + second == pytest.approx(200, abs=1)


@pytest.mark.parametrize(("fault", "expected"), [({"skew": 0.014}, 10 - 5.6), ({"right_yaw": 0.03}, 10 - 6)])
def test_skew_and_yaw_bias_the_measured_disparity(fault, expected):
    scene = create_single_object_scene(create_rectangle((2, 0, 0), 0.1, 0.1, WHITE))
    frame = render_frame(scene, 0, replace(RIG, **fault), lambda stamp: create_camera_pose(pan=2 * stamp))
    assert compute_centroid(frame.left)[0] - compute_centroid(frame.right)[0] == pytest.approx(
        expected, abs=0.1
    )
    assert frame.disparity[60, 80] == pytest.approx(10)
    assert frame.right_stamp == fault.get("skew", 0)


def test_frozen_right_camera_repeats_its_image_with_new_stamps():
    scene = create_flat_scene(NOISE, camera_trajectory=lambda stamp: create_camera_pose(pan=stamp))
    before, frozen, later = render_sequence(
        scene, 0.3, 10, replace(RIG, noise_sigma=2, right_freeze_stamp=0.1)
    )
    np.testing.assert_array_equal(frozen.right, later.right)
    assert (
        min(cv2.absdiff(before.right, frozen.right).mean(), cv2.absdiff(frozen.left, later.left).mean()) > 10
    )
    assert later.right_stamp == 0.2


@pytest.mark.parametrize("size", [(0, 0, 1), (1, -1, 1), math.nan])
def test_degenerate_size_is_rejected(size):
    with pytest.raises(SettingsError, match="size must be finite and positive"):
        create_box((0, 0, 0), size, WHITE)


def test_rig_without_baseline_is_rejected():
    with pytest.raises(CalibrationError, match="baseline"):
        SimulatedRig(Calibration(200, 200, 80, 60))

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.rigs import (
    CALIBRATION,
    CAMERAS,
    HEIGHT,
    WIDTH,
    PipelineHarness,
    create_compressed_message,
    create_disparity_message,
    create_image_message,
    create_lossless_messages,
    encode_image,
    get_true_range_bounds,
    load_euroc_pair,
    load_kitti_pair,
    load_motorcycle,
    replace_tx,
    shift_view,
    simulate_raw_view,
)

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.view_check import monitor
from stereosal_ros.errors import ImageError, SettingsError
from stereosal_ros.pipeline.pipeline import split_settings

BARREL_DISTORTION = (-0.3, 0.1, 0.0, 0.0, 0.0)


@pytest.fixture(scope="module")
def views():
    return load_motorcycle()[:2]


@pytest.fixture(scope="module")
def expected_target(views):
    return PipelineHarness().process_images(*views).target


def assert_target_matches_truth(output, target=None):
    """Assert that the target's range agrees with the motorcycle's true disparity."""
    assert output.problem is None
    target = target or output.target
    min_range, max_range = get_true_range_bounds(target.u, target.v)
    assert 0.97 * min_range <= target.point[2] <= 1.03 * max_range


def assert_same_target(target, expected_target, pixels=1):
    assert (target.u, target.v) == pytest.approx((expected_target.u, expected_target.v), abs=pixels)
    assert target.disparity == pytest.approx(expected_target.disparity, abs=0.3 * pixels)


def assert_range_suppressed(output, cause):
    assert cause in output.problem
    assert all(target.point is None for target in output.targets)
    assert output.calibration is None or output.calibration.baseline is None


def test_first_pair_gives_correct_point(views):
    harness = PipelineHarness()
    output = harness.process_images(*views)
    assert_target_matches_truth(output)
    assert (output.stamp_ns, output.frame_id) == (harness.stamp_ns, "left_optical")


@pytest.mark.slow
def test_lossless_encodings_give_same_target(views, expected_target):
    left_messages, right_messages = (create_lossless_messages(view) for view in views)
    for name in left_messages:
        assert_same_target(
            PipelineHarness().process_images(left_messages[name], right_messages[name]).target,
            expected_target,
        )


def test_jpeg_or_one_gray_camera_gives_correct_point(views):
    assert_target_matches_truth(
        PipelineHarness().process_images(
            *(create_compressed_message(encode_image(view, ".jpg"), "jpg") for view in views)
        )
    )
    gray = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) for view in views]
    assert_target_matches_truth(PipelineHarness().process_images(views[0], gray[1]))
    assert_target_matches_truth(PipelineHarness().process_images(gray[0], views[1]))


def test_side_by_side_layout_follows_swap_halves(views, expected_target):
    assert_same_target(
        PipelineHarness(layout="side_by_side").process_images(np.hstack(views)).target, expected_target
    )
    swapped_image = np.hstack(views[::-1])
    assert_range_suppressed(
        PipelineHarness(layout="side_by_side").process_images(swapped_image), "swapped: change swap_halves"
    )
    assert_same_target(
        PipelineHarness(layout="side_by_side", swap_halves=True).process_images(swapped_image).target,
        expected_target,
    )


def test_right_reference_gives_point_in_right_frame(views):
    output = PipelineHarness(reference="right").process_images(*views)
    assert output.frame_id == "right_optical"
    np.testing.assert_array_equal(output.image, views[1])
    target = output.target
    np.testing.assert_allclose(
        target.point,
        CALIBRATION.compute_ray(target.u, target.v, "right") * CALIBRATION.compute_range(target.disparity),
    )
    assert (
        PipelineHarness(StereoCameraModel(CAMERAS.left), reference="right")
        .process_images(*views)
        .target.direction
        is None
    )


def test_single_layout_gives_direction_without_point(views):
    output = PipelineHarness(StereoCameraModel(CAMERAS.left), layout="single").process_images(views[0])
    assert output.problem is output.target.point is output.result.near is None
    assert np.linalg.norm(output.target.direction) == pytest.approx(1)


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_depth_image_gives_correct_point(views, encoding):
    truth = load_motorcycle()[2]
    meters = np.where(np.isfinite(truth), CALIBRATION.compute_range(truth), np.nan).astype(np.float32)
    depth = meters if encoding == "32FC1" else np.nan_to_num(1000 * meters).astype(np.uint16)
    harness = PipelineHarness(StereoCameraModel(CAMERAS.left), layout="depth", max_range=100)
    assert_target_matches_truth(harness.process_images(views[0], create_image_message(depth, encoding)))
    with pytest.raises(ImageError, match="depth is 370×250: align"):
        harness.process_images(views[0], create_image_message(depth[::2, ::2], encoding))


def test_disparity_image_gives_correct_point(views):
    truth = load_motorcycle()[2]
    output = PipelineHarness(layout="disparity").process_images(
        views[0], np.where(np.isfinite(truth), truth, np.nan)
    )
    assert_target_matches_truth(output)
    assert output.calibration.baseline == pytest.approx(CALIBRATION.baseline)
    assert_range_suppressed(
        PipelineHarness(StereoCameraModel(CAMERAS.left), layout="disparity").process_images(views[0], truth),
        "no right camera",
    )


def test_missing_calibration_gives_pixels_until_camera_info_arrives(views):
    harness = PipelineHarness(StereoCameraModel(), fixation_distance=3, max_range=100)
    output = harness.process_images(*views)
    assert_range_suppressed(output, "no left camera_info")
    assert "fixation_distance is ignored" in output.problem
    assert output.target.direction is None
    harness.set_camera_info(CAMERAS)
    output = harness.process_images(*views)
    assert_target_matches_truth(output)
    assert output.result.zero_disparity == pytest.approx(CALIBRATION.compute_disparity(3))


def test_resolution_change_suppresses_range_until_camera_info_matches(views):
    harness = PipelineHarness()
    full_size_disparity = harness.process_images(*views).result.disparity
    small_views = [cv2.resize(view, (370, 250), interpolation=cv2.INTER_AREA) for view in views]
    assert_range_suppressed(harness.process_images(*small_views), "but they are 370×250")
    harness.set_camera_info(
        StereoCameraModel(*(camera.apply_roi_and_binning((0, 0, 0, 0), (2, 2)) for camera in CAMERAS))
    )
    output = harness.process_images(*small_views)
    assert np.nanmedian(output.result.disparity) == pytest.approx(
        np.nanmedian(full_size_disparity) / 2, rel=0.1
    )
    assert_target_matches_truth(output, replace(output.target, u=2 * output.target.u, v=2 * output.target.v))


def test_rectified_targets_are_rotated_to_camera_frame(views):
    rotation_vectors = (0.02, 0.04, 0.01), (-0.01, 0.01, 0.0)
    raw = [
        simulate_raw_view(*arguments[:2], "plumb_bob", BARREL_DISTORTION, arguments[2])
        for arguments in zip(views, CAMERAS, rotation_vectors, strict=True)
    ]
    images, cameras = zip(*raw, strict=True)
    output = PipelineHarness(StereoCameraModel(*cameras), "/left/image_raw").process_images(*images)
    target, camera = output.target, cameras[0]
    assert_target_matches_truth(output, replace(target, point=camera.rotation @ target.point))
    np.testing.assert_allclose(target.direction, target.point / np.linalg.norm(target.point))
    # The point must project to the raw pixel that rectification maps to the target.
    marker = np.zeros(views[0].shape[:2], np.uint8)
    cv2.circle(marker, (round(target.u), round(target.v)), 3, 255, -1)
    marker_pixels = np.argwhere(
        simulate_raw_view(marker, CAMERAS.left, "plumb_bob", BARREL_DISTORTION, rotation_vectors[0])[0] > 128
    ).mean(axis=0)
    pixel = cv2.projectPoints(
        target.point[None], np.zeros(3), np.zeros(3), camera.intrinsics, np.array(BARREL_DISTORTION)
    )[0]
    np.testing.assert_allclose(pixel.ravel(), marker_pixels[::-1], atol=1)


def test_distortion_and_rotation_are_ignored_on_rectified_topic(views, expected_target):
    cameras = StereoCameraModel(
        *(
            simulate_raw_view(views[0], camera, "plumb_bob", BARREL_DISTORTION, (0, 0.04, 0))[1]
            for camera in CAMERAS
        )
    )
    output = PipelineHarness(cameras).process_images(*views)
    assert output.problem is None
    np.testing.assert_array_equal(output.target.point, expected_target.point)


@pytest.mark.slow
def test_euroc_is_rectified_and_each_misconfiguration_is_reported(data_directory):
    left, right, cameras = load_euroc_pair(data_directory)
    output = PipelineHarness(
        StereoCameraModel(),
        "/cam0/image_raw",
        calibration_file=str(data_directory / "calibration/kalibr_euroc_mav.yaml"),
    ).process_images(left, right)
    assert output.problem is None
    ranges = [target.point[2] for target in output.targets if target.point is not None]
    assert 0.8 < min(ranges) <= max(ranges) < 6
    assert_range_suppressed(
        PipelineHarness(cameras).process_images(left, right),
        "not rectified, but are processed as rectified: set rectify to on",
    )
    assert_range_suppressed(PipelineHarness(cameras, rectify="on").process_images(right, left), "swapped")
    assert_range_suppressed(
        PipelineHarness(cameras, rectify="on").process_images(left, shift_view(right, dy=5)),
        "rows are misaligned",
    )
    rectified = (
        output.image,
        PipelineHarness(cameras, rectify="on", reference="right").process_images(left, right).image,
    )
    assert PipelineHarness(cameras).process_images(*rectified).problem is None
    assert_range_suppressed(
        PipelineHarness(cameras, rectify="on").process_images(*rectified), "rectified already"
    )


def test_equal_distortion_on_rectified_topic_is_reported(views):
    raw = [
        simulate_raw_view(*arguments, "plumb_bob", (-0.5, 0, 0, 0, 0))
        for arguments in zip(views, CAMERAS, strict=True)
    ]
    images, cameras = zip(*raw, strict=True)
    harness = PipelineHarness(StereoCameraModel(*cameras))
    for _ in range(3):
        assert_range_suppressed(harness.process_images(*images), "set rectify to on")
        harness.stamp_ns += 2 * 10**9


def test_wrong_tx_sign_is_distinguished_from_swapped_cameras(views, expected_target):
    cameras = replace_tx(CAMERAS, 0, CALIBRATION.fx * CALIBRATION.baseline)
    np.testing.assert_allclose(
        PipelineHarness(cameras).process_images(*views).target.point, expected_target.point
    )
    assert_range_suppressed(
        PipelineHarness(cameras).process_images(*views[::-1]), "cameras are swapped: exchange"
    )
    assert_range_suppressed(
        PipelineHarness(StereoCameraModel(*CAMERAS[::-1])).process_images(*views[::-1]), "swapped"
    )


@pytest.mark.parametrize(
    ("inject_fault", "cause"),
    [
        (lambda left, right: (right, left), "swapped"),
        (lambda left, right: (left, shift_view(right, dy=4)), "not rectified"),
        (lambda left, right: (left, left), "same image"),
    ],
)
def test_view_fault_is_reported_in_first_frame_and_cleared_when_fixed(views, inject_fault, cause):
    assert_range_suppressed(PipelineHarness().process_images(*inject_fault(*views)), cause)
    harness = PipelineHarness()
    for _ in range(3):
        assert_target_matches_truth(harness.process_images(*views))
    for _ in range(3):
        assert_range_suppressed(harness.process_images(*inject_fault(*views)), cause)
    assert harness.process_images(*views).target.point is None
    assert_target_matches_truth(harness.process_images(*views))


def test_swap_during_camera_motion_is_reported_in_first_frame(data_directory):
    harness = PipelineHarness(
        StereoCameraModel(), calibration_file=str(data_directory / "kitti/calib_cam_to_cam.txt")
    )
    assert [
        harness.process_images(*load_kitti_pair(data_directory, index)).problem for index in range(4)
    ] == [None] * 4
    assert_range_suppressed(harness.process_images(*load_kitti_pair(data_directory, 4)[::-1]), "swapped")


def test_static_stream_is_checked_only_periodically(views, monkeypatch):
    calls, check = [], monitor.check_epipolar_geometry
    monkeypatch.setattr(
        monitor, "check_epipolar_geometry", lambda *arguments: calls.append(1) or check(*arguments)
    )
    harness = PipelineHarness()
    for _ in range(15):
        harness.process_images(*views)
        harness.stamp_ns += 10**9 // 2
    assert len(calls) == 2


def test_zero_parallax_reports_no_error_and_does_not_validate_range(views):
    cameras = StereoCameraModel.from_calibration(replace(CALIBRATION, cx_right=CALIBRATION.cx), WIDTH, HEIGHT)
    distant_view = views[0][::-1].copy()
    distant_views = distant_view, shift_view(distant_view, dx=-0.6)
    harness = PipelineHarness(cameras)
    output = harness.process_images(*distant_views)
    assert output.problem is output.target.point is None
    assert output.target.direction is not None
    assert_range_suppressed(harness.process_images(*views[::-1]), "swapped")
    assert_range_suppressed(harness.process_images(*distant_views), "swapped")


def test_dark_images_report_no_error(views):
    harness = PipelineHarness()
    for pair in ([np.zeros_like(view) for view in views], views, [view // 100 * 0 + 3 for view in views]):
        assert harness.process_images(*pair).problem is None
    harness.stamp_ns += 2 * 10**9
    assert_target_matches_truth(harness.process_images(*views))


def test_time_jump_count_change_resets_history(views):
    harness = PipelineHarness()
    first = harness.process_images(*views)
    harness.process_images(*(np.roll(view, 150, axis=0) for view in views))
    harness.stream.time_jump_count += 1
    repeated = harness.process_images(*views)
    assert repeated.result.reused == 0
    assert_same_target(repeated.target, first.target, pixels=1e-6)


def test_config_and_bias_changes_apply_to_next_pair(views, expected_target):
    harness = PipelineHarness()
    harness.process_images(*views)
    harness.pipeline.config = harness.pipeline.config.replace(zero_disparity=33, bias_gain=50)
    bias = np.zeros((50, 74), np.uint8)
    bias[:, :20] = 255
    bias = bias if expected_target.u > 370 else bias[:, ::-1]
    harness.pipeline.core.set_bias(bias)
    output = [harness.process_images(*views) for _ in range(20)][-1]
    assert output.result.zero_disparity == 33
    assert bias[0, int(output.target.u / 10)]


def test_invalid_pair_does_not_affect_next_pair(views):
    harness = PipelineHarness()
    with pytest.raises(ImageError, match="left is 740×500, right is 740×400"):
        harness.process_images(views[0], views[1][:400])
    with pytest.raises(ImageError, match="too small"):
        harness.process_images(views[0][:2, :2], views[1][:2, :2])
    with pytest.raises(ImageError, match="truncated"):
        harness.process_images(
            *(create_compressed_message(encode_image(views[0], ".jpg")[:end], "jpeg") for end in (None, 9000))
        )
    assert_target_matches_truth(harness.process_images(*views))


def test_split_settings_separates_core_and_stream_settings():
    config, settings = split_settings({"preset": "paper-a", "threads": "1", "max_rate": 5, "rectify": False})
    assert (config.preset_name, config.threads, settings.max_rate, settings.rectify) == (
        "paper-a",
        1,
        5,
        "off",
    )
    with pytest.raises(SettingsError, match="did you mean 'frame_skip'"):
        split_settings({"frameskip": 1})


def test_disparity_message_gives_point_from_its_own_focal_length_and_baseline(views):
    values = np.nan_to_num(load_motorcycle()[2] - CALIBRATION.disparity_at_infinity, nan=-1, posinf=-1)
    for cameras in (CAMERAS, StereoCameraModel(CAMERAS.left)):
        harness = PipelineHarness(cameras, layout="disparity")
        message = create_disparity_message(values, CALIBRATION.fx, CALIBRATION.baseline, 0, 128)
        assert_target_matches_truth(harness.process_images(views[0], message))
        assert_range_suppressed(harness.process_images(views[0], replace(message, t=0.0)), "t is 0")


@pytest.mark.parametrize("bit_depth", [10, 12])
def test_hot_pixel_changes_neither_target_nor_later_frames(views, bit_depth):
    clean_views = [view.astype(np.uint16) << (bit_depth - 8) for view in views]
    hot_view = clean_views[0].copy()
    hot_view[40, 60] = 65535
    expected_harness, harness = PipelineHarness(), PipelineHarness()
    for left in (hot_view, clean_views[0]):
        output = harness.process_images(left, clean_views[1])
        assert_target_matches_truth(output)
        assert_same_target(output.target, expected_harness.process_images(*clean_views).target)


@pytest.mark.parametrize("is_raw", [False, True])
def test_depthai_camera_info_gives_correct_point_without_warning(views, is_raw):
    """The views are rectified to the right camera's K, and each camera_info has its own K in P."""
    offset = round(-CALIBRATION.disparity_at_infinity)
    views = views[0], shift_view(views[1], dx=-offset)
    cameras, images = [], []
    for view, k, rotation_vector in zip(
        views,
        (CAMERAS.left.intrinsics + np.array([[11, 0, -9], [0, 12, -13], [0, 0, 0]]), CAMERAS.left.intrinsics),
        ((0.004, -0.01, 0.002), (-0.004, 0.008, 0.0)),
        strict=True,
    ):
        image, camera = simulate_raw_view(
            view,
            replace(CAMERAS.left, k=tuple(k.ravel())),
            "rational_polynomial",
            (-0.1, *[0.0] * 7),
            rotation_vector,
        )
        tx = 0 if cameras else -k[0, 0] * CALIBRATION.baseline
        cameras.append(replace(camera, p=tuple(np.column_stack([k, (tx, 0, 0)]).ravel())))
        images.append(image if is_raw else view)
    topic = "/oak/left/image_raw" if is_raw else "/oak/left/image_rect"
    output = PipelineHarness(StereoCameraModel(*cameras), topic).process_images(*images)
    assert_target_matches_truth(output)
    assert (output.calibration.fx, output.calibration.baseline) == pytest.approx(
        (CALIBRATION.fx, CALIBRATION.baseline)
    )
    version_3_cameras = StereoCameraModel(*(replace(camera, r=CAMERAS.left.r) for camera in cameras))
    output = PipelineHarness(version_3_cameras, topic).process_images(*images)
    if is_raw:
        assert_range_suppressed(output, "use the driver's image_rect topics")
    else:
        assert_target_matches_truth(output)

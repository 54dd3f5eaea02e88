from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.rigs import (
    CALIBRATION,
    CAMERAS,
    HEADER,
    HEIGHT,
    MESSAGES,
    WIDTH,
    load_euroc_pair,
    replace_tx,
    simulate_raw_view,
)

from stereosal_ros.camera import diagnostic_codes
from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.settings import StreamSettings

TX = CALIBRATION.fx * CALIBRATION.baseline
PARALLEL_CAMERAS = StereoCameraModel.from_calibration(
    replace(CALIBRATION, cx_right=CALIBRATION.cx), WIDTH, HEIGHT
)


def create_rig(cameras, shape=(HEIGHT, WIDTH), is_raw=False, **settings):
    return Rig(cameras, shape, StreamSettings(**settings), is_raw)


def replace_camera_fields(**fields):
    return StereoCameraModel(*(replace(camera, **fields) for camera in CAMERAS))


@pytest.mark.parametrize(
    ("left", "right"), [(0, -TX), (TX, 0), (44.9, 44.9 - TX)], ids=["ROS", "OAK", "KITTI"]
)
def test_baseline_is_correct_with_tx_on_either_camera(left, right):
    rig = create_rig(replace_tx(CAMERAS, left, right))
    assert rig.diagnostic is None
    assert (rig.calibration.baseline, rig.calibration.cx_right) == pytest.approx(
        (CALIBRATION.baseline, CALIBRATION.cx_right)
    )


@pytest.mark.parametrize("cameras", [replace_tx(CAMERAS, 0, TX), replace_tx(PARALLEL_CAMERAS, 0, TX)])
def test_negative_baseline_is_accepted_only_with_check_views(cameras):
    rig = create_rig(cameras)
    assert rig.diagnostic.code == diagnostic_codes.NEGATIVE_BASELINE
    assert "wrong sign" in rig.diagnostic.message
    assert rig.calibration.baseline == pytest.approx(CALIBRATION.baseline)
    assert create_rig(cameras, check_views=False).calibration.baseline is None


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        (StereoCameraModel(CAMERAS.left), "no right camera_info"),
        (replace_tx(CAMERAS, 0, 0), "baseline is missing, as Tx is 0"),
        (replace_tx(CAMERAS, -TX, -TX), "same Tx"),
        (replace_tx(CAMERAS, 0, -1000 * TX), "193 m exceeds 3 m, and may be in millimeters"),
        (replace_tx(CAMERAS, 0, -CALIBRATION.baseline), "is below 0.002 m"),
        (StereoCameraModel(CAMERAS.right, CAMERAS.left), "swapped"),
        (
            StereoCameraModel(CAMERAS.left, replace(CAMERAS.left, p=(*CAMERAS.left.p[:7], -TX, 0, 0, 1, 0))),
            "vertical",
        ),
        (
            StereoCameraModel(CAMERAS.left, replace(CAMERAS.right, p=(900, *CAMERAS.right.p[1:]))),
            "as a stereo pair",
        ),
    ],
)
def test_invalid_baseline_keeps_intrinsics_and_reports_cause(cameras, cause):
    rig = create_rig(cameras)
    assert cause in rig.diagnostic.message
    assert rig.diagnostic.code == diagnostic_codes.NO_BASELINE
    assert (rig.calibration.fx, rig.calibration.baseline) == (CALIBRATION.fx, None)


def test_baseline_setting_replaces_missing_tx():
    rig = create_rig(replace_tx(CAMERAS, 0, 0), baseline=0.2)
    assert (rig.diagnostic, rig.calibration.baseline) == (None, 0.2)


@pytest.mark.parametrize(
    ("cameras", "cause"),
    [
        (StereoCameraModel(), "no left camera_info"),
        (replace_camera_fields(k=(0,) * 9, p=(0,) * 12, width=0, height=0), "all zero"),
        (replace_camera_fields(d=(float("nan"),)), "NaN"),
        (replace_camera_fields(width=1480, height=1000), "for 1480×1000 images, but they are 740×500"),
        (
            replace_camera_fields(width=0, height=0, p=(900, 0, 960, 0, 0, 900, 540, 0, 0, 0, 1, 0)),
            "not for 740×500",
        ),
        (
            replace_camera_fields(p=(1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 0)),
            "convert the focal lengths to pixels",
        ),
        (replace_camera_fields(k=(0,) * 9, d=(0.1,)), "K is zero"),
        (replace_camera_fields(r=(2, 0, 0, 0, 2, 0, 0, 0, 2)), "not a rotation"),
        (replace_camera_fields(d=(0.9,), distortion_model="fov"), "distortion model 'fov'"),
        (replace_camera_fields(d=(0.1,) * 5, distortion_model="equidistant"), "at most 4 coefficients"),
    ],
)
def test_invalid_intrinsics_give_no_calibration_and_report_cause(cameras, cause):
    rig = create_rig(cameras, is_raw=True)
    assert cause in rig.diagnostic.message
    expected_code = diagnostic_codes.INVALID_INTRINSICS if cameras.left else diagnostic_codes.NO_INTRINSICS
    assert rig.diagnostic.code == expected_code
    assert rig.calibration is None


@pytest.mark.parametrize("is_raw", [False, True])
def test_projection_alone_is_sufficient_without_distortion(is_raw):
    rig = create_rig(replace_camera_fields(k=(0,) * 9, r=(0,) * 9, d=()), is_raw=is_raw)
    assert (rig.diagnostic, rig.has_rectifiers, rig.calibration) == (
        None,
        False,
        create_rig(CAMERAS).calibration,
    )


def test_intrinsics_of_other_resolution_suggest_rectify_off(data_directory):
    cameras = load_cameras(
        *(data_directory / f"calibration/drivingstereo_{side}.yaml" for side in ("left", "right"))
    )
    assert "set rectify to off" in create_rig(cameras, (400, 881), is_raw=True).diagnostic.message


DISTORTION_COEFFICIENTS = {
    "plumb_bob": (-0.3, 0.1, 0.002, -0.001, 0.01),
    "rational_polynomial": (0.5, 0.2, 0.001, 0.001, 0.01, 0.8, 0.3, 0.05),
    "equidistant": (0.02, -0.01, 0.003, 0.0),
}


@pytest.mark.parametrize("model", DISTORTION_COEFFICIENTS)
@pytest.mark.parametrize("has_roi_and_binning", [False, True])
def test_rectification_inverts_distortion_with_and_without_binning(model, has_roi_and_binning):
    """Each pixel of the view contains its own x and y, so a difference is a distance."""
    view = np.dstack(np.indices((HEIGHT, WIDTH), np.float32)[::-1])
    raw, camera = simulate_raw_view(
        view, CAMERAS.left, model, DISTORTION_COEFFICIENTS[model], rotation_vector=(0.01, -0.02, 0.015)
    )
    info = MESSAGES.create_camera_info(HEADER, camera)
    if has_roi_and_binning:
        info = replace(
            info,
            binning_x=2,
            binning_y=2,
            roi=replace(info.roi, x_offset=100, y_offset=40, width=600, height=400),
        )
        raw, view = (
            cv2.resize(image[40:440, 100:700], (300, 200), interpolation=cv2.INTER_AREA)
            for image in (raw, view)
        )
    rig = create_rig(
        StereoCameraModel(CameraModel.from_info(info)), view.shape[:2], is_raw=True, layout="single"
    )
    rectified, _ = rig.rectify((raw, None))
    interior = np.s_[40:-40, 40:-40]
    assert np.abs(rectified - view)[interior].max() < 0.15
    assert np.abs(raw - view)[interior].mean() > 10
    x, y = np.rint(rig.rectify_pixels("left", np.array([[90.0, 70.0]]))[0]).astype(int)
    np.testing.assert_allclose(view[y, x], raw[70, 90], atol=1.2)


def test_roi_and_binning_preserve_ranges_and_rays():
    rig = create_rig(
        StereoCameraModel(*(camera.apply_roi_and_binning((20, 0, 700, 500), (2, 2)) for camera in CAMERAS)),
        (250, 350),
    )
    assert rig.calibration.compute_range(15) == pytest.approx(CALIBRATION.compute_range(30))
    np.testing.assert_allclose(rig.calibration.compute_ray(50, 60), CALIBRATION.compute_ray(120, 120))


def measure_row_errors(left, right):
    """Return |dy| of the corners whose forward and backward optical flow agree, in pixels."""
    left, right = (cv2.equalizeHist(view) for view in (left, right))
    corners = cv2.goodFeaturesToTrack(left, 500, 0.01, 8)
    forward = cv2.calcOpticalFlowPyrLK(left, right, corners, None, maxLevel=4)[0]
    backward = cv2.calcOpticalFlowPyrLK(right, left, forward, None, maxLevel=4)[0]
    return np.abs(forward - corners)[np.linalg.norm(backward - corners, axis=2) < 0.3][:, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "files", [[], ["kalibr_euroc_mav.yaml"], ["euroc_left.yaml", "euroc_right.yaml"]], ids=str
)
def test_euroc_rows_are_aligned_after_rectification(data_directory, files):
    left, right, cameras = load_euroc_pair(data_directory)
    cameras = load_cameras(*(data_directory / "calibration" / name for name in files)) if files else cameras
    raw_errors = measure_row_errors(left, right)
    rig = create_rig(cameras, left.shape, is_raw=True)
    rectified_errors = np.concatenate(
        [measure_row_errors(*rig.rectify(load_euroc_pair(data_directory, index)[:2])) for index in range(20)]
    )
    median, percentile_90 = np.percentile(rectified_errors, (50, 90))
    print(f"raw {np.median(raw_errors):.1f} px, rectified {median:.2f} px, p90 {percentile_90:.2f} px")
    assert len(rectified_errors) > 2000
    assert median < 0.15
    assert np.median(raw_errors) > 10


def test_negative_tx_on_left_camera_is_accepted_without_warning():
    rig = create_rig(replace_tx(PARALLEL_CAMERAS, -TX, 0))
    assert (rig.diagnostic, rig.calibration.baseline) == (None, pytest.approx(CALIBRATION.baseline))


@pytest.mark.parametrize(
    ("cx_change", "cy_change", "has_baseline"), [(2, 0, False), (0, 0, True), (2, 6, True)]
)
def test_negative_baseline_of_raw_cameras_is_rejected_if_a_swap_is_undetectable(
    cx_change, cy_change, has_baseline
):
    left, right = (replace(camera, d=(-0.1,)) for camera in replace_tx(PARALLEL_CAMERAS, 0, TX))
    k = right.intrinsics + np.array([[0, 0, cx_change], [0, 0, cy_change], [0, 0, 0]])
    rig = create_rig(StereoCameraModel(left, replace(right, k=tuple(k.ravel()))), is_raw=True)
    assert (rig.calibration.baseline is not None) == has_baseline
    assert has_baseline or "exchange the calibrations" in rig.diagnostic.message


@pytest.mark.parametrize("binning", [(2, 2), (4, 4), (2, 1), (1, 2)])
@pytest.mark.parametrize("has_roi", [False, True])
def test_binning_applied_to_already_binned_intrinsics_is_rejected(binning, has_roi):
    sensor_size = {"width": WIDTH * binning[0], "height": HEIGHT * binning[1]}
    roi = (0, 0, 400, 400) if has_roi else (0, 0, 0, 0)
    cameras = StereoCameraModel(
        *(each.apply_roi_and_binning(roi, binning) for each in replace_camera_fields(**sensor_size))
    )
    rig = create_rig(cameras, (cameras.left.height, cameras.left.width))
    assert rig.calibration is None
    assert "another resolution or binning" in rig.diagnostic.message


@pytest.mark.parametrize("scale", [0.5, 0.75, 1.5, 2])
def test_intrinsics_of_other_resolution_with_correct_size_fields_are_rejected(scale):
    calibration = replace(CALIBRATION, fx=900 * scale, fy=900 * scale, cx=370 * scale, cy=250 * scale)
    cameras = StereoCameraModel.from_calibration(calibration, WIDTH, HEIGHT)
    assert create_rig(cameras).calibration is None
    assert create_rig(cameras, check_views=False).diagnostic is None


def test_roi_in_sensor_corner_is_accepted():
    cameras = StereoCameraModel(*(each.apply_roi_and_binning((0, 0, 320, 240), (1, 1)) for each in CAMERAS))
    assert create_rig(cameras, (240, 320)).diagnostic is None


@pytest.mark.parametrize("fx", [718.856, 700], ids=["KITTI", "other camera"])
@pytest.mark.parametrize(
    ("shape", "is_valid"),
    [
        ((376, 1241), True),
        ((375, 1242), True),
        ((288, 960), False),
        ((320, 1024), False),
        ((192, 640), False),
        ((464, 1536), False),
    ],
)
def test_kitti_file_without_size_is_rejected_for_resized_images(tmp_path, fx, shape, is_valid):
    lines = [f"P{index}: {fx} 0 607.19 {tx} 0 {fx} 185.2 0 0 0 1 0\n" for index, tx in ((2, 45), (3, -337))]
    path = tmp_path / "calib.txt"
    path.write_text("".join(lines))
    rig = create_rig(load_cameras(path), shape)
    assert (rig.diagnostic is None) == (rig.calibration is not None) == is_valid

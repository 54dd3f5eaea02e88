import cv2
import numpy as np
import pytest
import yaml

from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import CalibrationError

ROS_YAML = """\
image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500, 0, 320, 0, 500, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.1, 1e-2, 0., 0, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [490, 0, 321, 0, 0, 490, 241, 0, 0, 0, 1, 0]}
"""


def create_camchain(offset=-0.1, **overrides):
    camera = {
        "camera_model": "pinhole",
        "intrinsics": [500, 500, 320, 240],
        "distortion_model": "radtan",
        "distortion_coeffs": [-0.1, 0.01, 0, 0],
        "resolution": [640, 480],
    }
    pose = [[1, 0, 0, offset], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    second = camera | {"T_cn_cnm1": pose, "intrinsics": [501, 501, 320, 240]} | overrides
    return yaml.safe_dump({"cam0": camera, "cam1": second})


@pytest.fixture
def load_text(tmp_path):
    def load_text(text):
        (tmp_path / "camera.yaml").write_text(text, encoding="utf-8")
        return load_cameras(tmp_path / "camera.yaml")

    return load_text


def get_calibration(cameras):
    shape = cameras.left.height, cameras.left.width
    rig = Rig(cameras, shape, StreamSettings(), is_raw=False)
    assert rig.diagnostic is None
    return rig.calibration


@pytest.mark.parametrize(
    "text",
    [
        ROS_YAML,
        "%YAML:1.0\n" + ROS_YAML,
        "\ufeff%YAML:1.0\n---\n" + ROS_YAML.replace("\n", "\r\n"),
        "%YAML 1.2\n---\n" + ROS_YAML,
        ROS_YAML.replace(": ", ":\xa0"),
    ],
)
def test_ros_yaml_variants_give_same_camera(load_text, text):
    left, right = load_text(text)
    assert (left.width, left.height, left.k[0], left.p[2], left.d[1], right) == (
        640,
        480,
        500,
        321,
        0.01,
        None,
    )


def test_ros_yaml_written_by_opencv_gives_same_camera(load_text, tmp_path):
    expected = load_text(ROS_YAML).left
    file = cv2.FileStorage(str(tmp_path / "opencv.yaml"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 640)
    file.write("image_height", 480)
    file.write("camera_matrix", expected.intrinsics)
    file.write("distortion_coefficients", np.array([expected.d]))
    file.write("rectification_matrix", expected.rotation)
    file.write("projection_matrix", expected.projection)
    file.release()
    assert load_cameras(f"file://{tmp_path}/opencv.yaml").left == expected


def test_kalibr_camchain_in_either_order_gives_left_camera_first(load_text):
    for offset, left_fx in ((-0.1, 500), (0.1, 501)):
        cameras = load_text(create_camchain(offset))
        assert cameras.left.k[0] == left_fx
        assert get_calibration(cameras).baseline == pytest.approx(0.1)


def test_middlebury_file_gives_baseline_in_meters(load_text):
    calibration = get_calibration(
        load_text(
            "cam0=[900 0 300; 0 900 250; 0 0 1]\ncam1=[900 0 331; 0 900 250; 0 0 1]\ndoffs=31\n"
            "baseline=193.0\nwidth=740\nheight=500\n"
        )
    )
    assert (calibration.fx, calibration.disparity_at_infinity, calibration.baseline) == (
        900,
        -31,
        pytest.approx(0.193),
    )


@pytest.mark.parametrize(
    ("files", "baseline"),
    [
        (["calibration/euroc_left.yaml", "calibration/euroc_right.yaml"], 0.1101),
        (["calibration/kalibr_euroc_mav.yaml"], 0.1101),
        (["euroc/mav0/cam0/sensor.yaml", "euroc/mav0/cam1/sensor.yaml"], 0.1101),
        (["calibration/kalibr_tum_vi.yaml"], 0.1011),
        (["calibration/drivingstereo_left.yaml", "calibration/drivingstereo_right.yaml"], 1.0892),
        (["kitti/calib_cam_to_cam.txt"], 0.5327),
    ],
)
def test_public_calibration_files_give_known_baseline(data_directory, files, baseline):
    calibration = get_calibration(load_cameras(*(data_directory / name for name in files)))
    assert calibration.baseline == pytest.approx(baseline, abs=2e-4)


def test_fisheye_rectification_keeps_central_focal_length(data_directory):
    assert get_calibration(
        load_cameras(data_directory / "calibration/kalibr_tum_vi.yaml")
    ).fx == pytest.approx(191, rel=0.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "contains no 'key: value' lines"),
        ("a: [1, 2\nb: 3", "line 2: not valid YAML"),
        ("a: 2020-13-45", "not valid YAML"),
        (ROS_YAML + ROS_YAML, "line 8: .*image_width is given twice"),
        ("name: left", "is not a ROS camera file"),
        ("<a><b></a>", "not valid XML"),
        ("P0: 1 2 3\nP2: 1 2 3", "P2 needs 12 numbers, not 3"),
        ("[image]\nwidth\n640", "distortion is missing"),
        ("[LEFT_CAM_HD]\nfx=700", "stereo is missing"),
        ("[LEFT_CAM_HD]\nfx", "not a valid ZED file"),
        ("#" * 600_000, "past the limit"),
        (ROS_YAML.replace("image_width", "width"), "image_width is missing"),
        (ROS_YAML.replace("500, 0, 320", "500, 320"), "camera_matrix needs 9 numbers, not 8"),
        (ROS_YAML.replace("-0.1,", "-0,1,"), "distortion_coefficients needs 5 numbers, not 6"),
        (ROS_YAML.replace("321", "abc"), "projection_matrix contains a value that is not a number"),
        (ROS_YAML.replace("321", ".nan"), "not a number"),
        (create_camchain(camera_model="omni"), "cam1: the camera model 'omni'"),
        (create_camchain(distortion_model="fov"), "distortion model 'fov'"),
        (create_camchain(T_cn_cnm1=None), "cam1 has no pose"),
        (create_camchain(T_cn_cnm1=[[0] * 4] * 4), "not a rotation"),
        (create_camchain(resolution=[0, 480]), "not a valid image size"),
        (create_camchain(offset=0), "no baseline"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_raises_one_line_error_with_cause(load_text, text, cause):
    with pytest.raises(CalibrationError, match=cause) as error:
        load_text(text)
    assert "\n" not in str(error.value)

"""Calibration files that are stored with the images."""

import cv2
import numpy as np
import pytest
import yaml
from support.recordings import HEIGHT, WIDTH, write_images

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import SourceError
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import open_source

K = np.array([[200.0, 0, 80], [0, 200, 60], [0, 0, 1]])


def create_projection(tx):
    return np.column_stack([K, [tx, 0, 0]])


def write_ros_files(directory, right_tx=-20, suffix=".yaml"):
    for name, tx in (("left", 0), ("right", right_tx)):
        matrices = {
            "camera_matrix": K,
            "distortion_coefficients": np.zeros(5),
            "rectification_matrix": np.eye(3),
            "projection_matrix": create_projection(tx),
        }
        content = {key: {"data": matrix.ravel().tolist()} for key, matrix in matrices.items()}
        (directory / f"{name}{suffix}").write_text(
            yaml.safe_dump({"image_width": WIDTH, "image_height": HEIGHT, **content})
        )


def write_ost_file(directory):
    def format_matrix(matrix):
        return "\n".join(" ".join(map(str, row)) for row in matrix)

    sections = (
        f"# oST version 5.0 parameters\n\n[image]\n\nwidth\n{WIDTH}\n\nheight\n{HEIGHT}\n\n"
        f"[narrow_stereo/{name}]\n\ncamera matrix\n{format_matrix(K)}\n\ndistortion\n0 0 0 0 0\n\n"
        f"rectification\n{format_matrix(np.eye(3))}\n\n"
        f"projection\n{format_matrix(create_projection(tx))}\n\n"
        for name, tx in (("left", 0), ("right", -20))
    )
    (directory / "ost.txt").write_text("".join(sections))


def write_opencv_files(directory, intrinsics_name, extrinsics_name):
    intrinsics = {"M1": K, "D1": np.zeros((1, 5)), "M2": K, "D2": np.zeros((1, 5))}
    extrinsics = {"R": np.eye(3), "T": np.array([[-0.1], [0], [0]]), "R1": np.eye(3), "R2": np.eye(3)}
    extrinsics |= {"P1": create_projection(0), "P2": create_projection(-20)}
    contents = {intrinsics_name: intrinsics}
    contents[extrinsics_name] = contents.get(extrinsics_name, {}) | extrinsics
    for name, matrices in contents.items():
        storage = cv2.FileStorage(str(directory / name), cv2.FILE_STORAGE_WRITE)
        for key, matrix in matrices.items():
            storage.write(key, matrix)
        storage.release()


def write_zed_file(directory):
    camera = "fx=200\nfy=200\ncx=80\ncy=60\nk1=0\nk2=0\nk3=0\np1=0\np2=0\n"
    stereo = "[STEREO]\nBaseline=100\nCV_VGA=0\nRX_VGA=0\nRZ_VGA=0\n"
    (directory / "SN1234.conf").write_text(f"[LEFT_CAM_VGA]\n{camera}[RIGHT_CAM_VGA]\n{camera}{stereo}")


def write_kitti_file(path, tx):
    path.parent.mkdir(exist_ok=True)
    rows = (" ".join(map(str, create_projection(tx * (index % 2)).ravel())) for index in range(4))
    path.write_text("".join(f"P{index}: {row}\n" for index, row in enumerate(rows)))


def read_baselines(path, selection=None):
    with open_source(path, selection) as source:
        cameras = [frame.cameras for frame in source.iter_stereo_frames()]
    return [(left.p[3] - right.p[3]) / left.p[0] for left, right in cameras]


@pytest.fixture
def rig(tmp_path):
    for side, name in enumerate(("left", "right")):
        write_images(tmp_path / name, 1, side)
    return tmp_path


@pytest.mark.parametrize(
    ("write_files", "expected_names"),
    [
        (lambda rig: write_ros_files(rig, suffix=".yml"), ["left.yml", "right.yml"]),
        (lambda rig: (write_ros_files(rig), write_ost_file(rig)), ["left.yaml", "right.yaml"]),
        (write_ost_file, ["ost.txt"]),
        (write_zed_file, ["SN1234.conf"]),
        (lambda rig: write_opencv_files(rig, "rig.xml", "rig.xml"), ["rig.xml"]),
        (
            lambda rig: write_opencv_files(rig, "intrinsics.yml", "extrinsics.yml"),
            ["intrinsics.yml", "extrinsics.yml"],
        ),
    ],
)
def test_calibration_of_each_format_is_found_among_unrelated_files(write_files, expected_names, rig):
    write_files(rig)
    for name in (*(f"._{name}" for name in expected_names), "settings.yaml", "nginx.conf"):
        (rig / name).write_bytes(b"\0\5\26\7 Mac OS X")
    with open_source(rig) as source:
        assert source.calibration_sources == [str(rig / name) for name in expected_names]


def test_two_calibrations_are_rejected(rig):
    write_ros_files(rig)
    write_zed_file(rig)
    with pytest.raises(SourceError, match=r"several calibrations.*SN1234.conf, left.yaml"):
        read_baselines(rig)


@pytest.mark.parametrize("right_tx", [20, -20], ids=["calibrated while swapped", "calibrated in order"])
def test_exchanged_directories_get_the_calibration_with_a_positive_baseline(right_tx, rig):
    write_ros_files(rig, right_tx)
    assert read_baselines(rig, Selection(left="right", right="left")) == [0.1]


def test_right_camera_alone_gets_its_own_calibration(rig):
    write_ros_files(rig)
    with open_source(rig, Selection(left="right"), StreamSettings(layout="single")) as source:
        assert source.calibration_sources[0] == str(rig / "right.yaml")


def test_kitti_tracking_sequence_gets_its_own_file(tmp_path):
    for sequence, tx in (("0000", -20), ("0003", -40)):
        for side in range(2):
            write_images(tmp_path / f"image_0{2 + side}" / sequence, 1, side)
        write_kitti_file(tmp_path / "calib" / f"{sequence}.txt", tx)
    assert read_baselines(tmp_path, Selection(left="image_02/0003")) == [0.2]


@pytest.mark.parametrize(
    ("directory", "pattern"), [("calib", "{:06}.png"), ("calib_cam_to_cam", "{:06}_10.png")]
)
def test_kitti_benchmark_images_each_get_their_own_file(directory, pattern, tmp_path):
    for index, tx in enumerate((-20, -40)):
        write_images(tmp_path / f"image_{2 + index}", 2, index, pattern)
        write_kitti_file(tmp_path / directory / f"{index:06}.txt", tx)
    assert read_baselines(tmp_path) == [0.1, 0.2]

"""Detects the format of a calibration file from its content, and loads it."""

import re
from collections.abc import Sequence
from pathlib import Path

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.formats import datasets, kalibr, opencv, ros, zed
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.errors import CalibrationError
from stereosal_ros.io.yaml_files import parse_mapping, read_text

_FORMAT_NAMES = (
    "a ROS camera file, ost.txt, Kalibr chain, OpenCV stereo calibration, ZED SN*.conf, EuRoC sensor.yaml, "
    "or KITTI or Middlebury calib file"
)


def load_cameras(
    path: Path | str,
    right_path: Path | str = "",
    kitti_cameras: tuple[int, int] = (2, 3),
    stream_names: Sequence[str] = (),
) -> StereoCameraModel:
    """Load a rig's calibration.

    Args:
        path: The file of the rig, or of its left camera.
        right_path: The right camera's file, or the second of OpenCV's intrinsics and extrinsics files.
        kitti_cameras: The left and right camera in a KITTI file. 2 and 3 are the color cameras.
        stream_names: The topic or path of each camera's images, left first, to select from a Kalibr chain.

    Raises:
        CalibrationError: A file is unreadable, invalid or ambiguous, or has an unknown format.
    """
    if not path:
        raise CalibrationError("right_calibration_file needs calibration_file, for the left camera")
    first = _parse_file(str(path), kitti_cameras, stream_names)
    second = _parse_file(str(right_path), kitti_cameras, stream_names) if right_path else None
    if isinstance(first, StereoCameraModel):
        if first.right is None and second is not None:
            return StereoCameraModel(first.left, _require_single_camera(second, right_path))
        if second not in (None, first):
            raise CalibrationError(
                f"{path} describes both cameras, so {right_path} would be ignored: remove it"
            )
        return first
    if isinstance(second, StereoCameraModel):
        raise CalibrationError(f"{path} and {right_path} have different formats")
    if "intrinsics" in first:
        return kalibr.parse_sensor_files(first, second)
    return opencv.parse_stereo_storage([first, second] if second else [first])


def _parse_file(
    path: str, kitti_cameras: tuple[int, int], stream_names: Sequence[str]
) -> StereoCameraModel | Section:
    """Return the file's cameras, or its values if they depend on the second file."""
    text = read_text(path.removeprefix("file://"), CalibrationError)
    if datasets.MIDDLEBURY_CAMERA_LINE.search(text):
        return datasets.parse_middlebury(text, path)
    if datasets.KITTI_PROJECTION_LINE.search(text):
        return datasets.parse_kitti(text, path, kitti_cameras)
    if ros.OST_IMAGE_HEADER.search(text):
        return StereoCameraModel(*ros.parse_ost(text, path))
    if zed.ZED_CAMERA_HEADER.search(text):
        return zed.parse_zed(text, path)
    if re.match(r"\s*<", text):
        section = opencv.parse_xml(text, path)
    else:
        section = Section(path, parse_mapping(text, path, CalibrationError))
    if kalibr.get_chain_indices(section):
        return kalibr.parse_camchain(section, stream_names)
    if "camera_matrix" in section or "projection_matrix" in section:
        return StereoCameraModel(ros.parse_ros_yaml(section))
    if "intrinsics" in section or opencv.is_stereo_storage(section):
        return section
    raise CalibrationError(f"{path} is not {_FORMAT_NAMES}")


def _require_single_camera(content: StereoCameraModel | Section, path: Path | str) -> CameraModel | None:
    if isinstance(content, Section) or content.right is not None:
        raise CalibrationError(f"{path} must describe the right camera alone, in the format of the left one")
    return content.left

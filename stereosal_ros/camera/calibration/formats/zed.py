"""SN*.conf, the factory calibration of a Stereolabs ZED. It describes the raw cameras in each video mode."""

import configparser
import re
from dataclasses import replace

import cv2
import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.camera.calibration.rectification import compute_stereo_rectification
from stereosal_ros.errors import CalibrationError

ZED_CAMERA_HEADER = re.compile(r"(?mi)^[ \t]*\[LEFT_CAM_")
_IMAGE_SIZES = {
    "hd": (1280, 720),
    "fhd": (1920, 1080),
    "2k": (2208, 1242),
    "vga": (672, 376),
    "fhd1200": (1920, 1200),
    "svga": (960, 600),
    "qhdplus": (3200, 1800),
    "4k": (3840, 2160),
}
_PINHOLE_KEYS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
_FISHEYE_KEYS = ("k1", "k2", "k3", "k4")


def parse_zed(text: str, name: str) -> StereoCameraModel:
    """Return the cameras of the first video mode, with the other modes in `other_resolutions`."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string("\n".join(line.strip() for line in text.lower().splitlines()), name)
    except configparser.Error as error:
        raise CalibrationError(
            f"{name}: not a valid ZED file ({' '.join(str(error).split())[:200]})"
        ) from None
    file = Section(name, {key: dict(parser[key]) for key in parser.sections()})
    rigs = [_parse_mode(file, mode) for mode in _IMAGE_SIZES if f"left_cam_{mode}" in file]
    if not rigs:
        raise CalibrationError(f"{name} has none of the video modes {', '.join(_IMAGE_SIZES).upper()}")
    return StereoCameraModel(
        *(replace(first, other_resolutions=tuple(others)) for first, *others in zip(*rigs, strict=True))
    )


def _parse_mode(file: Section, mode: str) -> StereoCameraModel:
    stereo, right_from_left = file.get_section("stereo"), np.eye(4)

    def get_extrinsic(key: str) -> float:
        return stereo.get_number(f"{key}_{mode}", stereo.get_number(key, 0.0))

    if "cv" not in stereo:
        stereo.get_number(f"cv_{mode}")  # A missing convergence would offset all disparities undetectably.
    # CV, the convergence, is the y component of the rotation vector. Lengths are in millimeters.
    right_from_left[:3, :3] = cv2.Rodrigues(np.array([get_extrinsic(key) for key in ("rx", "cv", "rz")]))[0]
    right_from_left[:3, 3] = (
        np.array([-stereo.get_number("baseline"), get_extrinsic("ty"), get_extrinsic("tz")]) / 1000
    )
    left, right = (_parse_camera(file, side, mode) for side in ("left", "right"))
    return compute_stereo_rectification(left, right, right_from_left)


def _parse_camera(file: Section, side: str, mode: str) -> CameraModel:
    camera = distortion = file.get_section(f"{side}_cam_{mode}")
    fx, fy, cx, cy = map(camera.get_number, ("fx", "fy", "cx", "cy"))
    if "p1" not in camera and f"{side}_disto" in file:
        distortion = file.get_section(f"{side}_disto")
    is_fisheye = "k4" in distortion and "p1" not in distortion
    return CameraModel.from_intrinsics(
        _IMAGE_SIZES[mode],
        (fx, 0, cx, 0, fy, cy, 0, 0, 1),
        [distortion.get_number(key, 0.0) for key in (_FISHEYE_KEYS if is_fisheye else _PINHOLE_KEYS)],
        "equidistant" if is_fisheye else "rational_polynomial",
    )

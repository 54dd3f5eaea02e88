"""The results of cv2.stereoCalibrate and cv2.stereoRectify, saved with cv2.FileStorage.

The format does not fix the keys, so the spellings of OpenCV's sample and of common tutorials are accepted.
"""

import re
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, Matrix, StereoCameraModel, is_rotation
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.camera.calibration.rectification import compute_stereo_rectification
from stereosal_ros.errors import CalibrationError

# These patterns match keys in lower case, without separators.
_SIDE_PATTERNS = {"1": "1|l|left", "2": "2|r|right"}
_CAMERA_PATTERNS = {
    "M": "m|k|cm|mtx|cameramatrix|intrinsics?",
    "D": "d|dist|distcoeffs?|distortion|distortioncoeffs|distortioncoefficients",
    "R": "r|rect|rectification|rectificationmatrix",
    "P": "p|projection|projmatrix|projectionmatrix",
}
#: By the key in OpenCV's stereo_calib sample.
_KEY_PATTERNS = {
    **{
        f"{matrix}{number}": f"({pattern})({side})|({side})({pattern})"
        for matrix, pattern in _CAMERA_PATTERNS.items()
        for number, side in _SIDE_PATTERNS.items()
    },
    "R": "r|rot|rotation|rotationmatrix",
    "T": "t|trans|translation|translationvector",
    "image_size": "(image|img)?size|resolution",
    "image_width": "(image|img|left)?width",
    "image_height": "(image|img|left)?height",
}


def parse_xml(text: str, name: str) -> Section:
    """Parse the XML form of a FileStorage."""

    def convert_element(element: ElementTree.Element) -> Any:
        if len({child.tag for child in element}) < len(element):
            return [convert_element(child) for child in element]
        return {child.tag: convert_element(child) for child in element} or (element.text or "").strip('" \n')

    try:
        values = convert_element(ElementTree.fromstring(text.strip()))
    except (ElementTree.ParseError, RecursionError) as error:
        raise CalibrationError(f"{name}: not valid XML ({error})") from None
    if not isinstance(values, dict):
        raise CalibrationError(f"{name} must contain matrices with distinct names")
    return Section(name, values)


def is_stereo_storage(section: Section) -> bool:
    """Return whether the file has intrinsics or extrinsics of a stereo pair."""
    keys = set(map(get_standard_key, section.values))
    return "M1" in keys or "P1" in keys or {"R", "T"} <= keys


def parse_stereo_storage(sections: list[Section]) -> StereoCameraModel:
    """Parse one file with all matrices, or the two files of intrinsics and extrinsics in either order."""
    section = _merge_sections(sections)
    has_rectification = all(key in section for key in ("R1", "R2", "P1", "P2"))
    if "M1" not in section or not (has_rectification or "T" in section):
        missing = "extrinsics (R and T)" if "M1" in section else "intrinsics (M1, D1, M2 and D2)"
        raise CalibrationError(
            f"{section.name}: the {missing} are missing; give their file as the second file"
        )
    left, right = (replace(_parse_intrinsics(section, number), is_unit_known=False) for number in (1, 2))
    if not has_rectification:
        return compute_stereo_rectification(left, right, _parse_extrinsics(section))
    # The stored rectification is used, since images may have been rectified with it.
    return StereoCameraModel(
        replace(left, r=section.get_numbers("R1", 9), p=section.get_numbers("P1", 12)),
        replace(right, r=section.get_numbers("R2", 9), p=section.get_numbers("P2", 12)),
    )


def get_standard_key(key: str) -> str:
    normalized_key = re.sub(r"[^a-z0-9]", "", key.lower())
    return next(
        (name for name, pattern in _KEY_PATTERNS.items() if re.fullmatch(pattern, normalized_key)), key
    )


def _merge_sections(sections: list[Section]) -> Section:
    merged = Section(" and ".join(section.name for section in sections), {})
    for section in sections:
        for key, value in section.values.items():
            standard_key = get_standard_key(key)
            if merged.values.setdefault(standard_key, value) != value and standard_key in _KEY_PATTERNS:
                raise CalibrationError(f"{merged.name}: {standard_key} is given twice, with different values")
    return merged


def _parse_intrinsics(section: Section, number: int) -> CameraModel:
    size_keys = ["image_size"] if "image_size" in section else ["image_width", "image_height"]
    image_size = section.get_image_size(*size_keys) if size_keys[0] in section else (0, 0)
    k, d = section.get_numbers(f"M{number}", 9), section.get_numbers(f"D{number}")
    fx, _, cx, _, fy, cy, *last_row = k
    if min(fx, fy, cx, cy) <= 0 or last_row != [0, 0, 1]:
        raise CalibrationError(f"{section.name}: M{number} must have the form [fx 0 cx; 0 fy cy; 0 0 1]")
    if len(d) == 4 and any(d) and "distortion_model" not in section:
        raise CalibrationError(
            f"{section.name}: 4 distortion coefficients fit two models, so add the key distortion_model: "
            "equidistant for cv2.fisheye, or plumb_bob"
        )
    default_model = "rational_polynomial" if len(d) > 5 else "plumb_bob"
    return CameraModel.from_intrinsics(image_size, k, d, section.get_text("distortion_model", default_model))


def _parse_extrinsics(section: Section) -> Matrix:
    right_from_left, rotation = np.eye(4), np.array(section.get_numbers("R"))
    right_from_left[:3, 3] = section.get_numbers("T", 3)
    right_from_left[:3, :3] = (
        cv2.Rodrigues(rotation)[0] if len(rotation) == 3 else np.reshape(section.get_numbers("R", 9), (3, 3))
    )
    if not is_rotation(right_from_left[:3, :3]):
        raise CalibrationError(f"{section.name}: R is not a rotation")
    return right_from_left

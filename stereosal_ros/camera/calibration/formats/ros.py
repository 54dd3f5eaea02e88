"""The files of ROS's camera_calibration: one YAML file for each camera, or ost.txt."""

import re

from stereosal_ros.camera.calibration.camera_model import CameraModel
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.errors import CalibrationError

OST_IMAGE_HEADER = re.compile(r"(?mi)^[ \t]*\[image\]")
_OST_KEY = re.compile(
    r"(?mi)^[ \t]*(width|height|camera\s+matrix|distortion|rectification|projection|translation|rotation)\b"
)
#: ost.txt does not name the distortion model, but each model has its own number of coefficients.
_OST_DISTORTION_MODELS = {4: "equidistant", 5: "plumb_bob"}


def parse_ros_yaml(section: Section) -> CameraModel:
    """Parse the YAML form of one CameraInfo."""
    width, height = (int(section.get_number(key)) for key in ("image_width", "image_height"))
    return CameraModel(
        width,
        height,
        k=section.get_numbers("camera_matrix", 9),
        p=section.get_numbers("projection_matrix", 12),
        r=section.get_numbers("rectification_matrix", 9),
        d=section.get_numbers("distortion_coefficients"),
        distortion_model=section.get_text("distortion_model", "plumb_bob"),
    )


def parse_ost(text: str, name: str) -> list[CameraModel]:
    """Return the one or two cameras of an ost.txt, the left one first."""
    blocks = OST_IMAGE_HEADER.split(re.sub(r"[#;].*", "", text))[1:]
    if len(blocks) > 2:
        raise CalibrationError(f"{name} describes {len(blocks)} cameras: keep the left and the right one")
    blocks.sort(key=lambda block: re.search(r"(?i)\[[^]\n]*right[^]\n]*\]", block) is not None)
    return [_parse_ost_camera(block, name) for block in blocks]


def _parse_ost_camera(text: str, name: str) -> CameraModel:
    header = re.compile(r"\[([^]\n]*)\]")
    _, *fields = _OST_KEY.split(header.sub("", text))
    keys = [" ".join(key.lower().split()) for key in fields[::2]]
    section = Section(
        ", ".join([name, *header.findall(text)[-1:]]), dict(zip(keys, fields[1::2], strict=True))
    )
    if len(section.values) < len(keys):
        raise CalibrationError(f"{section.name}: a key is given twice; each camera must begin with [image]")
    distortion = section.get_numbers("distortion")
    return CameraModel(
        *section.get_image_size("width", "height"),
        k=section.get_numbers("camera matrix", 9),
        p=section.get_numbers("projection", 12),
        r=section.get_numbers("rectification", 9),
        d=distortion,
        distortion_model=_OST_DISTORTION_MODELS.get(len(distortion), "rational_polynomial"),
    )

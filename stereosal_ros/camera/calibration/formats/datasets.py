"""The calibration files of the KITTI and Middlebury data sets, which describe rectified cameras."""

import re
from dataclasses import replace

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.errors import CalibrationError
from stereosal_ros.geometry.calibration import Calibration

KITTI_PROJECTION_LINE = re.compile(r"(?m)^[ \t]*P(_rect_0)?[0-3][ \t]*[: \t]\s*[-+.\d]")
MIDDLEBURY_CAMERA_LINE = re.compile(r"(?m)^[ \t]*cam0\s*=")
#: Most KITTI files omit the image size. These are the sizes of the five recording days, by fx and cx.
_KITTI_IMAGE_SIZES = {
    (721.5, 610): (1242, 375),
    (707.0, 604): (1224, 370),
    (718.3, 600): (1238, 374),
    (707.1, 602): (1226, 370),
    (718.9, 607): (1241, 376),
}


def parse_kitti(text: str, name: str, camera_indices: tuple[int, int]) -> StereoCameraModel:
    """Parse calib_cam_to_cam.txt, or a file of the odometry, tracking, object or stereo benchmark."""
    # The tracking files omit the colon after some keys. A long list of numbers may be wrapped.
    _, *fields = re.split(r"(?m)^[ \t]*([A-Za-z]\w*)[ \t]*:?", re.sub(r"#.*", "", text))
    keys = fields[::2]
    section = Section(name, dict(zip(keys, fields[1::2], strict=True)))
    if repeated_keys := [key for key in section.values if key.startswith("P") and keys.count(key) > 1]:
        raise CalibrationError(f"{name}: {repeated_keys[0]} is given twice")
    return StereoCameraModel(*(_parse_kitti_camera(section, index) for index in camera_indices))


def parse_middlebury(text: str, name: str) -> StereoCameraModel:
    """Parse calib.txt, whose matrices have the form cam0=[f 0 cx; 0 f cy; 0 0 1]."""
    section = Section(name, dict(re.findall(r"(\w+)\s*=(.*)", re.sub(r"[][;]", " ", text))))
    fx, _, cx, _, fy, cy, *_ = section.get_numbers("cam0", 9)
    _, _, cx_right, *_ = section.get_numbers("cam1", 9)
    calibration = Calibration(fx, fy, cx, cy, section.get_number("baseline") / 1000, cx_right)
    return StereoCameraModel.from_calibration(calibration, *section.get_image_size("width", "height"))


def _parse_kitti_camera(section: Section, index: int) -> CameraModel:
    if any(key.startswith("P_rect_") for key in section.values):
        projection, size_keys = section.get_numbers(f"P_rect_{index:02}", 12), [f"S_rect_{index:02}"]
    else:
        projection, size_keys = section.get_numbers(f"P{index}", 12), ["image_width", "image_height"]
    if size_keys[0] in section:
        return CameraModel.from_projection(section.get_image_size(*size_keys), projection)
    fx, _, cx, *_ = projection
    nominal_size = _KITTI_IMAGE_SIZES.get((round(fx, 1), round(cx)))
    return replace(CameraModel.from_projection((0, 0), projection), nominal_size=nominal_size)

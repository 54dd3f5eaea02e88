"""Kalibr chains and EuRoC's sensor.yaml, which contain intrinsics and poses but no rectification."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel, Matrix, StereoCameraModel
from stereosal_ros.camera.calibration.formats.section import Section
from stereosal_ros.camera.calibration.rectification import compute_stereo_rectification
from stereosal_ros.errors import CalibrationError


def get_chain_indices(section: Section) -> list[int]:
    """Return N of each key camN, in ascending order."""
    return sorted(int(key[3:]) for key in section.values if re.fullmatch(r"cam(0|[1-9][0-9]?)", key))


def parse_camchain(section: Section, stream_names: Sequence[str]) -> StereoCameraModel:
    """Return the cameras of the chain that belong to `stream_names`, the left stream's first."""
    chain = {index: section.get_section(f"cam{index}") for index in get_chain_indices(section)}
    if len(chain) == 1:
        return StereoCameraModel(_parse_intrinsics(*chain.values()))
    indices = [index for name in stream_names if (index := _find_camera(chain, name)) is not None]
    if len(set(indices)) == 2:
        return _rectify_chain_cameras(chain, *indices)
    is_partial_match = len(indices) == 1 < len(stream_names)
    if len(chain) == 2 and not is_partial_match:
        # Kalibr numbers cameras in topic order, so the extrinsics determine which camera is the left one.
        left_index, right_index = chain
        first, second = cameras = _rectify_chain_cameras(chain, left_index, right_index)
        if second and second.projection[0, 3] > 0:
            left_index, cameras = right_index, StereoCameraModel(second, first)
        if indices != [max(chain.keys() - {left_index})]:
            return cameras
    if len(indices) == len(stream_names) == 1:
        return StereoCameraModel(_parse_intrinsics(chain[indices[0]]))
    topics = ", ".join(f"cam{index} {each.get_text('rostopic', '')}".strip() for index, each in chain.items())
    raise CalibrationError(
        f"{section.name}: cannot tell which of its cameras ({topics}) belong to "
        f"{' and '.join(stream_names) or 'the images'}: set each rostopic to the name of its input, or keep "
        "only the two cameras of the pair"
    )


def parse_sensor_files(left: Section, right: Section | None) -> StereoCameraModel:
    """Parse one file for each camera."""
    if right is None:
        return StereoCameraModel(_parse_intrinsics(left))
    return _rectify_chain_cameras({0: left, 1: right}, 0, 1)


def _find_camera(chain: dict[int, Section], stream_name: str) -> int | None:
    """Return the camera that the stream's name identifies, by the most specific rule that matches any."""
    name = stream_name.lower().removesuffix("/compressed").strip("/")
    words = re.split(r"[/\\_.\- ]", name)
    topics = {index: each.get_text("rostopic", "").strip("/") for index, each in chain.items()}
    namespaces = {index: topic.rpartition("/")[0] for index, topic in topics.items()}
    rules: list[Callable[[int], bool]] = [
        lambda index: topics[index].removesuffix("/compressed") == name != "",
        lambda index: namespaces[index] == name.rpartition("/")[0] != "",
        lambda index: "" != namespaces[index].rpartition("/")[2] in words,
        lambda index: f"cam{index}" in words,
    ]
    matches = next(filter(None, (list(filter(rule, chain)) for rule in rules)), [])
    return matches[0] if len(matches) == 1 else None


def _rectify_chain_cameras(chain: dict[int, Section], left_index: int, right_index: int) -> StereoCameraModel:
    right_from_left = _compute_relative_pose(chain, left_index, right_index)
    left, right = (_parse_intrinsics(chain[index]) for index in (left_index, right_index))
    return compute_stereo_rectification(left, right, right_from_left)


def _compute_relative_pose(chain: dict[int, Section], source_index: int, target_index: int) -> Matrix:
    """Return the 4×4 transform from the source camera's frame to the target camera's."""
    if target_index < source_index:
        return np.linalg.inv(_compute_relative_pose(chain, target_index, source_index)).astype(np.float64)
    indices = range(source_index + 1, target_index + 1)
    if not all(index in chain and "T_cn_cnm1" in chain[index] for index in indices):
        target_from_body = _parse_camera_from_body(chain[target_index])
        return target_from_body @ np.linalg.inv(_parse_camera_from_body(chain[source_index]))
    pose = np.eye(4)
    for index in indices:
        pose = chain[index].get_pose("T_cn_cnm1") @ pose
    return pose


def _parse_camera_from_body(section: Section) -> Matrix:
    if "T_cam_imu" in section:
        return section.get_pose("T_cam_imu")
    for key in ("T_imu_cam", "T_BS"):
        if key in section:
            return np.linalg.inv(section.get_pose(key)).astype(np.float64)
    raise CalibrationError(
        f"{section.name} has no pose: it needs T_cam_imu, T_imu_cam or T_BS, or T_cn_cnm1 and the "
        "previous camera"
    )


def _parse_intrinsics(section: Section) -> CameraModel:
    if (model := section.get_text("camera_model", "pinhole")) != "pinhole":
        raise CalibrationError(
            f"{section.name}: the camera model {model!r} is not supported; "
            "calibrate as pinhole-radtan or pinhole-equi"
        )
    fx, fy, cx, cy = section.get_numbers("intrinsics", 4)
    if min(fx, fy) <= 0:
        raise CalibrationError(f"{section.name}: intrinsics must begin with two positive focal lengths")
    distortion = section.get_text("distortion_model", "radtan")
    key = "distortion_coefficients" if "distortion_coefficients" in section else "distortion_coeffs"
    return CameraModel.from_intrinsics(
        section.get_image_size("resolution"),
        (fx, 0, cx, 0, fy, cy, 0, 0, 1),
        () if distortion == "none" else section.get_numbers(key, 4 if distortion == "equidistant" else None),
        "plumb_bob" if distortion in ("radtan", "radial-tangential") else distortion,
    )

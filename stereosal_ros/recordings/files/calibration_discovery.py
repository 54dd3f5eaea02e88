"""Finds the calibration files that are stored with a directory of images or videos."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.calibration.formats.opencv import get_standard_key, parse_xml
from stereosal_ros.errors import CalibrationError, SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.io.yaml_files import parse_mapping, read_text
from stereosal_ros.recordings.base import index_by_side
from stereosal_ros.recordings.files.discovery import get_camera_directory
from stereosal_ros.recordings.stream_names import find_stereo_pairs

_KITTI_RAW_FILE, _CALIB_FILE, EUROC_FILE = "calib_cam_to_cam.txt", "calib.txt", "sensor.yaml"
#: The calibration files that can be outside the recording's directory.
CALIBRATION_FILES = (_KITTI_RAW_FILE, _CALIB_FILE, EUROC_FILE)
#: The directories in which KITTI's benchmarks store one file for each sequence or image.
KITTI_CALIBRATION_DIRECTORIES = ("calib", "calib_cam_to_cam")
KITTI_CAMERA = re.compile(r"image_0?([0-3])")
_YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class FileCalibration:
    """The calibration of a recording, or the directory that has one for each image."""

    cameras: dict[Side, CameraModel] = field(default_factory=dict)
    #: The left camera's file first.
    sources: Sequence[Path] = ()
    #: The left and right KITTI camera, if `sources` is a directory of per-image files.
    per_image_cameras: tuple[int, int] | None = None

    def load_image_cameras(self, image: Path) -> dict[Side, CameraModel]:
        """Return the cameras that apply to a left image.

        Raises:
            CalibrationError: The image's own file is missing or invalid.
        """
        if self.per_image_cameras is None:
            return self.cameras
        return index_by_side(
            load_cameras(_get_per_image_file(self.sources[0], image), "", self.per_image_cameras)
        )


def find_calibration(source: Path, first_files: Mapping[str, Path], is_named_right: bool) -> FileCalibration:
    """Find and load the calibration of a recording.

    Args:
        source: The path of the recording.
        first_files: By stream name, the first file of the left camera and of the right one, if any.
        is_named_right: Whether the left stream has the name of a right camera.

    Raises:
        SourceError: The directory contains several calibrations.
        CalibrationError: A calibration file is invalid.
    """
    left_file = next(iter(first_files.values()))
    directories = list(map(get_camera_directory, first_files.values()))
    if (directories[0] / EUROC_FILE).is_file():
        files = [file for directory in directories if (file := directory / EUROC_FILE).is_file()]
        return FileCalibration(index_by_side(load_cameras(files[0], files[1] if files[1:] else "")), files)
    if calibration := _find_kitti_calibration(left_file):
        return calibration
    # The directories from the cameras' up to the recording's, of which the nearest calibration applies.
    search_path = [path for path in left_file.parents if path.is_relative_to(source)]
    files = next((files for path in search_path if (files := _find_rig_files(path))), [])
    files = files or _find_middlebury_file(directories[0])
    if not files:
        return FileCalibration()
    cameras = load_cameras(files[0], files[1] if files[1:] else "", stream_names=list(first_files))
    # With one camera, its name decides. With two, a positive baseline shows that the calibration has the
    # physical order, and a negative one that it was made with the same swapped connection as the images.
    if is_named_right and cameras.right and (len(first_files) == 1 or _has_negative_baseline(cameras)):
        cameras, files = StereoCameraModel(cameras.right, cameras.left), files[::-1]
    return FileCalibration(index_by_side(cameras), files)


def _find_kitti_calibration(image: Path) -> FileCalibration | None:
    directory = get_camera_directory(image)
    # The tracking benchmark has a directory for each sequence: image_02/0003/, with calib/0003.txt.
    sequence = directory.name if directory.name.isdecimal() else None
    camera_directory = directory.parent if sequence else directory
    if not (match := KITTI_CAMERA.fullmatch(camera_directory.name)):
        return None
    root, indices = camera_directory.parent, (int(match[1]), int(match[1]) ^ 1)
    candidates = [root / "calib" / f"{sequence}.txt"] if sequence else []
    candidates += [root / _KITTI_RAW_FILE, root.parent / _KITTI_RAW_FILE, root / _CALIB_FILE]
    if file := next(filter(Path.is_file, candidates), None):
        return FileCalibration(index_by_side(load_cameras(file, "", indices)), [file])
    for name in () if sequence else KITTI_CALIBRATION_DIRECTORIES:
        if _get_per_image_file(root / name, image).is_file():
            return FileCalibration({}, [root / name], indices)
    return None


def _get_per_image_file(directory: Path, image: Path) -> Path:
    """The stereo benchmarks number the scene and its frame: 000001_10.png, with 000001.txt."""
    return directory / f"{image.stem.partition('_')[0]}.txt"


def _find_rig_files(directory: Path) -> list[Path]:
    """Return the one or two files of the calibration in `directory`, if there is one."""
    if not directory.is_dir():
        return []
    # macOS stores metadata in a hidden ._NAME for each file NAME.
    files = sorted(
        file
        for pattern in ("*.[yYxX]*[lL]", "*.conf", "ost.txt")
        for file in directory.glob(pattern)
        if not file.name.startswith(".")
    )
    yaml_files = {file.name: file for file in files if file.suffix.lower() in _YAML_SUFFIXES}
    candidates = [[yaml_files[pair.left], yaml_files[pair.right]] for pair in find_stereo_pairs(yaml_files)]
    # camera_calibration saves the same values as left.yaml and right.yaml, and as ost.txt.
    candidates = candidates or [[file] for file in files if file.name == "ost.txt"]
    candidates += [[file] for name, file in yaml_files.items() if "camchain" in name]
    candidates += [[file] for file in files if re.fullmatch(r"SN\d+\.conf", file.name)]
    candidates += _find_opencv_files(files)
    if len(candidates) > 1:
        names = ", ".join(sorted(candidate[0].name for candidate in candidates))
        raise SourceError(
            f"{directory} contains several calibrations, so give --calibration for one: {names}"
        )
    return candidates[0] if candidates else []


def _find_opencv_files(files: list[Path]) -> list[list[Path]]:
    """FileStorage files have no conventional name, so their keys identify them."""
    keys_by_file = {file: _read_opencv_keys(file) for file in files}
    intrinsics_files = [file for file, keys in keys_by_file.items() if {"M1", "M2"} <= keys]
    extrinsics_files = [file for file, keys in keys_by_file.items() if {"R", "T"} <= keys or "P2" in keys]
    complete_files = [[file] for file in intrinsics_files if file in extrinsics_files]
    return complete_files or [[first, second] for first in intrinsics_files for second in extrinsics_files]


def _read_opencv_keys(file: Path) -> set[str]:
    """Return the standard names of a FileStorage's keys, and nothing for any other file."""
    try:
        text = read_text(file, CalibrationError)
    except CalibrationError:
        return set()
    if "opencv-matrix" not in text:
        return set()
    is_xml = file.suffix.lower() == ".xml"
    values = parse_xml(text, str(file)).values if is_xml else parse_mapping(text, file, CalibrationError)
    return {get_standard_key(str(key)) for key in values}


def _find_middlebury_file(directory: Path) -> list[Path]:
    file = directory / _CALIB_FILE
    return [file] if file.is_file() and any(directory.glob("im0.*")) else []


def _has_negative_baseline(cameras: StereoCameraModel) -> bool:
    left, right = cameras
    return bool(left and right and right.projection[0, 3] > left.projection[0, 3])

"""Reads the trajectory files of KITTI odometry, EuRoC and TUM RGB-D."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereosal_ros.camera.calibration.camera_model import CameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.errors import CalibrationError, PoseError, SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.geometry.transform_buffer import (
    MAX_INTERPOLATION_GAP_NS,
    TransformBuffer,
    TransformLookupError,
)
from stereosal_ros.geometry.transforms import (
    Transform,
    create_transform,
    invert_transform,
    validate_transform,
)
from stereosal_ros.io.yaml_files import parse_mapping, read_text
from stereosal_ros.pipeline.pose_source import POSE_MISSING, PoseLookup
from stereosal_ros.recordings.base import PoseReader, RecordedFrame
from stereosal_ros.recordings.files.calibration_discovery import EUROC_FILE, KITTI_CAMERA
from stereosal_ros.recordings.files.discovery import get_camera_directory
from stereosal_ros.recordings.files.text_tables import iter_data_lines, split_cells

#: KITTI: a 3×4 matrix. TUM: seconds, x, y, z, qx, qy, qz, qw. EuRoC: nanoseconds, x, y, z, qw, qx, qy, qz, …
_KITTI_COLUMN_COUNT, _STAMPED_COLUMN_COUNT = 12, 8
#: A larger time is in nanoseconds, which identifies EuRoC's format.
_MAX_SECONDS = 2**32
#: The names of the stamp, position and quaternion columns, in the order that `_parse_stamped_sample` takes.
_COLUMN_NAMES = (
    r"t|%?time|(field\.header\.|time_?)?stamp(_ns)?",
    *(rf"[pt]?_?{axis}|p_\w+_{axis}|.*position\.{axis}" for axis in "xyz"),
    *(rf"q_?{axis}|q_\w+_{axis}|.*orientation\.{axis}" for axis in "xyzw"),
)
_DELIMITERS = ";\t|, "


class _Sample(NamedTuple):
    #: None in KITTI's format, in which row n belongs to image n.
    stamp_ns: int | None
    pose: Transform


class FilePoseReader(PoseReader):
    """Interpolates a trajectory file at the images' stamps.

    Args:
        file: The trajectory file.
        image_stamps: The stamps of the left image files; empty for a video.
        first_files: The first file of each camera.

    Raises:
        SourceError: The file is malformed, or does not belong to the images.
    """

    def __init__(
        self, file: Path, image_stamps: Mapping[Path, int], first_files: Mapping[Side, Path]
    ) -> None:
        samples = _read_samples(file)
        self._file, self._buffer, self._next_index = file, TransformBuffer(), 0
        self._camera_directories = {side: get_camera_directory(image) for side, image in first_files.items()}
        self._mounts: dict[Side, Transform] = {}
        if samples[0].stamp_ns is None:
            poses = _assign_rows_to_images(file, samples, image_stamps)
        else:
            poses = {sample.stamp_ns or 0: sample.pose for sample in samples}
            # EuRoC's trajectories are those of a sensor, whose pose on the body is given like a camera's.
            if (self._camera_directories["left"] / EUROC_FILE).is_file():
                sensor_from_body = invert_transform(_read_body_from_sensor(file.parent))
                self._mounts = {
                    side: sensor_from_body @ _read_body_from_sensor(directory)
                    for side, directory in self._camera_directories.items()
                }
        self._stamps_ns, self._poses = sorted(poses), poses
        if image_stamps and not (
            self._stamps_ns[0] - MAX_INTERPOLATION_GAP_NS <= max(image_stamps.values())
            and min(image_stamps.values()) <= self._stamps_ns[-1] + MAX_INTERPOLATION_GAP_NS
        ):
            raise SourceError(
                f"{file} starts at {self._stamps_ns[0] / 1e9:.3f} s and the images at "
                f"{min(image_stamps.values()) / 1e9:.3f} s, and they do not overlap in time"
            )

    def read_pose(self, recorded: RecordedFrame) -> PoseLookup:
        stamp_ns = recorded.frame.stamp_ns
        end_index = bisect_right(self._stamps_ns, stamp_ns) + 1
        for sample_ns in self._stamps_ns[max(self._next_index, end_index - 2, 0) : end_index]:
            self._buffer.set_transform("world", "trajectory", self._poses[sample_ns], sample_ns)
        self._next_index = end_index
        try:
            pose = self._buffer.lookup_transform("world", "trajectory", stamp_ns)
        except TransformLookupError:
            return PoseLookup(
                None,
                Diagnostic(POSE_MISSING, f"no camera pose: {self._file.name} has none at the image's stamp"),
                world_frame="world",
            )
        return PoseLookup(
            pose @ self._get_mount(recorded.side, recorded.cameras.get(recorded.side)), world_frame="world"
        )

    def _get_mount(self, side: Side, camera: CameraModel | None) -> Transform:
        """Return the pose of the camera `side` in the frame of the trajectory."""
        if side in self._mounts:
            return self._mounts[side]
        # KITTI's trajectories are of camera 0, to which its projections refer. Others are of the left camera.
        mount = np.eye(4)
        is_kitti = KITTI_CAMERA.fullmatch(self._camera_directories["left"].name)
        if camera and camera.projection[0, 0] and (is_kitti or side == "right"):
            mount[0, 3] = -camera.projection[0, 3] / camera.projection[0, 0]
        return mount


def _read_samples(file: Path) -> list[_Sample]:
    samples: list[_Sample] = []
    column_indices, column_count = None, 0
    for line_number, line in iter_data_lines(file, keep_comments=True):
        cells = split_cells(line.lstrip("# "), _DELIMITERS)
        if line.startswith("#") or (
            not samples and sum(map(_is_number, cells)) < 2 < len(re.findall("[A-Za-z]", line))
        ):
            column_indices = column_indices or (None if samples else _find_named_columns(cells))
            continue
        try:
            if column_indices:
                if len(cells) <= max(column_indices):
                    raise PoseError(f"it has {len(cells)} values, but the header has more columns")
                samples.append(_parse_stamped_sample([cells[index] for index in column_indices]))
            elif column_count in (0, len(cells)):
                samples.append(_parse_unnamed_sample(cells))
            else:
                raise PoseError(f"it has {len(cells)} values, but the previous lines have {column_count}")
        except PoseError as error:
            raise SourceError(f"{file}, line {line_number}: {error}") from None
        column_count = len(cells)
    if not samples:
        raise SourceError(f"{file} contains no poses")
    return samples


def _find_named_columns(header: list[str]) -> list[int] | None:
    """Return the index of each of `_COLUMN_NAMES`, if the header has them all. The last match wins."""
    names = [re.sub(r"^#|\s*[(\[].*", "", cell) for cell in header]
    matches = [
        [index for index, name in enumerate(names) if re.fullmatch(pattern, name, re.I)]
        for pattern in _COLUMN_NAMES
    ]
    return [indices[-1] for indices in matches] if all(matches) else None


def _parse_unnamed_sample(cells: list[str]) -> _Sample:
    values = list(map(float, _parse_numbers(cells)))
    if len(cells) >= _STAMPED_COLUMN_COUNT and values[0] > _MAX_SECONDS:
        time, x, y, z, qw, qx, qy, qz, *_ = cells
        return _parse_stamped_sample([time, x, y, z, qx, qy, qz, qw])
    if len(cells) == _STAMPED_COLUMN_COUNT:
        return _parse_stamped_sample(cells)
    if len(cells) == _KITTI_COLUMN_COUNT:
        return _Sample(None, validate_transform(np.reshape([*values, 0, 0, 0, 1], (4, 4)), "the pose"))
    raise PoseError(
        f"its {len(cells)} values are not KITTI's 3×4 matrix, TUM's seconds, x, y, z, qx, qy, qz, qw, or "
        "EuRoC's nanoseconds, x, y, z, qw, qx, qy, qz"
    )


def _parse_stamped_sample(cells: list[str]) -> _Sample:
    """Parse seconds or nanoseconds, x, y, z, qx, qy, qz and qw."""
    time, *values = _parse_numbers(cells)
    # A spreadsheet's 15 digits resolve 10 µs. Its default of 6 digits does not resolve the samples.
    if not 0 <= time < 2**63 or int(time.as_tuple().exponent) > 4:
        raise PoseError(f"{cells[0][:30]!r} is not a stamp in integer nanoseconds, or in seconds")
    x, y, z, *quaternion = map(float, values)
    stamp_ns = round(time if time > _MAX_SECONDS else time * NANOSECONDS_PER_SECOND)
    return _Sample(stamp_ns, create_transform((x, y, z), quaternion))


def _parse_numbers(cells: list[str]) -> list[Decimal]:
    for cell in cells:
        if not _is_number(cell):
            raise PoseError(f"{cell[:30]!r} is not a finite number like -1234.5")
    return list(map(Decimal, cells))


def _is_number(text: str) -> bool:
    try:
        return Decimal(text).is_finite()
    except InvalidOperation:
        return False


def _assign_rows_to_images(
    file: Path, samples: list[_Sample], image_stamps: Mapping[Path, int]
) -> dict[int, Transform]:
    """Row n belongs to image number n, so that a missing image shifts no pose."""
    images = sorted(image_stamps, key=image_stamps.__getitem__)
    if len(images) == len(samples):
        return {image_stamps[image]: sample.pose for image, sample in zip(images, samples, strict=True)}
    if images and all(image.stem.isdecimal() and int(image.stem) < len(samples) for image in images):
        return {image_stamps[image]: samples[int(image.stem)].pose for image in images}
    raise SourceError(
        f"{file} has {len(samples)} poses without stamps, but there are {len(images)} left image files"
    )


def _read_body_from_sensor(directory: Path) -> Transform:
    """Return T_BS of a EuRoC sensor. Without a sensor.yaml, the sensor is the body."""
    if not (file := directory / EUROC_FILE).is_file():
        return np.eye(4)
    content = parse_mapping(read_text(file, CalibrationError), file, CalibrationError)
    try:
        return validate_transform(np.reshape(content["T_BS"]["data"], (4, 4)), "T_BS")
    except (KeyError, TypeError, ValueError):
        raise CalibrationError(
            f"{file}: T_BS must be a rigid transform, with 16 numbers as its data"
        ) from None

"""Recordings that consist of plain files: image directories, single images and videos."""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.io.images import read_image, read_views
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.recordings.base import (
    DEFAULT_FPS,
    PoseReader,
    RecordedFrame,
    Recording,
    SelectedStreams,
    Selection,
)
from stereosal_ros.recordings.files.calibration_discovery import FileCalibration, find_calibration
from stereosal_ros.recordings.files.discovery import (
    FileStream,
    find_streams,
    get_camera_directory,
    get_first_file,
)
from stereosal_ros.recordings.files.frame_numbers import assign_frame_indices
from stereosal_ros.recordings.files.motion_signature import MotionSignature, compute_motion_signature
from stereosal_ros.recordings.files.pairing import (
    assign_stamps,
    shift_frames,
    validate_durations,
)
from stereosal_ros.recordings.files.poses import FilePoseReader
from stereosal_ros.recordings.files.time_offset import (
    MAX_FRAME_OFFSET,
    verify_image_sequences,
    verify_synchronization,
)
from stereosal_ros.recordings.files.timestamps import read_stamps
from stereosal_ros.recordings.files.video import VideoReader
from stereosal_ros.recordings.stream_names import find_stereo_pairs

FRAME_ID = "camera"


class FileRecording(Recording):
    stream_kind = "image stream"

    def __init__(self, path: Path, selection: Selection) -> None:
        self._path, self._selection = path, selection
        self._streams = find_streams(path)
        self._calibration = FileCalibration()
        self._assign_stamps = cache(self._compute_stamps)
        self.calibration_sources, self.notes = [], []
        if not self._streams:
            raise SourceError(f"{path} {'contains no' if path.is_dir() else 'is not a'} bag, video or image")
        second = selection.second_stream
        if second and self.resolve_stream_name(second.name) not in self._streams:
            self._add_external_stream(second.name)
        self.frame_counts = {name: len(stream) for name, stream in self._streams.items()}

    @property
    def read_errors(self) -> list[str]:
        videos = (stream for stream in self._streams.values() if isinstance(stream, VideoReader))
        return [video.read_error for video in videos if video.read_error]

    def resolve_stream_name(self, name: str) -> str:
        if name in self._streams:
            return name
        paths = {(self._path / name).resolve(), Path(name).resolve()}
        matches = [key for key, stream in self._streams.items() if paths & _get_path_aliases(stream)]
        return matches[0] if len(matches) == 1 else name

    def read_first_frame(self, name: str) -> Frame | None:
        stream = self._streams[name]
        if isinstance(stream, VideoReader):
            return next(stream.iter_frames(FRAME_ID, self._selection.fps), None)
        return Frame(0, FRAME_ID, partial(_read_frame_image, stream[0]))

    def validate_pairing(self, streams: SelectedStreams) -> None:
        self._assign_stamps(streams)
        if not streams.right or self._selection.frame_offset is not None:
            return
        file_streams = {side: self._streams[name] for side, name in streams.names_by_side.items()}
        images = {side: stream for side, stream in file_streams.items() if isinstance(stream, list)}
        rates = [
            self._selection.fps or each.fps for each in file_streams.values() if isinstance(each, VideoReader)
        ]
        if rates:
            if not (
                math.isclose(min(rates), max(rates), rel_tol=1e-3) and self._verify_motion(streams, rates[0])
            ):
                validate_durations(file_streams, self._selection.fps, rates[0])
        elif streams.layout == "stereo" and not all(read_stamps(list(images.values()))):
            end_index = (self._selection.end or math.inf) * (self._selection.fps or DEFAULT_FPS)
            verify_image_sequences(assign_frame_indices(images, None), end_index)

    def load_calibration(self, streams: SelectedStreams) -> None:
        left, right = streams.left, streams.view_names_by_side.get("right")
        pairs = find_stereo_pairs(self._streams)
        if streams.layout == "disparity":
            right = next((pair.right for pair in pairs if pair.left == left), None)
        files = {name: get_first_file(self._streams[name]) for name in (left, right) if name}
        # The name of an external stream is a path, so only the full paths show that it is in a pair.
        paths = [
            str(file if isinstance(self._streams[left], VideoReader) else file.parent)
            for file in files.values()
        ]
        is_named_right = any(pair.right in (left, paths[0]) for pair in (*pairs, *find_stereo_pairs(paths)))
        self._calibration = find_calibration(self._path.absolute(), files, is_named_right)
        self.calibration_sources = list(map(str, self._calibration.sources))

    def create_pose_reader(self, streams: SelectedStreams, settings: StreamSettings) -> PoseReader | None:
        if not (name := self._selection.poses):
            note = "world_frame and pose_topic apply to bags; for image files and videos, give --poses"
            if (settings.world_frame or settings.pose_topic) and note not in self.notes:
                self.notes.append(note)
            return None
        if not (file := next(filter(Path.is_file, (self._path / name, Path(name))), None)):
            raise SourceError(f"--poses {name} is not a file, in {self._path} or in the working directory")
        names = streams.view_names_by_side
        first_files = {side: get_first_file(self._streams[name]) for side, name in names.items()}
        return FilePoseReader(file, self._assign_stamps(streams).get("left", {}), first_files)

    def iter_frames(self, streams: SelectedStreams, side: Side) -> Iterator[RecordedFrame]:
        stream = self._streams[streams.names_by_side[side]]
        if streams.layout == "depth":
            self._validate_depth_units(self._streams[streams.names_by_side["right"]])
        if isinstance(stream, VideoReader):
            frames = stream.iter_frames(FRAME_ID, self._selection.fps)
            if side == "right" and self._selection.frame_offset:
                frames = shift_frames(frames, self._selection.frame_offset, self._selection.fps or stream.fps)
            return (RecordedFrame(side, frame, frame.stamp_ns, self._calibration.cameras) for frame in frames)
        stamps = self._assign_stamps(streams)[side]
        return (
            RecordedFrame(
                side,
                Frame(stamps[file], FRAME_ID, partial(_read_frame_image, file)),
                stamps[file],
                self._calibration.load_image_cameras(file) if side == "left" else {},
            )
            for file in sorted(stamps, key=stamps.__getitem__)
        )

    def _verify_motion(self, streams: SelectedStreams, fps: float) -> bool:
        """Read both cameras once, for `verify_synchronization`. Depth has no texture to track."""
        max_index = (self._selection.end or math.inf) * fps + MAX_FRAME_OFFSET

        def compute_signature(side: Side) -> MotionSignature:
            frames = (recorded.frame for recorded in self.iter_frames(streams, side))
            indexed_frames = (
                (round(frame.stamp_ns * fps / NANOSECONDS_PER_SECOND), frame) for frame in frames
            )
            return compute_motion_signature(takewhile(lambda each: each[0] < max_index, indexed_frames))

        tasks = [partial(compute_signature, side) for side in streams.names_by_side]
        return streams.layout == "stereo" and verify_synchronization(*run_parallel(tasks, threads=2))

    def _add_external_stream(self, name: str) -> None:
        """Add a stream that is outside the recording's directory, or that consists of .npy files."""
        if path := next(filter(Path.exists, (self._path / name, Path(name))), None):
            streams = find_streams(path) or find_streams(path, (".npy",))
            if len(streams) != 1:
                raise SourceError(f"{name} must contain one image stream, but contains {len(streams)}")
            (self._streams[name],) = streams.values()

    def _validate_depth_units(self, depth_stream: FileStream) -> None:
        """Require `depth_scale` for TUM RGB-D and KITTI, which do not store millimeters."""
        file = get_first_file(depth_stream)
        has_other_units = (file.parent.parent / "depth.txt").is_file() or "proj_depth" in file.parts
        if has_other_units and not self._selection.depth_scale:
            raise SourceError(
                f"the depth values in {file.parent} may not be millimeters, so give --depth-scale: 5000 for "
                "TUM RGB-D, 256 for KITTI, or 1000 for millimeters"
            )

    def _compute_stamps(self, streams: SelectedStreams) -> dict[Side, dict[Path, int]]:
        return assign_stamps(
            {side: self._streams[name] for side, name in streams.names_by_side.items()}, self._selection
        )


def _read_frame_image(file: Path) -> NDArray[Any]:
    """The two views of an MPO stereo photo are returned side by side."""
    return np.hstack(read_views(file)) if file.suffix.lower() == ".mpo" else read_image(file)


def _get_path_aliases(stream: FileStream) -> set[Path]:
    """Return the paths by which a user can refer to `stream`."""
    first_file = get_first_file(stream)
    directories = (
        [] if isinstance(stream, VideoReader) else [first_file.parent, get_camera_directory(first_file)]
    )
    return {path.resolve() for path in (first_file, *directories)}

"""Opens a recording of any format as the sequence of images that a camera would have published."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame, StereoStream
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.pipeline.pose_source import PoseLookup
from stereosal_ros.recordings.bags.discovery import METADATA_FILE, is_bag
from stereosal_ros.recordings.base import (
    AmbiguousPairingError,
    RecordedFrame,
    Recording,
    SelectedStreams,
    Selection,
    index_by_side,
)
from stereosal_ros.recordings.files.calibration_discovery import (
    CALIBRATION_FILES,
    KITTI_CALIBRATION_DIRECTORIES,
)
from stereosal_ros.recordings.files.discovery import find_streams, walk_directories
from stereosal_ros.recordings.files.recording import FileRecording
from stereosal_ros.recordings.files.timestamps import STAMP_FILES
from stereosal_ros.recordings.merge import filter_time_range
from stereosal_ros.recordings.scaling import apply_scale
from stereosal_ros.recordings.stream_selection import select_streams

#: KITTI's calibration file is four directory levels above an image.
_MAX_SIDECAR_LEVELS = 4
#: In seconds. The sensors of RGB-D data sets are not synchronized. This is TUM's association limit.
_RGBD_PAIR_TOLERANCE = 0.02


@dataclass(frozen=True)
class PosedStereoFrame(StereoFrame):
    """A stereo frame with the recorded pose of its reference camera."""

    pose: PoseLookup


class Source:
    """A recording with its selected streams. `open_source` creates it."""

    def __init__(self, recording: Recording, selection: Selection, settings: StreamSettings) -> None:
        self.recording, self.selection = recording, selection
        self.streams = select_streams(recording, selection, _get_explicit_layout(settings))
        layout = self.streams.layout
        try:
            recording.validate_pairing(self.streams)
        except AmbiguousPairingError as error:
            recording.notes.append(f"only {self.streams.left} is used, so there are no points: {error}")
            self.streams = SelectedStreams("single", self.streams.left)
        if (
            isinstance(recording, FileRecording)
            and layout == "depth"
            and "pair_tolerance" not in settings.model_fields_set
        ):
            settings = settings.replace(pair_tolerance=_RGBD_PAIR_TOLERANCE)
        #: `settings` with the detected layout.
        self.settings = settings.replace(layout=self.streams.layout)
        #: The name that `rectify: auto` tests. For files, only the calibration decides.
        self.left_topic = "image_raw" if isinstance(recording, FileRecording) else self.streams.left
        #: The number of left images, before `start` and `end` apply.
        self.frame_count = recording.frame_counts[self.streams.left]
        scales = {"depth": selection.depth_scale, "disparity": selection.disparity_scale}
        self._scale = scales.pop(layout, None)
        if option := next(filter(scales.get, scales), None):
            raise SourceError(f"--{option}-scale needs --{option}")
        if not settings.calibration_file:
            recording.load_calibration(self.streams)
        calibration_files = filter(None, (settings.calibration_file, settings.right_calibration_file))
        #: The files or topics that the calibration is read from.
        self.calibration_sources = list(calibration_files) or recording.calibration_sources

    def iter_frames(self) -> Iterator[RecordedFrame]:
        """Yield the frames of both sides in capture order. Each call starts from the beginning."""
        left_frames = self.recording.iter_frames(self.streams, "left")
        right_frames = self.recording.iter_frames(self.streams, "right") if self.streams.right else iter(())
        if self.streams.layout == "disparity" or (self._scale and not self.recording.applies_depth_scale):
            right_frames = (apply_scale(recorded, self._scale) for recorded in right_frames)
        return filter_time_range(
            left_frames, right_frames, self.selection.start, self.selection.end, self.settings.pair_tolerance
        )

    def create_stream(self) -> StereoStream:
        """Return a new `StereoStream` with this source's settings."""
        return StereoStream(self.settings, self.left_topic, list(self.streams.names_by_side.values()))

    def iter_stereo_frames(
        self, stream: StereoStream | None = None, reference: Side = "left"
    ) -> Iterator[PosedStereoFrame]:
        """Yield the synchronized, throttled frames that the node would process.

        Args:
            stream: The result of `create_stream()`, if the caller needs its counters afterwards.
            reference: The camera whose pose to read, if the selection or the settings request poses.
        """
        stream = stream or self.create_stream()
        pose_reader = self.recording.create_pose_reader(self.streams, self.settings)
        reference = reference if self.settings.has_right_view else "left"
        for recorded in self.iter_frames():
            for side, camera in recorded.cameras.items():
                stream.set_camera_info(side, camera)
            if recorded.side == (reference if self.streams.right else "left"):
                log_time_ns = recorded.log_time_ns
            if frame := stream.add_frame(recorded.side, recorded.frame):
                pose = PoseLookup()
                if pose_reader:
                    image = frame.right if reference == "right" and frame.right else frame.left
                    pose = pose_reader.read_pose(
                        RecordedFrame(reference, image, log_time_ns, index_by_side(frame.cameras))
                    )
                yield PosedStereoFrame(**vars(frame), pose=pose)


@contextmanager
def open_source(
    path: Path | str, selection: Selection | None = None, settings: StreamSettings | None = None
) -> Iterator[Source]:
    """Open a recording and select its streams.

    Args:
        path: A bag, a video, an image, or a directory of images or videos.
        selection: The streams and the time range. Unset streams are detected.
        settings: The stream settings. `layout` is detected unless it is set explicitly.

    Raises:
        SourceError: The recording cannot be read, or its streams are ambiguous.
    """
    path, selection, settings = Path(path), selection or Selection(), settings or StreamSettings()
    if not path.exists():
        raise SourceError(f"{path} does not exist")
    with ExitStack() as resources:
        if is_bag(path):
            # Imported late, because loading the message types is slow and files do not need them.
            from stereosal_ros.recordings.bags.reader import BagReader
            from stereosal_ros.recordings.bags.realsense import RealSenseRecording, is_realsense_bag
            from stereosal_ros.recordings.bags.recording import BagRecording

            reader = BagReader(path, resources)
            bag = (RealSenseRecording if is_realsense_bag(reader) else BagRecording)(reader, selection)
            yield Source(bag, bag.apply_node_topics(_get_explicit_layout(settings)), settings)
        else:
            yield Source(FileRecording(path, selection), selection, settings)


def list_input_files(path: Path, selection: Selection) -> list[Path]:
    """Return every file that can affect the content of a recording, without opening the recording."""
    roots = [path.parent if path.name == METADATA_FILE else path]
    roots += [Path(selection.second_stream.name)] if selection.second_stream else []
    contained_files = [file for root in roots for _, files in walk_directories(root) for file in files]
    parents = [directory for root in roots for directory in root.parents[:_MAX_SIDECAR_LEVELS]]
    sidecar_files = [directory / name for directory in parents for name in (*CALIBRATION_FILES, *STAMP_FILES)]
    # KITTI's tracking and per-image calibrations are in siblings of the camera directories.
    sidecar_files += [
        file
        for directory in parents[:2]
        for name in KITTI_CALIBRATION_DIRECTORIES
        for file in sorted((directory / name).glob("*.txt"))
    ]
    sidecar_files += [path / selection.poses] if selection.poses else []
    write_ahead_log = path.with_name(f"{path.name}-wal")
    return [file for file in (*roots, write_ahead_log, *sidecar_files, *contained_files) if file.is_file()]


def is_single_stream(path: Path) -> bool:
    """Return whether `path` is one video, one image, or a directory with the images of one camera."""
    try:
        return not is_bag(path) and len(find_streams(path)) == 1
    except (SourceError, OSError):
        return False


def _get_explicit_layout(settings: StreamSettings) -> str | None:
    return settings.layout if "layout" in settings.model_fields_set else None

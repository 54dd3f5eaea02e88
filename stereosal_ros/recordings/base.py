"""The interface of every recording format: named streams of stamped images."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from pydantic import Field, model_validator

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.common.settings import Settings
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.pipeline.pose_source import PoseLookup
from stereosal_ros.recordings.stream_names import is_range_name

#: The frame rate of images that have no stamps, in Hz.
DEFAULT_FPS = 30.0


class AmbiguousPairingError(SourceError):
    """Two streams that may be offset in time or space, so that pairing them could give wrong ranges."""


class Selection(Settings):
    """The streams and the time range to read from a recording. Unset streams are detected by name.

    Raises:
        SettingsError: A value is out of range, `end` is not after `start`, or more than one of `right`,
            `depth` and `disparity` is set.
    """

    left: str | None = Field(
        None, description="The left or only camera: a topic, or a path relative to the recording."
    )
    right: str | None = Field(None, description="The right camera: a topic, directory, video or image.")
    depth: str | None = Field(
        None, description="Depth images registered to the left camera: a topic, directory or image."
    )
    disparity: str | None = Field(
        None, description="Disparity images of the rectified left view: a topic, directory or image."
    )
    depth_scale: float | None = Field(None, gt=0, description="The stored depth value of one meter.")
    disparity_scale: float | None = Field(None, gt=0, description="The stored disparity value of one pixel.")
    left_info: str | None = Field(None, description="The left camera_info topic.")
    right_info: str | None = Field(None, description="The right camera_info topic.")
    start: float = Field(0.0, ge=0, le=1e9, description="Seconds after the first image at which to start.")
    end: float | None = Field(
        None, gt=0, le=1e9, description="Seconds after the first image at which to stop."
    )
    fps: float | None = Field(
        None, ge=1e-3, le=1e4, description="The frame rate of a video or of unstamped images, in Hz."
    )

    frame_offset: int | None = Field(
        None,
        ge=-(10**9),
        le=10**9,
        description="Without stamps: the right frame number minus the left one, within a pair.",
    )

    poses: str | None = Field(
        None, description="A trajectory file of KITTI, EuRoC or TUM RGB-D, for image files and videos."
    )

    node_topics: dict[str, str] = Field(
        {},
        description="The topics that the node subscribes to, keyed like the fields above. Each is used if "
        "it is the suffix of exactly one topic in the bag.",
    )

    @model_validator(mode="after")
    def _validate_consistency(self) -> "Selection":
        if self.end is not None and self.end <= self.start:
            raise ValueError(f"end={self.end:g} must be after start={self.start:g}")
        if sum(map(bool, (self.right, self.depth, self.disparity))) > 1:
            raise ValueError("give only one of --right, --depth and --disparity")
        return self

    @property
    def second_stream(self) -> "StreamOption | None":
        """Whichever of `right`, `depth` and `disparity` is set."""
        names = {"right": self.right, "depth": self.depth, "disparity": self.disparity}
        return next((StreamOption(option, name) for option, name in names.items() if name), None)


class StreamOption(NamedTuple):
    """A field of `Selection` that names a stream, and its value."""

    option: str
    name: str


class RecordedFrame(NamedTuple):
    """One undecoded image of a recording. A depth or disparity image has the side `right`."""

    side: Side
    frame: Frame
    #: The time at which the recorder wrote it. Equal to the stamp for formats without a log time.
    log_time_ns: int
    #: The calibrations that apply at its stamp. A side-by-side image has two.
    cameras: dict[Side, CameraModel]
    #: For a bag, the Image or CompressedImage, as a `rosbags` object with ROS 2 fields.
    message: Any = None


def index_by_side(cameras: StereoCameraModel) -> dict[Side, CameraModel]:
    """Return the calibrated cameras, as `RecordedFrame.cameras` stores them."""
    return {side: camera for side, camera in zip(get_args(Side), cameras, strict=True) if camera}


class SelectedStreams(NamedTuple):
    """The names of the streams to read, and their `StreamSettings.layout`."""

    layout: str
    left: str
    right: str | None = None

    @property
    def names_by_side(self) -> dict[Side, str]:
        return {"left": self.left, "right": self.right} if self.right else {"left": self.left}

    @property
    def view_names_by_side(self) -> dict[Side, str]:
        """The streams of camera images, without depth or disparity."""
        return self.names_by_side if self.layout == "stereo" else {"left": self.left}


class PoseReader(ABC):
    """The camera poses of a recording, for one pass through its frames."""

    @abstractmethod
    def read_pose(self, recorded: RecordedFrame) -> PoseLookup:
        """Return the pose of the optical frame of the camera `recorded.side`, at the image's stamp."""


class Recording(ABC):
    """The base class of a recording format."""

    #: The term for a stream of this format, for messages.
    stream_kind: str
    #: The number of images, by stream name.
    frame_counts: dict[str, int]
    #: The files or topics from which `load_calibration` read.
    calibration_sources: list[str]
    #: Messages for the user about how the recording is interpreted.
    notes: list[str]
    #: Whether `iter_frames` applies `Selection.depth_scale` itself.
    applies_depth_scale = False

    @property
    @abstractmethod
    def read_errors(self) -> list[str]:
        """One message for each truncated, corrupt or missing part in the data read so far."""

    @abstractmethod
    def resolve_stream_name(self, name: str) -> str:
        """Return the key of `frame_counts` that the user's `name` refers to, if there is one."""

    @abstractmethod
    def read_first_frame(self, name: str) -> Frame | None:
        """Return the first frame of the stream `name`, or None if it has no readable frame."""

    @abstractmethod
    def validate_pairing(self, streams: SelectedStreams) -> None:
        """Raise AmbiguousPairingError if the frames of `streams` cannot be paired with certainty."""

    def is_range_stream(self, name: str) -> bool:
        """Return whether the stream has depth or disparity images."""
        return is_range_name(name)

    def is_depth_registered(self, left: str, depth: str) -> bool | None:  # noqa: ARG002
        """Return whether `depth` is in the view `left`, by their calibrations; None if unknown."""
        return None

    @abstractmethod
    def load_calibration(self, streams: SelectedStreams) -> None:
        """Find the recording's calibration of `streams`, for `iter_frames` to attach to each frame."""

    @abstractmethod
    def create_pose_reader(self, streams: SelectedStreams, settings: StreamSettings) -> PoseReader | None:
        """Return a reader of the poses that the selection or `settings` request, if they request any."""

    @abstractmethod
    def iter_frames(self, streams: SelectedStreams, side: Side) -> Iterator[RecordedFrame]:
        """Yield the frames of one side of `streams`, in recording order."""

"""Turns camera messages into the stereo frames to process. Nothing is decoded here."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel
from stereosal_ros.camera.calibration.files import load_cameras
from stereosal_ros.camera.decoding import split_halves
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame, ImagePair
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.synchronizer import StereoSynchronizer
from stereosal_ros.camera.throttle import FrameThrottle
from stereosal_ros.geometry.calibration import Side


@dataclass(frozen=True)
class StereoFrame:
    """All inputs of one pipeline step. It is immutable, so it can be passed to another thread."""

    left: Frame
    #: The right view, or the depth or disparity image; None for the layouts with one image.
    right: Frame | None
    cameras: StereoCameraModel
    settings: StreamSettings
    #: Whether the images must be rectified.
    is_raw: bool
    #: The number of backward time jumps before this frame.
    time_jump_count: int

    @property
    def stamp(self) -> float:
        """The left stamp in seconds."""
        return self.left.stamp_ns / NANOSECONDS_PER_SECOND

    @property
    def skew(self) -> float:
        """The right stamp minus the left stamp, in seconds."""
        return (self.right.stamp_ns - self.left.stamp_ns) / NANOSECONDS_PER_SECOND if self.right else 0.0

    def get_reference(self, side: Side) -> Frame:
        """Return the image whose stamp and frame_id the outputs carry if `side` is the reference view."""
        return self.right if side == "right" and self.right and self.settings.has_right_view else self.left

    def decode(self) -> ImagePair:
        """Return the left image and the second image, if any. Invalid data raises ImageError."""
        left = self.left.decode()
        if self.settings.layout == "side_by_side":
            first, second = split_halves(left)
            return (second, first) if self.settings.swap_halves else (first, second)
        return left, self.right.decode() if self.right else None


class StereoStream:
    """Synchronizes and throttles frames, and stores the latest calibration. It is not thread-safe.

    Args:
        settings: The stream settings; None for the defaults.
        topic: The resolved name of the left image topic, from which `rectify: auto` decides.
        stream_names: The topics or paths of the left and the second images. They select the cameras of a
            Kalibr chain.
    """

    def __init__(
        self,
        settings: StreamSettings | None = None,
        topic: str = "image_rect",
        stream_names: Sequence[str] = (),
    ) -> None:
        self.topic, self._stream_names = topic, stream_names
        self.received_counts: Counter[Side] = Counter()
        self.pair_count = 0
        #: By cause. unpaired, zero_stamp and repeated_stamp count images; frame_skip and max_rate, pairs.
        self.drop_counts: Counter[str] = Counter()
        #: The last pair's right stamp minus its left stamp, in seconds.
        self.skew = 0.0
        #: The number of backward time jumps.
        self.time_jump_count = 0
        #: A front end may replace it before the first frame.
        self.synchronizer = StereoSynchronizer(self.drop_counts)
        self._throttle = FrameThrottle(self.drop_counts)
        self._last_stamp_ns: int | None = None
        self._counts_at_last_pair = self.received_counts.copy(), self.drop_counts.copy()
        self._camera_infos: dict[Side, CameraModel] = {}
        self._file_cameras: StereoCameraModel | None = None
        self._settings = StreamSettings()
        self.settings = settings or StreamSettings()

    @property
    def settings(self) -> StreamSettings:
        """May be set at any time. An invalid calibration file raises CalibrationError and changes nothing."""
        return self._settings

    @settings.setter
    def settings(self, settings: StreamSettings) -> None:
        self.apply_settings(settings)

    def apply_settings(self, settings: StreamSettings, reload_calibration: bool = False) -> None:
        """Set `settings`. With `reload_calibration`, read the calibration files even if no path changed."""
        paths = settings.calibration_file, settings.right_calibration_file
        if reload_calibration or paths != (
            self._settings.calibration_file,
            self._settings.right_calibration_file,
        ):
            self._file_cameras = self._load_files(settings)
        self._settings = settings

    @property
    def cameras(self) -> StereoCameraModel:
        """The cameras of the calibration files if they are set, and otherwise of the latest camera_info."""
        infos = self._camera_infos
        return self._file_cameras or StereoCameraModel(infos.get("left"), infos.get("right"))

    def set_camera_info(self, side: Side, info: Any) -> None:
        """Store a CameraInfo message or a CameraModel. The pipeline validates it and reports diagnostics."""
        self._camera_infos[side] = info if isinstance(info, CameraModel) else CameraModel.from_info(info)

    def add_frame(self, side: Side, frame: Frame) -> StereoFrame | None:
        """Return the stereo frame to process, if `frame` completes one. A depth image's side is right."""
        self.received_counts[side] += 1
        if not self.synchronizer.validate_stamp(side, frame):
            return None
        if not self._settings.is_paired:
            return self._accept_pair(frame, None) if side == "left" else None
        frames = self.synchronizer.add_frame(side, frame, self._settings.pair_tolerance)
        return self._accept_pair(*frames) if frames else None

    def flush(self) -> None:
        """Count the queued, unpaired frames as dropped."""
        self.synchronizer.flush()

    def diagnose_sync_failure(self) -> str:
        """Return the most likely reason why no pair was completed since the last one, and the fix."""
        second_name = self._settings.second_image_name
        previous_received_counts, previous_drop_counts = self._counts_at_last_pair
        received_counts = self.received_counts - previous_received_counts
        drop_counts = self.drop_counts - previous_drop_counts
        if self.pair_count and received_counts.total() <= 1:
            return "the images have stopped"
        if not received_counts["left"]:
            return "no left images arrive" if received_counts["right"] else "no images arrive"
        if self._settings.is_paired and not received_counts["right"]:
            hint = "" if self.pair_count else "; for one topic, set layout to side_by_side or single"
            return f"no {second_name} images arrive{hint}"
        for cause, description in (("zero_stamp", "are zero"), ("repeated_stamp", "don't advance")):
            if 2 * drop_counts[cause] >= received_counts.total():
                return f"the images' stamps {description}: make the driver set header.stamp"
        if (difference_ns := self.synchronizer.min_stamp_difference_ns) is not None:
            tolerance_ns = self.synchronizer.compute_tolerance_ns(self._settings.pair_tolerance)
            return (
                f"left and {second_name} stamps are at least {difference_ns / 1e6:.1f} ms apart, and "
                f"{tolerance_ns / 1e6:.1f} ms is allowed: synchronize the cameras, or raise pair_tolerance "
                "up to half a frame period"
            )
        return "no images with matching stamps arrive"

    def _load_files(self, settings: StreamSettings) -> StereoCameraModel | None:
        paths = settings.calibration_file, settings.right_calibration_file
        camera_count = {"stereo": 2, "side_by_side": 0}.get(settings.layout, 1)
        return load_cameras(*paths, stream_names=self._stream_names[:camera_count]) if any(paths) else None

    def _accept_pair(self, left: Frame, right: Frame | None) -> StereoFrame | None:
        """Update the counters, and return the stereo frame unless the throttle drops it."""
        settings = self._settings
        self.pair_count += 1
        self._counts_at_last_pair = self.received_counts.copy(), self.drop_counts.copy()
        self.skew = (right.stamp_ns - left.stamp_ns) / NANOSECONDS_PER_SECOND if right else 0.0
        if self._last_stamp_ns is not None and left.stamp_ns < self._last_stamp_ns:
            self.time_jump_count += 1
            self._throttle = FrameThrottle(self.drop_counts)
        self._last_stamp_ns = left.stamp_ns
        if not self._throttle.should_process(left.stamp_ns, settings.frame_skip, settings.max_rate):
            return None
        is_raw = "rect" not in self.topic.lower() if settings.rectify == "auto" else settings.rectify == "on"
        cameras = self.cameras
        if right and right.focal_baseline is not None and cameras.left:
            cameras = StereoCameraModel.from_focal_baseline(cameras.left, right.focal_baseline)
        return StereoFrame(left, right, cameras, settings, is_raw, self.time_jump_count)

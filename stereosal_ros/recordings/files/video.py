"""Reads the frames of a video file."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.errors import SourceError
from stereosal_ros.io.image_headers import validate_image_size
from stereosal_ros.recordings.base import DEFAULT_FPS

VIDEO_SUFFIXES = (".avi", ".h264", ".m4v", ".mjpg", ".mkv", ".mov", ".mp4", ".mpg", ".webm", ".wmv")
_OPENCV_LOG_LEVEL_ERROR = 2

# A corrupt file is reported by one error, so FFmpeg's and OpenCV's own log output is suppressed.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
getattr(cv2.utils, "logging", cv2).setLogLevel(_OPENCV_LOG_LEVEL_ERROR)  # Its module depends on the version.


class VideoReader:
    """A video file. Each iteration opens it again.

    Raises:
        SourceError: OpenCV cannot open the file.
        ImageError: The frame size is out of range.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        #: Set if the file is truncated, after `iter_frames` has reached its end.
        self.read_error: str | None = None
        capture = self._open_capture()
        self.fps = fps if (fps := capture.get(cv2.CAP_PROP_FPS)) > 0 else DEFAULT_FPS
        self._declared_count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))

    def __len__(self) -> int:
        """Return the frame count that the container declares, or 1 if it declares none."""
        return max(1, self._declared_count)

    def count_complete_frames(self) -> int:
        """Count the frames by reading the file's packets, without decoding them."""
        capture = self._open_capture()
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        return sum(iter(capture.grab, False))

    def read_stamps(self, fps: float | None) -> list[int]:
        """Return the stamps that `iter_frames` gives, without converting the images."""
        return list(self._iter_stamps(self._open_capture(), fps))

    def iter_frames(self, frame_id: str, fps: float | None) -> Iterator[Frame]:
        """Yield the frames, stamped with their presentation times, or at the rate `fps` if it is set."""
        capture = self._open_capture()
        for stamp_ns in self._iter_stamps(capture, fps):
            if (image := capture.retrieve()[1]) is not None:
                yield Frame(stamp_ns, frame_id, partial(cv2.cvtColor, image, cv2.COLOR_BGR2RGB))

    def _iter_stamps(self, capture: Any, fps: float | None) -> Iterator[int]:
        """Advance `capture` by one frame for each stamp."""
        period_ns = NANOSECONDS_PER_SECOND / (fps or self.fps)
        frame_count, stamp_ns = 0, -round(period_ns)
        while capture.grab():
            time_ns = round(frame_count * period_ns if fps else capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            stamp_ns = time_ns if time_ns > stamp_ns else stamp_ns + round(period_ns)
            frame_count += 1
            yield stamp_ns
        # Some containers estimate the count from the duration, which is wrong at a variable frame rate.
        if max(frame_count, stamp_ns / period_ns + 1.5) < self._declared_count:
            self.read_error = (
                f"{self.path.name} is truncated after {frame_count} of its {self._declared_count} frames"
            )

    def _open_capture(self) -> Any:
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        if not capture.isOpened():
            raise SourceError(
                f"{self.path} is not a video that OpenCV can read; a truncated MP4 has no index"
            )
        validate_image_size(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        return capture

"""Writes the overlay as a video. Matroska stays playable when truncated; MP4 does not."""

import math
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.errors import OutputError, SourceError
from stereosal_ros.offline.writers.base import Writer
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.recordings.base import DEFAULT_FPS
from stereosal_ros.recordings.files.video import VideoReader
from stereosal_ros.visualization.drawing import RgbImage
from stereosal_ros.visualization.overlay import draw_result
from stereosal_ros.visualization.top_view import TopView, list_map_objects

#: The number of frames that are buffered to estimate the frame rate from their stamps.
RATE_ESTIMATION_FRAME_COUNT = 6
#: The size of FFmpeg's output buffer, excluding the frames since the last key frame.
BUFFER_BYTES = 1 << 18
MIN_FPS, MAX_FPS = 0.1, 240


class VideoWriter(Writer):
    """Draws the overlay, and the top view beside it if the recording has poses."""

    def __init__(self, path: Path) -> None:
        self._encoder = VideoEncoder(path)
        self._top_view, self._is_world_supplied = TopView(), False
        self._has_top_view: bool | None = None

    def write(self, output: PipelineOutput) -> None:
        result = output.result
        image = draw_result(output.image, result)
        if self._has_top_view is None:
            # A video has one size, so the first frame decides. Its pose can be missing or lost.
            self._has_top_view = result.pose is not None or result.is_odometry_lost or output.has_pose_source
        if self._has_top_view:
            image = np.hstack([image, self._draw_top_view(output)])
        self.reserved_bytes = 2 * image.nbytes + BUFFER_BYTES
        self._encoder.add_frame(output.stamp_ns, image)

    def close(self) -> None:
        self._encoder.close()

    def _draw_top_view(self, output: PipelineOutput) -> RgbImage:
        result, (height, width) = output.result, output.result.shape
        if result.is_world_supplied != self._is_world_supplied:
            # The trajectory so far is in another frame.
            self._top_view, self._is_world_supplied = TopView(), result.is_world_supplied
        field_of_view = 2 * math.atan(width / 2 / output.calibration.fx) if output.calibration else 0.0
        return self._top_view.draw(result.pose, field_of_view, list_map_objects(result), height)


class VideoEncoder:
    """Writes MPEG-4 at the frame rate and the size of the first frames."""

    def __init__(self, path: Path) -> None:
        self._path = path
        #: Each frame's stamp in nanoseconds, and its image.
        self._buffered_frames: list[tuple[int, RgbImage]] = []
        self._encoder: Any = None
        self._image_size = (0, 0)
        self._frame_count = 0

    def add_frame(self, stamp_ns: int, image: RgbImage) -> None:
        self._buffered_frames.append((stamp_ns, image))
        if self._encoder or len(self._buffered_frames) == RATE_ESTIMATION_FRAME_COUNT:
            self._encode_buffered_frames()

    def close(self) -> None:
        self._encode_buffered_frames()
        if not self._encoder:
            return
        self._encoder.release()
        # OpenCV does not report write errors, so the file is read back.
        try:
            stored_count = VideoReader(self._path).count_complete_frames()
        except SourceError:
            stored_count = 0
        if stored_count < self._frame_count:
            raise OutputError(
                f"{self._path} contains only {stored_count} of {self._frame_count} frames: is the disk full?"
            )

    def _encode_buffered_frames(self) -> None:
        if self._buffered_frames and not self._encoder:
            self._open_encoder()
        for _, image in self._buffered_frames:
            # The codec needs an even and constant width and height.
            height, width = image.shape[:2]
            if height % 2 or width % 2:
                image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            if image.shape[1::-1] != self._image_size:
                image = cv2.resize(image, self._image_size)
            self._encoder.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
            self._frame_count += 1
        self._buffered_frames.clear()

    def _open_encoder(self) -> None:
        stamps_ns, images = zip(*self._buffered_frames, strict=True)
        periods_ns = [later - earlier for earlier, later in pairwise(stamps_ns) if later > earlier]
        fps = round(NANOSECONDS_PER_SECOND / median(periods_ns), 2) if periods_ns else DEFAULT_FPS
        height, width = images[0].shape[:2]
        self._image_size = width + width % 2, height + height % 2
        encoder = cv2.VideoWriter(
            str(self._path.absolute()),
            cv2.CAP_FFMPEG,
            cv2.VideoWriter.fourcc(*"mp4v"),
            min(max(fps, MIN_FPS), MAX_FPS),
            self._image_size,
        )
        if not encoder.isOpened():
            self._buffered_frames.clear()
            raise OutputError(f"OpenCV cannot write a {width}×{height} MPEG-4 video to {self._path}")
        self._encoder = encoder

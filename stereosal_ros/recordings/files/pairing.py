"""Gives the frames of one or two file streams stamps on a common clock, by which they are then paired."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.recordings.base import DEFAULT_FPS, AmbiguousPairingError, Selection
from stereosal_ros.recordings.files.discovery import FileStream
from stereosal_ros.recordings.files.frame_numbers import assign_frame_indices, order_files
from stereosal_ros.recordings.files.timestamps import read_stamps
from stereosal_ros.recordings.files.video import VideoReader


def assign_stamps(streams: Mapping[Side, FileStream], selection: Selection) -> dict[Side, dict[Path, int]]:
    """Return the stamp of each image file: the recorded one, or else its frame index over the frame rate.

    Raises:
        AmbiguousPairingError: The streams have no stamps, and may be offset in time.
        SourceError: A stamp file is malformed, or the names do not determine the pairs.
    """
    images = {side: files for side, files in streams.items() if isinstance(files, list)}
    videos = [stream for stream in streams.values() if isinstance(stream, VideoReader)]
    stamps = {
        side: stamps
        for side, stamps in zip(images, read_stamps(list(images.values())), strict=True)
        if stamps
    }
    if videos:
        fps = selection.fps or videos[0].fps
        indices = {side: order_files(files) for side, files in images.items()}
        return {
            side: _convert_indices(side_indices, fps, (selection.frame_offset or 0) if side == "right" else 0)
            for side, side_indices in indices.items()
        }
    is_single_pair = all(len(files) == 1 for files in images.values())
    if len(stamps) == len(streams) and not is_single_pair:
        if selection.frame_offset:
            raise SourceError("--frame-offset is for images without stamps, but these have stamps")
        return stamps
    indices = assign_frame_indices(images, selection.frame_offset)
    if "left" not in stamps:
        return {side: _convert_indices(indices[side], selection.fps or DEFAULT_FPS) for side in indices}
    stamps_by_index = {indices["left"][file]: stamp for file, stamp in stamps["left"].items()}
    return {
        side: {
            file: stamps_by_index[index] for file, index in side_indices.items() if index in stamps_by_index
        }
        for side, side_indices in indices.items()
    }


def shift_frames(frames: Iterator[Frame], frame_offset: int, fps: float) -> Iterator[Frame]:
    """Stamp each frame `frame_offset` periods earlier, and omit those that then precede time 0."""
    shift_ns = round(frame_offset * NANOSECONDS_PER_SECOND / fps)
    for index, frame in enumerate(frames):
        if index >= frame_offset:
            yield replace(frame, stamp_ns=max(0, frame.stamp_ns - shift_ns))


def _convert_indices(indices: dict[Path, int], fps: float, frame_offset: int = 0) -> dict[Path, int]:
    return {
        file: round((index - frame_offset) * NANOSECONDS_PER_SECOND / fps)
        for file, index in indices.items()
        if index >= frame_offset
    }


def validate_durations(
    streams: Mapping[Side, FileStream], fps_override: float | None, image_fps: float
) -> None:
    """Raise AmbiguousPairingError if two streams, of which one is a video, differ in length.

    A video does not record its start time, or a frame that was lost before it was encoded.
    """
    left, right = streams["left"], streams["right"]
    if isinstance(left, VideoReader) and isinstance(right, VideoReader) and len(left) == len(right) > 1:
        return
    counts, end_times, rates = zip(
        *(_measure_stream(stream, fps_override, image_fps) for stream in (left, right)), strict=True
    )
    # A slower camera's last frame can precede the faster one's by the difference of their periods.
    tolerance = 1 / min(rates) - 0.5 / max(rates)
    if counts[0] != counts[1] and abs(end_times[0] - end_times[1]) > tolerance:
        raise AmbiguousPairingError(
            f"the left camera has {counts[0]} frames and the right one {counts[1]}, so one may have lost "
            "frames: if only its start or end differs, give --frame-offset, the number of frames by which "
            "the right camera started earlier, such as 0"
        )


def _measure_stream(
    stream: FileStream, fps_override: float | None, image_fps: float
) -> tuple[int, float, float]:
    """Return the frame count, the last frame's time in seconds, and the frame rate."""
    if isinstance(stream, list):
        return len(stream), (len(stream) - 1) / image_fps, image_fps
    stamps_ns = stream.read_stamps(fps_override)
    return len(stamps_ns), max(stamps_ns, default=0) / NANOSECONDS_PER_SECOND, fps_override or stream.fps

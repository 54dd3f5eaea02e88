"""The time of a full frame, including decoding, by image encoding."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.benchmarks.frame_steps import create_frame_step
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.benchmarks.timing import Step, time_interleaved
from stereosal_ros.camera.decoding import ENCODINGS, decode_image
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.sample_data.synthetic import Image

#: One encoding for each code path of the decoder.
_RAW_ENCODINGS = (
    "mono8",
    "mono16",
    "rgb8",
    "bgr8",
    "bgra8",
    "rgb16",
    "bayer_rggb8",
    "bayer_rggb16",
    "yuv422",
)
_COMPRESSED_FORMATS = ("jpeg", "png")


def measure_encodings(config: Config, clip: Clip, round_count: int) -> Table:
    """Time one preset on messages of each encoding."""
    cases = {
        name: _create_decoding_step(config, clip, name) for name in (*_RAW_ENCODINGS, *_COMPRESSED_FORMATS)
    }
    timings = time_interleaved(cases, round_count)
    return Table(
        f"A full frame of {config.preset_name} at {clip.size_label} by encoding",
        {"encoding": "", "ms": "{:.2f}", "time / rgb8": "{:.2f}×"},
        [(name, timing.ms, timing.ms / timings["rgb8"].ms) for name, timing in timings.items()],
        ["Both messages are decoded sequentially, and then processed."],
    )


def _create_decoding_step(config: Config, clip: Clip, encoding: str) -> Step:
    core = StereoSaliency(config)

    def process_messages(left: Any, right: Any, stamp: float) -> float:
        return core.process(decode_image(left), decode_image(right), stamp).reused

    messages = [
        (_encode_view(left, encoding), _encode_view(right, encoding)) for left, right in clip.pairs[:2]
    ]
    return create_frame_step(replace(clip, pairs=messages), process_messages, config.threads)


def _encode_view(view: Image, encoding: str) -> Any:
    """Return a message with the view's texture. Its colors are not preserved."""
    if encoding in _COMPRESSED_FORMATS:
        return SimpleNamespace(format=encoding, data=cv2.imencode(f".{encoding}", view)[1].tobytes())
    layout, (height, width) = ENCODINGS[encoding], view.shape[:2]
    channels = np.atleast_3d(view).take(range(layout.channels), axis=2, mode="wrap")
    data = (channels.astype(layout.dtype) * (np.iinfo(layout.dtype).max // 255)).tobytes()
    return SimpleNamespace(
        encoding=encoding, height=height, width=width, step=len(data) // height, is_bigendian=False, data=data
    )

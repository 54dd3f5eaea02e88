"""Replay's overhead over the core, by source format and writer, and its memory on a long recording."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np

from stereosal_ros.batch.executors import IsolatedProcessExecutor
from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.benchmarks.presets import PresetSet, convert_to_parameters
from stereosal_ros.benchmarks.process_usage import read_own_peak_mb
from stereosal_ros.benchmarks.recording_writer import (
    create_jpeg_message,
    iter_stereo_messages,
    write_ros1_bag,
    write_ros2_bag,
    write_video,
)
from stereosal_ros.benchmarks.report import Table
from stereosal_ros.benchmarks.timing import Step, time_interleaved
from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import SourceError
from stereosal_ros.io.images import write_image
from stereosal_ros.offline.replay import Extras, replay

_FPS = 30
_REPLAY_ROUND_COUNT, _FORMAT_ROUND_COUNT = 3, 2
_SIDES = ("left", "right")
_WRITERS = {"--maps": Extras(maps=True), "--video": Extras(video=True), "--bag": Extras(bag=True)}
_CORE_LABEL = "core only"


def measure_replay(presets: PresetSet, clip: Clip, frame_count: int) -> Table:
    """Compare replay of a temporary bag of raw images, including opening it, with the core alone."""
    recording, short_recording = (
        _Recording(clip, length) for length in (frame_count, max(1, frame_count // 10))
    )

    def measure_preset(config: Config) -> dict[str, float]:
        parameters = convert_to_parameters(config)
        with TemporaryDirectory(prefix="stereosal-") as directory:
            short_bag = short_recording.write_bag(Path(directory, "short"))
            long_bag = recording.write_bag(Path(directory, "long"))
            _run_replay(short_bag, parameters)  # Loads the kernels.
            cases: dict[str, Step] = {
                "replay": partial(_run_replay, long_bag, parameters),
                "core": partial(recording.run_core, config),
            }
            pair_ms = _time_per_pair(cases, _REPLAY_ROUND_COUNT, frame_count)
            return {
                "replay, ms per pair": pair_ms["replay"],
                "core only, ms per pair": pair_ms["core"],
                "replay time / core time": pair_ms["replay"] / pair_ms["core"],
                "peak memory on a tenth of the pairs, MB": _measure_peak_mb(short_bag, parameters),
                "peak memory on all pairs, MB": _measure_peak_mb(long_bag, parameters),
            }

    title = f"Replay of a bag of {frame_count} full frames of {clip.size_label}"
    return presets.create_table(title, measure_preset, "{:.2f}")


def measure_formats(presets: PresetSet, clip: Clip, frame_count: int) -> Table:
    """Time replay from each source format, and from raw MCAP with each optional writer."""
    recording = _Recording(clip, frame_count)
    cases = [
        (label, write_source, Extras()) for label, write_source in recording.get_source_writers().items()
    ]
    cases += [(label, recording.write_bag, extras) for label, extras in _WRITERS.items()]

    def measure_preset(config: Config) -> dict[str, float]:
        pair_ms = _time_per_pair(
            {_CORE_LABEL: partial(recording.run_core, config)}, _FORMAT_ROUND_COUNT, frame_count
        )
        for label, write_source, extras in cases:  # Not interleaved, so that one source is on disk at a time.
            with TemporaryDirectory(prefix="stereosal-") as directory:
                source = write_source(Path(directory, "source"))
                layout = "side_by_side" if source.suffix == ".mp4" else "stereo"
                step = partial(
                    _run_replay, source, {**convert_to_parameters(config), "layout": layout}, extras
                )
                pair_ms |= _time_per_pair({label: step}, _FORMAT_ROUND_COUNT, frame_count)
        return pair_ms

    title = f"Replay of {frame_count} full frames of {clip.size_label} by source and writer, in ms per pair"
    return presets.create_table(title, measure_preset, "{:.2f}")


class _Recording:
    """A clip that is looped to `frame_count` stamped pairs."""

    def __init__(self, clip: Clip, frame_count: int) -> None:
        height, width = clip.shape
        self._calibration = clip.calibration
        self._pairs = list(islice(cycle(clip.ping_pong_pairs), frame_count))
        stamps_ns = count(NANOSECONDS_PER_SECOND, NANOSECONDS_PER_SECOND // _FPS)
        self._stamped_pairs = list(zip(stamps_ns, self._pairs, strict=False))
        cameras = StereoCameraModel.from_calibration(self._calibration, width, height)
        self._iter_messages = partial(iter_stereo_messages, self._stamped_pairs, cameras)

    def run_core(self, config: Config) -> None:
        core = StereoSaliency(config, self._calibration)
        for stamp_ns, (left, right) in self._stamped_pairs:
            core.process(left, right, stamp_ns / NANOSECONDS_PER_SECOND)

    def get_source_writers(self) -> dict[str, Callable[[Path], Path]]:
        """Return functions that each write one format at an unused path, and return the source's path."""
        return {
            "raw MCAP": self.write_bag,
            "raw MCAP, zstd": partial(self.write_bag, compression="storage"),
            "raw SQLite": partial(self.write_bag, storage="sqlite3"),
            "raw ROS 1 bag": lambda path: write_ros1_bag(path, self._iter_messages()),
            "JPEG MCAP": lambda path: write_ros2_bag(path, self._iter_messages(encode=create_jpeg_message)),
            "PNG directories": partial(self._write_image_directories, suffix=".png"),
            "JPEG directories": partial(self._write_image_directories, suffix=".jpg"),
            "two videos": self._write_videos,
            "side-by-side video": lambda path: write_video(
                path.with_suffix(".mp4"), map(np.hstack, self._pairs), _FPS, "mp4v"
            ),
        }

    def write_bag(self, directory: Path, **options: str) -> Path:
        return write_ros2_bag(directory, self._iter_messages(), **options)

    def _write_image_directories(self, directory: Path, suffix: str) -> Path:
        for view_index, side in enumerate(_SIDES):
            (directory / side).mkdir(parents=True)
            for index, pair in enumerate(self._pairs):
                write_image(directory / side / f"{index}{suffix}", pair[view_index])
        return directory

    def _write_videos(self, directory: Path) -> Path:
        directory.mkdir()
        for view_index, side in enumerate(_SIDES):
            write_video(directory / f"{side}.mp4", (pair[view_index] for pair in self._pairs), _FPS, "mp4v")
        return directory


def _time_per_pair(cases: Mapping[str, Step], round_count: int, frame_count: int) -> dict[str, float]:
    """Return the milliseconds per pair in each case's fastest run."""
    timings = time_interleaved(cases, round_count, slice_duration=0)
    return {label: timing.best_ms / frame_count for label, timing in timings.items()}


def _run_replay(source: Path, parameters: Mapping[str, Any], extras: Extras | None = None) -> None:
    """The outputs are deleted with the source's temporary parent directory, outside the timing."""
    (job_result,) = replay(source, mkdtemp(dir=source.parent), parameters, extras=extras)
    if job_result.error:
        raise SourceError(job_result.error)


def _measure_peak_mb(bag: Path, parameters: Mapping[str, Any]) -> float:
    with IsolatedProcessExecutor(1) as executor:
        return executor.submit(_replay_and_read_peak_mb, bag, parameters).result()


def _replay_and_read_peak_mb(bag: Path, parameters: Mapping[str, Any]) -> float:
    _run_replay(bag, parameters)
    return read_own_peak_mb()

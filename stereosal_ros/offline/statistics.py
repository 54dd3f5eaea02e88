"""The counters and timings of a replay, for run.json."""

import platform
import time
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import cv2

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.camera.stream import StereoStream
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.io.output_directory import OutputDirectory
from stereosal_ros.offline.metadata import describe_problem
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.recordings.source import Source

#: Bounds the memory, because a message can contain a file name and so differ for every frame.
MAX_PROBLEM_COUNT = 20


class RunStatistics:
    def __init__(self, source: Source, stream: StereoStream, directory: OutputDirectory) -> None:
        self._source, self._stream, self._directory = source, stream, directory
        self._start_time = time.perf_counter()
        self._output_counts = Counter(processed=0, with_target=0, with_point=0)
        self._image_error_count = 0
        self._first_stamp_ns: int | None = None
        self._last_stamp_ns: int | None = None
        self._calibration: Calibration | None = None
        self._versions = {name: version(name) for name in ("stereosal_ros", "numpy", "numba", "rosbags")}
        #: The number of affected frames, by message.
        self.problem_counts: Counter[str] = Counter()
        #: Seconds spent in `Pipeline.process`.
        self.pipeline_duration = 0.0

    def record_output(self, output: PipelineOutput) -> None:
        self._output_counts["processed"] += 1
        self._output_counts["with_target"] += output.target is not None
        self._output_counts["with_point"] += output.target is not None and output.target.point is not None
        if self._first_stamp_ns is None:
            self._first_stamp_ns = output.stamp_ns
        self._last_stamp_ns = output.stamp_ns
        self._calibration = output.calibration
        if problem := describe_problem(output, bool(self._source.calibration_sources)):
            self._record_problem(problem)

    def record_image_error(self, message: str) -> None:
        self._image_error_count += 1
        self._record_problem(message)

    def to_json(self) -> dict[str, Any]:
        source, stream, recording = self._source, self._stream, self._source.recording
        return {
            "progress": round(self._estimate_progress(), 3),
            "streams": source.streams._asdict(),
            "calibration": {
                "from": source.calibration_sources,
                **(asdict(self._calibration) if self._calibration else {}),
            },
            "counts": {
                "left_images": stream.received_counts["left"],
                "right_images": stream.received_counts["right"],
                "pairs": stream.pair_count,
                **self._output_counts,
                "dropped": dict(+Counter({**stream.drop_counts, "bad_image": self._image_error_count})),
                "restarts": stream.time_jump_count,
            },
            "first_stamp_ns": self._first_stamp_ns,
            "last_stamp_ns": self._last_stamp_ns,
            "damage": recording.read_errors,
            "notes": [*recording.notes, *self._directory.notes],
            "problems": dict(self.problem_counts),
            "seconds": {
                "total": round(time.perf_counter() - self._start_time, 3),
                "pipeline": round(self.pipeline_duration, 3),
            },
            "versions": {**self._versions, "opencv": cv2.__version__, "python": platform.python_version()},
        }

    def _record_problem(self, message: str) -> None:
        if message in self.problem_counts or len(self.problem_counts) < MAX_PROBLEM_COUNT:
            self.problem_counts[message] += 1

    def _estimate_progress(self) -> float:
        """Return the images read, divided by the count that their rate predicts from `start` to `end`."""
        read_count, selection = self._stream.received_counts["left"], self._source.selection
        expected_count = float(self._source.frame_count)
        duration = ((self._last_stamp_ns or 0) - (self._first_stamp_ns or 0)) / NANOSECONDS_PER_SECOND
        if duration > 0:
            rate = read_count / duration
            if selection.end:
                expected_count = min(expected_count, rate * selection.end)
            expected_count -= rate * selection.start
        return read_count / max(expected_count, read_count, 1)

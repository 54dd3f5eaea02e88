"""Runs one recording through the node's pipeline."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from stereosal_ros.batch.checkpoints import Checkpoint
from stereosal_ros.batch.executors import raise_if_cancelled
from stereosal_ros.batch.jobs import describe_error
from stereosal_ros.camera.stream import StereoStream
from stereosal_ros.common.file_names import BAG_DIRECTORY, RUN_FILE
from stereosal_ros.errors import ImageError, OutputError, SourceError
from stereosal_ros.io.output_directory import OutputDirectory, open_output_directory
from stereosal_ros.io.output_lock import report_write_errors
from stereosal_ros.offline.async_io import open_write_queue, prefetch_frames
from stereosal_ros.offline.metadata import settings_to_json
from stereosal_ros.offline.statistics import RunStatistics
from stereosal_ros.offline.writers.writer_set import REPLAY_LAYOUT, Extras, WriterSet
from stereosal_ros.pipeline.pipeline import Pipeline, PipelineOutput, split_settings
from stereosal_ros.recordings.base import Selection
from stereosal_ros.recordings.source import PosedStereoFrame, Source, open_source

#: Seconds between updates of run.json.
CHECKPOINT_PERIOD = 0.5


@dataclass(frozen=True)
class ReplayJob:
    """A picklable callable that writes the results of one recording and returns the content of run.json."""

    source_path: Path
    selection: Selection
    settings: Mapping[str, Any]
    extras: Extras
    checkpoint: Checkpoint
    overwrite: bool
    #: The files and directories that this job, or another of the same command, reads.
    input_paths: Sequence[Path]

    def __call__(self) -> dict[str, Any]:
        path = self.checkpoint.path.parent
        with open_output_directory(path, REPLAY_LAYOUT, self.input_paths, self.overwrite) as directory:
            directory.check_writable([RUN_FILE, *self.extras.files], is_same_run=bool(self.checkpoint.read()))
            if self.extras.bag:
                directory.check_exclusive(BAG_DIRECTORY)
            self.checkpoint.write(self._replay_source(directory))
            return self.checkpoint.read()

    def _replay_source(self, directory: OutputDirectory) -> dict[str, Any]:
        config, stream_settings = split_settings(self.settings)
        with open_source(self.source_path, self.selection, stream_settings) as source:
            stream = source.create_stream()
            statistics = RunStatistics(source, stream, directory)
            header = {
                "source": str(self.source_path),
                "selection": self.selection.model_dump(exclude={"node_topics"}),
                "settings": settings_to_json(config, source.settings),
                "files": self.extras.files,
            }
            with closing(
                prefetch_frames(source.iter_stereo_frames(stream, config.reference), config.threads)
            ) as frames:
                outputs = _process_frames(frames, Pipeline(config), statistics)
                if (first_output := next(outputs, None)) is None:
                    raise SourceError(_describe_empty_run(source, stream, statistics))
                outputs = chain([first_output], outputs)
                self._write_outputs(outputs, directory, header, statistics, config.threads)
            stream.flush()
            return {**header, **statistics.to_json(), "progress": 1.0}

    def _write_outputs(
        self,
        outputs: Iterator[PipelineOutput],
        directory: OutputDirectory,
        header: dict[str, Any],
        statistics: RunStatistics,
        thread_count: int,
    ) -> None:
        """Write `outputs`. run.json is marked incomplete first, because a power failure runs no handler."""
        writers, checkpoint_time = WriterSet(directory, self.extras), time.monotonic()

        def write_checkpoint(**extra_fields: str) -> None:
            self.checkpoint.write({**extra_fields, **header, **statistics.to_json()}, complete=False)

        def write_output(output: PipelineOutput) -> None:
            nonlocal checkpoint_time
            writers.write(output)
            statistics.record_output(output)
            if time.monotonic() - checkpoint_time > CHECKPOINT_PERIOD:
                write_checkpoint()
                checkpoint_time = time.monotonic()

        # Only now, so that an unreadable source deletes no results.
        directory.delete_earlier_files()
        directory.reserve_file(RUN_FILE)
        write_checkpoint()
        try:
            with report_write_errors(directory.path), ExitStack() as open_files:
                writers.open(open_files)
                # A CSV row is one system call, which Ctrl-C cannot interrupt, so it needs no thread.
                is_csv_only = self.extras == Extras()
                queue = (
                    nullcontext(write_output) if is_csv_only else open_write_queue(write_output, thread_count)
                )
                with queue as submit_write:
                    for output in outputs:
                        submit_write(output)
        except BaseException as error:
            with suppress(OSError, OutputError):
                write_checkpoint(
                    stopped=describe_error(error) if isinstance(error, Exception) else "interrupted"
                )
            raise


def _process_frames(
    frames: Iterator[PosedStereoFrame], pipeline: Pipeline, statistics: RunStatistics
) -> Iterator[PipelineOutput]:
    """Yield the output of each frame. A corrupt image is counted and skipped, as in the node."""
    for frame in frames:
        raise_if_cancelled()
        start_time = time.perf_counter()
        try:
            output = pipeline.process(frame, frame.pose.matrix, frame.pose.world_frame)
        except ImageError as error:
            statistics.record_image_error(str(error))
            continue
        statistics.pipeline_duration += time.perf_counter() - start_time
        if frame.pose.diagnostic:
            output = replace(output, diagnostics=(*output.diagnostics, frame.pose.diagnostic))
        yield output


def _describe_empty_run(source: Source, stream: StereoStream, statistics: RunStatistics) -> str:
    if statistics.problem_counts:
        reason = next(iter(statistics.problem_counts))
    elif stream.received_counts["left"]:
        reason = stream.diagnose_sync_failure()
    elif source.selection.start:
        reason = f"{source.streams.left} has no images from {source.selection.start:g} s on"
    else:
        reason = f"{source.streams.left} has no complete images"
    return "; ".join([f"nothing to process: {reason}", *source.recording.read_errors])

"""Overlaps slow reading and writing with the pipeline."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from stereosal_ros.camera.frames import Frame
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.errors import ImageError
from stereosal_ros.pipeline.pipeline import PipelineOutput

StereoFrameT = TypeVar("StereoFrameT", bound=StereoFrame)

PREFETCH_COUNT = 2
#: Threads cost more than they save, until this many consecutive reads each take this many seconds.
MIN_SLOW_READ_COUNT, SLOW_READ_DURATION = 3, 0.0015


def prefetch_frames(frames: Iterator[StereoFrameT], thread_count: int) -> Generator[StereoFrameT, None, None]:
    """Yield `frames`, read and decoded on other threads if reading is slow. Close it before its source."""
    slow_read_count = 0
    while thread_count == 1 or slow_read_count < MIN_SLOW_READ_COUNT:
        start_time = time.thread_time()
        if (stereo_frame := _read_next_frame(frames, _decode_frame)) is None:
            return
        slow_read_count = slow_read_count + 1 if time.thread_time() - start_time > SLOW_READ_DURATION else 0
        yield stereo_frame
    with ThreadPoolExecutor(thread_count) as decoders, ThreadPoolExecutor(1) as reader:

        def submit_decoding(frame: Frame) -> Frame:
            return replace(frame, decode=decoders.submit(frame.decode).result)

        prefetch_queue = deque(
            reader.submit(_read_next_frame, frames, submit_decoding) for _ in range(PREFETCH_COUNT)
        )
        while stereo_frame := prefetch_queue.popleft().result():
            prefetch_queue.append(reader.submit(_read_next_frame, frames, submit_decoding))
            yield stereo_frame


@contextmanager
def open_write_queue(
    write_output: Callable[[PipelineOutput], None], thread_count: int
) -> Iterator[Callable[[PipelineOutput], None]]:
    """Yield a function that runs `write_output` on a thread, where Ctrl-C cannot truncate a file.

    At most one write is pending, and none if `thread_count` is 1.
    """
    pending_writes: deque[Future[None]] = deque()

    def submit_write(output: PipelineOutput) -> None:
        wait_for_pending_writes()
        pending_writes.append(writer.submit(write_output, output))
        if thread_count == 1:
            wait_for_pending_writes()

    def wait_for_pending_writes() -> None:
        while pending_writes:
            pending_writes.popleft().result()

    with ThreadPoolExecutor(1) as writer:
        yield submit_write
        wait_for_pending_writes()


def _read_next_frame(
    frames: Iterator[StereoFrameT], start_decoding: Callable[[Frame], Frame]
) -> StereoFrameT | None:
    if (frame := next(frames, None)) is None:
        return None
    return replace(frame, left=start_decoding(frame.left), right=frame.right and start_decoding(frame.right))


def _decode_frame(frame: Frame) -> Frame:
    """Return `frame` with its image cached. A corrupt image raises later, when the pipeline decodes it."""
    with suppress(ImageError):
        image = frame.decode()
        return Frame(frame.stamp_ns, frame.frame_id, lambda: image)
    return frame

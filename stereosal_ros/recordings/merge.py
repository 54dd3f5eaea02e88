"""Merges the frames of two cameras in capture order, and filters them by time."""

import math
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import NamedTuple

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.recordings.base import RecordedFrame

#: A stamp that advances by this much more than the log time in one step is a time jump.
_MIN_TIME_JUMP_NS = NANOSECONDS_PER_SECOND
#: Prevents rounding in a stamp from moving its image across `start` or `end`.
_ROUNDING_MARGIN_NS = 1_000


class _MergeEntry(NamedTuple):
    recorded: RecordedFrame
    follows_time_jump: bool


def interleave_frames(
    left_frames: Iterator[RecordedFrame], right_frames: Iterator[RecordedFrame]
) -> Iterator[RecordedFrame]:
    """Merge by header stamp, since one topic may have been logged minutes after the other.

    At a time jump, as in a looping simulation, the log time determines the order instead.
    """
    left_entries, right_entries = _mark_time_jumps(left_frames), _mark_time_jumps(right_frames)
    left, right = next(left_entries, None), next(right_entries, None)
    while left and right:
        if _is_left_first(left, right):
            yield left.recorded
            left = next(left_entries, None)
        else:
            yield right.recorded
            right = next(right_entries, None)
    yield from (entry.recorded for entry in chain(filter(None, (left, right)), left_entries, right_entries))


def filter_time_range(
    left_frames: Iterator[RecordedFrame],
    right_frames: Iterator[RecordedFrame],
    start: float,
    end: float | None,
    max_skew: float,
) -> Iterator[RecordedFrame]:
    """Yield the interleaved frames of a time range.

    Args:
        left_frames: The left frames, whose first stamp is the origin of `start` and `end`.
        right_frames: The right frames.
        start: The start of the range in seconds, inclusive.
        end: The end of the range in seconds, exclusive. None reads to the last frame.
        max_skew: How far a right frame may lie outside the selected left frames, in seconds.
    """
    if (first := next(left_frames, None)) is None:
        return
    origin_ns, max_skew_ns = first.frame.stamp_ns - _ROUNDING_MARGIN_NS, max_skew * NANOSECONDS_PER_SECOND
    start_ns = origin_ns + round(start * NANOSECONDS_PER_SECOND)
    end_ns = origin_ns + round(end * NANOSECONDS_PER_SECOND) if end else math.inf
    left_frames = dropwhile(lambda left: left.frame.stamp_ns < start_ns, chain([first], left_frames))
    if (first := next(left_frames, None)) is None or first.frame.stamp_ns >= end_ns:
        return
    first_ns = first.frame.stamp_ns
    if start:
        right_frames = dropwhile(lambda right: first_ns - right.frame.stamp_ns > max_skew_ns, right_frames)
    last_ns: int | None = None

    def iter_until_end(previous: RecordedFrame) -> Iterator[RecordedFrame]:
        nonlocal last_ns
        yield previous
        for left in left_frames:
            if left.frame.stamp_ns >= end_ns:
                last_ns = previous.frame.stamp_ns
                return
            yield (previous := left)

    for recorded in interleave_frames(iter_until_end(first), right_frames):
        if last_ns is not None and recorded.frame.stamp_ns - last_ns > max_skew_ns:
            return
        yield recorded


def _is_left_first(left: _MergeEntry, right: _MergeEntry) -> bool:
    left_ns, right_ns = left.recorded.frame.stamp_ns, right.recorded.frame.stamp_ns
    if left.follows_time_jump or right.follows_time_jump or left_ns == right_ns:
        return left.recorded.log_time_ns <= right.recorded.log_time_ns
    return left_ns < right_ns


def _mark_time_jumps(frames: Iterator[RecordedFrame]) -> Iterator[_MergeEntry]:
    previous = None
    for current in frames:
        is_time_jump = False
        if previous:
            stamp_step_ns = current.frame.stamp_ns - previous.frame.stamp_ns
            log_step_ns = current.log_time_ns - previous.log_time_ns
            is_time_jump = not 0 <= stamp_step_ns <= log_step_ns + _MIN_TIME_JUMP_NS
        yield _MergeEntry(current, is_time_jump)
        previous = current

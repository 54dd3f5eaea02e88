"""Pairs two streams of frames by their stamps.

message_filters' ApproximateTimeSynchronizer needs ROS, which replay does not have. It also shifts all later
pairs after a lost frame if its slop exceeds half a frame period, and stalls after a backward time jump.
"""

from collections import Counter, deque

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.geometry.calibration import Side

#: The maximum number of frames by which one camera may be ahead of the other.
QUEUE_LENGTH = 30
#: The tolerance as a fraction of the frame period. At 0.5 or more, a lost frame would shift later pairs.
_MAX_PERIOD_FRACTION = 0.49
#: The tolerance until the frame period is known. It is safe up to 120 Hz.
_INITIAL_TOLERANCE_NS = 4_000_000
_SIDES: tuple[Side, Side] = ("left", "right")


class StereoSynchronizer:
    """Matches left and right frames. Each unmatched frame is counted in `drop_counts`, by its cause."""

    def __init__(self, drop_counts: Counter[str]) -> None:
        self._drop_counts = drop_counts
        self._queues: dict[Side, deque[Frame]] = {side: deque() for side in _SIDES}
        self._last_stamps_ns: dict[Side, int] = {}
        self._intervals_ns: deque[int] = deque(maxlen=32)

    def validate_stamp(self, side: Side, frame: Frame) -> bool:
        """Return False for a repeated or unset stamp. A backward time jump clears that side's queue."""
        last_stamp_ns = self._last_stamps_ns.get(side)
        # A simulation or a video may start at 0; any later 0 is an unset stamp.
        if last_stamp_ns is not None and frame.stamp_ns in (0, last_stamp_ns):
            self._drop_counts["repeated_stamp" if frame.stamp_ns else "zero_stamp"] += 1
            return False
        if last_stamp_ns is not None and frame.stamp_ns < last_stamp_ns:
            self._drop_oldest(side, len(self._queues[side]))
        elif last_stamp_ns is not None:
            self._intervals_ns.append(frame.stamp_ns - last_stamp_ns)
        self._last_stamps_ns[side] = frame.stamp_ns
        return True

    def add_frame(self, side: Side, frame: Frame, tolerance: float) -> tuple[Frame, Frame] | None:
        """Queue a frame with a valid stamp, and return the pair that it completes, if any.

        Args:
            side: The frame's camera.
            frame: A frame that `validate_stamp` accepted.
            tolerance: The maximum stamp difference within a pair, in seconds.
        """
        self._queues[side].append(frame)
        self._drop_oldest(side, len(self._queues[side]) - QUEUE_LENGTH)
        if (indices := self._find_match(side, frame, self.compute_tolerance_ns(tolerance))) is None:
            return None
        left_index, right_index = indices
        self._drop_oldest("left", left_index)
        self._drop_oldest("right", right_index)
        return self._queues["left"].popleft(), self._queues["right"].popleft()

    def compute_tolerance_ns(self, tolerance: float) -> float:
        """Return `tolerance` (seconds) in nanoseconds, limited to less than half the frame period."""
        limit_ns: float = _INITIAL_TOLERANCE_NS
        if self._intervals_ns:
            # Intervals that span a lost frame are excluded. The mean of the others averages out the jitter.
            max_interval_ns = 1.25 * min(self._intervals_ns)
            periods_ns = [interval_ns for interval_ns in self._intervals_ns if interval_ns <= max_interval_ns]
            limit_ns = _MAX_PERIOD_FRACTION * sum(periods_ns) / len(periods_ns)
        return min(tolerance * NANOSECONDS_PER_SECOND, limit_ns)

    @property
    def min_stamp_difference_ns(self) -> int | None:
        """The smallest stamp difference between a queued left and a queued right frame."""
        left_frames, right_frames = (list(self._queues[side]) for side in _SIDES)
        differences = (abs(left.stamp_ns - right.stamp_ns) for left in left_frames for right in right_frames)
        return min(differences, default=None)

    def flush(self) -> None:
        """Drop all queued frames."""
        for side in _SIDES:
            self._drop_oldest(side, len(self._queues[side]))

    def _find_match(self, side: Side, frame: Frame, tolerance_ns: float) -> tuple[int, int] | None:  # noqa: ARG002
        """Return the queue indices of the oldest pair. A subclass may search from the new `frame` instead."""
        left_frames, right_frames = self._queues["left"], self._queues["right"]
        left_index = right_index = 0
        while left_index < len(left_frames) and right_index < len(right_frames):
            skew_ns = right_frames[right_index].stamp_ns - left_frames[left_index].stamp_ns
            if abs(skew_ns) <= tolerance_ns:
                return left_index, right_index
            if skew_ns > 0:
                left_index += 1
            else:
                right_index += 1
        return None

    def _drop_oldest(self, side: Side, count: int) -> None:
        for _ in range(count):
            self._queues[side].popleft()
            self._drop_counts["unpaired"] += 1

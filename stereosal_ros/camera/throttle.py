"""Applies the `frame_skip` and `max_rate` settings."""

from collections import Counter

from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND

#: How early a pair may be for `max_rate`, in seconds, so that stamp jitter does not drop a frame.
_JITTER_TOLERANCE = 0.004


class FrameThrottle:
    """Decides by stamps, not by wall time, so that replay and the node process the same pairs."""

    def __init__(self, drop_counts: Counter[str]) -> None:
        self._drop_counts = drop_counts
        self._skipped_count = 0
        self._slot_ns: int | None = None

    def should_process(self, stamp_ns: int, frame_skip: int, max_rate: float) -> bool:
        """Return whether to process the pair with this stamp. If not, count it in `drop_counts`."""
        slot_ns = stamp_ns
        if self._slot_ns is not None:
            if self._skipped_count < frame_skip:
                self._skipped_count += 1
                self._drop_counts["frame_skip"] += 1
                return False
            elapsed_periods = (stamp_ns - self._slot_ns) * max_rate / NANOSECONDS_PER_SECOND
            elapsed_periods += min(_JITTER_TOLERANCE * max_rate, 0.25)
            if max_rate and elapsed_periods < 1:
                self._drop_counts["max_rate"] += 1
                return False
            # Consecutive time slots keep the mean rate. After a pause they restart, which prevents a burst.
            if max_rate and elapsed_periods < 2:
                slot_ns = self._slot_ns + round(NANOSECONDS_PER_SECOND / max_rate)
        self._skipped_count, self._slot_ns = 0, slot_ns
        return True

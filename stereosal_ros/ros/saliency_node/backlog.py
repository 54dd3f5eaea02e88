"""The pairs that wait for the worker.

Fast DDS resends parts of large images, so pairs arrive in bursts even if the camera's rate is steady. A
worker that is faster than the camera processes a short burst whole. A slower one gets only the newest pair.
"""

import math
from collections import deque
from itertools import pairwise
from statistics import median
from threading import Lock
from typing import NamedTuple

from stereosal_ros.camera.stream import StereoFrame

#: The time that the waiting pairs may take to process, in frame periods. It also limits their count.
_MAX_BACKLOG_PERIODS, _MAX_PAIR_COUNT = 2, 5
#: The number of latest pairs from which the processing time is estimated.
_DURATION_WINDOW = 15


class PendingPair(NamedTuple):
    frame: StereoFrame
    #: In seconds of the monotonic clock.
    arrival_time: float


class PairBacklog:
    """A thread-safe queue that drops its oldest pairs."""

    def __init__(self) -> None:
        self._pairs: deque[PendingPair] = deque()
        self._durations: deque[float] = deque(maxlen=_DURATION_WINDOW)
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._pairs)

    def add_pair(self, pair: PendingPair) -> int:
        """Return the number of older pairs that this dropped."""
        with self._lock:
            self._pairs.append(pair)
            drop_count = max(0, len(self._pairs) - self._compute_capacity())
            for _ in range(drop_count):
                self._pairs.popleft()
        return drop_count

    def pop_pair(self) -> PendingPair | None:
        """Remove and return the oldest pair."""
        with self._lock:
            return self._pairs.popleft() if self._pairs else None

    def record_duration(self, duration: float) -> None:
        """Record the seconds that one pair took to process."""
        with self._lock:
            self._durations.append(duration)

    def _compute_capacity(self) -> int:
        if len(self._pairs) < 2 or not self._durations:
            return 1
        period = min(later.frame.stamp - earlier.frame.stamp for earlier, later in pairwise(self._pairs))
        return max(
            1, math.floor(min(_MAX_BACKLOG_PERIODS * period / median(self._durations), _MAX_PAIR_COUNT))
        )

"""The recent positions of the pan and tilt joints."""

from bisect import bisect_left
from collections import deque

from stereosal_ros.control.kinematics import PanTilt


class JointHistory:
    """Interpolates the joints by stamp. The two may be reported in separate messages."""

    def __init__(self) -> None:
        #: (stamp, position), for pan and for tilt.
        self._samples: tuple[deque[tuple[float, float]], ...] = deque(), deque()

    @property
    def latest_stamp(self) -> float | None:
        """The latest stamp at which both joints are known."""
        return min(samples[-1][0] for samples in self._samples) if all(self._samples) else None

    @property
    def latest_position(self) -> PanTilt:
        return PanTilt(*(samples[-1][1] for samples in self._samples))

    def get_delay(self, axis: int, stamp: float) -> float:
        """Return the seconds by which `stamp` is older than the joint's latest sample; 0 without one."""
        return self._samples[axis][-1][0] - stamp if self._samples[axis] else 0.0

    def add_sample(self, axis: int, stamp: float, position: float, max_age: float) -> None:
        """Append a position of joint `axis` (0: pan), unless it is out of order, and drop old samples."""
        samples = self._samples[axis]
        if not samples or stamp > samples[-1][0]:
            samples.append((stamp, position))
        while samples[0][0] < stamp - max_age:
            samples.popleft()

    def interpolate_position(self, stamp: float) -> PanTilt | None:
        """Return the position at `stamp`; None outside the history."""
        positions = []
        for samples in self._samples:
            if not samples or not samples[0][0] <= stamp <= samples[-1][0]:
                return None
            index = bisect_left(samples, stamp, key=lambda sample: sample[0])
            (start_stamp, start), (end_stamp, end) = samples[max(index - 1, 0)], samples[index]
            fraction = (end_stamp - stamp) / (end_stamp - start_stamp) if index else 0.0
            positions.append(end + fraction * (start - end))
        return PanTilt(*positions)

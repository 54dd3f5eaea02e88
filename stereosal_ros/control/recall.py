"""Decides when an exploring head turns to a remembered object that is out of view."""

import math
from collections.abc import Callable, Sequence

#: Seconds after which a recall ends although its object has not become the target.
_RECALL_TIMEOUT = 4.0
#: If the target does not change, the next decision is due after this many dwell times.
_MAX_DWELL_FACTOR = 1.25
#: A change of target after this fraction of the dwell time is the scheduled one.
_MIN_DWELL_FRACTION = 0.9
_MAX_VISIT_COUNT = 1000


class RecallPlanner:
    """At the end of each dwell, recalls an object that was visited less recently than the next target."""

    def __init__(self) -> None:
        #: The object to turn to, if any.
        self.recalled_id: int | None = None
        #: By id, least recently visited first.
        self._visit_times: dict[int, float] = {}
        self._target_id: int | None = None
        self._start_time: float | None = None

    def update_recall(
        self,
        stamp: float,
        target_id: int | None,
        list_candidate_ids: Callable[[], Sequence[int]],
        dwell_time: float,
    ) -> None:
        """Process one frame. `list_candidate_ids` gives the objects out of view, best first."""
        if self._start_time is None:
            self._start_time = stamp
        elapsed = stamp - self._start_time
        if self.recalled_id is not None:
            if target_id == self.recalled_id or elapsed > _RECALL_TIMEOUT:
                self.end_recall(stamp)
            return
        has_changed, self._target_id = target_id != self._target_id, target_id
        if elapsed >= dwell_time * (_MIN_DWELL_FRACTION if has_changed else _MAX_DWELL_FACTOR):
            self._start_time = stamp
            candidate_id = min(list_candidate_ids(), key=self._get_visit_time, default=None)
            if candidate_id is not None and (
                target_id is None or self._get_visit_time(candidate_id) < self._get_visit_time(target_id)
            ):
                self.recalled_id = candidate_id
                return
        if target_id is not None:
            self._record_visit(target_id, stamp)

    def end_recall(self, stamp: float) -> None:
        """Count the recalled object as visited, whether or not it was found, and start a dwell."""
        if self.recalled_id is not None:
            self._record_visit(self.recalled_id, stamp)
            self._target_id, self.recalled_id, self._start_time = self.recalled_id, None, stamp

    def _get_visit_time(self, object_id: int) -> float:
        return self._visit_times.get(object_id, -math.inf)

    def _record_visit(self, object_id: int, stamp: float) -> None:
        self._visit_times.pop(object_id, None)
        self._visit_times[object_id] = stamp
        if len(self._visit_times) > _MAX_VISIT_COUNT:
            del self._visit_times[next(iter(self._visit_times))]

"""Chooses the object to look at: hysteresis, and inhibition of return."""

import math
from collections.abc import Sequence

from stereosal_ros.attention.settings import AttentionSettings
from stereosal_ros.objects.detection import Records
from stereosal_ros.objects.tracking.tracker import TrackedObject

#: In seconds. The rounding of stamps must not delay the end of a dwell by one frame.
_STAMP_TOLERANCE = 1e-5
#: Seconds for which a moving target may stop, as a waving hand does, before a static object can replace it.
_MAX_MOTION_PAUSE = 0.15
_MAX_SCORE_COMPENSATION = 2.0
#: The weight of one frame in the estimate of the score's noise, and the multiple that a switch must exceed.
_NOISE_SMOOTHING, _NOISE_SIGMAS = 0.1, 2.5
#: Seconds for which a visited object without a position keeps its id out of view, if no recovery_time is set.
_DEFAULT_RETENTION_TIME = 5.0


class SelectionPolicy:
    """Keeps its target until another object is clearly better or, while exploring, the dwell time is over."""

    def __init__(self) -> None:
        self._target_id: int | None = None
        #: By id, the end of the last visit to each remembered object.
        self._last_visit_times: dict[int, float] = {}
        self._dwell_start_time, self._last_motion_time = 0.0, -math.inf
        #: The target's previous score, and the factor by which camera rotation has lowered it.
        self._previous_score, self._score_compensation = 0.0, 1.0
        #: The last change of the target's log score, and the variance of its changes that reverse at once.
        self._score_change, self._score_variance = 0.0, 0.0

    def rank_objects(
        self,
        objects: Sequence[TrackedObject],
        focused: TrackedObject | None,
        settings: AttentionSettings,
        stamp: float,
        is_rotating: bool,
    ) -> list[TrackedObject]:
        """Return the target, followed by the other `objects` by score."""
        if not objects:
            return []
        target, start_time = next((each for each in objects if each.id == self._target_id), None), stamp
        end_time = self._dwell_start_time + settings.dwell_time
        if target:
            self._update_target_state(target, stamp, is_rotating)
        if focused:
            selected = focused
        elif target is None:
            selected = self._select_best_object(objects, settings, stamp)
        elif settings.explore and stamp + _STAMP_TOLERANCE >= end_time:
            # Counting from the scheduled end gives the same period at any frame rate.
            start_time = end_time if stamp - end_time < settings.dwell_time else stamp
            others = [each for each in objects if each is not target]
            selected = self._select_best_object(others or objects, settings, start_time)
        else:
            selected = self._apply_hysteresis(target, objects, settings, stamp)
            if selected is target and settings.explore:
                start_time = self._dwell_start_time
        if selected is not target:
            self._previous_score, self._score_compensation = selected.detection.score, 1.0
            self._score_change = 0.0
            self._last_motion_time = stamp if selected.detection.has_motion else -math.inf
            if settings.explore and self._target_id is not None:
                self._last_visit_times[self._target_id] = start_time
        self._target_id, self._dwell_start_time = selected.id, start_time
        return sorted(objects, key=lambda each: (each is not selected, -each.detection.score))

    def get_retained_ids(self, tracks: Records, settings: AttentionSettings, stamp: float) -> list[int]:
        """Drop the visits to forgotten objects. Returns the recently visited ids, which must not expire."""
        if not self._last_visit_times:
            return []
        known_ids, min_time = (
            set(tracks["id"].tolist()),
            stamp - (settings.recovery_time or _DEFAULT_RETENTION_TIME),
        )
        self._last_visit_times = {
            key: time for key, time in self._last_visit_times.items() if key in known_ids
        }
        return [key for key, time in self._last_visit_times.items() if time > min_time]

    def _update_target_state(self, target: TrackedObject, stamp: float, is_rotating: bool) -> None:
        """Compensate for the score that a static target loses while the camera rotates.

        An object can score higher at the edge of the view than in its center. Without compensation, a head
        would oscillate between two objects.
        """
        score = target.detection.score
        if target.detection.has_motion:
            self._score_compensation, self._last_motion_time = 1.0, stamp
        elif is_rotating:
            compensation = self._score_compensation * self._previous_score / score
            self._score_compensation = min(max(compensation, 1.0), _MAX_SCORE_COMPENSATION)
        change = math.log(score / self._previous_score)
        reversal = max(-change * self._score_change, 0.0)
        self._score_variance += _NOISE_SMOOTHING * (reversal - self._score_variance)
        self._previous_score, self._score_change = score, change

    def _apply_hysteresis(
        self,
        target: TrackedObject,
        objects: Sequence[TrackedObject],
        settings: AttentionSettings,
        stamp: float,
    ) -> TrackedObject:
        if 0 < stamp - self._last_motion_time < _MAX_MOTION_PAUSE:
            objects = [each for each in objects if each.detection.has_motion]
        if settings.explore:
            # An object that recovers during a dwell doesn't interrupt it.
            max_time = self._dwell_start_time - (settings.recovery_time or math.inf)
            objects = [each for each in objects if self._get_last_visit_time(each) <= max_time]
        best = max(objects, key=lambda each: each.detection.score, default=target)
        compensation = 1.0 if best.detection.has_motion else self._score_compensation
        # Under a flickering lamp, scores jump by more than the margin from frame to frame.
        noise_factor = (
            1.0 if best.detection.has_motion else math.exp(_NOISE_SIGMAS * math.sqrt(self._score_variance))
        )
        threshold = (1 + settings.switch_margin) * compensation * noise_factor * target.detection.score
        return best if best.detection.score > threshold else target

    def _select_best_object(
        self, objects: Sequence[TrackedObject], settings: AttentionSettings, stamp: float
    ) -> TrackedObject:
        """While exploring, a score is multiplied by min(time since the last visit / recovery_time, 1)².

        Without a recovery_time, the least recently visited object is next.
        """

        def compute_priority(candidate: TrackedObject) -> tuple[float, float]:
            score, idle_time = candidate.detection.score, stamp - self._get_last_visit_time(candidate)
            if not settings.explore:
                return 0.0, score
            if settings.recovery_time is None:
                return idle_time, score
            return 0.0, score * min(idle_time / settings.recovery_time, 1.0) ** 2

        return max(objects, key=compute_priority)

    def _get_last_visit_time(self, candidate: TrackedObject) -> float:
        return self._last_visit_times.get(candidate.id, -math.inf)

"""Commands that name an object: focus, and inhibition."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from stereosal_ros.errors import SettingsError
from stereosal_ros.objects.detection import Records
from stereosal_ros.objects.tracking.motion_filter import get_position
from stereosal_ros.objects.tracking.tracker import TrackedObject

#: An object is at a focused position if that lies within its largest half extent plus this many meters.
FOCUS_TOLERANCE = 0.15


class ObjectCommands:
    def __init__(self) -> None:
        self._focus_id: int | None = None
        self._focus_position: list[float] | None = None
        #: By id: the durations that start with the next frame, and the end stamps of those that have started.
        self._pending_durations: dict[int, float] = {}
        self._end_times: dict[int, float] = {}

    def set_focus(self, object_id: int | None, position: ArrayLike | None) -> None:
        if (object_id is None) == (position is None):
            raise SettingsError("set_focus needs exactly one of object_id and position")
        self._focus_position = None if position is None else _validate_position(position)
        self._focus_id = object_id

    def clear_focus(self) -> None:
        self._focus_id = self._focus_position = None

    def inhibit_object(self, object_id: int, duration: float) -> None:
        if not duration >= 0:
            raise SettingsError(f"duration={duration} must be 0 or more seconds")
        self._pending_durations[object_id] = duration

    def get_inhibited_ids(self, stamp: float, tracks: Records) -> set[int]:
        """Start the pending inhibitions, and end those that have expired or whose object is forgotten."""
        if not (self._pending_durations or self._end_times):
            return set()
        self._end_times.update({key: stamp + duration for key, duration in self._pending_durations.items()})
        known_ids, self._pending_durations = set(tracks["id"].tolist()), {}
        self._end_times = {
            key: end for key, end in self._end_times.items() if end > stamp and key in known_ids
        }
        return set(self._end_times)

    def find_focused_object(self, objects: Sequence[TrackedObject]) -> TrackedObject | None:
        if self._focus_position is None:
            return next((each for each in objects if each.id == self._focus_id), None)
        distances = {
            index: distance
            for index, each in enumerate(objects)
            if each.track["has_range"]
            and (distance := math.dist(get_position(each.track), self._focus_position))
            < each.track["size"].max() / 2 + FOCUS_TOLERANCE
        }
        return objects[min(distances, key=distances.__getitem__)] if distances else None


def _validate_position(position: ArrayLike) -> list[float]:
    try:
        values = np.asarray(position, np.float64).reshape(3)
    except (TypeError, ValueError):
        values = np.full(3, np.nan)
    if not np.isfinite(values).all():
        raise SettingsError(f"position={position!r} must be three finite numbers, in meters")
    return values.tolist()

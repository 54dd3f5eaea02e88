"""The settings that restrict which objects can be targets."""

import math
from collections.abc import Sequence

from stereosal_ros.attention.settings import METRIC_FILTERS, AttentionSettings
from stereosal_ros.common.diagnostics import Diagnostic
from stereosal_ros.errors import CalibrationError, SettingsError
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.objects.detection import Record
from stereosal_ros.objects.tracking.motion_filter import get_position
from stereosal_ros.objects.tracking.tracker import TrackedObject

#: `min_height` or `max_height` is set without a supplied pose, so there are no targets.
NO_WORLD_FRAME = "no_world_frame"

#: Objects that are tracked beyond `max_targets`, so that ids persist when ranks change; and with a filter.
_EXTRA_OBJECT_COUNT, _FILTERED_EXTRA_OBJECT_COUNT = 7, 31


class ObjectFilter:
    """An object passes a metric filter only if it is known to, from this frame or an earlier one."""

    def __init__(self, settings: AttentionSettings) -> None:
        self._settings = settings
        # A minimum of 0 restricts no range or size.
        self._metric_names = [
            name
            for name in METRIC_FILTERS
            if getattr(settings, name) or (name.endswith("height") and getattr(settings, name) is not None)
        ]
        #: How many objects to detect, so that `max_targets` are likely to pass.
        self.detection_count = settings.max_targets + (
            _FILTERED_EXTRA_OBJECT_COUNT if self._metric_names else _EXTRA_OBJECT_COUNT
        )

    def select_objects(self, objects: Sequence[TrackedObject], frame: FrameContext) -> list[TrackedObject]:
        """Raises SettingsError or CalibrationError if a metric filter lacks depth or a baseline."""
        if not (self._metric_names or self._settings.min_score):
            return list(objects)
        for name in self._metric_names[:1]:
            if frame.get_disparity_map() is None:
                raise SettingsError(f"{name} needs depth, and this frame has none")
            require_baseline(frame.calibration, name)
        is_world_supplied = frame.get_egomotion().pose.is_world_supplied
        return [each for each in objects if self.accepts_track(each.track, is_world_supplied)]

    def diagnose_frame(self, frame: FrameContext) -> list[Diagnostic]:
        """Explain why a height filter passes no object, while no pose has been supplied."""
        if not self._metric_names or frame.get_egomotion().pose.is_world_supplied:
            return []
        return [
            Diagnostic(
                NO_WORLD_FRAME, f"no targets: {name} needs a supplied pose, from world_frame or pose_topic"
            )
            for name in self._metric_names
            if name.endswith("height")
        ][:1]

    def accepts_track(self, track: Record, is_world_supplied: bool) -> bool:
        settings = self._settings
        if settings.min_score and track["measurement"]["score"] < settings.min_score:
            return False
        for name in self._metric_names:
            if name.endswith("range"):
                value = track["distance"]
            elif name.endswith("size"):
                value = track["size"].max()
            else:
                value = get_position(track)[2] if is_world_supplied and track["has_range"] else math.nan
            limit = getattr(settings, name)
            if not (value >= limit if name.startswith("min") else value <= limit):
                return False
        return True


def require_baseline(calibration: Calibration | None, setting: str) -> Calibration:
    """Return the calibration, or raise CalibrationError if it can't convert `setting` from meters."""
    if calibration is None or calibration.baseline is None:
        raise CalibrationError(f"{setting} is in meters, so it needs a calibration with a baseline")
    return calibration

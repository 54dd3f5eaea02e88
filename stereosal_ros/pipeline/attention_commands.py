"""Applies stamped focus and inhibit commands to the core, and finds the remembered object to turn to."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stereosal_ros.attention.commands import FOCUS_TOLERANCE
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.control.recall import RecallPlanner
from stereosal_ros.core import StereoSaliency
from stereosal_ros.errors import PoseError
from stereosal_ros.geometry.transform_buffer import normalize_frame_id
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.pipeline.pipeline import PipelineOutput
from stereosal_ros.pipeline.pose_source import PoseSource
from stereosal_ros.pipeline.topics.odometry import ODOMETRY_FRAME_SUFFIX
from stereosal_ros.target import Target, Vector

#: The number of latest frames that a command's stamp can refer to.
_HISTORY_LENGTH = 300
#: In radians. A ray this close to an object's direction identifies it.
_MAX_RAY_ERROR = 0.1
#: In radians. A recall ends when its object is this close to the optical axis, even if it is not detected.
_CENTER_TOLERANCE = 0.07


class _FrameRecord(NamedTuple):
    stamp_ns: int
    frame_id: str
    pose: Transform | None
    #: The frame that `pose` maps to.
    world_frame: str
    #: The targets, and the recalled object.
    objects: list[Target]


class AttentionCommands:
    """Use it on the core's thread, and call `process_output` with each output."""

    def __init__(self, core: StereoSaliency, poses: PoseSource) -> None:
        self._core, self._poses = core, poses
        self.reset()

    def reset(self) -> None:
        self._history: deque[_FrameRecord] = deque(maxlen=_HISTORY_LENGTH)
        self._focus_position: Vector | None = None
        self._focus_id: int | None = None
        self._planner = RecallPlanner()
        #: The id that exploration has focused the core on.
        self._recall_focus_id: int | None = None
        #: By id, when each inhibition ends, in seconds.
        self._inhibition_end_times: dict[int, float] = {}

    def set_focus(self, frame_id: str, stamp_ns: int, point: Sequence[float]) -> None:
        """Focus on the object at `point`, in meters. A point with a NaN clears the focus.

        Raises:
            PoseError: `frame_id` can't be related to the world frame.
        """
        if any(map(math.isnan, point)):
            self._core.clear_focus()
            self._focus_position = None
        else:
            position = self._lookup_world_transform(normalize_frame_id(frame_id), stamp_ns)[:3] @ (*point, 1)
            self._core.set_focus(position=position)
            self._focus_position = position
        self._focus_id = self._recall_focus_id = None

    def set_focus_id(self, object_id: int) -> None:
        """Focus on an object until it is forgotten. No object has the id 0, so that clears the focus."""
        self._core.set_focus(object_id=object_id)
        self._focus_id, self._focus_position, self._recall_focus_id = object_id, None, None

    def inhibit_object(self, object_id: int, duration: float) -> None:
        """Neither select nor recall an object for `duration` seconds."""
        if self._history:
            self._core.inhibit_object(object_id, duration)
            stamp = self._history[-1].stamp_ns / NANOSECONDS_PER_SECOND
            self._inhibition_end_times[object_id] = stamp + duration

    def inhibit_direction(self, frame_id: str, stamp_ns: int, ray: Sequence[float], duration: float) -> None:
        """Inhibit the object, if any, that was along `ray` in the frame nearest to `stamp_ns`."""
        if (record := self._find_record(stamp_ns)) is None:
            return
        direction = (
            self._lookup_transform(record.frame_id, frame_id or record.frame_id, stamp_ns)[:3, :3] @ ray
        )
        angles = {each.id: _compute_angle(each.direction, direction) for each in record.objects}
        object_id = min(angles, key=angles.__getitem__, default=None)
        if object_id is not None and angles[object_id] <= _MAX_RAY_ERROR:
            self.inhibit_object(object_id, duration)

    def process_output(self, output: PipelineOutput, has_head: bool) -> Vector | None:
        """Return the ray to the remembered object that the head should turn to, if there is a head."""
        if self._history and output.stamp_ns < self._history[-1].stamp_ns:
            self.reset()
        stamp, result = output.stamp_ns / NANOSECONDS_PER_SECOND, output.result
        self._inhibition_end_times = {
            key: end for key, end in self._inhibition_end_times.items() if end > stamp
        }
        recalled = None
        if self._focus_id is not None:
            recalled = self._update_focus_id(output)
        elif self._focus_position is None:
            recalled = self._update_exploration(output, stamp, has_head and output.config.explore)
        else:
            # The pipeline resets the core at the first frame, and when the calibration arrives.
            self._core.set_focus(position=self._focus_position)
            recalled = self._find_focused_object(output, self._focus_position) if has_head else None
        world_frame = (
            output.world_frame if result.is_world_supplied else output.frame_id + ODOMETRY_FRAME_SUFFIX
        )
        objects = [*output.targets, *filter(None, [recalled])]
        self._history.append(
            _FrameRecord(output.stamp_ns, output.frame_id, result.pose, world_frame, objects)
        )
        return recalled.direction if recalled else None

    def _update_focus_id(self, output: PipelineOutput) -> Target | None:
        if output.target and output.target.id == self._focus_id:
            return None
        if not any(each.id == self._focus_id for each in output.result.objects):
            self._core.clear_focus()
            self._focus_id = None
        recallable = self._list_recallable(output)
        return next((each for each in recallable if each.id == self._focus_id and not each.is_visible), None)

    def _update_exploration(self, output: PipelineOutput, stamp: float, is_enabled: bool) -> Target | None:
        planner, recalled = self._planner, None
        if is_enabled:
            target_id = output.target.id if output.target else None
            planner.update_recall(
                stamp, target_id, lambda: self._list_ids_out_of_view(output), output.config.dwell_time
            )
            if planner.recalled_id is not None:
                recalled = next(
                    (each for each in self._list_recallable(output) if each.id == planner.recalled_id), None
                )
        if recalled is None or _compute_angle(recalled.direction, (0, 0, 1)) < _CENTER_TOLERANCE:
            planner.end_recall(stamp)
        # The focus makes the object the target as soon as it is detected.
        if planner.recalled_id != self._recall_focus_id:
            self._recall_focus_id = planner.recalled_id
            if self._recall_focus_id is None:
                self._core.clear_focus()
            else:
                self._core.set_focus(object_id=self._recall_focus_id)
        return recalled

    def _find_focused_object(self, output: PipelineOutput, position: Vector) -> Target | None:
        """Return the remembered object at `position`, unless one there is detected."""
        nearby = [
            (not each.is_visible, distance, index, each)
            for index, each in enumerate(self._list_recallable(output))
            if each.position is not None
            and (distance := math.dist(each.position, position))
            < FOCUS_TOLERANCE + (0 if each.size is None else each.size.max() / 2)
        ]
        nearest = min(nearby)[-1] if nearby else None
        return nearest if nearest and not nearest.is_visible else None

    def _list_recallable(self, output: PipelineOutput) -> list[Target]:
        return [
            each
            for each in output.result.objects
            if each.position is not None and each.id not in self._inhibition_end_times
        ]

    def _list_ids_out_of_view(self, output: PipelineOutput) -> list[int]:
        height, width = output.result.shape
        return [
            each.id
            for each in sorted(self._list_recallable(output), key=lambda each: -each.score)
            if not (each.is_visible or each.is_moving or (0 <= each.u < width and 0 <= each.v < height))
        ]

    def _lookup_world_transform(self, frame_id: str, stamp_ns: int) -> Transform:
        record = self._find_record(stamp_ns)
        if world_frame := self._poses.world_frame:
            is_camera_frame = record and frame_id in ("", normalize_frame_id(record.frame_id))
            if record and is_camera_frame and record.world_frame == world_frame and record.pose is not None:
                return record.pose
            return self._lookup_transform(world_frame, frame_id, stamp_ns)
        if record is None or record.pose is None:
            raise PoseError(
                "the camera's pose is unknown: it needs world_frame, pose_topic or visual odometry"
            )
        if frame_id == normalize_frame_id(record.world_frame):
            return np.eye(4)
        return record.pose @ self._lookup_transform(
            record.frame_id, frame_id or record.frame_id, record.stamp_ns
        )

    def _lookup_transform(self, target_frame: str, source_frame: str, stamp_ns: int) -> Transform:
        """Return the TF transform at `stamp_ns`, or else the latest."""
        for candidate_ns in (stamp_ns or None, None):
            lookup = self._poses.lookup_transform(target_frame, source_frame, candidate_ns)
            if lookup.matrix is not None:
                return lookup.matrix
        raise PoseError(lookup.diagnostic and lookup.diagnostic.message)

    def _find_record(self, stamp_ns: int) -> _FrameRecord | None:
        """Return the frame nearest to `stamp_ns`; the latest if that is 0 or from before the history."""
        history = self._history
        if history and stamp_ns > max(0, history[0].stamp_ns - NANOSECONDS_PER_SECOND):
            return min(history, key=lambda record: abs(record.stamp_ns - stamp_ns))
        return history[-1] if history else None


def _compute_angle(direction: Vector | None, ray: Vector | Sequence[float]) -> float:
    """In radians; infinite if either vector is unknown."""
    if direction is None or not 0 < (length := math.hypot(*ray)) < math.inf:
        return math.inf
    return math.acos(min(max(float(direction @ ray) / length, -1.0), 1.0))

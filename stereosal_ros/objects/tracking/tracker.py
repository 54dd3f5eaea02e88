"""One tracker for all objects: expire, predict, associate, and correct."""

import math
import operator
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.detection import Detection, Record, Records, pack_detections
from stereosal_ros.objects.tracking.correction import correct_tracks, update_motion_states
from stereosal_ros.objects.tracking.measurement import measure_detections
from stereosal_ros.objects.tracking.memory import MAX_TRACK_COUNT, record_misses
from stereosal_ros.objects.tracking.object_flow import FlowFrame, correct_velocities
from stereosal_ros.objects.tracking.prediction import MAX_GAP, apply_world_change, predict_tracks
from stereosal_ros.objects.tracking.records import TRACK

#: Kernels take these in place of None.
_NO_CAMERA, _NO_HOMOGRAPHY, NO_POSE = Pinhole(*[math.nan] * 6), np.eye(3), np.full((4, 4), math.nan)
_NO_LABELS = np.empty((0, 0), np.int32)


class TrackedObject(NamedTuple):
    """A detection and its track."""

    id: int
    detection: Detection
    #: A TRACK record, which is never written again, and its index in the frame's tracks.
    track: Record
    track_index: int


class Prediction(NamedTuple):
    #: TRACK records, advanced to a frame.
    tracks: Records
    #: IMAGE_STATE records of the objects that are known to move, and were seen recently.
    movers: Records


class Tracker:
    """The only writer of tracks. Its budget is 0.3 ms a frame."""

    def __init__(self, first_id: int = 1) -> None:
        #: TRACK records of every remembered object. Each frame replaces the array.
        self.tracks: Records = np.empty(0, TRACK)
        #: The last frame's detections with their tracks.
        self.visible: list[TrackedObject] = []
        self.next_id = first_id
        self._stamp = -math.inf
        self._flow_frame: FlowFrame | None = None
        #: The inputs of `_measure_detections`, which compare by identity, and its result.
        self._measured_inputs: tuple[object, ...] = None, None, None
        self._measured: tuple[Records, Records]

    def predict(self, frame: FrameContext, memory_time: float, retained_ids: Collection[int]) -> Prediction:
        """Advance the tracks to a frame. Those in `retained_ids` are kept even without a position."""
        stamp, egomotion = float(frame.stamp or 0), frame.get_egomotion()
        tracks, world = self.tracks, egomotion.pose
        if retained_ids or world.is_reset or world.correction is not None or egomotion.range_fault:
            tracks = tracks.copy()  # Earlier results refer to the original.
            tracks["is_pinned"] = [each in retained_ids for each in tracks["id"].tolist()]
            apply_world_change(tracks, world)
        if egomotion.range_fault:  # Earlier ranges had the same fault before it was detected.
            tracks["has_position"] = tracks["has_range"] = False
            tracks["distance"] = tracks["size"] = math.nan
        tracks, movers = predict_tracks(
            tracks,
            frame.camera or _NO_CAMERA,
            NO_POSE if world.matrix is None else world.matrix,
            _NO_HOMOGRAPHY if egomotion.homography is None else egomotion.homography,
            stamp,
            stamp - self._stamp,
            float(memory_time),
            MAX_TRACK_COUNT,
        )
        return Prediction(tracks, movers)

    def update(
        self,
        frame: FrameContext,
        prediction: Prediction,
        detections: Sequence[Detection],
        is_range_valid: bool,
    ) -> list[TrackedObject]:
        """Return the track of each detection. Without `is_range_valid` no depth is used."""
        stamp, shape, predicted = float(frame.stamp or 0), frame.views.shape, prediction.tracks
        camera, pose, dense = (
            frame.camera or _NO_CAMERA,
            frame.get_egomotion().pose.matrix,
            frame.get_disparity_map(),
        )
        records, measurements = self._measure_detections(frame, detections, is_range_valid)
        tracks, indices = correct_tracks(
            predicted, measurements, camera, NO_POSE if pose is None else pose, shape, stamp, self.next_id
        )
        self._correct_velocities(frame, tracks, indices, detections, records)
        update_motion_states(tracks)
        if dense and pose is not None and is_range_valid:
            record_misses(
                tracks, camera, dense.disparity, dense.confidence, frame.working.cell_colors, shape, stamp
            )

        self.next_id += len(tracks) - len(predicted)
        self.tracks, self._stamp, ids = tracks, stamp, tracks["id"].tolist()
        self.visible = [
            TrackedObject(ids[index], detection, tracks[index], index)
            for index, detection in zip(indices.tolist(), detections, strict=True)
        ]
        return self.visible

    def _measure_detections(
        self, frame: FrameContext, detections: Sequence[Detection], is_range_valid: bool
    ) -> tuple[Records, Records]:
        """Return DETECTION and MEASUREMENT records. A static scene repeats its list of `detections`."""
        dense, moving_edges = frame.get_disparity_map(), frame.get_egomotion().moving_edges
        inputs = detections, is_range_valid, moving_edges is None
        if all(map(operator.is_, inputs, self._measured_inputs)):
            return self._measured
        records, colors = pack_detections(detections), frame.working.cell_colors
        camera = frame.camera if dense and is_range_valid else None
        # Without a camera, the maps in place of depth affect nothing.
        disparity, confidence = (dense.disparity, dense.confidence) if dense else (colors[0], colors[0])
        measurements = measure_detections(
            records,
            detections[0].mask.labels if detections else _NO_LABELS,
            colors,
            disparity,
            confidence,
            camera or _NO_CAMERA,
            frame.views.shape,
            moving_edges is not None,
        )
        self._measured_inputs, self._measured = inputs, (records, measurements)
        return self._measured

    def _correct_velocities(
        self,
        frame: FrameContext,
        tracks: Records,
        indices: NDArray[np.int64],
        detections: Sequence[Detection],
        records: Records,
    ) -> None:
        egomotion, previous, self._flow_frame = frame.get_egomotion(), self._flow_frame, None
        if frame.camera is None or egomotion.pose.matrix is None or egomotion.pyramid is None:
            return
        self._flow_frame = current = FlowFrame(frame.stamp or 0.0, egomotion.pyramid, egomotion.pose.matrix)
        has_jumped = egomotion.pose.is_reset or egomotion.pose.correction is not None
        if previous and detections and not has_jumped and 0 < current.stamp - previous.stamp < MAX_GAP:
            labels, shape = detections[0].mask.labels, frame.views.working_shape
            camera = frame.camera.rescale(frame.views.shape, shape)
            correct_velocities(tracks, indices, records, labels, camera, shape, current, previous)

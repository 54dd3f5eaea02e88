"""The library's core: a pair of arrays in, maps and targets out."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.attention.commands import ObjectCommands
from stereosal_ros.attention.filters import ObjectFilter
from stereosal_ros.attention.top_down import TopDownInputs
from stereosal_ros.common.arrays import Shape
from stereosal_ros.config import Config
from stereosal_ros.egomotion.estimator import EgomotionEstimator
from stereosal_ros.errors import ImageError
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.geometry.transforms import Transform, validate_transform
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.objects.detection import Detection, DetectorOutput
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.tracking.tracker import Prediction, TrackedObject, Tracker
from stereosal_ros.output_maps import MapUsage, OutputMaps
from stereosal_ros.result import DeferredOutputs, Result
from stereosal_ros.saliency.base import SaliencyOutput
from stereosal_ros.saliency.registry import create_model
from stereosal_ros.stages import History, ImageStages
from stereosal_ros.stereo.depth_input import (
    complete_calibration_for_depth,
    convert_depth_to_disparity,
    validate_disparity_unit,
)
from stereosal_ros.target import TargetFactory

#: Takes a frame's detections, and returns whether their disparities may be converted to meters.
RangeValidator = Callable[[list[Detection]], bool]


class _Selection(NamedTuple):
    detected: DetectorOutput
    #: The objects that may be targets, best first.
    ranked: list[TrackedObject]
    is_range_valid: bool


class StereoSaliency:
    """Turns rectified pairs into saliency, near/zero/far maps and targets. Use it from one thread at a time.

    Args:
        config: The preset and its settings; by default `live`.
        calibration: Of the rectified views. Without it targets have only pixels and disparities.
    """

    def __init__(self, config: Config | None = None, calibration: Calibration | None = None) -> None:
        self._config = config or Config()
        self._filter = ObjectFilter(self._config)
        #: May be replaced between frames.
        self.calibration = calibration
        #: R of the reference camera, if the caller rectified its image. Outputs are rotated back by Rᵀ.
        self.rectification: NDArray[np.float64] | None = None
        self._top_down = TopDownInputs()
        self._unstamped_stages: ImageStages | None = None
        self.reset()

    def process(
        self,
        left: NDArray[Any],
        right: NDArray[Any] | None = None,
        stamp: float | None = None,
        *,
        depth: NDArray[Any] | None = None,
        disparity: NDArray[Any] | None = None,
        pose: ArrayLike | None = None,
        validate_ranges: RangeValidator | None = None,
    ) -> Result:
        """Process one frame.

        Args:
            left, right: H×W or H×W×3 RGB views of uint8, uint16, or float from 0 to 1.
            stamp: The capture time in seconds. Without it the frame neither uses nor leaves history.
                A stamp before the previous one calls `reset`.
            depth: Replaces `right`: uint16 millimeters or float meters, with 0 or NaN in holes.
            disparity: Replaces `right`: pixels, with NaN in holes.
            pose: 4×4, from the reference camera's optical frame to a fixed world frame, in meters.
                Without it, stamped and calibrated frames get a pose from visual odometry.
            validate_ranges: Can withhold the frame's metric outputs before they reach the tracker.

        Raises:
            ImageError: An array has an unsupported type, shape or size.
            PoseError: `pose` is not a rigid transform.
            SettingsError, CalibrationError: A setting needs depth or a baseline, and there is none.
        """
        rectified_pose = None if pose is None else self._rectify_pose(validate_transform(pose, "pose"))
        config, stages = self._config, self._get_stages(stamp)
        calibration, disparity = self._convert_depth(depth, disparity)
        views = stages.validator.create_views(left, right, disparity, config.reference, stamp)
        history = self._get_history(views.shape, stamp)
        frame = stages.create_frame(views, stamp, calibration, rectified_pose, history, config)

        saliency = stages.compute_saliency(frame, history, config.threads)
        maps, prefetch_tasks = history.create_output_maps(frame, saliency, config)
        select_targets: Callable[[], Any] = partial(
            self._select_targets, frame, saliency, history, validate_ranges
        )
        selection = run_parallel([select_targets, *prefetch_tasks], config.threads)[0]
        reused = stages.compute_reused_fraction(frame, saliency)
        return self._create_result(frame, maps, selection, reused, history)

    @property
    def config(self) -> Config:
        """May be replaced between frames. History is kept unless the preset or `reference` changes."""
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        previous = self._config
        if config.model_key != previous.model_key:
            self._stream_stages.model, self._unstamped_stages = create_model(config.preset_name, config), None
        if (config.preset_name, config.reference) != (previous.preset_name, previous.reference):
            self._discard_history()
        self._config, self._filter = config, ObjectFilter(config)

    def set_mask(self, mask: NDArray[Any] | None) -> None:
        """Never select a target where `mask`, an image of any size over the whole view, is not 0."""
        self._top_down.set_mask(mask)

    def set_bias(self, bias: NDArray[Any] | None, stamp: float | None = None) -> None:
        """Favor the bright parts of a top-down map for `bias_timeout`, from `stamp` or the next frame."""
        self._top_down.set_bias(bias, stamp)

    def set_focus(self, object_id: int | None = None, position: ArrayLike | None = None) -> None:
        """Make one object the target whenever it is detected and passes the filters, until `clear_focus`.

        Args:
            object_id: The object's `Target.id`.
            position: Instead, a position in the world frame, in meters, within 15 cm of the object.

        Raises:
            SettingsError: Both or neither are given, or `position` is not three finite numbers.
        """
        self._commands.set_focus(object_id, position)

    def clear_focus(self) -> None:
        """Select targets by their scores again."""
        self._commands.clear_focus()

    def inhibit_object(self, object_id: int, duration: float) -> None:
        """Exclude an object from `targets`, but not `objects`, for `duration` seconds from the next frame."""
        self._commands.inhibit_object(object_id, duration)

    def reset(self) -> None:
        """Discard all history, the bias, the focus and the inhibitions. The mask stays."""
        self._stream_stages, self._commands = ImageStages(self._config), ObjectCommands()
        self._history: History | None = None
        self._first_id, self._last_stamp = 1, -math.inf
        self._top_down.set_bias(None)

    def reset_odometry(self) -> None:
        """Restart visual odometry after frames whose depth was invalid. Objects in view keep their ids."""
        if self._history:
            self._history.egomotion.restart_odometry()

    def _get_stages(self, stamp: float | None) -> ImageStages:
        if stamp is None:
            self._unstamped_stages = self._unstamped_stages or ImageStages(self._config)
            return self._unstamped_stages
        if not math.isfinite(stamp):
            raise ImageError(f"the stamp must be a finite number of seconds, not {stamp}")
        if stamp < self._last_stamp:
            self.reset()
        self._last_stamp = stamp
        return self._stream_stages

    def _get_history(self, shape: Shape, stamp: float | None) -> History:
        if stamp is None:
            return History(shape, EgomotionEstimator(None), Tracker())
        if self._history is None or self._history.shape != shape:
            self._discard_history()
            initial_pose = None if self.calibration is None else self._rectify_pose(np.eye(4))
            self._history = History(shape, EgomotionEstimator(initial_pose), Tracker(self._first_id))
        return self._history

    def _discard_history(self) -> None:
        """Ids continue, so that none names two objects."""
        if self._history:
            self._first_id, self._history = self._history.tracker.next_id, None

    def _rectify_pose(self, pose: Transform) -> Transform:
        if self.rectification is not None:
            pose[:3, :3] = pose[:3, :3] @ self.rectification.T
        return pose

    def _convert_depth(
        self, depth: NDArray[Any] | None, disparity: NDArray[Any] | None
    ) -> tuple[Calibration | None, NDArray[Any] | None]:
        """Return the frame's calibration and its disparity image, if one was supplied in either form."""
        if depth is None:
            if disparity is not None:
                validate_disparity_unit(disparity)
            return self.calibration, disparity
        if disparity is not None:
            raise ImageError("give a depth image or a disparity image, not both")
        calibration = complete_calibration_for_depth(self.calibration)
        return calibration, convert_depth_to_disparity(depth, calibration, self._config.max_range)

    def _select_targets(
        self,
        frame: FrameContext,
        saliency: SaliencyOutput,
        history: History,
        validate_ranges: RangeValidator | None,
    ) -> _Selection:
        """Detect, validate, track and rank the frame's objects."""
        retained_ids = history.policy.get_retained_ids(
            history.tracker.tracks, self._config, frame.stamp or 0.0
        )
        prediction = history.tracker.predict(frame, self._config.memory_time, retained_ids)
        detected = self._detect_objects(frame, saliency, prediction, history)
        is_range_valid = validate_ranges is None or validate_ranges(detected.detections)
        is_range_valid &= frame.get_egomotion().range_fault is None
        tracked = history.tracker.update(frame, prediction, detected.detections, is_range_valid)
        history.store_key_frame(frame, tracked)
        return _Selection(detected, self._rank_objects(frame, tracked, history), is_range_valid)

    def _detect_objects(
        self, frame: FrameContext, saliency: SaliencyOutput, prediction: Prediction, history: History
    ) -> DetectorOutput:
        config = self._config
        priority = self._top_down.apply_bias(saliency.saliency, config, frame)
        masks, count = self._top_down.get_masks(config), self._filter.detection_count
        request = DetectionRequest(
            priority, masks, count, config.switch_margin, config.motion_weight, prediction.movers
        )
        detected = history.detector.detect(frame, saliency, request, history.detections)
        return detected._replace(detections=history.range_estimator.update(frame, detected.detections))

    def _rank_objects(
        self, frame: FrameContext, tracked: list[TrackedObject], history: History
    ) -> list[TrackedObject]:
        """Return the objects that may be targets, best first."""
        objects, focused = self._filter.select_objects(tracked, frame), None
        if frame.stamp is not None:
            inhibited_ids = self._commands.get_inhibited_ids(frame.stamp, history.tracker.tracks)
            objects = [each for each in objects if each.id not in inhibited_ids]
            focused = self._commands.find_focused_object(objects)
        is_rotating = frame.get_egomotion().is_rotating
        ranked = history.policy.rank_objects(objects, focused, self._config, frame.stamp or 0.0, is_rotating)
        target_first = sorted(tracked, key=lambda each: not ranked or each is not ranked[0])
        history.detections = [each.detection for each in target_first]
        return ranked

    def _create_result(
        self,
        frame: FrameContext,
        maps: OutputMaps,
        selection: _Selection,
        reused: float,
        history: History,
    ) -> Result:
        detected, ranked, is_range_valid = selection
        config, egomotion, listed = self._config, frame.get_egomotion(), ranked[: self._config.max_targets]
        is_world_supplied = egomotion.pose.is_world_supplied
        # Visual odometry is only as good as the ranges and their calibration.
        has_pose = is_world_supplied or (is_range_valid and self.calibration is not None)
        pose = egomotion.pose.matrix if has_pose else None
        factory = TargetFactory(
            history.tracker.tracks,
            self.calibration,
            frame.views.side,
            frame.stamp or 0.0,
            self.rectification,
            pose if is_range_valid else None,
        )
        targets = factory.create_visible_targets(listed)
        accepts_track = partial(self._filter.accepts_track, is_world_supplied=is_world_supplied)
        if config.zero_plane == "target":
            maps.band = history.zero_plane.update(frame, targets[0].disparity if targets else None, config)
        history.map_usage = MapUsage()
        deferred = DeferredOutputs(
            maps,
            history.map_usage,
            {each.id: each.detection.mask for each in listed},
            detected.compute_object_saliency,
            partial(
                factory.list_objects, targets, history.tracker.visible, accepts_track, config.memory_time
            ),
        )
        diagnostics = (*filter(None, [egomotion.range_fault]), *self._filter.diagnose_frame(frame))
        pose, previous_pose = None if pose is None else factory.convert_pose(pose), history.stamped_pose
        history.stamped_pose = None if pose is None else (factory.stamp, pose)
        return Result(
            targets,
            pose,
            is_world_supplied,
            egomotion.is_odometry_lost,
            is_range_valid,
            diagnostics,
            reused,
            deferred,
            previous_pose,
        )

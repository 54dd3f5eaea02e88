"""The stateful stages of the core, grouped by what resets them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from stereosal_ros.attention.policy import SelectionPolicy
from stereosal_ros.attention.zero_plane import ZeroPlane, get_fixed_band
from stereosal_ros.common.arrays import Shape
from stereosal_ros.config import PRESETS, Config
from stereosal_ros.egomotion.estimator import Egomotion, EgomotionEstimator
from stereosal_ros.egomotion.world_pose import WorldPose
from stereosal_ros.features.views import Views, ViewValidator
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.threads import run_once, run_parallel
from stereosal_ros.objects.detection import Detection
from stereosal_ros.objects.detector import ObjectDetector
from stereosal_ros.objects.range_estimation import RangeEstimator
from stereosal_ros.objects.tracking.tracker import TrackedObject, Tracker
from stereosal_ros.output_maps import MapUsage, OutputMaps
from stereosal_ros.reuse.key_frames import KeyFrame, KeyFrameSelector
from stereosal_ros.saliency.base import SaliencyOutput
from stereosal_ros.saliency.registry import create_model
from stereosal_ros.stereo.matcher import DisparityEstimator, get_matcher_config


@dataclass
class History:
    """The stages that relate a frame to earlier ones of the same shape."""

    shape: Shape
    egomotion: EgomotionEstimator
    tracker: Tracker
    key_frames: KeyFrameSelector = field(default_factory=KeyFrameSelector)
    detector: ObjectDetector = field(default_factory=ObjectDetector)
    range_estimator: RangeEstimator = field(default_factory=RangeEstimator)
    policy: SelectionPolicy = field(default_factory=SelectionPolicy)
    zero_plane: ZeroPlane = field(default_factory=ZeroPlane)
    #: The previous frame's, with its target first.
    detections: list[Detection] = field(default_factory=list)
    #: The previous frame's stamp and `Result.pose`, if it had one.
    stamped_pose: tuple[float, Transform] | None = None
    #: Of the previous frame's result.
    map_usage: MapUsage = field(default_factory=MapUsage)

    def create_output_maps(
        self, frame: FrameContext, saliency: SaliencyOutput, config: Config
    ) -> tuple[OutputMaps, list[Callable[[], Any]]]:
        """Return the maps, and any task that prefetches them on the core that target selection leaves idle.

        A zero plane that follows the target is not set yet.
        """
        maps = OutputMaps(saliency, frame.get_disparity_map(), None, config.threads)
        if config.zero_plane == "target":
            return maps, []
        maps.band = self.zero_plane.update(frame, None, config)
        is_worthwhile = config.threads > 1 and frame.warp is None and self.map_usage != MapUsage()
        return maps, [partial(maps.prefetch_maps, self.map_usage)] if is_worthwhile else []

    def store_key_frame(self, frame: FrameContext, objects: list[TrackedObject]) -> None:
        """Let later frames reuse this one, unless it was warped itself."""
        motion = None if frame.warp or frame.force_recompute else frame.get_camera_motion()
        if motion is None or frame.stamp is None:
            return
        masks = [
            each.detection.mask for each in objects if each.detection.has_motion or each.track["is_moving"]
        ]
        labels = masks[0].labels if masks else np.empty((0, 0), np.int32)
        rows = [(each.left, each.top, each.right, each.bottom, each.label) for each in masks]
        boxes = np.array(rows, np.int64).reshape(-1, 5)
        colors, disparity_map = frame.working.cell_colors, frame.get_disparity_map()
        self.key_frames.set_key_frame(KeyFrame(frame.stamp, colors, disparity_map, motion, labels, boxes))


class ImageStages:
    """The stages that own buffers. A stream and unstamped pairs each have their own."""

    def __init__(self, config: Config) -> None:
        self.model = create_model(config.preset_name, config)
        self.validator = ViewValidator()
        self._working, self._stereo = WorkingViews(), DisparityEstimator()

    def create_frame(
        self,
        views: Views,
        stamp: float | None,
        calibration: Calibration | None,
        pose: Transform | None,
        history: History,
        config: Config,
    ) -> FrameContext:
        """Downsample the views. Stereo matching and ego-motion run when the frame first asks for them."""
        force_recompute, working = stamp is None or not config.incremental, self._working
        uses_depth = views.has_depth and PRESETS[config.preset_name].uses_depth
        camera = Pinhole.from_calibration(calibration, views.side) if uses_depth else None
        matcher_config = get_matcher_config(views, config, calibration) if uses_depth else None
        get_camera_motion: Callable[[], Any] = _return_none
        if stamp is not None:
            get_camera_motion = run_once(
                partial(history.egomotion.track_camera, views, working, stamp, camera)
            )

        threshold = None if force_recompute else config.change_threshold
        input_format = self.model, camera, matcher_config, uses_depth, threshold
        may_warp = stamp is not None and history.key_frames.start_frame(views, stamp, input_format)
        # A warped frame needs no other view. A static scene does, to notice a change in it alone.
        defer_other, warp = may_warp and working.is_reference_changed, None
        working.update(views, threshold, config.threads, defer_other)
        if may_warp and threshold and working.is_reference_changed:
            warp = history.key_frames.predict_frame(
                working.cell_colors, get_camera_motion(), camera, threshold
            )

        estimate_disparity: Callable[[], Any] = _return_none
        if warp and matcher_config:
            estimate_disparity = warp.warp_disparity_map
        elif uses_depth:
            estimate_disparity = partial(self._stereo.estimate, views, working, matcher_config)
        get_disparity_map = run_once(estimate_disparity)
        estimate_egomotion = partial(Egomotion, pose=WorldPose(pose, pose is not None))
        if stamp is not None:
            estimate_egomotion = partial(
                history.egomotion.estimate, views, working, stamp, pose, get_camera_motion, get_disparity_map
            )
        return FrameContext(
            views,
            working,
            calibration,
            camera,
            stamp,
            force_recompute,
            get_fixed_band(config, calibration) if uses_depth else (None, None),
            get_disparity_map,
            run_once(estimate_egomotion),
            get_camera_motion,
            matcher_config,
            warp,
        )

    def compute_saliency(self, frame: FrameContext, history: History, threads: int) -> SaliencyOutput:
        """Run stereo matching and segmentation in parallel with ego-motion and the model's tasks."""
        plan = self.model.create_plan(frame)
        segment_frame = partial(history.detector.segmenter.segment_frame, frame)
        tasks: list[Callable[[], Any]] = [
            segment_frame,
            frame.get_camera_motion,
            *plan.tasks,
            frame.get_egomotion,
        ]
        return plan.combine(run_parallel(tasks, 1 if plan.is_trivial else threads)[2:-1])

    def compute_reused_fraction(self, frame: FrameContext, saliency: SaliencyOutput) -> float:
        """Stereo matching counts as one channel."""
        is_warped = frame.warp and frame.matcher_config
        recomputed_fraction = 0.0 if is_warped else self._stereo.recomputed_fraction
        if recomputed_fraction is None or frame.get_disparity_map() is None:
            return saliency.reused_channels / saliency.channel_count
        return (saliency.reused_channels + 1 - recomputed_fraction) / (saliency.channel_count + 1)


def _return_none() -> None:
    return None

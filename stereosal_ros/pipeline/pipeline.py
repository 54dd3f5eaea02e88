"""The one path from a synchronized frame to maps and targets, for the node and for replay."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
from numpy.typing import NDArray

from stereosal_ros.attention.settings import METRIC_SETTINGS
from stereosal_ros.camera.calibration.camera_model import Matrix, StereoCameraModel
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.frames import ImagePair
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.camera.view_check.monitor import ViewCheckMonitor
from stereosal_ros.camera.view_check.skew import RangedTarget
from stereosal_ros.common.allocator import retain_freed_memory
from stereosal_ros.common.arrays import Shape
from stereosal_ros.common.diagnostics import Diagnostic, join_messages
from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.geometry.transform_buffer import normalize_frame_id
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.objects.detection import Detection
from stereosal_ros.result import Result, Target
from stereosal_ros.stereo.depth_input import complete_calibration_for_depth

#: A setting in meters has no effect, because there is no baseline.
IGNORED_SETTING = "ignored_setting"


@dataclass(frozen=True)
class PipelineOutput:
    """One processed frame."""

    #: Those of the reference image. Rays and points are in the frame `frame_id`.
    stamp_ns: int
    frame_id: str
    #: The rectified reference view.
    image: NDArray[Any]
    #: The rectified left view, and the right view or range image if there is one.
    views: ImagePair
    result: Result
    #: Of the rectified views. It has no baseline while ranges are withheld.
    calibration: Calibration | None
    #: Each stays equal for as long as its condition lasts.
    diagnostics: tuple[Diagnostic, ...]
    config: Config
    settings: StreamSettings
    #: The name of the frame of the supplied poses; empty if there are none, or if it is not known yet.
    world_frame: str = ""

    @property
    def has_pose_source(self) -> bool:
        """Whether poses are supplied or configured, even if this frame has none."""
        return self.result.is_world_supplied or bool(self.settings.world_frame or self.settings.pose_topic)

    @property
    def targets(self) -> list[Target]:
        return self.result.targets

    @property
    def target(self) -> Target | None:
        return self.result.target

    @property
    def problem(self) -> str | None:
        """The diagnostics' messages as one line."""
        return join_messages(self.diagnostics)


def split_settings(values: Mapping[str, Any]) -> tuple[Config, StreamSettings]:
    """Return the core's and the stream's settings from one flat mapping, whose `preset` names the preset."""
    core, stream = Config.get_setting_fields(), StreamSettings.model_fields
    for key in values:
        if key != "preset" and key not in core and key not in stream:
            raise create_unknown_name_error("setting", str(key), ["preset", *core, *stream])
    return (
        Config.preset(values.get("preset", "live"), **{key: values[key] for key in values if key in core}),
        StreamSettings(**{key: values[key] for key in values if key in stream}),
    )


class Pipeline:
    """Decodes, rectifies and processes the frames of a `StereoStream`. Use it from one thread at a time."""

    def __init__(self, config: Config | None = None) -> None:
        retain_freed_memory()
        #: Its bias and mask may be set between frames.
        self.core = StereoSaliency(config)
        self._config = self.core.config
        self._time_jump_count, self._has_history = 0, False
        self._set_rig(Rig(StereoCameraModel(), (0, 0), StreamSettings(), is_raw=False))

    def process(
        self, frame: StereoFrame, pose: Transform | None = None, world_frame: str = ""
    ) -> PipelineOutput:
        """`pose` maps the reference image's frame to `world_frame`, by default that of the frame's settings.

        Raises ImageError for a frame that can't be decoded or processed; the next one is not affected.
        """
        raw_images = _decode_images(frame, self._config.threads)
        self._apply_stream_changes(frame, raw_images[0].shape[:2])
        views = self._rig.rectify(raw_images, self._config.threads)
        second_image: dict[str, Any] = {frame.settings.second_image_name: views[1]}
        validate_ranges = partial(self._check_views, raw_images, views, frame)
        result = self.core.process(
            views[0], stamp=frame.stamp, pose=pose, validate_ranges=validate_ranges, **second_image
        )
        return self._create_output(
            frame, views, result, world_frame or normalize_frame_id(frame.settings.world_frame)
        )

    def rectify_pixels(self, side: Side, pixels: Matrix) -> Matrix:
        """Map N×2 pixels of a camera's image to its rectified view, with the last frame's calibration."""
        return self._rig.rectify_pixels(side, pixels)

    @property
    def config(self) -> Config:
        """May be replaced between frames. If the core rejects it, the previous one stays."""
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        self._configure_core(config)
        if config.min_disparity != self._config.min_disparity:
            self._monitor = ViewCheckMonitor(self._rig, config.min_disparity)
        self._config = config

    def _set_rig(self, rig: Rig) -> None:
        self._rig, self._monitor = rig, ViewCheckMonitor(rig, self._config.min_disparity)
        self._configure_core(self._config)

    def _configure_core(self, config: Config) -> None:
        self.core.config = config.replace(**dict.fromkeys(self._get_ignored_settings(config)))
        self._side: Side = config.reference if self._rig.settings.has_right_view else "left"
        rotation = self._rig.get_rotation(self._side)
        self.core.calibration = None if rotation is None else self._rig.calibration
        self.core.rectification = None if self._rig.has_identity_rectification(self._side) else rotation
        # Decoding and rectifying run on OpenCV's threads.
        cv2.setNumThreads(min(config.threads, cv2.getNumberOfCPUs()))

    def _apply_stream_changes(self, frame: StereoFrame, shape: Shape) -> None:
        """Reset the core after a backward time jump, and when the rectified views change."""
        needs_reset, self._time_jump_count = (
            frame.time_jump_count != self._time_jump_count,
            frame.time_jump_count,
        )
        if not self._rig.matches_inputs(frame.cameras, shape, frame.settings, frame.is_raw):
            rig = Rig(frame.cameras, shape, frame.settings, frame.is_raw)
            needs_reset |= self._has_history and rig.view_key != self._rig.view_key
            self._set_rig(rig)
        if needs_reset:
            self.core.reset()
        self._has_history = True

    def _check_views(
        self, raw_images: ImagePair, views: ImagePair, frame: StereoFrame, detections: list[Detection]
    ) -> bool:
        calibration, targets = self._rig.calibration, []
        for each in detections:
            if (
                calibration
                and calibration.baseline
                and (parallax := each.disparity - calibration.disparity_at_infinity) > 0
            ):
                offset = each.disparity if self._side == "right" else 0
                u_min, _, u_max, _ = each.mask.get_box(views[0].shape[:2])
                targets.append(
                    RangedTarget(
                        each.u + offset, each.v, u_min + offset, u_max + offset, each.disparity, parallax
                    )
                )
        had_fault = self._monitor.fault is not None
        self._monitor.update(raw_images, views, frame.stamp, frame.skew, targets)
        if had_fault and not self._monitor.fault:
            self.core.reset_odometry()
        return self._monitor.is_range_valid

    def _get_ignored_settings(self, config: Config) -> list[str]:
        """Return the metric settings while there is no baseline. Maps and pixels are output regardless."""
        calibration = self._rig.calibration
        if self._rig.settings.layout == "depth" or (calibration and calibration.baseline):
            return []
        return [name for name in METRIC_SETTINGS if getattr(config, name) is not None]

    def _create_output(
        self, frame: StereoFrame, views: ImagePair, result: Result, world_frame: str
    ) -> PipelineOutput:
        reference = frame.get_reference(self._side)
        diagnostics = [self._rig.diagnostic, self._monitor.diagnostic, *result.diagnostics]
        for name in self._get_ignored_settings(self._config):
            diagnostics.append(Diagnostic(IGNORED_SETTING, f"{name} is ignored without a baseline"))
        return PipelineOutput(
            stamp_ns=reference.stamp_ns,
            frame_id=reference.frame_id,
            image=views[1] if self._side == "right" and views[1] is not None else views[0],
            views=views,
            result=result,
            calibration=self._get_output_calibration(result),
            diagnostics=tuple(filter(None, diagnostics)),
            config=self._config,
            settings=frame.settings,
            world_frame=world_frame,
        )

    def _get_output_calibration(self, result: Result) -> Calibration | None:
        calibration = self._rig.calibration
        if calibration and self._rig.settings.layout == "depth":
            return complete_calibration_for_depth(calibration)
        if calibration and not result.is_range_valid:
            return replace(calibration, baseline=None)
        return calibration


def _decode_images(frame: StereoFrame, threads: int) -> ImagePair:
    """Two compressed images are decoded in parallel. For raw ones, a second thread saves nothing."""
    if not (frame.right and frame.left.is_compressed and frame.right.is_compressed):
        return frame.decode()
    left, right = run_parallel([frame.left.decode, frame.right.decode], threads)
    return left, right

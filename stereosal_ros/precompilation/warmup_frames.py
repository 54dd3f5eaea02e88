"""Simulated frames that reach every kernel of a stream."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.errors import StereosalError
from stereosal_ros.pipeline.pipeline import Pipeline, PipelineOutput
from stereosal_ros.simulation import SimulatedFrame, SimulatedRig, render_sequence
from stereosal_ros.simulation.scenes import create_corridor_scene, create_head_pan_scene

_RATE, _RIG = 15, SimulatedRig.from_shape((240, 320))
_CAMERAS = StereoCameraModel.from_calibration(_RIG.calibration, *_RIG.shape[::-1])
_RAW_CAMERAS = StereoCameraModel(
    *(
        camera and replace(camera, distortion_model="plumb_bob", d=(-0.01, 0.0, 0.0, 0.0, 0.0))
        for camera in _CAMERAS
    )
)
#: No real stream has this count, so the pipeline resets its history at the next real frame.
_TIME_JUMP_COUNT = -1


def process_warmup_frames(pipeline: Pipeline, layout: str) -> Iterator[PipelineOutput]:
    """Process a simulated drive and a pan in color, an uncalibrated pair, and an unrectified gray pair."""
    settings = StreamSettings(layout="stereo" if layout == "side_by_side" else layout)
    frames = list(_iter_simulated_frames())
    for index, frame in enumerate([*frames, frames[-1], frames[-1]]):
        left, right, is_raw = frame.left, frame.right, index == len(frames) + 1
        # A camera's first pair often precedes its camera_info.
        cameras = StereoCameraModel() if index == len(frames) else _CAMERAS
        if is_raw:
            left, right, cameras = left[..., 0].copy(), right[..., 0].copy(), _RAW_CAMERAS
        other = {"depth": frame.depth, "disparity": frame.disparity}.get(layout, right)
        left_frame, other_frame = (
            Frame(index * NANOSECONDS_PER_SECOND // _RATE, "", image.view) for image in (left, other)
        )
        stereo_frame = StereoFrame(
            left_frame,
            other_frame if settings.is_paired else None,
            cameras,
            settings,
            is_raw,
            _TIME_JUMP_COUNT,
        )
        # Settings for the real camera, such as max_disparity, may be invalid for these images.
        with suppress(StereosalError):
            yield pipeline.process(stereo_frame)


def _iter_simulated_frames() -> Iterator[SimulatedFrame]:
    """The stages for travel, moving objects, scene cuts and tables run only on frames that have them."""
    yield from render_sequence(create_corridor_scene(0, 1.0, has_person=True), 0.4, _RATE, _RIG, 0.5)
    pan = create_head_pan_scene(0, start_stamp=0.0)
    yield from render_sequence(pan, 0.2, _RATE, _RIG)

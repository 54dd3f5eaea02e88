"""Runs simulated rigs with a frozen camera, stamp skew or swapped cameras through the pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.calibration.camera_model import StereoCameraModel
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND, Frame
from stereosal_ros.camera.settings import StreamSettings
from stereosal_ros.camera.stream import StereoFrame
from stereosal_ros.config import Config
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.pipeline.pipeline import Pipeline, PipelineOutput
from stereosal_ros.sample_data.synthetic import add_gaussian_noise
from stereosal_ros.simulation import SimulatedFrame

#: A point is wrong if no true range within this many pixels of its target is within this fraction of its z.
_TRUTH_RADIUS, _MAX_RELATIVE_ERROR = 3, 0.1


class FrameOutcome(NamedTuple):
    point_count: int
    wrong_point_count: int
    codes: frozenset[str]
    problem: str | None


def freeze_camera(
    frames: Sequence[SimulatedFrame], side: Side, first_index: int, noise_sigma: float = 0
) -> Iterator[SimulatedFrame]:
    """From `first_index` on, repeat that camera's previous image, with new noise of `noise_sigma`."""
    yield from frames[:first_index]
    image, rng = getattr(frames[first_index - 1], side), np.random.default_rng(first_index)
    for frame in frames[first_index:]:
        frozen = add_gaussian_noise(image, rng, noise_sigma) if noise_sigma else image
        yield replace(frame, left=frozen) if side == "left" else replace(frame, right=frozen)


def swap_cameras(frame: SimulatedFrame) -> SimulatedFrame:
    """Exchange the images, but not the calibration."""
    return replace(frame, left=frame.right, right=frame.left)


def process_frames(frames: Iterable[SimulatedFrame], config: Config) -> list[FrameOutcome]:
    """Process the frames as one stream, and compare all points with the true depth."""
    pipeline, settings, outcomes = Pipeline(config), StreamSettings(), []
    for frame in frames:
        height, width = frame.depth.shape
        cameras = StereoCameraModel.from_calibration(frame.calibration, width, height)
        left, right = _create_frame(frame.left, frame.stamp), _create_frame(frame.right, frame.right_stamp)
        output = pipeline.process(StereoFrame(left, right, cameras, settings, False, 0))
        outcomes.append(_score_output(output, frame))
    return outcomes


def _create_frame(image: NDArray[Any], stamp: float) -> Frame:
    return Frame(round(stamp * NANOSECONDS_PER_SECOND), "", lambda: image)


def _score_output(output: PipelineOutput, frame: SimulatedFrame) -> FrameOutcome:
    errors = []
    for target in output.targets:
        if target.point is not None:
            rows, columns = (
                slice(max(0, round(center) - _TRUTH_RADIUS), round(center) + _TRUTH_RADIUS + 1)
                for center in (target.v, target.u)
            )
            errors.append(np.abs(target.point[2] / frame.depth[rows, columns] - 1).min())
    wrong_count = sum(error > _MAX_RELATIVE_ERROR for error in errors)
    codes = frozenset(diagnostic.code for diagnostic in output.diagnostics)
    return FrameOutcome(len(errors), int(wrong_count), codes, output.problem)

"""Short stereo sequences, made from scenes or read from recordings. Each frame has its own sensor noise."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.benchmarks.inputs import StereoScene
from stereosal_ros.benchmarks.report import format_image_size
from stereosal_ros.camera.calibration.stereo_rig import Rig
from stereosal_ros.camera.frames import NANOSECONDS_PER_SECOND
from stereosal_ros.common.arrays import Shape
from stereosal_ros.errors import SourceError
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.io.images import to_uint8
from stereosal_ros.recordings.source import open_source
from stereosal_ros.sample_data.synthetic import Image, Views, add_gaussian_noise, create_texture
from stereosal_ros.simulation import SimulatedRig, render_sequence
from stereosal_ros.simulation.scenes import create_corridor_scene

MAX_FRAME_COUNT = 24
#: In pixels at `_REFERENCE_WIDTH`. Steps are per frame.
_OBJECT_SIDE, _OBJECT_DISPARITY, _OBJECT_STEP, _PAN_STEP = 70, 100, 6, 6
_REFERENCE_WIDTH = 640
#: In gray levels. It is well above the noise, so that even a plain wall changes.
_EXPOSURE_STEP = 12
#: In Hz.
_CORRIDOR_RATE = 30

#: Row and column ranges.
Box = tuple[slice, slice]


@dataclass(frozen=True)
class Clip:
    """Rectified pairs at a constant rate."""

    name: str
    pairs: list[Views]
    #: Seconds between consecutive pairs.
    period: float = 1 / 30
    #: The moving object's box in each left view.
    boxes: list[Box] | None = None
    #: Of the rig that took or rendered the pairs, if it is known.
    rig_calibration: Calibration | None = None

    @property
    def shape(self) -> Shape:
        height, width = self.pairs[0][0].shape[:2]
        return height, width

    @property
    def size_label(self) -> str:
        return format_image_size(self.shape)

    @property
    def calibration(self) -> Calibration:
        """The rig's, or else a plausible one, so that objects, odometry and tracking always run."""
        if self.rig_calibration and self.rig_calibration.baseline:
            return self.rig_calibration
        height, width = self.shape
        return Calibration(width, width, width / 2, height / 2, baseline=0.1)

    @property
    def ping_pong_indices(self) -> list[int]:
        """The pairs' indices forward and then backward, which can be looped without a scene cut."""
        return [*range(len(self.pairs)), *range(len(self.pairs) - 2, 0, -1)]

    @property
    def ping_pong_pairs(self) -> list[Views]:
        return [self.pairs[index] for index in self.ping_pong_indices]


def create_full_frame_clip(scenes: list[StereoScene], shape: Shape) -> Clip:
    """Return a pan with an exposure step on every frame, so that no part of a view can be reused."""
    frames_per_scene = max(2, MAX_FRAME_COUNT // 2 // len(scenes))
    pairs = (pair for scene in scenes for pair in _iter_panning_pairs(scene, shape, frames_per_scene))
    offset_pairs = (
        tuple(view + np.float32(_EXPOSURE_STEP * (index % 2 - 0.5)) for view in pair)
        for index, pair in enumerate(pairs)
    )
    return Clip("full frames", _add_noise_to_pairs(offset_pairs))


def iter_stream_clips(scene: StereoScene, shape: Shape, recorded_clips: list[Clip]) -> Iterator[Clip]:
    """Yield a static scene, a mover, a drive, and `recorded_clips` or a pan. Laziness limits memory."""
    yield create_static_clip(scene, shape)
    yield create_moving_object_clip(scene, shape)
    yield create_corridor_clip(shape)
    yield from recorded_clips or [create_panning_clip(scene, shape)]


def create_static_clip(scene: StereoScene, shape: Shape) -> Clip:
    """Return a clip in which only the noise changes."""
    return Clip("static scene", _add_noise_to_pairs([_resize_views(scene.views, shape)] * MAX_FRAME_COUNT))


def create_panning_clip(scene: StereoScene, shape: Shape) -> Clip:
    """Return a clip in which the scene translates horizontally."""
    return Clip("panning camera", _add_noise_to_pairs(_iter_panning_pairs(scene, shape, MAX_FRAME_COUNT)))


def create_corridor_clip(shape: Shape) -> Clip:
    """Return a simulated drive at 0.5 m/s and 30 Hz, during which a person crosses the corridor."""
    rig, duration = SimulatedRig.from_shape(shape), MAX_FRAME_COUNT / _CORRIDOR_RATE
    scene = create_corridor_scene(has_person=True, crossing_stamp=duration / 2)
    pairs = [(frame.left, frame.right) for frame in render_sequence(scene, duration, _CORRIDOR_RATE, rig)]
    return Clip("corridor, crossing person", pairs, 1 / _CORRIDOR_RATE, rig_calibration=rig.calibration)


def create_moving_object_clip(scene: StereoScene, shape: Shape) -> Clip:
    """Return a clip in which a textured square with a constant disparity crosses the static scene."""
    height, width = shape
    side, disparity, step = (
        _scale_length(length, width) for length in (_OBJECT_SIDE, _OBJECT_DISPARITY, _OBJECT_STEP)
    )
    side = min(side, height // 2)
    square = create_texture((side, side), (200, 140, 60), np.random.default_rng(0))
    left_background, right_background = _resize_views(scene.views, shape)

    def compute_box(index: int, shift: int = 0) -> Box:
        top, left = height // 4 + index * height // (8 * MAX_FRAME_COUNT), width // 3 + index * step - shift
        return slice(top, top + side), slice(left, left + side)

    def paste_square(background: Image, box: Box) -> Image:
        view = background.copy()
        view[box] = square if view.ndim == 3 else square[..., 1]
        return view

    boxes = [compute_box(index) for index in range(MAX_FRAME_COUNT)]
    pairs = (
        (paste_square(left_background, box), paste_square(right_background, compute_box(index, disparity)))
        for index, box in enumerate(boxes)
    )
    return Clip(f"one moving object, {side} px", _add_noise_to_pairs(pairs), boxes=boxes)


def read_recorded_clip(path: Path) -> Clip:
    """Return the first pairs of any source that replay reads, rectified and at their own size and rate.

    Raises:
        SourceError: The source is unreadable, has no right view, or has fewer than two pairs.
    """
    with open_source(path) as source:
        if not source.settings.has_right_view:
            raise SourceError(f"{path} has no right view, which the benchmark needs")
        rig, pairs, stamps_ns = None, [], []
        for frame in islice(source.iter_stereo_frames(), MAX_FRAME_COUNT):
            images = frame.decode()
            rig = rig or Rig(frame.cameras, images[0].shape[:2], frame.settings, frame.is_raw)
            pairs.append([to_uint8(view) for view in rig.rectify(images) if view is not None])
            stamps_ns.append(frame.left.stamp_ns)
    if rig is None or len(pairs) < 2:
        raise SourceError(f"the benchmark needs at least 2 pairs, but {path} has {len(pairs)}")
    name = f"{path.resolve().name}, {format_image_size(pairs[0][0].shape[:2])}"
    period = float(np.median(np.abs(np.diff(stamps_ns)))) / NANOSECONDS_PER_SECOND
    return Clip(name, _add_noise_to_pairs(pairs), period, rig_calibration=rig.calibration)


def _scale_length(reference_length: int, width: int) -> int:
    return max(1, round(reference_length * width / _REFERENCE_WIDTH))


def _iter_panning_pairs(scene: StereoScene, shape: Shape, frame_count: int) -> Iterator[Iterable[Image]]:
    height, width = shape
    step = _scale_length(_PAN_STEP, width)
    wide_views = _resize_views(scene.views, (height, width + step * (frame_count - 1)))
    for start in range(0, step * frame_count, step):
        yield [view[:, start : start + width] for view in wide_views]


def _resize_views(views: Views, shape: Shape) -> list[Image]:
    interpolation = cv2.INTER_AREA if views[0].shape[1] > shape[1] else cv2.INTER_CUBIC
    return [cv2.resize(view, shape[::-1], interpolation=interpolation) for view in views]


def _add_noise_to_pairs(pairs: Iterable[Iterable[NDArray[Any]]]) -> list[Views]:
    rng = np.random.default_rng(0)
    return [(add_gaussian_noise(left, rng), add_gaussian_noise(right, rng)) for left, right in pairs]

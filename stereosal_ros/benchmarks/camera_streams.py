"""The streams that a simulated camera publishes to the node in a benchmark."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.camera.calibration.camera_model import CameraModel, StereoCameraModel, flatten_to_tuple
from stereosal_ros.camera.calibration.rectification import Rectifier
from stereosal_ros.common.arrays import Shape
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.sample_data.synthetic import Image
from stereosal_ros.simulation import SimulatedRig, render_sequence
from stereosal_ros.simulation.scenes import create_corridor_scene

#: A moderate barrel distortion in the plumb_bob model, and each camera's rotation vector in radians.
_DISTORTION = (-0.17, 0.03, 0.0, 0.0, 0.0)
_ROTATIONS = (0.004, -0.006, 0.003), (-0.005, 0.004, -0.004)
#: The drive's frame rate in Hz, and the most pixels of all its left views, which limits its memory.
_DRIVE_RATE, _MAX_DRIVE_PIXELS = 30, 50_000_000
_MIN_DRIVE_FRAME_COUNT, _MAX_DRIVE_FRAME_COUNT = 12, 90


@dataclass(frozen=True)
class CameraStream:
    """A clip's images as a driver publishes them, with their camera_info."""

    clip: Clip
    cameras: StereoCameraModel
    #: The node parameters that these images need.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    #: For each pair, from the left camera's optical frame to the world; empty if unknown.
    poses: Sequence[Transform] = ()

    @property
    def label(self) -> str:
        name = self.clip.name.removesuffix(f", {self.clip.size_label}")
        return f"{name}, {self.clip.size_label}{', unrectified' if self.parameters else ''}"


def create_camera_stream(clip: Clip, is_unrectified: bool = False) -> CameraStream:
    """With `is_unrectified`, the images get lens distortion and a rotation, which the node must undo."""
    height, width = clip.shape
    cameras = StereoCameraModel.from_calibration(clip.calibration, width, height)
    if not is_unrectified:
        return CameraStream(clip, cameras)
    raw_cameras = [
        replace(camera, d=_DISTORTION, r=flatten_to_tuple(cv2.Rodrigues(np.array(rotation))[0]))
        for camera, rotation in zip(filter(None, cameras), _ROTATIONS, strict=True)
    ]
    left_images, right_images = map(_distort_views, raw_cameras, zip(*clip.pairs, strict=True))
    raw_clip = replace(clip, pairs=list(zip(left_images, right_images, strict=True)))
    return CameraStream(raw_clip, StereoCameraModel(*raw_cameras), {"rectify": "on"})


def create_drive_stream(shape: Shape, is_unrectified: bool = False) -> CameraStream:
    """Return a simulated drive along a corridor, with poses, during which a person crosses."""
    frame_count = np.clip(_MAX_DRIVE_PIXELS // np.prod(shape), _MIN_DRIVE_FRAME_COUNT, _MAX_DRIVE_FRAME_COUNT)
    rig, duration = SimulatedRig.from_shape(shape), float(frame_count / _DRIVE_RATE)
    scene = create_corridor_scene(has_person=True, crossing_stamp=duration / 2)
    pairs, poses = [], []
    for frame in render_sequence(scene, duration, _DRIVE_RATE, rig):
        pairs.append((frame.left, frame.right))
        poses.append(frame.pose)
    clip = Clip("corridor, crossing person", pairs, 1 / _DRIVE_RATE, rig_calibration=rig.calibration)
    stream = create_camera_stream(clip, is_unrectified)
    assert stream.cameras.left
    rectification = np.eye(4)
    rectification[:3, :3] = stream.cameras.left.rotation
    return replace(stream, poses=[pose @ rectification for pose in poses])


def _distort_views(camera: CameraModel, views: tuple[Image, ...]) -> list[Image]:
    height, width = views[0].shape[:2]
    raw_pixels = np.indices((width, height), np.float64).T.reshape(-1, 2)
    source_pixels = Rectifier(camera, width, height).rectify_pixels(raw_pixels)
    source_map = source_pixels.reshape(height, width, 2).astype(np.float32)
    return [
        cv2.remap(view, source_map, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT) for view in views
    ]

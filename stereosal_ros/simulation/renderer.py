"""Renders stereo frames of a scene, with their ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.simulation.poses import Pose, Trajectory, evaluate_trajectory
from stereosal_ros.simulation.ray_caster import find_nearest_surfaces, shade_pixels
from stereosal_ros.simulation.rig import SimulatedRig
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.shapes import compute_bounds
from stereosal_ros.simulation.surfaces import SurfaceTable

_DEFAULT_RIG = SimulatedRig()
#: Half the interval of the central difference that gives velocities, in seconds.
_VELOCITY_TIME_STEP = 1e-3

_get_surface_table = lru_cache(maxsize=4)(SurfaceTable)


@dataclass(frozen=True, eq=False)
class ObjectTruth:
    """The state of a whole object, visible or not. The fields have the meanings of those of `Target`."""

    label: int
    #: The center of its bounding box, in the left optical frame.
    center: NDArray[np.float64]
    #: Its extents along the optical axes.
    size: NDArray[np.float64]
    #: Its extents along its own axes. The last is its height.
    dimensions: NDArray[np.float64]
    #: `center` in the world frame, and its rate in m/s.
    position: NDArray[np.float64]
    velocity: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class SimulatedFrame:
    """A stereo pair. The ground truth is that of the left view's pixel centers at `stamp`."""

    #: H×W×3 RGB.
    left: NDArray[np.uint8]
    right: NDArray[np.uint8]
    stamp: float
    #: The stamp that the right camera reports: `stamp` plus the skew, even when it is frozen.
    right_stamp: float
    calibration: Calibration
    #: From the left optical frame to the world frame.
    pose: Pose
    #: H×W, along the optical axis in meters; infinite on the sky.
    depth: FloatArray
    #: H×W, as a rig without faults measures it. Pixels that the right camera cannot see are included.
    disparity: FloatArray
    #: H×W: each object's label, and 0 on the background.
    labels: NDArray[np.int32]
    objects: dict[str, ObjectTruth]

    def get_mask(self, name: str) -> NDArray[np.bool_]:
        """Return the H×W mask of the visible pixels of the object `name`."""
        return self.labels == self.objects[name].label

    def get_object_name(self, u: float, v: float) -> str | None:
        """Return the name of the object at the pixel nearest to (u, v), or None on the background."""
        row, column = np.clip(np.rint([v, u]), 0, np.subtract(self.labels.shape, 1)).astype(int)
        return [None, *self.objects][self.labels[row, column]]


class _View(NamedTuple):
    image: NDArray[np.uint8]
    inverse_depth: FloatArray
    surface_indices: NDArray[np.int32]
    surface_labels: NDArray[np.int32]


def render_frame(
    scene: Scene,
    stamp: float = 0.0,
    rig: SimulatedRig = _DEFAULT_RIG,
    camera_trajectory: Trajectory | None = None,
) -> SimulatedFrame:
    """Render one stereo pair. Equal arguments give equal frames, in any order of calls.

    Args:
        scene: The world.
        stamp: The left camera's exposure time, in seconds.
        rig: The cameras and their faults.
        camera_trajectory: A pose or trajectory that overrides the scene's, for closed-loop control.
    """
    trajectory = scene.camera_trajectory if camera_trajectory is None else camera_trajectory
    pose = evaluate_trajectory(trajectory, stamp).copy()
    left = _render_view(scene, stamp, pose, rig, "left")

    exposure_stamp = right_stamp = stamp + rig.skew
    if rig.right_freeze_stamp is not None:
        exposure_stamp = min(right_stamp, rig.right_freeze_stamp)
    right_pose = evaluate_trajectory(trajectory, exposure_stamp) @ rig.get_right_camera_pose()
    right = _render_view(scene, exposure_stamp, right_pose, rig, "right")

    with np.errstate(divide="ignore"):
        depth = np.reciprocal(left.inverse_depth)
    return SimulatedFrame(
        left.image,
        right.image,
        stamp,
        right_stamp,
        rig.calibration,
        pose,
        depth,
        rig.calibration.compute_disparity(depth).astype(np.float32, copy=False),
        left.surface_labels.take(left.surface_indices),
        {
            name: _compute_object_truth(scene_object, label, stamp, np.linalg.inv(pose))
            for label, (name, scene_object) in enumerate(scene.objects.items(), start=1)
        },
    )


def render_sequence(
    scene: Scene,
    duration: float,
    rate: float = 15.0,
    rig: SimulatedRig = _DEFAULT_RIG,
    start_stamp: float = 0.0,
) -> Iterator[SimulatedFrame]:
    """Yield the frames of `duration` seconds at `rate` Hz. Each is rendered on demand."""
    for index in range(round(duration * rate)):
        yield render_frame(scene, start_stamp + index / rate, rig)


def _render_view(scene: Scene, stamp: float, pose: Pose, rig: SimulatedRig, side: Side) -> _View:
    table = _get_surface_table(scene)
    surfaces = table.project_surfaces(stamp, pose, rig.get_camera_matrix(side), rig.shape)
    surface_indices, inverse_depth = np.zeros(rig.shape, np.int32), np.zeros(rig.shape, np.float32)
    find_nearest_surfaces(surfaces, surface_indices, inverse_depth)
    radiance = np.empty((*rig.shape, 3), np.float32)
    shade_pixels(surfaces, table.texels, surface_indices, radiance)
    image = rig.expose_image(radiance, side, stamp, scene.seed)
    return _View(image, inverse_depth, surface_indices, surfaces["label"])


def _compute_object_truth(
    scene_object: SceneObject, label: int, stamp: float, world_to_camera: Pose
) -> ObjectTruth:
    local_center, dimensions = scene_object.bounds
    previous_pose, pose, next_pose = (
        evaluate_trajectory(scene_object.trajectory, stamp + step * _VELOCITY_TIME_STEP)
        for step in (-1, 0, 1)
    )
    center = np.append(local_center, 1)
    return ObjectTruth(
        label,
        center=(world_to_camera @ pose @ center)[:3],
        size=compute_bounds(scene_object.parts, world_to_camera @ pose)[1],
        dimensions=dimensions,
        position=(pose @ center)[:3],
        velocity=((next_pose - previous_pose) @ center)[:3] / (2 * _VELOCITY_TIME_STEP),
    )

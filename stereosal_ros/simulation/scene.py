"""The description of a world: objects, background, light and the camera's trajectory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.simulation.poses import Trajectory, create_camera_pose, create_pose
from stereosal_ros.simulation.shapes import Part, compute_bounds


@dataclass(frozen=True, eq=False)
class SceneObject:
    """A rigid group of parts with one instance label."""

    parts: Sequence[Part]
    #: From the object's frame to the world frame.
    trajectory: Trajectory = field(default_factory=create_pose)

    @cached_property
    def bounds(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The center and size of the bounding box in the object's frame."""
        return compute_bounds(self.parts, np.eye(4))


@dataclass(frozen=True, eq=False)
class Scene:
    """An immutable world. Derive variants with `dataclasses.replace`."""

    #: By name. Their labels count from 1 in this order.
    objects: Mapping[str, SceneObject] = field(default_factory=dict)
    #: Static parts with label 0, such as walls and tables.
    background: Sequence[Part] = ()
    #: From the left camera's optical frame to the world frame.
    camera_trajectory: Trajectory = field(default_factory=create_camera_pose)
    #: The color at infinity.
    sky_color: ArrayLike = (170, 195, 225)
    #: Toward the light source, in the world frame. It casts no shadows.
    light_direction: ArrayLike = (-0.7, 0.35, 0.6)
    #: The brightness of a surface that faces away from the light, relative to one that faces it.
    ambient_fraction: float = 0.6
    #: Selects the sensor noise.
    seed: int = 0

"""The geometric primitives: boxes, rectangles and spheres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.errors import SettingsError
from stereosal_ros.simulation.materials import Material
from stereosal_ros.simulation.poses import Pose, create_pose

#: The axes of a box along a face's first tangent, second tangent and normal. The second is up on side faces.
_FACE_AXES = ((1, 2, 0), (0, 2, 1), (1, 0, 2))


@dataclass(frozen=True, eq=False)
class Part:
    """A box or an ellipsoid. `pose` is relative to its object, or to the world for the background."""

    pose: Pose
    #: The extents along the part's x, y and z axes, in meters.
    size: NDArray[np.float64]
    material: Material
    is_sphere: bool = False

    def __post_init__(self) -> None:
        min_positive_count = 3 if self.is_sphere else 2
        is_valid = np.isfinite(self.size).all() and self.size.min() >= 0
        if not is_valid or np.count_nonzero(self.size) < min_positive_count:
            raise SettingsError(f"a part's size must be finite and positive, not {self.size.tolist()}")

    def iter_surface_transforms(self) -> Iterator[Pose]:
        """Yield the affine transform of each surface to the part's parent frame.

        A sphere has one surface, the unit sphere. A face is the square |x|, |y| <= 1 in the plane z = 0, and
        +z is its unit outward normal.
        """
        if self.is_sphere:
            yield self.pose * np.append(self.size / 2, 1)
            return
        for first_axis, second_axis, normal_axis in _FACE_AXES:
            for sign in (-1, 1) if self.size[first_axis] and self.size[second_axis] else ():
                face = np.diag([0.0, 0.0, 0.0, 1.0])
                face[first_axis, 0] = self.size[first_axis] / 2
                face[second_axis, 1] = self.size[second_axis] / 2
                face[normal_axis, 2:] = sign, sign * self.size[normal_axis] / 2
                yield self.pose @ face


def create_box(
    center: ArrayLike, size: ArrayLike, material: Material, yaw: float = 0, pitch: float = 0, roll: float = 0
) -> Part:
    """Return a box whose `size` is one side length, or the extents along its x, y and z axes."""
    return Part(create_pose(center, yaw, pitch, roll), np.full(3, size, np.float64), material)


def create_rectangle(
    center: ArrayLike, width: float, height: float, material: Material, yaw: float = 0, pitch: float = 0
) -> Part:
    """Return a two-sided rectangle. With zero angles it is upright, and its normal is the x axis."""
    return create_box(center, (0, width, height), material, yaw, pitch)


def create_sphere(center: ArrayLike, diameter: ArrayLike, material: Material) -> Part:
    """Return a sphere, or an ellipsoid if `diameter` has three values."""
    return Part(create_pose(center), np.full(3, diameter, np.float64), material, is_sphere=True)


def compute_bounds(parts: Sequence[Part], transform: Pose) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the center and size of the axis-aligned bounding box of `parts` after `transform`."""
    corners = []
    for part in parts:
        pose = transform @ part.pose
        half_size = np.linalg.norm(pose[:3, :3] * part.size / 2, ord=2 if part.is_sphere else 1, axis=1)
        corners += [pose[:3, 3] - half_size, pose[:3, 3] + half_size]
    lower, upper = np.min(corners, axis=0), np.max(corners, axis=0)
    return (lower + upper) / 2, upper - lower

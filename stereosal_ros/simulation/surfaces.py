"""Converts a scene to the surface records that the ray caster reads, and projects them into a camera."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.simulation.materials import Material, Tile
from stereosal_ros.simulation.poses import Pose, evaluate_trajectory
from stereosal_ros.simulation.ray_caster import SURFACE_DTYPE
from stereosal_ros.simulation.scene import Scene

#: The homogeneous corners of the cube that contains the unit sphere, as columns.
_CUBE_CORNERS = np.array([(*corner, 1.0) for corner in product((-1, 1), repeat=3)]).T
_EPSILON = 1e-9


class SurfaceTable:
    """The part of a scene's surfaces that depends on neither time nor camera.

    Attributes:
        texels: (N, 3) uint8: the mipmaps of all the scene's tiles.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        part_groups = [scene.background, *(scene_object.parts for scene_object in scene.objects.values())]
        entries = [
            (label, part, transform)
            for label, parts in enumerate(part_groups)
            for part in parts
            for transform in part.iter_surface_transforms()
        ]
        self._transforms = np.array([transform for _, _, transform in entries]).reshape(-1, 4, 4)
        self._records = np.zeros(len(entries), SURFACE_DTYPE)
        tile_starts: dict[Tile, int] = {}
        for record, (label, part, transform) in zip(self._records, entries, strict=True):
            material = part.material
            record["label"], record["is_sphere"] = label, part.is_sphere
            record["color"], record["color_range"] = material.color, material.color_range
            record["ambient"] = 1 if material.is_emissive else scene.ambient_fraction
            if tile := material.tile:
                if tile not in tile_starts:
                    tile_starts[tile] = sum(len(other.texels) for other in tile_starts)
                record["tile_start"], record["tile_side"] = tile_starts[tile], tile.side
                record["texture_map"] = tile.side * _compute_texture_map(material, transform)
        self.texels = np.ascontiguousarray(
            np.concatenate([np.empty((0, 3), np.uint8), *(tile.texels for tile in tile_starts)])
        )

    def project_surfaces(
        self, stamp: float, camera_pose: Pose, camera_matrix: NDArray[np.float64], shape: Shape
    ) -> NDArray[Any]:
        """Return the `SURFACE_DTYPE` records of the sky, at index 0, and of the surfaces in view."""
        scene, records = self._scene, self._records.copy()
        object_poses = [evaluate_trajectory(each.trajectory, stamp) for each in scene.objects.values()]
        to_world = np.array([np.eye(4), *object_poses])[records["label"]] @ self._transforms
        _set_lighting(records, to_world, scene)

        to_camera = np.linalg.inv(camera_pose) @ to_world
        from_camera = np.linalg.inv(to_camera)
        origin = records["origin"] = from_camera[:, :3, 3]
        records["projection"] = from_camera[:, :3, :3] @ np.linalg.inv(camera_matrix)
        is_in_view = _set_pixel_ranges(records, camera_matrix @ to_camera[:, :3], shape)
        is_front_facing = (
            np.where(records["is_sphere"], np.linalg.norm(origin, axis=1) - 1, origin[:, 2]) > _EPSILON
        )
        records = records[is_in_view & is_front_facing]
        _intersect_face_planes(records)

        surfaces = np.zeros(1 + len(records), SURFACE_DTYPE)
        surfaces["color"][0], surfaces["ambient"][0] = scene.sky_color, 1
        surfaces[1:] = records
        return surfaces


def _compute_texture_map(material: Material, transform: Pose) -> NDArray[np.float64]:
    """Return the 2×3 affine map from a surface's x and y to tile coordinates, in periods."""
    cosine, sine = np.cos(material.tile_angle), np.sin(material.tile_angle)
    half_size = np.linalg.norm(transform[:3, :2], axis=0)
    linear = np.array([[cosine, -sine], [sine, cosine]]) * half_size / material.tile_size
    return np.column_stack([linear, material.tile_offset])


def _set_lighting(records: NDArray[Any], to_world: NDArray[np.float64], scene: Scene) -> None:
    axes = to_world[:, :3, :3] / np.linalg.norm(to_world[:, :3, :3], axis=1, keepdims=True)
    direction = np.divide(scene.light_direction, np.linalg.norm(np.asarray(scene.light_direction)))
    records["light"] = (1 - records["ambient"][:, None]) * (direction @ axes)
    records["ambient"] += np.where(records["is_sphere"], 0, np.maximum(records["light"][:, 2], 0))


def _set_pixel_ranges(
    records: NDArray[Any], to_image: NDArray[np.float64], shape: Shape
) -> NDArray[np.bool_]:
    """Bound each surface by its projected corners, and return the mask of those that intersect the image."""
    to_image[~records["is_sphere"], :, 2] = 0
    corners = to_image @ _CUBE_CORNERS
    is_in_front = corners[:, 2] > _EPSILON
    is_in_view = is_in_front.any(axis=1)
    for axis, (name, length) in enumerate([("column_range", shape[1]), ("row_range", shape[0])]):
        positions = corners[:, axis] / np.maximum(corners[:, 2], _EPSILON)
        bounds = np.column_stack([np.floor(positions.min(axis=1)), np.floor(positions.max(axis=1)) + 2])
        # The projection of a surface that crosses the camera's plane is unbounded.
        bounds[~is_in_front.all(axis=1)] = 0, length
        records[name] = np.clip(bounds, 0, length)
        is_in_view &= records[name][:, 0] < records[name][:, 1]
    return is_in_view


def _intersect_face_planes(records: NDArray[Any]) -> None:
    """Convert each face's rays to the homographies from a pixel to the plane z = 0 and to the texture."""
    is_face = ~records["is_sphere"]
    origin, homography = records["origin"][is_face, :, None], records["projection"][is_face]
    homography[:, 2] /= -origin[:, 2]
    homography[:, :2] += origin[:, :2] * homography[:, 2:]
    records["projection"][is_face] = homography
    records["texture_map"][is_face] = records["texture_map"][is_face] @ homography

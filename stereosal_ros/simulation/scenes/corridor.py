"""A robot that drives along a corridor with posters and bins, where a person may cross."""

import math

import numpy as np

from stereosal_ros.simulation.poses import create_camera_pose, create_linear_trajectory, create_pose
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.scenes.components import (
    WALL_OFFSET,
    create_bin,
    create_person,
    create_poster,
    create_room,
)

_HALF_WIDTH, _CAMERA_HEIGHT = 1.6, 1.0
_POSTER_SPACING, _BIN_SPACING = 2.0, 3.0
#: The minimum distance along x between a bin's center and the person's path.
_PATH_CLEARANCE = 0.7


def create_corridor_scene(
    seed: int = 0,
    speed: float = 0.5,
    *,
    has_person: bool = False,
    has_dark_clothes: bool = False,
    person_speed: float = 1.2,
    person_distance: float = 3.5,
    crossing_stamp: float = 1.0,
    length: float = 25.0,
) -> Scene:
    """Return a corridor, 3.2 m wide, with the objects "poster_N", "bin_N" and optionally "person".

    Args:
        seed: Selects the objects and the side from which the person comes.
        speed: The camera's speed along +x in m/s. It is at x = 0 at stamp 0.
        has_person: Whether a person crosses. The person enters and leaves through the walls.
        has_dark_clothes: Whether the person's clothes are nearly black.
        person_speed: In m/s.
        person_distance: How far ahead of the camera the person is at `crossing_stamp`, in meters.
        crossing_stamp: When the person is on the center line.
        length: The x of the end wall, in meters.
    """
    rng = np.random.default_rng(seed)
    background = create_room(rng, (-3, length), (-_HALF_WIDTH, _HALF_WIDTH))
    person_x = speed * crossing_stamp + person_distance
    objects = {}
    for index, x in enumerate(np.arange(2.5, length - 1, _POSTER_SPACING)):
        y = rng.choice([-1, 1]) * (_HALF_WIDTH - WALL_OFFSET)
        center = x + rng.uniform(-0.5, 0.5), y, rng.uniform(1.2, 1.6)
        objects[f"poster_{index}"] = SceneObject([create_poster(rng, center, yaw=math.pi / 2)])
    for index, x in enumerate(np.arange(3.0, length - 1.5, _BIN_SPACING)):
        bin_x = x + rng.uniform(-0.8, 0.8)
        part = create_bin(rng, bin_x, rng.choice([-1, 1]) * (_HALF_WIDTH - rng.uniform(0.3, 0.5)))
        if not has_person or abs(bin_x - person_x) >= _PATH_CLEARANCE:
            objects[f"bin_{index}"] = SceneObject([part])
    if has_person:
        direction = rng.choice([-1, 1])
        velocity_y = direction * person_speed
        initial_pose = create_pose((person_x, -velocity_y * crossing_stamp, 0), yaw=direction * math.pi / 2)
        trajectory = create_linear_trajectory(initial_pose, (0, velocity_y, 0))
        objects["person"] = SceneObject(create_person(rng, has_dark_clothes), trajectory)
    camera_trajectory = create_linear_trajectory(create_camera_pose((0, 0, _CAMERA_HEIGHT)), (speed, 0, 0))
    return Scene(objects, background, camera_trajectory, seed=seed)

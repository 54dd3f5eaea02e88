"""A room with a table, a poster and a person, and the path of a robot through it."""

import math

import numpy as np

from stereosal_ros.simulation.poses import Pose, create_linear_trajectory, create_pose
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.scenes.components import (
    TABLE_HEIGHT,
    WALL_OFFSET,
    create_person,
    create_poster,
    create_room,
    create_table,
    sample_noise_material,
)
from stereosal_ros.simulation.shapes import create_box, create_sphere

#: The robot drives along +x at this speed in m/s, for this many seconds.
DRIVE_SPEED, DRIVE_DURATION = 0.5, 4.0
TABLE_POSITION = (2.45, 1.15, TABLE_HEIGHT)
POSTER_POSITION = (4.2, -2.6 + WALL_OFFSET, 1.4)

_HALF_WIDTH, _PERSON_X, _PERSON_SPEED = 2.6, 5.4, 1.0
#: By name: color, size in meters, and position on the table along x and y.
_TABLE_ITEMS = {
    "red box": ((205, 45, 40), (0.1, 0.1, 0.17), (-0.5, -0.12)),
    "yellow ball": ((235, 200, 40), (0.14, 0.14, 0.14), (-0.15, 0.05)),
    "blue box": ((45, 80, 205), (0.13, 0.09, 0.2), (0.2, -0.1)),
    "green ball": ((50, 175, 70), (0.15, 0.15, 0.15), (0.58, -0.2)),
}
TABLE_ITEM_NAMES = tuple(_TABLE_ITEMS)


def compute_base_pose(stamp: float) -> Pose:
    """Return the transform from the robot's base to the world."""
    return create_pose((DRIVE_SPEED * min(max(stamp, 0), DRIVE_DURATION), 0, 0))


def create_robot_tour_scene(seed: int = 0, crossing_stamp: float = 16.0) -> Scene:
    """Return the room. "person" crosses the robot's heading from right to left at `crossing_stamp`."""
    rng = np.random.default_rng(seed)
    table_pose, objects = create_pose(TABLE_POSITION), {}
    for name, (color, size, (x, y)) in _TABLE_ITEMS.items():
        create_part = create_sphere if name.endswith("ball") else create_box
        part = create_part((0, 0, size[2] / 2), size, sample_noise_material(rng, color, texel_size=0.002))
        objects[name] = SceneObject([part], table_pose @ create_pose((x, y, 0), yaw=rng.uniform(-0.6, 0.6)))
    table = create_table(rng, sample_noise_material(rng, (165, 140, 110), 0.12, 0.002), length=1.6, width=0.8)
    objects["table"] = SceneObject(table, create_pose((*TABLE_POSITION[:2], 0)))
    objects["poster"] = SceneObject(
        [create_poster(rng, (0, 0, 0), -math.pi / 2)], create_pose(POSTER_POSITION)
    )
    start = create_pose((_PERSON_X, -_PERSON_SPEED * crossing_stamp, 0), yaw=math.pi / 2)
    objects["person"] = SceneObject(
        create_person(rng), create_linear_trajectory(start, (0, _PERSON_SPEED, 0))
    )
    return Scene(
        objects, create_room(rng, (-1, 7), (-_HALF_WIDTH, _HALF_WIDTH)), compute_base_pose, seed=seed
    )

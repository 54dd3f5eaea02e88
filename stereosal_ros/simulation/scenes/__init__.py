"""Seeded scenes for the tests and benchmarks. Each seed gives other positions, colors and textures."""

from stereosal_ros.simulation.scenes.corridor import create_corridor_scene
from stereosal_ros.simulation.scenes.rooms import (
    create_empty_room_scene,
    create_person_scene,
    create_sign_scene,
)
from stereosal_ros.simulation.scenes.tabletop import create_head_pan_scene, create_tabletop_scene
from stereosal_ros.simulation.scenes.wall import create_wall_scene

__all__ = [
    "create_corridor_scene",
    "create_empty_room_scene",
    "create_head_pan_scene",
    "create_person_scene",
    "create_sign_scene",
    "create_tabletop_scene",
    "create_wall_scene",
]

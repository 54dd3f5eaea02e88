"""Rooms seen by a fixed camera: empty, with a sign, or with a person and a light source."""

import math
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.simulation.materials import create_emissive_material, create_plain_material
from stereosal_ros.simulation.poses import create_camera_pose, create_pose
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.scenes.components import WALL_OFFSET, create_person, create_room
from stereosal_ros.simulation.shapes import Part, create_rectangle, create_sphere

LightSource = Literal["lamp", "window"]

_BACK_WALL_X = 5.0


def create_empty_room_scene(seed: int = 0) -> Scene:
    """Return a room without objects. The camera is 0.9 to 1.3 m high and 5 m from the back wall."""
    rng = np.random.default_rng(seed)
    background = create_room(rng, (-2, _BACK_WALL_X), (-rng.uniform(2.4, 3.2), rng.uniform(2.4, 3.2)))
    height, pan, tilt = rng.uniform((0.9, -0.1, -0.03), (1.3, 0.1, 0.05))
    return Scene({}, background, create_camera_pose((0, 0, height), pan, tilt), seed=seed)


def create_sign_scene(seed: int = 0) -> Scene:
    """Return the empty room with a flat red "sign", 0.35 to 0.55 m wide, on its back wall."""
    width, y, z = np.random.default_rng([seed, 1]).uniform((0.35, -1.4, 1.0), (0.55, 1.4, 1.9))
    parts = [
        create_rectangle((-WALL_OFFSET, 0, 0), width, width, create_plain_material((225, 25, 30))),
        create_rectangle((-2 * WALL_OFFSET, 0, 0), 0.7 * width, 0.16 * width, create_plain_material(240)),
    ]
    sign = SceneObject(parts, create_pose((_BACK_WALL_X, y, z)))
    return replace(create_empty_room_scene(seed), objects={"sign": sign})


def create_person_scene(
    seed: int = 0, light_source: LightSource = "lamp", *, distance: float = 3.0, has_dark_clothes: bool = True
) -> Scene:
    """Return the empty room with a standing "person" at x = `distance`, and a saturated "lamp" or "window".

    The lamp is a globe that is 0.4 m from the back wall. The window is flat on that wall.

    Raises:
        SettingsError: `light_source` is unknown.
    """
    if light_source not in get_args(LightSource):
        raise create_unknown_name_error("light source", light_source, get_args(LightSource))
    rng = np.random.default_rng([seed, 2])
    side = rng.choice([-1, 1])
    person_pose = create_pose(
        (distance, side * distance * rng.uniform(0, 0.3), 0), math.pi + rng.uniform(-0.6, 0.6)
    )
    person = SceneObject(create_person(rng, has_dark_clothes), person_pose)
    light_y = -side * rng.uniform(0.8, 1.6)
    if light_source == "lamp":
        center = _BACK_WALL_X - 0.4, light_y, rng.uniform(1.6, 2.3)
        parts = [create_sphere(center, rng.uniform(0.3, 0.45), create_emissive_material())]
    else:
        parts = _create_window(light_y, *rng.uniform((1.0, 1.0), (1.5, 1.4)))
    return replace(
        create_empty_room_scene(seed), objects={"person": person, light_source: SceneObject(parts)}
    )


def _create_window(y: float, width: float, height: float) -> list[Part]:
    pane_center, frame_center = ((_BACK_WALL_X - layer * WALL_OFFSET, y, 1.6) for layer in (1, 2))
    frame_material = create_plain_material(120)
    return [
        create_rectangle(pane_center, width, height, create_emissive_material((620, 660, 700))),
        create_rectangle(frame_center, 0.04, height, frame_material),
        create_rectangle(frame_center, width, 0.04, frame_material),
    ]

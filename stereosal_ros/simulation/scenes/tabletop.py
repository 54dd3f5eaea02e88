"""Five objects on a table, seen from 1 m by a fixed or a panning head."""

import math
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.simulation.materials import create_plain_material, create_poster_material
from stereosal_ros.simulation.poses import Pose, create_camera_pose, create_pose, evaluate_trajectory
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.scenes.components import (
    TABLE_HEIGHT,
    WALL_OFFSET,
    create_poster,
    create_room,
    create_table,
    sample_color,
    sample_noise_material,
)
from stereosal_ros.simulation.shapes import create_box, create_sphere

TabletopStyle = Literal["textured", "cluttered", "plain"]

_OBJECT_COUNT, _OBJECT_SPACING = 5, 0.18
_MIN_OBJECT_SIZE, _MAX_OBJECT_WIDTH, _MAX_OBJECT_HEIGHT = 0.06, 0.12, 0.22
_BACK_WALL_X = 0.9


def create_tabletop_scene(seed: int = 0, style: TabletopStyle = "textured") -> Scene:
    """Return boxes and spheres of 6 to 22 cm, named "object_0" to "object_4" from left to right.

    Args:
        seed: Selects the objects and the camera's tilt. The geometry is the same in each style.
        style: "textured" objects on a textured table; the same on a printed cloth in front of posters
            ("cluttered"); or "plain" objects on the textured table.

    Raises:
        SettingsError: `style` is unknown.
    """
    if style not in get_args(TabletopStyle):
        raise create_unknown_name_error("tabletop style", style, get_args(TabletopStyle))
    rng = np.random.default_rng(seed)
    tilt = math.radians(rng.uniform(20, 35))
    camera_position = -math.cos(tilt), 0, TABLE_HEIGHT + 0.05 + math.sin(tilt)
    # Stratified sampling, so that each scene has both small and large objects.
    height_fractions = (rng.permutation(_OBJECT_COUNT) + rng.random(_OBJECT_COUNT)) / _OBJECT_COUNT
    objects = {}
    for index, height in enumerate(
        np.interp(height_fractions, (0, 1), (_MIN_OBJECT_SIZE, _MAX_OBJECT_HEIGHT))
    ):
        color = sample_color(rng)
        noise_material = sample_noise_material(rng, color, texel_size=0.002)
        material = create_plain_material(color) if style == "plain" else noise_material
        if height <= _MAX_OBJECT_WIDTH and rng.random() < 0.6:
            part = create_sphere((0, 0, height / 2), height, material)
        else:
            length, width = rng.uniform(_MIN_OBJECT_SIZE, _MAX_OBJECT_WIDTH, 2)
            part = create_box((0, 0, height / 2), (length, width, height), material)
        x, y = (
            rng.uniform(-0.08, 0.14),
            (_OBJECT_COUNT // 2 - index) * _OBJECT_SPACING + rng.uniform(-0.01, 0.01),
        )
        pose = create_pose((x, y, TABLE_HEIGHT), yaw=rng.uniform(-0.7, 0.7))
        objects[f"object_{index}"] = SceneObject([part], pose)

    background = create_room(rng, (-3, _BACK_WALL_X), (-2.5, 2.5))
    top_material = sample_noise_material(rng, rng.uniform(0.8, 1.15) * np.array([165, 140, 110]), 0.12, 0.002)
    if style == "cluttered":
        top_material = create_poster_material(int(rng.integers(2**31)), tile_size=0.6, patch_count=120)
        background += [create_poster(rng, (_BACK_WALL_X - WALL_OFFSET, y, 0.85)) for y in (-0.8, 0, 0.8)]
    background += create_table(rng, top_material)
    return Scene(objects, background, create_camera_pose(camera_position, tilt=tilt), seed=seed)


def create_head_pan_scene(
    seed: int = 0,
    *,
    pan_angle: float = math.radians(64),
    pan_speed: float = math.radians(120),
    start_stamp: float = 1.0,
    hold_duration: float = 2.0,
    style: TabletopStyle = "textured",
) -> Scene:
    """Return the tabletop scene with a head that pans away from the table and back.

    The head leaves at `start_stamp` with `pan_speed` in rad/s, stays at `pan_angle` (positive is left) for
    `hold_duration` seconds, and is back at `start_stamp + hold_duration + 2 * abs(pan_angle) / pan_speed`.
    """
    scene = create_tabletop_scene(seed, style)
    initial_pose, pan_duration = evaluate_trajectory(scene.camera_trajectory, 0), abs(pan_angle) / pan_speed
    key_stamps = np.cumsum([start_stamp, pan_duration, hold_duration, pan_duration])

    def compute_camera_pose(stamp: float) -> Pose:
        pose = (
            create_pose(yaw=float(np.interp(stamp, key_stamps, [0, pan_angle, pan_angle, 0]))) @ initial_pose
        )
        pose[:3, 3] = initial_pose[:3, 3]
        return pose

    return replace(scene, camera_trajectory=compute_camera_pose)

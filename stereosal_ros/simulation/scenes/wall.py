"""One object of a given size in pixels in front of a distant wall: the test scene for ranges."""

import math
from typing import Literal, get_args

import numpy as np

from stereosal_ros.common.settings import create_unknown_name_error
from stereosal_ros.simulation.materials import (
    create_chessboard_material,
    create_plain_material,
    create_stripe_material,
)
from stereosal_ros.simulation.poses import create_camera_pose
from stereosal_ros.simulation.rig import DEFAULT_CALIBRATION
from stereosal_ros.simulation.scene import Scene, SceneObject
from stereosal_ros.simulation.scenes.components import sample_color, sample_noise_material
from stereosal_ros.simulation.shapes import create_box, create_rectangle, create_sphere

ObjectKind = Literal["square", "box", "sphere", "pole", "bar", "stripes", "chessboard"]


def create_wall_scene(
    seed: int = 0,
    kind: ObjectKind = "square",
    width_pixels: float = 40,
    *,
    distance: float = 2.0,
    wall_distance: float = 8.0,
    is_textured: bool = True,
    length_pixels: float = 2000,
    period_pixels: float = 16,
    pan_speed: float = 0.0,
    focal_length: float = DEFAULT_CALIBRATION.fx,
) -> Scene:
    """Return a textured wall behind one colored object, named "object", near the center of the view.

    Args:
        seed: Selects the position, colors and textures.
        kind: A square, stripes and a chessboard are flat. A pole is vertical, and a bar is horizontal.
        width_pixels: The object's side, diameter or thickness in the image.
        distance: The depth of the object's nearest point, in meters.
        wall_distance: In meters. Infinity gives a plain sky.
        is_textured: Whether the object has a noise texture. Ignored for stripes and a chessboard.
        length_pixels: The length of a pole or bar. By default both ends are out of view.
        period_pixels: The period of stripes or a chessboard.
        pan_speed: The camera's rotation to the left, in rad/s. It faces the wall at stamp 0.
        focal_length: That of the rig, in pixels.

    Raises:
        SettingsError: `kind` is unknown.
    """
    if kind not in get_args(ObjectKind):
        raise create_unknown_name_error("object kind", kind, get_args(ObjectKind))
    rng, pixel_size = np.random.default_rng(seed), distance / focal_length
    y, z = distance * rng.uniform((-0.25, -0.2), (0.15, 0.2))
    width, length, period = pixel_size * np.array([width_pixels, length_pixels, period_pixels])
    color = sample_color(rng, (0.7, 1), (190, 250))
    noise_material = sample_noise_material(rng, color, texel_size=pixel_size)
    material = {
        "stripes": create_stripe_material(period),
        "chessboard": create_chessboard_material(period),
    }.get(kind, noise_material if is_textured else create_plain_material(color))
    center = distance + width / 2, y, z
    box_sizes = {"box": (width, width, width), "pole": (width, width, length), "bar": (width, length, width)}
    if kind in box_sizes:
        part = create_box(center, box_sizes[kind], material)
    elif kind == "sphere":
        part = create_sphere(center, width, material)
    else:
        part = create_rectangle((distance, y, z), width, width, material)
    background = []
    if math.isfinite(wall_distance):
        wall_color, wall_size = sample_color(rng, (0, 0.1), (100, 140)), 100 * wall_distance
        wall_material = sample_noise_material(rng, wall_color, 0.15, wall_distance / focal_length)
        background.append(create_rectangle((wall_distance, 0, 0), wall_size, wall_size, wall_material))
    return Scene(
        {"object": SceneObject([part])},
        background,
        lambda stamp: create_camera_pose(pan=pan_speed * stamp),
        seed=seed,
    )

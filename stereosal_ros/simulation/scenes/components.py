"""Random rooms, furniture and people from which scenes are assembled. The floor is at z = 0."""

import colorsys
from itertools import product

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.simulation.materials import (
    Material,
    create_noise_material,
    create_plain_material,
    create_poster_material,
)
from stereosal_ros.simulation.shapes import Part, create_box, create_rectangle, create_sphere

TABLE_HEIGHT = 0.75
#: The distance between a wall and a flat item on it, in meters.
WALL_OFFSET = 0.004


def sample_color(
    rng: Generator, saturation: tuple[float, float] = (0.5, 0.9), value: tuple[float, float] = (130, 230)
) -> NDArray[np.float64]:
    """Return an RGB color of any hue, with `saturation` (0 to 1) and `value` (0 to 255) in these ranges."""
    return np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value)))


def sample_noise_material(
    rng: Generator, color: ArrayLike, contrast: float = 0.2, texel_size: float = 0.003
) -> Material:
    """Return a noise material with a random pattern."""
    return create_noise_material(color, int(rng.integers(2**31)), contrast, texel_size)


def create_room(
    rng: Generator, x_range: tuple[float, float], y_range: tuple[float, float], height: float = 2.7
) -> list[Part]:
    """Return the floor, the ceiling and four pale walls, all with a faint texture."""
    lower, upper = np.transpose([x_range, y_range, (0, height)])
    wall_color, floor_color = (
        sample_color(rng, (0, 0.15), (160, 200)),
        sample_color(rng, (0.05, 0.25), (100, 140)),
    )
    parts = []
    for axis, bound in product(range(3), (lower, upper)):
        center, size = (lower + upper) / 2, upper - lower
        center[axis], size[axis] = bound[axis], 0
        color, contrast = (floor_color, 0.18) if axis == 2 and bound is lower else (wall_color, 0.08)
        parts.append(create_box(center, size, sample_noise_material(rng, color, contrast, 0.008)))
    return parts


def create_table(
    rng: Generator, top_material: Material, length: float = 0.9, width: float = 1.5
) -> list[Part]:
    """Return a table around the z axis, with its `length` along x and its surface at `TABLE_HEIGHT`."""
    thickness, leg_material = 0.04, sample_noise_material(rng, (90, 70, 50))
    leg_height = TABLE_HEIGHT - thickness
    legs = [
        create_box((x, y, leg_height / 2), (0.05, 0.05, leg_height), leg_material)
        for x, y in product((0.06 - length / 2, length / 2 - 0.06), (0.06 - width / 2, width / 2 - 0.06))
    ]
    return [create_box((0, 0, TABLE_HEIGHT - thickness / 2), (length, width, thickness), top_material), *legs]


def create_poster(rng: Generator, center: ArrayLike, yaw: float = 0) -> Part:
    """Return an upright poster, 0.45 to 0.65 m wide and 0.6 to 0.85 m high."""
    width, height = rng.uniform((0.45, 0.6), (0.65, 0.85))
    return create_rectangle(
        center, width, height, create_poster_material(int(rng.integers(2**31)), height), yaw
    )


def create_bin(rng: Generator, x: float, y: float) -> Part:
    """Return a box on the floor, 0.3 to 0.4 m wide and 0.5 to 0.8 m high."""
    width, height = rng.uniform((0.3, 0.5), (0.4, 0.8))
    material = sample_noise_material(rng, sample_color(rng, value=(90, 200)), 0.15, 0.005)
    return create_box((x, y, height / 2), (width, width, height), material, yaw=rng.uniform(-0.3, 0.3))


def create_person(rng: Generator, has_dark_clothes: bool = False) -> list[Part]:
    """Return a rigid person, 1.6 to 1.85 m tall, who stands at the origin in mid-stride and faces +x."""
    scale = rng.uniform(1.6, 1.85) / 1.75
    shirt_color = sample_color(rng, (0, 0.4), (30, 55)) if has_dark_clothes else sample_color(rng)
    trousers_color = sample_color(rng, (0.1, 0.5), (25, 50) if has_dark_clothes else (60, 130))
    shirt, trousers = (
        sample_noise_material(rng, color, 0.18, 0.006) for color in (shirt_color, trousers_color)
    )
    skin = create_plain_material(rng.uniform(0.45, 1) * np.array([235, 185, 155]))
    hair = sample_noise_material(rng, rng.uniform(0.3, 1.2) * np.array([90, 65, 45]))

    def scale_lengths(*lengths: float) -> NDArray[np.float64]:
        return scale * np.array(lengths)

    parts = [
        create_sphere(scale_lengths(0.01, 0, 1.61), scale_lengths(0.19, 0.16, 0.24), skin),
        create_sphere(scale_lengths(-0.01, 0, 1.66), scale_lengths(0.19, 0.17, 0.18), hair),
        create_box(scale_lengths(0, 0, 1.49), scale_lengths(0.09, 0.09, 0.08), skin),
        create_box(scale_lengths(0, 0, 1.16), scale_lengths(0.24, 0.36, 0.62), shirt),
    ]
    for side in (-1, 1):
        leg_center, arm_center = (
            scale_lengths(side * 0.06, side * 0.09, 0.45),
            scale_lengths(-side * 0.04, side * 0.22, 1.14),
        )
        parts.append(create_box(leg_center, scale_lengths(0.16, 0.15, 0.88), trousers, pitch=-side * 0.15))
        parts.append(create_box(arm_center, scale_lengths(0.1, 0.09, 0.62), shirt, pitch=side * 0.15))
    return parts

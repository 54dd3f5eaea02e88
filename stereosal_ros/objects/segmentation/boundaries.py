"""The strength of the boundary between adjacent cells: a depth step or a concave crease.

Strengths are 2×h×w: between a cell and the next on its right, and the next below it. 1 separates objects,
and an edge at a hole has 0.
"""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, maximum, minimum, splat, store, where

MAX_STRENGTH = 2.0
#: A step of strength 1 is this many cell widths deep, plus the noise.
_STEP_CELLS = 3.0
#: Beyond this range in meters, objects are larger and have steps of their own. A step's least depth grows by
#: this much per meter, up to this limit.
_LARGE_OBJECT_RANGE, _STEP_DEPTH_GROWTH, _MAX_STEP_DEPTH = 1.3, 0.08, 0.16
#: The factor of that depth between parts above each other, such as a head and a chest.
_VERTICAL_STEP_FACTOR = 2.0
#: A crease of strength 1 turns by this angle in radians, plus this many standard deviations of noise.
_CREASE_ANGLE, _CREASE_SIGMAS = 0.5, 2.0
#: In meters. Nearer creases separate stacked objects; farther ones are those of people and furniture.
_MAX_CREASE_RANGE = 1.6
#: In cells: the length over which the slope on each side of a crease is measured.
_ARM_LENGTH = 2
#: The arms spread a crease over several cells, so that all but the strongest are multiplied by this.
_NON_MAXIMUM_GAIN = 0.5
#: The color step at which color supports a boundary fully.
_FULL_COLOR_STEP = 0.15


@kernel
def compute_boundaries(
    parallax: FloatArray, color_steps: FloatArray, noise_sigma: float, camera: Pinhole, color_gain: float
) -> FloatArray:
    """`camera` is in cells. The color step scales a strength by a factor within 1 ± `color_gain`."""
    (rows, columns), size = parallax.shape, parallax.size
    values, margin = parallax.ravel(), (_ARM_LENGTH + 1) * columns
    padded = np.full(size + 2 * margin, np.nan, np.float32)
    for start in range(0, size, LANES):
        cell = min(start, size - LANES)
        store(padded, (margin + cell,), load(values, (cell,)))
    strengths, creases = np.empty((2, rows, columns), np.float32), np.zeros(size + 2 * columns, np.float32)
    steps = np.empty(size, np.float32)
    for axis in range(2):
        stride, output, colors = columns if axis else 1, strengths[axis].ravel(), color_steps[axis].ravel()
        for start in range(0, size, LANES):
            cell = min(start, size - LANES)
            step, crease = _measure_discontinuities(
                padded, margin + cell, stride, _VERTICAL_STEP_FACTOR if axis else 1.0, noise_sigma, camera
            )
            store(steps, (cell,), step)
            store(creases, (columns + cell,), crease)
        for start in range(0, size, LANES):
            cell = min(start, size - LANES)
            before, after = (
                load(creases, (columns + cell - stride,)),
                load(creases, (columns + cell + stride,)),
            )
            crease = load(creases, (columns + cell,))
            crease = where(crease < maximum(before, after), crease * _NON_MAXIMUM_GAIN, crease)
            strength = maximum(crease, load(steps, (cell,)))
            color_support = minimum(load(colors, (cell,)) * (1 / _FULL_COLOR_STEP), 1)
            strength *= color_support * (2 * color_gain) + (1 - color_gain)
            store(output, (cell,), minimum(maximum(strength, 0), MAX_STRENGTH))
    return strengths


@kernel
def _measure_discontinuities(
    parallax: FloatArray, cell: int, stride: int, depth_factor: float, noise_sigma: float, camera: Pinhole
) -> tuple[Any, Any]:
    """Return the vectors of the step and the crease between `cell` and `cell` + `stride`."""
    first, second = load(parallax, (cell,)), load(parallax, (cell + stride,))
    mean = (first + second) * 0.5
    # The parallax step of a surface that is slanted by 45°.
    unit, inverse_z = mean * (1 / camera.fx), mean * (1 / camera.focal_baseline)
    relative_step_depth = minimum(
        (splat(1) - inverse_z * _LARGE_OBJECT_RANGE) * _STEP_DEPTH_GROWTH, inverse_z * _MAX_STEP_DEPTH
    )
    max_step = maximum(unit * _STEP_CELLS, relative_step_depth * mean * depth_factor) + noise_sigma
    step = absolute(second - first) / max_step
    entry = (first - load(parallax, (cell - _ARM_LENGTH * stride,))) * (1 / _ARM_LENGTH)
    departure = (load(parallax, (cell + (_ARM_LENGTH + 1) * stride,)) - second) * (1 / _ARM_LENGTH)
    # The turn is a difference of two atan(s), each approximated by π/2 · s / (1 + |s|).
    entry_norm, departure_norm = absolute(entry) + unit, absolute(departure) + unit
    crease = (departure * entry_norm - entry * departure_norm) * unit * (np.pi / 2)
    crease = crease / (entry_norm * departure_norm * (unit * _CREASE_ANGLE + _CREASE_SIGMAS * noise_sigma))
    # A step within an arm is no crease.
    is_crease = (maximum(entry * -1, departure) < max_step) & (inverse_z > 1 / _MAX_CREASE_RANGE)
    return step, where(is_crease & (crease > 0), crease, 0)

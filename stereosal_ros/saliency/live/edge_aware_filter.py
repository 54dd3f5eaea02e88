"""Edge-aware smoothing: the recursive domain transform filter of Gastal and Oliveira 2011."""

from typing import Any

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, load_scalar, splat, store, store_scalar

#: The response falls to 1/e over this many cells, or across this color difference, summed over three planes.
_DECAY_LENGTH, _COLOR_DECAY = 35.0, 0.055
#: exp(−a) is approximated by (1 + a/n)⁻ⁿ, where n is 2 to this power.
_SQUARING_COUNT = 4


@kernel
def apply_domain_transform(
    planes: FloatArray, rgb: int, values: int, weights: int, height: int, width: int
) -> None:
    """Smooth plane `values` in place, within the regions of uniform color of three planes from `rgb`.

    Plane `weights` is overwritten.
    """
    for y in range(height):
        for x in range(0, width, LANES):
            store(planes, (weights, y, x), _compute_feedback(planes, rgb, y, x, y, x + 1))
    for step in range(1, -2, -2):
        first = 1 if step > 0 else width - 2
        for x in range(first, first + step * (width - 1), step):
            for y in range(height):
                pixel = load_scalar(planes, (values, y, x))
                change = load_scalar(planes, (values, y, x - step)) - pixel
                feedback = load_scalar(planes, (weights, y, min(x, x - step)))
                store_scalar(planes, (values, y, x), pixel + feedback * change)
    for y in range(1, height):
        for x in range(0, width, LANES):
            weight, value = _compute_feedback(planes, rgb, y - 1, x, y, x), load(planes, (values, y, x))
            store(planes, (weights, y - 1, x), weight)
            store(planes, (values, y, x), value + weight * (load(planes, (values, y - 1, x)) - value))
    for y in range(height - 2, -1, -1):
        for x in range(0, width, LANES):
            weight, value = load(planes, (weights, y, x)), load(planes, (values, y, x))
            store(planes, (values, y, x), value + weight * (load(planes, (values, y + 1, x)) - value))


@kernel
def _compute_feedback(planes: FloatArray, rgb: int, y: int, x: int, next_y: int, next_x: int) -> Any:
    """Return the recursion's coefficient between two vectors of adjacent pixels."""
    difference = splat(0)
    for plane in range(rgb, rgb + 3):
        difference += absolute(load(planes, (plane, next_y, next_x)) - load(planes, (plane, y, x)))
    weight = 1 / (1 + (difference * (1 / _COLOR_DECAY) + 1 / _DECAY_LENGTH) * (1 / (1 << _SQUARING_COUNT)))
    for _ in range(_SQUARING_COUNT):
        weight *= weight
    return weight

"""Border ownership from depth: an object is nearer than what lies to its left, to its right and above it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.objects.segmentation.grid import Labels, measure_color_distance, unravel_cell
from stereosal_ros.objects.segmentation.outlines import OUTLINE_NORMALS, find_outline_cells

#: A region owns a border fully if it is nearer by this many standard deviations of noise plus this fraction.
_STEP_SIGMAS, _STEP_FRACTION = 3.0, 0.02
#: In cells: the distance at which the two sides of a border are compared, since matching blurs depth edges.
_PROBE_DISTANCE = 2
#: A border with no depth behind it, as against the sky, has this ownership at this color distance or more.
_UNKNOWN_OWNERSHIP, _FULL_CONTRAST = 0.8, 0.15
#: With less ownership against another region, the border is hidden by it or touches it.
_MIN_OWNERSHIP = 0.3
#: The weight of a hidden border, or of one at the image's edge. It counts as not owned.
_HIDDEN_BORDER_WEIGHT = 0.3
#: A narrower region, in cells, may be a false match beside an occlusion, and needs this color contrast.
_MIN_INVISIBLE_WIDTH, _VISIBLE_CONTRAST = 7.0, 0.1


class Outlines(NamedTuple):
    """By label."""

    #: The mean ownership of the left, right and top outline, from −1 to 1.
    ownership: FloatArray
    #: In cells: the area divided by the length of the left or of the top outline, whichever is longer.
    thickness: FloatArray


@kernel
def measure_outlines(
    labels: Labels,
    areas: NDArray[np.int32],
    parallax: FloatArray,
    colors: FloatArray,
    is_background: ByteMask,
    noise_sigma: float,
    cells_per_pixel: float,
) -> Outlines:
    """`cells_per_pixel` converts a parallax to the margin that only one camera sees; 0 without stereo."""
    (rows, columns), count = labels.shape, len(areas)
    owned, weights = np.zeros(count, np.float32), np.full(count, 1e-3, np.float32)
    # For each side: the summed differences of the three colors, their count, and the outline's length.
    sums = np.zeros((count, 3, 5), np.float32)
    for side, (dy, dx) in enumerate(OUTLINE_NORMALS):
        for cell in find_outline_cells(labels, dy, dx):
            y, x = unravel_cell(cell, columns)
            label = labels[y, x]
            sums[label, side, 4] += np.float32(1)
            own, outer_y, outer_x = parallax[y, x], y + _PROBE_DISTANCE * dy, x + _PROBE_DISTANCE * dx
            margin = own * cells_per_pixel * abs(dx)
            if not (margin <= outer_x < columns - margin and outer_y >= 0):
                weights[label] += _HIDDEN_BORDER_WEIGHT
                continue
            if labels[outer_y, outer_x] == label:
                continue
            inner_y, inner_x = min(y - dy, rows - 1), min(max(x - dx, 0), columns - 1)
            for channel in range(3):
                sums[label, side, channel] += (
                    colors[channel, inner_y, inner_x] - colors[channel, outer_y, outer_x]
                )
            sums[label, side, 3] += np.float32(1)
            # A slanted surface explains a part of the step.
            slope = parallax[inner_y, inner_x] - own if labels[inner_y, inner_x] == label else 0.0
            step = own - parallax[outer_y, outer_x] - max(slope, 0.0)
            ownership = min(max(step / (_STEP_SIGMAS * noise_sigma + _STEP_FRACTION * own), -1.0), 1.0)
            if math.isnan(step):
                contrast = measure_color_distance(colors, inner_y, inner_x, outer_y, outer_x)
                ownership = _UNKNOWN_OWNERSHIP * min(float(contrast) / _FULL_CONTRAST, 1.0)
            is_hidden = ownership < _MIN_OWNERSHIP and not is_background[outer_y, outer_x]
            owned[label] += 0.0 if is_hidden else ownership
            weights[label] += _HIDDEN_BORDER_WEIGHT if is_hidden else 1.0
    thickness = np.zeros(count, np.float32)
    for label in range(1, count):
        thickness[label] = areas[label] / max(sums[label, 0, 4], sums[label, 2, 4], 1)
        owned[label] *= _compute_visibility(sums[label], areas[label]) / weights[label]
    return Outlines(owned, thickness)


@kernel
def _compute_visibility(sums: FloatArray, area: int) -> float:
    """Return 1 for a wide region, or for a narrow one whose color differs from both sides."""
    visibility = 1.0
    for side in range(2):
        if sums[side, 3]:
            contrast = math.sqrt(sums[side, 0] ** 2 + sums[side, 1] ** 2 + sums[side, 2] ** 2) / sums[side, 3]
            width = area / sums[side, 4]
            visibility = min(visibility, max(contrast / _VISIBLE_CONTRAST, width / _MIN_INVISIBLE_WIDTH))
    return visibility

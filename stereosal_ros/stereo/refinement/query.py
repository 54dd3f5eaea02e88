"""A pixel to be measured, the object around it, and a measurement of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.kernels.jit import kernel

#: In cells: a mask's outline is uncertain by this much.
_MASK_MARGIN = 0.75
#: A thick mask covers this many cells within this radius: more than a bar of five rows does.
_MIN_THICK_CELL_COUNT, _THICKNESS_RADIUS = 46, 4


class Measurement(NamedTuple):
    """In pixels. A shift is x in the other view minus x in the reference."""

    #: NaN without a verified match.
    shift: float
    #: Its standard deviation, without the errors of the rig; infinite without a verified match.
    sigma: float
    #: Whether no other support is worth trying.
    is_final: bool
    #: How much lower the match lies in the other view; NaN if it can't be measured.
    row_offset: float


NO_MEASUREMENT = Measurement(np.nan, np.inf, False, np.nan)


class PixelQuery(NamedTuple):
    u: int
    v: int
    #: The object at the pixel: the cells that equal `label` in a grid that covers the view.
    labels: NDArray[np.int32]
    label: int
    #: In pixels.
    cell_height: float
    cell_width: float


@kernel
def is_inside_mask(query: PixelQuery) -> bool:
    """Whether the pixel is clear of the mask's outline."""
    labels, y, x = query.labels, (query.v + 0.5) / query.cell_height, (query.u + 0.5) / query.cell_width
    for row in (int(y - _MASK_MARGIN), min(int(y + _MASK_MARGIN), labels.shape[0] - 1)):
        for column in (int(x - _MASK_MARGIN), min(int(x + _MASK_MARGIN), labels.shape[1] - 1)):
            if labels[row, column] != query.label:
                return False
    return True


@kernel
def compute_mask_overlap(query: PixelQuery, left: float, right: float) -> float:
    """Return the fraction of the pixel's row, from u + `left` to u + `right`, that the mask covers.

    One more cell counts as covered, since a thin mask may be a cell off.
    """
    row, covered_count = int((query.v + 0.5) / query.cell_height), 1
    begin = max(int((query.u + left + 0.5) / query.cell_width), 0)
    end = min(int((query.u + right + 0.5) / query.cell_width) + 1, query.labels.shape[1])
    for column in range(begin, end):
        covered_count += query.labels[row, column] == query.label
    return covered_count / max(end - begin, 1)


@kernel
def is_mask_thick(query: PixelQuery) -> bool:
    """Whether the mask covers so much around the pixel that the dense map resolves the object."""
    row, column = int((query.v + 0.5) / query.cell_height), int((query.u + 0.5) / query.cell_width)
    (rows, columns), covered_count = query.labels.shape, 0
    for y in range(max(row - _THICKNESS_RADIUS, 0), min(row + _THICKNESS_RADIUS + 1, rows)):
        for x in range(max(column - _THICKNESS_RADIUS, 0), min(column + _THICKNESS_RADIUS + 1, columns)):
            covered_count += query.labels[y, x] == query.label
    return covered_count >= _MIN_THICK_CELL_COUNT

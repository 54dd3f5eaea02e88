"""The shifts at which a pixel is sought. A shift is x in the other view minus x in the reference."""

from typing import NamedTuple

from stereosal_ros.kernels.jit import kernel

#: The left-right check extends at least this fraction of the width to each side of the pixel, so that it
#: also finds the repetitions of a pattern whose true match is outside the search range.
_MIN_BACKWARD_FRACTION = 0.11


class Search(NamedTuple):
    """In pixels."""

    u: int
    v: int
    min_shift: int
    max_shift: int
    #: The side of a matched cell, and of those that give the pixel's color: a larger one may mix surfaces.
    scale: int
    color_scale: int
    #: The dense map's shift and its tolerance, which is 0 where that map has no measurement.
    expected_shift: float
    expected_radius: float


@kernel
def get_forward_range(search: Search, width: int) -> tuple[int, int]:
    """Return the first and last shift in cells whose match lies inside the other view."""
    first, last = max(search.min_shift, -search.u), min(search.max_shift, width - 1 - search.u)
    return first // search.scale, last // search.scale


@kernel
def get_backward_range(search: Search, width: int, shift: int) -> tuple[int, int]:
    """Return the first and last offset in cells from the pixel that competes for its match at `shift`."""
    min_extent, scale = int(_MIN_BACKWARD_FRACTION * width), search.scale
    before, after = search.max_shift - shift * scale, shift * scale - search.min_shift
    before, after = min(max(before, min_extent), search.u), min(max(after, min_extent), width - 1 - search.u)
    return -(before // scale), after // scale

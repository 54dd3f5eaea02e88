"""Labels the connected surfaces of a disparity map, by union-find on the runs of its rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, load_scalar, store, store_scalar, where

#: Adjacent cells whose disparities differ by at most this many working pixels belong to one surface.
MAX_SURFACE_STEP = 1.5
#: The disparity of a cell that belongs to no surface.
INVALID_DISPARITY = -1e9
_RUN_START, _LINK = 1, 2


@kernel
def label_surfaces(disparity: FloatArray) -> tuple[NDArray[np.int32], NDArray[np.int32], int]:
    """Return the bounds of the runs as flat indices, each run's 4-connected surface, and the surface count.

    The first two rows, the last row and the first column of `disparity` must be `INVALID_DISPARITY`. Each run
    of invalid cells is a surface of its own.
    """
    stride = disparity.shape[1]
    begin, end = 2 * stride, disparity.size - stride
    flags = np.empty(disparity.size, np.uint8)
    for index in range(begin, end, LANES):
        cell, left = load(disparity, (0, index)), load(disparity, (0, index - 1))
        upper, upper_left = load(disparity, (0, index - stride)), load(disparity, (0, index - stride - 1))
        is_start = absolute(cell - left) > MAX_SURFACE_STEP
        # A link to the row above is redundant if the cell to the left links the same two runs.
        is_new = (
            is_start
            | (absolute(upper - upper_left) > MAX_SURFACE_STEP)
            | (absolute(left - upper_left) > MAX_SURFACE_STEP)
        )
        is_link = is_new & (absolute(cell - upper) <= MAX_SURFACE_STEP) & (cell > INVALID_DISPARITY)
        store(flags, (index,), where(is_start, _RUN_START, 0) + where(is_link, _LINK, 0))
    buffers = np.empty((4, disparity.size), np.int32)
    bounds, runs, links, labels = buffers[0], buffers[1], buffers[2], buffers[3]
    bounds[0], last_run, link_count = begin, 0, 0
    for index in range(begin, end):  # The flags are unpredictable, so both lists grow without a branch.
        flag = load_scalar(flags, (index,))
        store_scalar(bounds, (last_run + 1,), index)
        store_scalar(links, (link_count,), index)
        last_run, link_count = last_run + (flag & _RUN_START), link_count + flag // _LINK
        store_scalar(runs, (index,), last_run)
    bounds[last_run + 1] = end
    for run in range(last_run + 1):
        labels[run] = run
    for link in range(link_count):
        lower_root = _find_root(labels, load_scalar(runs, (links[link],)))
        upper_root = _find_root(labels, load_scalar(runs, (links[link] - stride,)))
        store_scalar(labels, (max(lower_root, upper_root),), min(lower_root, upper_root))
    # A parent precedes its children, so one pass replaces each parent by the number of its surface.
    surface_count = 0
    for run in range(last_run + 1):
        parent = labels[run]
        labels[run] = surface_count if parent == run else load_scalar(labels, (parent,))
        surface_count += parent == run
    return bounds, labels[: last_run + 1], surface_count


@kernel
def _find_root(parents: NDArray[np.int32], run: Any) -> Any:
    """Halves the path on the way."""
    while load_scalar(parents, (run,)) != run:
        grandparent = load_scalar(parents, (load_scalar(parents, (run,)),))
        store_scalar(parents, (run,), grandparent)
        run = grandparent
    return run

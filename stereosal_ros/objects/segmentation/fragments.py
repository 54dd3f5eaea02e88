"""Oversegments the foreground into fragments: connected components within small blocks of cells.

Edge maps are 2×h×w: from a cell to the next on its right, and to the next below it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask, Indices, find_nonzero
from stereosal_ros.kernels.simd import LANES, load, maximum, minimum, splat, store, where

#: Fragments grow across boundaries below this strength, within square blocks of this many cells.
_FRAGMENT_STRENGTH, _BLOCK_SIZE = 0.5, 8
#: A cell with no such boundary joins the neighbor behind its weakest, unless that has this strength.
_MAX_JOINING_STRENGTH = 1.5
#: Fragments also stop at this fraction of the strength around a cell, so that none reaches through a gap.
_GAP_CLOSING = 0.9
#: Added to the weight of a vertical edge, so that a cell has one weakest edge.
_TIE_BREAKER = 1e-5


class Fragments(NamedTuple):
    #: Flattened h×w: the index of each cell's horizontal run; 0 in the background.
    run_indices: Indices
    #: By run: its fragment, from 1.
    labels: Indices
    #: By fragment, in cells.
    areas: NDArray[np.int32]
    #: Flattened 2×h×w: the edges within the foreground that fragments did not grow across.
    is_cut: ByteMask


@kernel
def find_fragments(is_foreground: ByteMask, strengths: FloatArray) -> Fragments:
    """`strengths` are those of `boundaries`."""
    columns, flags = is_foreground.shape[1], is_foreground.ravel()
    is_linked, is_cut = _select_links(_compute_edge_weights(is_foreground, strengths))
    links_right, links_down = is_linked[0].ravel(), is_linked[1].ravel()
    run_indices, lengths = np.empty(len(flags), np.uint32), np.empty(len(flags) + 1, np.int32)
    run_count, length, continues = 0, 0, 0
    for cell in range(len(flags)):
        run_count, length = run_count + (flags[cell] > continues), length * continues + 1
        run_indices[cell], continues = run_count * flags[cell], int(links_right[cell])
        lengths[run_indices[cell]] = length

    # Two runs need one union, however many cells link them.
    is_needed, links_below = np.empty(len(flags) - columns, np.uint8), links_right[columns:]
    next_links_down = links_down[1:]
    for cell in range(len(is_needed)):
        is_needed[cell] = links_down[cell] > (next_links_down[cell] & links_right[cell] & links_below[cell])
    labels = np.empty(run_count + 1, np.uint32)
    for run in range(len(labels)):
        labels[run] = run
    for cell in find_nonzero(is_needed):
        first, second = find_root(labels, run_indices[cell]), find_root(labels, run_indices[cell + columns])
        labels[max(first, second)] = min(first, second)

    # A parent precedes its children, so that one pass replaces the parents by consecutive labels.
    areas, count = np.zeros(len(labels), np.int32), 1
    for run in range(1, len(labels)):
        parent, labels[run] = labels[run], count
        labels[run], count = labels[parent], count + (parent == run)
        areas[labels[run]] += lengths[run]
    return Fragments(run_indices, labels, areas[:count], is_cut.ravel())


@kernel
def find_root(parents: Indices, node: np.uint32) -> np.uint32:
    """Return the root of `node` in a union-find forest, and compress its path."""
    root = parents[parents[node]]
    while parents[root] != root:
        root = parents[root]
    parents[node] = root
    return np.uint32(root)


@kernel
def _compute_edge_weights(is_foreground: ByteMask, strengths: FloatArray) -> FloatArray:
    """Return the strengths with closed gaps, padded by 1. Outside the foreground they are infinite."""
    rows, columns = is_foreground.shape
    padded = np.zeros((2, rows + 2, columns + 2), np.float32)
    is_inside = np.zeros((rows + 1, columns + 1), np.uint8)
    weights = np.full((2, rows + 2, columns + 2), np.inf, np.float32)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            store(is_inside, (y, x), load(is_foreground, (y, x)))
            for axis in range(2):
                store(padded, (axis, y + 1, x + 1), load(strengths, (axis, y, x)))
    for y in range(rows):
        for start in range(0, columns, LANES):
            x, surround = min(start, columns - LANES), splat(0)
            for row in range(y, y + 3):
                for dx in range(3):
                    surround += maximum(load(padded, (0, row, x + dx)), load(padded, (1, row, x + dx)))
            for axis in range(2):
                # A morphological closing along the boundary.
                closed = minimum(
                    load(padded, (axis, y + axis, x + 1 - axis)),
                    load(padded, (axis, y + 2 - axis, x + 1 + axis)),
                )
                weight = maximum(
                    load(padded, (axis, y + 1, x + 1)), maximum(closed, surround * (_GAP_CLOSING / 9))
                )
                is_edge = load(is_inside, (y, x)) * load(is_inside, (y + axis, x + 1 - axis)) > 0
                store(weights, (axis, y + 1, x + 1), where(is_edge, weight + axis * _TIE_BREAKER, np.inf))
    return weights


@kernel
def _select_links(weights: FloatArray) -> tuple[ByteMask, ByteMask]:
    """Return the edge maps of the edges that fragments grow across, and of the other finite ones."""
    rows, columns = weights.shape[1] - 2, weights.shape[2] - 2
    joining_weights = np.zeros((rows + 1, columns + 1), np.float32)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            horizontal = minimum(load(weights, (0, y + 1, x)), load(weights, (0, y + 1, x + 1)))
            vertical = minimum(load(weights, (1, y, x + 1)), load(weights, (1, y + 1, x + 1)))
            weakest = minimum(horizontal, vertical)
            is_joining = (weakest >= _FRAGMENT_STRENGTH) & (weakest < _MAX_JOINING_STRENGTH)
            store(joining_weights, (y, x), where(is_joining, weakest, np.nan))
    thresholds = np.empty(max(rows, columns), np.float32)
    for index in range(len(thresholds)):
        thresholds[index] = _FRAGMENT_STRENGTH if (index + 1) % _BLOCK_SIZE else 0.0
    is_linked, is_cut = np.empty((2, rows, columns), np.uint8), np.empty((2, rows, columns), np.uint8)
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            for axis in range(2):
                weight = load(weights, (axis, y + 1, x + 1))
                links = weight < (splat(thresholds[y]) if axis else load(thresholds, (x,)))
                links = links | (weight == load(joining_weights, (y, x)))
                links = links | (weight == load(joining_weights, (y + axis, x + 1 - axis)))
                store(is_linked, (axis, y, x), where(links, 1, 0))
                store(is_cut, (axis, y, x), where(links | (weight == np.inf), 0, 1))
    return is_linked, is_cut

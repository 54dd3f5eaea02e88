"""Agglomerative clustering of cells by the mean strength of the boundary between two regions.

Connected components would leak through every gap in a boundary; a mean over its length does not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask, Indices, find_nonzero
from stereosal_ros.objects.segmentation.fragments import Fragments, find_fragments, find_root
from stereosal_ros.objects.segmentation.grid import Labels

#: A short boundary is weak evidence, so its mean includes this many more edges of strength 1.
_PRIOR_LENGTH = 3.0
#: A region of this many cells merges across a boundary of twice the strength.
_SMALL_AREA = 6.0
#: The strength below which regions merge starts here, and rises by this much in each round, up to 1.
_FIRST_THRESHOLD, _THRESHOLD_STEP, _MAX_ROUND_COUNT = 0.5, 0.06, 24
#: A cost in fixed point and a label share one integer, so that a minimum selects both.
_COST_SCALE, _LABEL_BITS, _NO_NEIGHBOR = 65536.0, 32, 1 << 62
#: 2³² divided by the golden ratio, for Fibonacci hashing.
_HASH_MULTIPLIER = 0x9E3779B1


class _Edges(NamedTuple):
    """The region adjacency graph."""

    #: N×2: the labels of the two regions.
    pairs: Indices
    #: N×2: the summed strength of their boundary, and its length.
    sums: FloatArray


@kernel
def label_regions(is_foreground: ByteMask, strengths: FloatArray, min_area: int) -> tuple[Labels, int]:
    """Return the foreground's h×w labels, and their count with the background's.

    `strengths` are those of `boundaries`. Regions under `min_area` cells become background.
    """
    fragments = find_fragments(is_foreground, strengths)
    areas, run_labels, run_indices = fragments.areas, fragments.labels, fragments.run_indices
    parents = _merge_regions(_list_edges(fragments, strengths), areas)
    new_labels, count = np.zeros(len(areas), np.int32), 1
    for label in range(1, len(areas)):
        if parents[label] == label and areas[label] >= min_area:
            new_labels[label], count = count, count + 1
    for label in range(1, len(areas)):
        new_labels[label] = new_labels[find_root(parents, np.uint32(label))]
    for run in range(len(run_labels)):
        run_labels[run] = new_labels[run_labels[run]]
    labels = np.empty(is_foreground.shape, np.int32)
    cells = labels.ravel()
    for cell in range(len(cells)):
        cells[cell] = run_labels[run_indices[cell]]
    return labels, count


@kernel
def _list_edges(fragments: Fragments, strengths: FloatArray) -> _Edges:
    """Return one edge for each cut between two cells."""
    labels, run_indices, values = fragments.labels, fragments.run_indices, strengths.ravel()
    cuts, size, columns = find_nonzero(fragments.is_cut), len(run_indices), strengths.shape[2]
    pairs, sums = np.empty((len(cuts), 2), np.uint32), np.empty((len(cuts), 2), np.float32)
    for edge in range(len(cuts)):
        cut = cuts[edge]
        first, second = (cut + 0, cut + 1) if cut < size else (cut - size, cut - size + columns)
        pairs[edge, 0], pairs[edge, 1] = labels[run_indices[first]], labels[run_indices[second]]
        sums[edge, 0], sums[edge, 1] = values[cut], 1
    return _Edges(pairs, sums)


@kernel
def _merge_regions(edges: _Edges, areas: NDArray[np.int32]) -> Indices:
    """Return the union-find forest of the regions. `areas` of its roots are updated in place."""
    parents, roots = np.empty(len(areas), np.uint32), np.empty(len(areas), np.uint32)
    for label in range(len(areas)):
        parents[label] = roots[label] = label
    edge_count, root_count = len(edges.pairs), len(roots)
    for index in range(_MAX_ROUND_COUNT):
        threshold, previous_count = min(_FIRST_THRESHOLD + index * _THRESHOLD_STEP, 1.0), root_count
        edge_count = _combine_parallel_edges(edges, edge_count, parents, root_count)
        neighbors = _find_best_neighbors(edges, edge_count, len(areas))
        root_count = _merge_best_neighbors(roots[:root_count], neighbors, threshold, parents, areas)
        if root_count == previous_count and threshold == 1:
            break
    return parents


@kernel
def _combine_parallel_edges(edges: _Edges, edge_count: int, parents: Indices, root_count: int) -> int:
    """Keep one edge for each pair of roots, with the summed strength and length. Returns their count.

    The edges within a region become one from 0 to 0. The graph is planar, so it has under 3 edges per root.
    """
    (pairs, sums), bit_count, count = edges, 4, 0
    while 1 << bit_count < 16 * root_count:
        bit_count += 1
    # An open-addressing hash table of 1 + the index of each edge.
    table = np.zeros(1 << bit_count, np.uint16)
    keys = np.zeros(3 * root_count + 2, np.int64)
    for edge in range(edge_count):
        first, second = parents[pairs[edge, 0]], parents[pairs[edge, 1]]
        low, high = min(first, second) * (first != second), max(first, second) * (first != second)
        key, strength, length = np.int64(high << 16 | low), sums[edge, 0], sums[edge, 1]
        slot = (key * _HASH_MULTIPLIER & 0xFFFFFFFF) >> (32 - bit_count)
        while (keys[table[slot]] ^ key) * table[slot]:
            slot = (slot + 1) & (len(table) - 1)
        is_new = table[slot] == 0
        count += is_new
        entry = table[slot] + count * is_new
        table[slot], keys[entry], index = entry, key, np.uint32(entry - 1)
        pairs[index, 0], pairs[index, 1] = low, high
        sums[index, 0] = sums[index, 0] * np.float32(not is_new) + strength
        sums[index, 1] = sums[index, 1] * np.float32(not is_new) + length
    return count


@kernel
def _find_best_neighbors(edges: _Edges, edge_count: int, region_count: int) -> NDArray[np.int64]:
    """Return for each region the cost of its weakest boundary, packed with the label behind it."""
    (pairs, sums), neighbors = edges, np.full(region_count, _NO_NEIGHBOR, np.int64)
    for edge in range(edge_count):
        first, second = pairs[edge, 0], pairs[edge, 1]
        cost = (sums[edge, 0] + _PRIOR_LENGTH) / (sums[edge, 1] + _PRIOR_LENGTH)
        packed_cost = int(cost * _COST_SCALE) << _LABEL_BITS
        neighbors[first] = min(neighbors[first], packed_cost + second)
        neighbors[second] = min(neighbors[second], packed_cost + first)
    neighbors[0] = _NO_NEIGHBOR
    return neighbors


@kernel
def _merge_best_neighbors(
    roots: Indices, neighbors: NDArray[np.int64], threshold: float, parents: Indices, areas: NDArray[np.int32]
) -> int:
    """One round: a region joins its best neighbor, if that is larger. Merges never chain.

    Moves the remaining roots to the start of `roots`, and returns their count.
    """
    count = 0
    for region in roots:
        neighbor, cost = np.uint32(neighbors[region]), (neighbors[region] >> _LABEL_BITS) / _COST_SCALE
        area = areas[region]
        is_weak = cost * area < threshold * (area + _SMALL_AREA)
        if is_weak & (area <= areas[neighbor]) & (parents[neighbor] == neighbor):
            parents[region], neighbors[neighbor] = neighbor, _NO_NEIGHBOR
            areas[neighbor] += area
        else:
            roots[count], count = region, count + 1
    return count

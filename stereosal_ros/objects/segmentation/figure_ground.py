"""The probability that each superpixel belongs to a figure, from color and disparity of unknown scale.

It is a product of independent cues: the figure is enclosed by farther surfaces, a barrier of color and depth
separates it from the image's border, its appearance is concentrated in the view, and it is near.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, splat, store
from stereosal_ros.objects.segmentation.superpixels import AREA, X, Y

#: The features hold color in planes 0 to 2, and then nearness from 0 to 1 times this weight.
DEPTH, DEPTH_WEIGHT = 3, 0.7

#: (dy, dx) of the 8-neighborhood. Even entries precede in raster order, and the next is the opposite.
_DIRECTIONS = (0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (1, 1), (-1, 1), (1, -1)
#: The nearness step with half the response.
_HALF_STEP = 0.1
#: Smaller color steps are shading or noise, and no barrier.
_MIN_COLOR_STEP = 0.03
#: The standard deviations of similar color and nearness.
_COLOR_SIGMA, _NEARNESS_SIGMA = 0.12, 0.15
#: The decay of two priors with the squared distance from the view's center, in view sizes.
_SPREAD_DECAY, _CENTER_DECAY = 15.0, 4.0
#: Added to each cue, so that no single one excludes a figure.
_CUE_FLOOR = 0.1
#: Smoothing couples neighbors within this feature distance, with this weight against a node's own value.
_SMOOTHING_DISTANCE, _SMOOTHING_WEIGHT, _SMOOTHING_ITERATIONS = 0.1, 4.0, 3


class FigureGround(NamedTuple):
    """For each superpixel."""

    #: From 0 to 1, and 0.5 at the threshold between figure and ground.
    probability: FloatArray
    #: The summed color and nearness steps on the cheapest path from the image's border.
    barrier: FloatArray
    #: How much nearer it is than the farthest superpixels to its left and to its right.
    protrusion: FloatArray


@kernel
def compute_figure_ground(means: FloatArray, shape: tuple[int, int]) -> FigureGround:
    """`means` are the 7×m×n superpixel means of a grid of `shape`."""
    nodes, protrusions = means.reshape(len(means), -1), _measure_protrusions(means[DEPTH])
    count, (neighbors, costs, affinities) = nodes.shape[1], _build_graph(means)
    lateral_protrusion, eccentricity = np.empty(count, np.float32), np.empty(count, np.float32)
    for node in range(count):
        lateral_protrusion[node] = min(protrusions[0, node], protrusions[1, node])
        dx, dy = (nodes[X, node] + 0.5) / shape[1] - 0.5, (nodes[Y, node] + 0.5) / shape[0] - 0.5
        eccentricity[node] = dx * dx + dy * dy
    barrier = _compute_geodesic_distance(neighbors, costs, _seed_border(lateral_protrusion, means.shape[2]))
    spread, max_barrier, min_spread = _average_over_similar(nodes, eccentricity), 0.0, np.inf
    for node in range(count):
        max_barrier, min_spread = max(max_barrier, barrier[node]), min(min_spread, spread[node])
    figure = np.empty(count, np.float32)
    for node in range(count):
        enclosure = 0.0
        for direction in range(8):
            enclosure += _compress_step(protrusions[direction, node]) / 8
        log_product = -_CENTER_DECAY * eccentricity[node]
        for cue, weight in (
            (enclosure, 1.0),
            (_compress_step(lateral_protrusion[node]), 0.3),
            (barrier[node] / (max_barrier + 1e-6), 1.0),
            (math.exp(-_SPREAD_DECAY * (spread[node] - min_spread)), 0.5),
            (min(max(nodes[DEPTH, node] / DEPTH_WEIGHT, 0.0), 1.0), 0.5),
        ):
            log_product += weight * math.log(cue + _CUE_FLOOR)
        figure[node] = math.exp(log_product / 2)
    figure = _smooth_on_graph(figure, neighbors, affinities)
    return FigureGround(_stretch_around_threshold(figure, nodes[AREA]), barrier, lateral_protrusion)


@kernel
def _compress_step(step: float) -> float:
    return step / (step + _HALF_STEP)


@kernel
def _seed_border(lateral_protrusion: FloatArray, columns: int) -> FloatArray:
    """Return the initial geodesic distances. People and furniture often continue below the view."""
    seeds = np.empty(len(lateral_protrusion), np.float32)
    for node in range(len(seeds)):
        seeds[node] = 2 * lateral_protrusion[node] if node >= len(seeds) - columns else 1e3
        if node < columns or (node + 1) % columns <= 1:
            seeds[node] = 0
    return seeds


@kernel
def _measure_protrusions(depth_feature: FloatArray) -> FloatArray:
    """Return 8×N: how much nearer each node is than the farthest one on its ray in each direction."""
    rows, columns = depth_feature.shape
    farthest, protrusions = np.empty((rows, columns), np.float32), np.empty((8, rows * columns), np.float32)
    for direction in range(8):
        dy, dx = _DIRECTIONS[direction]
        for row in range(rows):
            for column in range(columns):
                y, x = (rows - 1 - row, columns - 1 - column) if direction % 2 else (row, column)
                is_inside = 0 <= y + dy < rows and 0 <= x + dx < columns
                nearness = depth_feature[y, x] * np.float32(1 / DEPTH_WEIGHT)
                farthest[y, x] = min(nearness, farthest[y + dy, x + dx]) if is_inside else nearness
                protrusions[direction, y * columns + x] = nearness - farthest[y, x]
    return protrusions


@kernel
def _build_graph(means: FloatArray) -> tuple[NDArray[np.uint32], FloatArray, FloatArray]:
    """Return three N×8 arrays: each node's neighbors, the barrier from each, and its smoothing weight."""
    _, rows, columns = means.shape
    neighbors = np.empty((rows * columns, 8), np.uint32)
    costs, affinities = np.empty((rows * columns, 8), np.float32), np.empty((rows * columns, 8), np.float32)
    for y in range(rows):
        for x in range(columns):
            for direction in range(8):
                dy, dx = _DIRECTIONS[direction]
                row, column = min(max(y + dy, 0), rows - 1), min(max(x + dx, 0), columns - 1)
                node, total = y * columns + x, np.float32(0)
                for channel in range(DEPTH):
                    total += (means[channel, y, x] - means[channel, row, column]) ** 2
                step = means[DEPTH, y, x] - means[DEPTH, row, column]
                neighbors[node, direction] = row * columns + column
                costs[node, direction] = max(np.sqrt(total) - _MIN_COLOR_STEP, 0) + max(
                    step * (1 / DEPTH_WEIGHT), 0
                )
                falloff = 1 + (total + step * step) * (1 / _SMOOTHING_DISTANCE**2)
                affinities[node, direction] = _SMOOTHING_WEIGHT / (falloff * falloff)
    return neighbors, costs, affinities


@kernel
def _compute_geodesic_distance(
    neighbors: NDArray[np.uint32], costs: FloatArray, distances: FloatArray
) -> FloatArray:
    """Lower the initial `distances` along paths, in alternating raster scans and in place."""
    for scan in range(4):
        for index in range(len(distances)):
            node = len(distances) - 1 - index if scan % 2 else index
            distance = distances[node]
            for direction in range(8):
                distance = min(distance, distances[neighbors[node, direction]] + costs[node, direction])
            distances[node] = distance
    return distances


@kernel
def _average_over_similar(nodes: FloatArray, values: FloatArray) -> FloatArray:
    """Return each node's mean of `values` over all nodes, weighted by area / (1 + feature distance² / 8)⁴."""
    count = len(values)
    features, means = np.zeros((X, count + LANES), np.float32), np.empty(count + LANES, np.float32)
    for index in range(X):
        sigma = _NEARNESS_SIGMA * DEPTH_WEIGHT if index == DEPTH else _COLOR_SIGMA
        for node in range(count):
            features[index, node] = nodes[index, node] / (sigma * math.sqrt(8))
    for start in range(0, count, LANES):
        total, total_weight = splat(0), splat(1e-6)
        for other in range(count):
            falloff = splat(1)
            for index in range(X):
                difference = load(features, (index, start)) - load_broadcast(features, (index, other))
                falloff += difference * difference
            weight = load_broadcast(nodes, (AREA, other)) / (falloff * falloff * (falloff * falloff))
            total, total_weight = total + weight * load_broadcast(values, (other,)), total_weight + weight
        store(means, (start,), total / total_weight)
    return means[:count]


@kernel
def _smooth_on_graph(values: FloatArray, neighbors: NDArray[np.uint32], weights: FloatArray) -> FloatArray:
    """Run Jacobi iterations toward the minimum of Σ (x − values)² + Σ weights·(x − neighbor's x)²."""
    smoothed = values
    for _ in range(_SMOOTHING_ITERATIONS):
        previous, smoothed = smoothed, np.empty(len(values), np.float32)
        for node in range(len(values)):
            total, weight = values[node], np.float32(1)
            for direction in range(8):
                total += weights[node, direction] * previous[neighbors[node, direction]]
                weight += weights[node, direction]
            smoothed[node] = total / weight
    return smoothed


@kernel
def _stretch_around_threshold(values: FloatArray, areas: FloatArray) -> FloatArray:
    """Map the range of `values` to [0, 1] in place, with 0.5 near their isodata threshold."""
    low, high = np.inf, -np.inf
    for node in range(len(values)):
        if areas[node]:
            low, high = min(low, values[node]), max(high, values[node])
    threshold = 0.3
    for node in range(len(values)):
        values[node] = min(max((values[node] - low) / (high - low + 1e-9), 0), 1)
    for _ in range(4):
        upper_sum = upper_count = lower_sum = lower_count = 1e-6
        for value in values:
            if value > threshold:
                upper_sum, upper_count = upper_sum + value, upper_count + 1
            else:
                lower_sum, lower_count = lower_sum + value, lower_count + 1
        threshold = (upper_sum / upper_count + lower_sum / lower_count) / 2
    threshold = np.sqrt(threshold / 2)
    for node in range(len(values)):
        excess = values[node] - threshold
        values[node] = 0.5 + 0.5 * excess / (1 - threshold if excess > 0 else threshold)
    return values

"""SLIC superpixels (Achanta et al. 2012), in which a cell chooses among the four nearest lattice nodes."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, iota, load, load_scalar, minimum, store, where
from stereosal_ros.objects.segmentation.grid import Labels

#: In cells: the spacing of the lattice.
SPACING = 6
FEATURE_COUNT = 4
#: The indices of a superpixel's mean position and its area, after those of its mean features.
X, Y, AREA = FEATURE_COUNT, FEATURE_COUNT + 1, FEATURE_COUNT + 2

#: The feature distance that equals a displacement of `SPACING`.
_COMPACTNESS = 0.1
_ITERATION_COUNT = 2


@kernel
def compute_superpixels(features: FloatArray) -> tuple[Labels, FloatArray]:
    """Cluster 4×h×w `features`. Returns h×w indices into the flattened lattice, and its 7×m×n means."""
    _, height, width = features.shape
    rows, columns = -(-height // SPACING), -(-width // SPACING)
    labels, means = np.zeros((height, width), np.int32), np.zeros((AREA + 1, rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            y, x = (
                min(row * SPACING + SPACING // 2, height - 1),
                min(column * SPACING + SPACING // 2, width - 1),
            )
            for index in range(FEATURE_COUNT):
                means[index, row, column] = features[index, y, x]
            means[X, row, column], means[Y, row, column] = x, y
    for _ in range(_ITERATION_COUNT):
        _assign_cells(features, means, labels)
        _update_means(features, labels, means.reshape(AREA + 1, -1))
    return labels, means


@kernel
def _assign_cells(features: FloatArray, means: FloatArray, labels: Labels) -> None:
    (height, width), (_, rows, columns) = labels.shape, means.shape
    best, weight = np.empty((height, width), np.float32), (_COMPACTNESS / SPACING) ** 2
    # The last row holds the node's index.
    centers = np.empty((AREA + 1, width), np.float32)
    for y in range(height):
        for x in range(width):
            best[y, x] = np.inf
    for row in range(rows):
        for side in range(2):
            # Expanding the centers to one for each x lets the inner loop vectorize.
            for x in range(width):
                column = min(max((x - SPACING // 2) // SPACING + side, 0), columns - 1)
                centers[AREA, x] = row * columns + column
                for index in range(AREA):
                    centers[index, x] = load_scalar(means, (index, row, column))
            for y in range(
                max(row * SPACING - SPACING // 2, 0), min(row * SPACING + 3 * SPACING // 2, height)
            ):
                for start in range(0, width, LANES):
                    x = min(start, width - LANES)
                    dx, dy = load(centers, (X, x)) - (iota() + x), load(centers, (Y, x)) - y
                    distance = (dx * dx + dy * dy) * weight
                    for index in range(FEATURE_COUNT):
                        difference = load(features, (index, y, x)) - load(centers, (index, x))
                        distance += difference * difference
                    is_nearer = distance < load(best, (y, x))
                    store(labels, (y, x), where(is_nearer, load(centers, (AREA, x)), load(labels, (y, x))))
                    store(best, (y, x), minimum(distance, load(best, (y, x))))


@kernel
def _update_means(features: FloatArray, labels: Labels, means: FloatArray) -> None:
    """`means` is 7×N. An empty superpixel keeps its values."""
    sums = np.zeros((means.shape[1], 8), np.float32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = np.uint32(labels[y, x])
            for index in range(FEATURE_COUNT):
                sums[label, index] += features[index, y, x]
            sums[label, X] += np.float32(x)
            sums[label, Y] += np.float32(y)
            sums[label, AREA] += np.float32(1)
    for node in range(means.shape[1]):
        area = means[AREA, node] = sums[node, AREA]
        for index in range(AREA if area else 0):
            means[index, node] = sums[node, index] / area

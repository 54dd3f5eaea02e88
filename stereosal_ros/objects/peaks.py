"""Finds the local maxima of a map."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import find_nonzero
from stereosal_ros.objects.detection import Records
from stereosal_ros.objects.ranking import UNMATCHED, apply_switch_margin, select_best
from stereosal_ros.objects.segmentation.grid import unravel_cell

#: A previous peak stays valid down to this fraction of the noise threshold, so that it doesn't flicker.
_HYSTERESIS_RATIO = 0.8


class Peaks(NamedTuple):
    """Parallel arrays, one element for each peak."""

    #: In input pixels.
    u: NDArray[np.float64]
    v: NDArray[np.float64]
    score: NDArray[np.float64]

    def select(self, indices: NDArray[np.int64] | list[int] | slice) -> "Peaks":
        return Peaks(self.u[indices], self.v[indices], self.score[indices])


@kernel
def find_local_maxima(priority: FloatArray, saliency: FloatArray, threshold: float) -> NDArray[np.int64]:
    """Return N×2 rows and columns: the maxima of `priority` whose `saliency` is above `threshold`."""
    rows, columns = priority.shape
    is_candidate, min_saliency = np.empty((rows, columns), np.uint8), np.float32(threshold)
    for row in range(rows):
        above, values, below = priority[max(row - 1, 0)], priority[row], priority[min(row + 1, rows - 1)]
        saliencies, flags = saliency[row], is_candidate[row]
        for x in range(columns):
            flags[x] = (values[x] >= above[x]) & (values[x] >= below[x]) & (saliencies[x] > min_saliency)
    candidates, count = find_nonzero(is_candidate.ravel()), 0
    cells = np.empty((len(candidates), 2), np.int64)
    for candidate in candidates:
        row, column = unravel_cell(candidate, columns)
        beside = max(priority[row, max(column - 1, 0)], priority[row, min(column + 1, columns - 1)])
        if priority[row, column] >= beside:
            best_row, best_column = _get_max_neighbor(priority, row, column)
            cells[count, 0], cells[count, 1] = row, column
            count += best_row == row and best_column == column
    return cells[:count]


@kernel
def find_peaks(
    priority: FloatArray,
    saliency: FloatArray,
    noise_threshold: float,
    shape: Shape,
    previous: Records,
    min_previous_ratio: float,
    switch_margin: float,
) -> Peaks:
    """Return the peaks of `priority` whose `saliency` is above `noise_threshold`, best first.

    `previous` are DETECTION records in a view of `shape`. While the map at a static one is
    `min_previous_ratio` of its basin's maximum, the peak keeps its pixel, so that noise can't move it.
    """
    cell_width, cell_height = shape[1] / priority.shape[1], shape[0] / priority.shape[0]
    matches = _match_basins(priority, shape, previous, min_previous_ratio)
    cells = find_local_maxima(priority, saliency, _HYSTERESIS_RATIO * noise_threshold)
    scores = np.zeros(len(cells))
    for index in range(len(cells)):
        cell = cells[index, 0], cells[index, 1]
        if matches[cell] != UNMATCHED or saliency[cell] > noise_threshold:
            scores[index] = apply_switch_margin(np.float64(priority[cell]), matches[cell], switch_margin)
    order = select_best(scores, len(scores))
    peaks = Peaks(np.empty(len(order)), np.empty(len(order)), np.empty(len(order)))
    for rank in range(len(order)):
        row, column = cells[order[rank], 0], cells[order[rank], 1]
        # The linearly upsampled map has its maximum at the cell's center.
        u = min(max((column + 0.5) * cell_width - 0.5, 0), shape[1] - 1)
        v = min(max((row + 0.5) * cell_height - 0.5, 0), shape[0] - 1)
        if matches[row, column] != UNMATCHED:
            u, v = previous[matches[row, column]].u, previous[matches[row, column]].v
        peaks.u[rank], peaks.v[rank], peaks.score[rank] = u, v, priority[row, column]
    return peaks


@kernel
def _match_basins(
    priority: FloatArray, shape: Shape, previous: Records, min_ratio: float
) -> NDArray[np.int64]:
    """Return at each maximum the lowest index of a previous detection in its basin, or UNMATCHED."""
    rows, columns = priority.shape
    matches = np.full((rows, columns), UNMATCHED, np.int64)
    for index in range(len(previous)):
        u, v = previous[index].u, previous[index].v
        if 0 <= u <= shape[1] - 1 and 0 <= v <= shape[0] - 1 and not previous[index].has_motion:
            x, y = (u + 0.5) * columns / shape[1] - 0.5, (v + 0.5) * rows / shape[0] - 0.5
            cell, next_cell = (-1, -1), (int(y + 0.5), int(x + 0.5))
            while next_cell != cell:
                cell, next_cell = next_cell, _get_max_neighbor(priority, next_cell[0], next_cell[1])
            if matches[cell] == UNMATCHED and _sample_bilinear(priority, x, y) >= min_ratio * priority[cell]:
                matches[cell] = index
    return matches


@kernel
def _get_max_neighbor(image: FloatArray, row: int, column: int) -> tuple[int, int]:
    """Return the highest cell of a 3×3 window. A tie goes to the first, so that a plateau has one peak."""
    maximum, best_cell = -np.inf, (row, column)
    for y in range(max(row - 1, 0), min(row + 2, image.shape[0])):
        for x in range(max(column - 1, 0), min(column + 2, image.shape[1])):
            if image[y, x] > maximum:
                maximum, best_cell = image[y, x], (y, x)
    return best_cell


@kernel
def _sample_bilinear(image: FloatArray, x: float, y: float) -> float:
    """The point may be up to half a cell outside the map."""
    x, y = max(x, 0.0), max(y, 0.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, image.shape[1] - 1), min(top + 1, image.shape[0] - 1)
    upper = image[top, left] + (x - left) * (image[top, right] - image[top, left])
    lower = image[bottom, left] + (x - left) * (image[bottom, right] - image[bottom, left])
    return upper + (y - top) * (lower - upper)

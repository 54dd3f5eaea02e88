"""Motion compensation for known objects: block matching finds each one's shift against the static scene."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, load_broadcast, load_scalar, minimum, store
from stereosal_ros.reuse.residual import Outliers
from stereosal_ros.reuse.warp import BOTTOM, IS_SEEN, LEFT, RIGHT, SHIFT_X, SHIFT_Y, TOP, X, Y

Cells = NDArray[np.int32]
Boxes = NDArray[np.int64]

#: In cells. The search covers shifts from −`_SEARCH_RADIUS` to `_SEARCH_RADIUS` − 1 on both axes.
_SEARCH_RADIUS = 8
_SEARCH_SIZE = 2 * _SEARCH_RADIUS
#: In cells: a mask can miss this much of its object, and the matcher widens an object by as much.
_MARGIN = 2
#: An object with fewer outliers in its box is static.
_MIN_OUTLIER_COUNT = 4
#: The approximate number of cells that are matched, and the color distance at which a cell's cost saturates.
_SAMPLE_COUNT, _MAX_COST = 250, 0.2
#: A shift must lower the cost to this fraction.
_MAX_COST_RATIO = 0.85


@kernel
def compensate_movers(
    colors: FloatArray,
    predicted: FloatArray,
    key_labels: Cells,
    key_objects: Boxes,
    positions: FloatArray,
    indices: Cells,
    outliers: Outliers,
    threshold: float,
) -> Boxes:
    """Make `indices` follow each object that has moved, clear its `outliers`, and return `Warp.movers`.

    A row of `key_objects` is a box as in `Warp.movers`, followed by the object's label in `key_labels`.
    """
    rows, columns = indices.shape
    movers, count = np.empty((len(key_objects), 6), np.int64), 0
    for key_object in key_objects:
        x, y = (key_object[LEFT] + key_object[RIGHT]) // 2, (key_object[TOP] + key_object[BOTTOM]) // 2
        offset_x, offset_y = x - round(positions[X, y, x]), y - round(positions[Y, y, x])
        left, top = (
            max(key_object[LEFT] + offset_x - _MARGIN, 0),
            max(key_object[TOP] + offset_y - _MARGIN, 0),
        )
        right = min(key_object[RIGHT] + offset_x + _MARGIN, columns)
        bottom = min(key_object[BOTTOM] + offset_y + _MARGIN, rows)
        outlier_count = 0
        for y in range(top, bottom):
            for x in range(left, right):
                outlier_count += outliers[y, x]
        if outlier_count < _MIN_OUTLIER_COUNT:
            continue
        distances = _compute_mask_distances(key_labels, key_object[-1], indices, left, top, right, bottom)
        shift_x, shift_y = _match_mask(colors, predicted, distances, left, top)
        if shift_x or shift_y:
            _shift_mask(distances, left, top, shift_x, shift_y, positions, indices)
            _clear_outliers(colors, predicted, distances, left, top, shift_x, shift_y, outliers, threshold)
            mover, count = movers[count], count + 1
            mover[LEFT], mover[RIGHT], mover[SHIFT_X] = left + shift_x, right + shift_x, shift_x
            mover[TOP], mover[BOTTOM], mover[SHIFT_Y] = top + shift_y, bottom + shift_y, shift_y
    return movers[:count]


@kernel
def _compute_mask_distances(
    key_labels: Cells, label: int, indices: Cells, left: int, top: int, right: int, bottom: int
) -> Cells:
    """Return the city-block distance of each cell of a box from the warped mask of `label`."""
    height, width = bottom - top, right - left
    distances, far = np.empty((height, width), np.int32), height + width
    for y in range(height):
        distance = far
        for x in range(width):
            distance = min(distance, distances[y - 1, x] if y else far) + 1
            is_inside = load_scalar(key_labels, (0, indices[top + y, left + x])) == label
            distances[y, x] = distance = 0 if is_inside else distance
    for y in range(height - 1, -1, -1):
        distance = far
        for x in range(width - 1, -1, -1):
            distance = min(distance, distances[y + 1, x] if y < height - 1 else far) + 1
            distances[y, x] = distance = min(distance, distances[y, x])
    return distances


@kernel
def _match_mask(
    colors: FloatArray, predicted: FloatArray, distances: Cells, left: int, top: int
) -> tuple[int, int]:
    """Return the shift with the least truncated color distance; (0, 0) unless it is clearly the best."""
    (height, width), (_, rows, columns) = distances.shape, colors.shape
    costs, step = np.zeros((_SEARCH_SIZE, _SEARCH_SIZE), np.float32), 1 + distances.size // _SAMPLE_COUNT
    for y in range(max(top, _SEARCH_RADIUS), min(top + height, rows - _SEARCH_RADIUS)):
        # Each row starts at another phase, so that the samples cover vertical edges too.
        for x in range(
            max(left, _SEARCH_RADIUS) + y % step, min(left + width, columns - _SEARCH_RADIUS), step
        ):
            if distances[y - top, x - left] > 1:
                continue
            a, b = load_broadcast(predicted, (0, y, x)), load_broadcast(predicted, (1, y, x))
            c = load_broadcast(predicted, (2, y, x))
            for row in range(_SEARCH_SIZE):
                for column in range(0, _SEARCH_SIZE, LANES):
                    v, u = y + row - _SEARCH_RADIUS, x + column - _SEARCH_RADIUS
                    cost = absolute(load(colors, (0, v, u)) - a) + absolute(load(colors, (1, v, u)) - b)
                    cost = minimum(cost + absolute(load(colors, (2, v, u)) - c), _MAX_COST)
                    store(costs, (row, column), load(costs, (row, column)) + cost)
    min_cost, shift = _MAX_COST_RATIO * costs[_SEARCH_RADIUS, _SEARCH_RADIUS], (0, 0)
    for row in range(_SEARCH_SIZE):
        for column in range(_SEARCH_SIZE):
            if costs[row, column] < min_cost:
                min_cost, shift = costs[row, column], (column - _SEARCH_RADIUS, row - _SEARCH_RADIUS)
    # At the limit of the search, the true minimum may lie beyond it.
    return shift if max(abs(shift[0]), abs(shift[1])) < _SEARCH_RADIUS - 1 else (0, 0)


@kernel
def _shift_mask(
    distances: Cells,
    left: int,
    top: int,
    shift_x: int,
    shift_y: int,
    positions: FloatArray,
    indices: Cells,
) -> None:
    """Move a mask and its margin. The cells that it uncovers are unseen, and continue the background."""
    (height, width), (rows, columns) = distances.shape, indices.shape
    sources = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            sources[y, x] = indices[top + y, left + x]
    # In the direction of the shift, so that the cell one shift behind is background already.
    for y in range(height) if shift_y >= 0 else range(height - 1, -1, -1):
        for x in range(width) if shift_x >= 0 else range(width - 1, -1, -1):
            if distances[y, x] <= _MARGIN:
                v, u = top + y, left + x
                behind = min(max(v - shift_y, 0), rows - 1), min(max(u - shift_x, 0), columns - 1)
                indices[v, u], positions[IS_SEEN, v, u] = indices[behind], 0
    for y in range(max(-top - shift_y, 0), min(height, rows - top - shift_y)):
        for x in range(max(-left - shift_x, 0), min(width, columns - left - shift_x)):
            if distances[y, x] <= _MARGIN:
                v, u = top + y + shift_y, left + x + shift_x
                indices[v, u], positions[IS_SEEN, v, u] = sources[y, x], 1


@kernel
def _clear_outliers(
    colors: FloatArray,
    predicted: FloatArray,
    distances: Cells,
    left: int,
    top: int,
    shift_x: int,
    shift_y: int,
    outliers: Outliers,
    threshold: float,
) -> None:
    """Clear what a mover covers or uncovers, except for new colors on its mask, which another object has."""
    (height, width), (rows, columns) = distances.shape, outliers.shape
    for v in range(max(top + min(shift_y, 0), 0), min(top + height + max(shift_y, 0), rows)):
        for u in range(max(left + min(shift_x, 0), 0), min(left + width + max(shift_x, 0), columns)):
            if not outliers[v, u]:
                continue
            distance = _get_distance(distances, v - top - shift_y, u - left - shift_x)
            if distance == 0:
                outliers[v, u] *= _is_new_color(colors, v, u, predicted, v - shift_y, u - shift_x, threshold)
            elif min(distance, _get_distance(distances, v - top, u - left)) <= _MARGIN:
                outliers[v, u] = 0


@kernel
def _get_distance(distances: Cells, y: int, x: int) -> int:
    return (
        int(distances[y, x]) if 0 <= y < distances.shape[0] and 0 <= x < distances.shape[1] else _MARGIN + 1
    )


@kernel
def _is_new_color(
    colors: FloatArray, v: int, u: int, predicted: FloatArray, y: int, x: int, threshold: float
) -> bool:
    """Whether cell (v, u) is outside the range of the 3×3 cells around (y, x) of `predicted`."""
    _, rows, columns = colors.shape
    for channel in range(len(colors)):
        low = high = predicted[channel, y, x]
        for row in range(max(y - 1, 0), min(y + 2, rows)):
            for column in range(max(x - 1, 0), min(x + 2, columns)):
                low, high = (
                    min(low, predicted[channel, row, column]),
                    max(high, predicted[channel, row, column]),
                )
        if not low - 2 * threshold < colors[channel, v, u] < high + 2 * threshold:
            return True
    return False

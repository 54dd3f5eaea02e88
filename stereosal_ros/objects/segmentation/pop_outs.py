"""Segments the flat, small or moving figure under a saliency peak, by its contrast with the surround."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, reduce_sum, splat, sqrt, where
from stereosal_ros.objects.segmentation.cell_lists import (
    Cells,
    enqueue_neighbors,
    get_cell,
    relabel_cells,
    start_flood_fill,
)
from stereosal_ros.objects.segmentation.grid import (
    FLAT_OBJECTNESS,
    Segmentation,
    copy_segmentation,
)

#: A peak's blob is the connected area above this fraction of its height, within this many cells.
_BLOB_LEVEL, _MAX_BLOB_RADIUS = 0.6, 20
#: The surround is sampled on a rectangle this many cells around the blob.
_SURROUND_MARGIN, _SAMPLE_COUNT = 4, 32
#: A color belongs to the surround if this many samples are close to it. A pole or a neighbor gives fewer.
_SURROUND_MATCH_COUNT = 5
#: The least color distance between a figure and its surround.
MIN_CONTRAST = 0.04
#: A figure is the background if it grows to this fraction of the view, or its mean height falls to this
#: fraction of the peak's.
MAX_AREA_FRACTION, _MIN_MEAN_LEVEL = 0.2, 0.35
#: In cells.
_MIN_AREA = 4
#: A figure that overlaps known objects by more than the rest of this fraction is a part of them.
_MIN_FREE_FRACTION = 0.6


class Seed(NamedTuple):
    """A saliency peak."""

    y: int
    x: int
    #: Whether it is an object even if no color sets it apart. Its mask is then the peak's blob.
    is_certain: bool
    #: That of its figure, which replaces the regions that have less.
    objectness: float
    #: The least color distance between its figure and the surround.
    min_contrast: float
    #: The fraction of the view from which its figure is the background.
    max_area_fraction: float


@kernel
def add_pop_out(
    segmentation: Segmentation, colors: FloatArray, heights: FloatArray, seed: Seed, label: int
) -> bool:
    """Give `label` to the figure under a peak of `heights`, in place. Returns whether there is one."""
    (labels, objectness), blob = segmentation, _find_blob(heights, seed.y, seed.x)
    figure, ground = _find_color_figure(colors, heights, blob, seed), labels[seed.y, seed.x]
    objectness[label] = seed.objectness
    if (len(figure) >= _MIN_AREA or seed.is_certain) and relabel_cells(
        labels, objectness, figure if len(figure) >= _MIN_AREA else blob, label, _MIN_FREE_FRACTION
    ):
        # The rest of a region that a figure is cut from is its ground, and still has its blurred peak.
        objectness[ground] = min(objectness[ground], FLAT_OBJECTNESS)
        return True
    objectness[label] = 0
    return False


@kernel
def assign_peak_masks(
    segmentation: Segmentation, colors: FloatArray, heights: FloatArray, cells: NDArray[np.int64]
) -> Segmentation:
    """Return a copy of `segmentation` in which each of the N×2 `cells` lies on an object."""
    label, result = len(segmentation.objectness), copy_segmentation(segmentation, 2 * len(cells))
    (labels, objectness), min_objectness = result, np.float32(FLAT_OBJECTNESS)
    for index in range(len(cells)):
        seed = Seed(cells[index, 0], cells[index, 1], False, FLAT_OBJECTNESS, MIN_CONTRAST, MAX_AREA_FRACTION)
        if objectness[labels[seed.y, seed.x]] < min_objectness:
            label += add_pop_out(result, colors, heights, seed, label)
    for index in range(len(cells)):
        y, x = cells[index, 0], cells[index, 1]
        if objectness[labels[y, x]] < min_objectness:
            objectness[label] = min_objectness
            label += relabel_cells(labels, objectness, _find_blob(heights, y, x), label, 0.0)
    return result


@kernel
def _find_blob(heights: FloatArray, peak_y: int, peak_x: int) -> Cells:
    """Return the cells of a peak's blob, starting with the peak."""
    (cells, is_queued), peak = start_flood_fill(heights.shape, peak_y, peak_x), heights[peak_y, peak_x]
    cursor, count, end = 1, 1, enqueue_neighbors(cells, 1, is_queued, peak_y, peak_x)
    while cursor < end:
        (y, x), cursor = get_cell(cells, cursor), cursor + 1
        is_near = (y - peak_y) * (y - peak_y) + (x - peak_x) * (x - peak_x) <= _MAX_BLOB_RADIUS**2
        if is_near and _BLOB_LEVEL * peak <= heights[y, x] <= 1.1 * peak:
            cells[count, 0], cells[count, 1], count = y, x, count + 1
            end = enqueue_neighbors(cells, end, is_queued, y, x)
    return cells[:count]


@kernel
def _find_color_figure(colors: FloatArray, heights: FloatArray, blob: Cells, seed: Seed) -> Cells:
    """Return the connected cells whose colors are absent around `blob`; none if they are the background."""
    surround = _sample_surround(colors, blob)
    y, x = _find_seed(colors, heights, blob, surround)
    contrast = np.float32(1)
    while contrast >= seed.min_contrast and _is_surround_color(colors, y, x, surround, contrast):
        contrast *= np.float32(0.85)
    (cells, is_queued), radius = start_flood_fill(heights.shape, y, x), contrast * np.float32(0.5)
    cursor, count, end = 0, 0, 1 if contrast >= seed.min_contrast else 0
    total_height, min_height = 0.0, _MIN_MEAN_LEVEL * heights[blob[0, 0], blob[0, 1]]
    while cursor < end:
        (y, x), cursor = get_cell(cells, cursor), cursor + 1
        if not _is_surround_color(colors, y, x, surround, radius):
            cells[count, 0], cells[count, 1], count = y, x, count + 1
            total_height += heights[y, x]
            if total_height < min_height * count or count >= seed.max_area_fraction * heights.size:
                return cells[:0]
            end = enqueue_neighbors(cells, end, is_queued, y, x)
    return cells[:count]


@kernel
def _sample_surround(colors: FloatArray, blob: Cells) -> FloatArray:
    """Return 3×32 colors from around the blob. A side outside the view is replaced by the opposite one."""
    _, rows, columns = colors.shape
    left, top, right, bottom = columns, rows, 0, 0
    for index in range(len(blob)):
        left, right = (
            min(left, blob[index, 1] - _SURROUND_MARGIN),
            max(right, blob[index, 1] + _SURROUND_MARGIN),
        )
        top, bottom = (
            min(top, blob[index, 0] - _SURROUND_MARGIN),
            max(bottom, blob[index, 0] + _SURROUND_MARGIN),
        )
    samples = np.empty((3, _SAMPLE_COUNT), np.float32)
    for index in range(_SAMPLE_COUNT):
        side, fraction = index % 4, (index // 4 + 0.5) * 4 / _SAMPLE_COUNT
        y, x = int(top + fraction * (bottom - top)), int(left + fraction * (right - left))
        if side < 2:
            x = left if (side == 0 and left >= 0) or right >= columns else right
        else:
            y = top if (side == 2 and top >= 0) or bottom >= rows else bottom
        for channel in range(3):
            samples[channel, index] = colors[channel, min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)]
    return samples


@kernel
def _find_seed(colors: FloatArray, heights: FloatArray, blob: Cells, surround: FloatArray) -> tuple[int, int]:
    """Return the salient cell of `blob` that differs most from the surround.

    A cell on the edge between two surfaces has a color between theirs, and is no figure.
    """
    _, rows, columns = colors.shape
    best, seed = -1.0, get_cell(blob, 0)
    for index in range(0, len(blob), 1 + len(blob) // 100):
        y, x = get_cell(blob, index)
        vertical = horizontal = np.float32(0)
        for channel in range(3):
            color = colors[channel, y, x]
            vertical += (color - colors[channel, max(y - 1, 0), x]) * (
                color - colors[channel, min(y + 1, rows - 1), x]
            )
            horizontal += (color - colors[channel, y, max(x - 1, 0)]) * (
                color - colors[channel, y, min(x + 1, columns - 1)]
            )
        if min(vertical, horizontal) < -((MIN_CONTRAST / 2) ** 2):
            continue
        distances = splat(0)
        for sample in range(0, _SAMPLE_COUNT, LANES):
            distances += sqrt(_compute_squared_distances(colors, y, x, surround, sample))
        distance = reduce_sum(distances)
        if distance * heights[y, x] > best:
            best, seed = distance * heights[y, x], (y, x)
    return seed


@kernel
def _is_surround_color(colors: FloatArray, y: int, x: int, surround: FloatArray, radius: np.float32) -> bool:
    counts = splat(0)
    for sample in range(0, _SAMPLE_COUNT, LANES):
        counts += where(
            _compute_squared_distances(colors, y, x, surround, sample) < splat(radius * radius), 1, 0
        )
    return bool(reduce_sum(counts) >= _SURROUND_MATCH_COUNT)


@kernel
def _compute_squared_distances(colors: FloatArray, y: int, x: int, surround: FloatArray, start: int) -> Any:
    """Return the vector of distances from a cell to the samples from index `start`."""
    total = splat(0)
    for channel in range(3):
        difference = load(surround, (channel, start)) - load_broadcast(colors, (channel, y, x))
        total += difference * difference
    return total

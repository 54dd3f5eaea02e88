"""Keeps the views at the working size. Everything downstream is an exact function of these cached views."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.features.views import View
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import LINEAR, AxisWeights
from stereosal_ros.kernels.simd import LANES, load, reduce_sum, splat

_TILE_ROWS, _TILE_COLUMNS = 6, 16
#: Above this fraction of changed tiles a partial update saves nothing, so all tiles are replaced.
_MAX_CHANGED_FRACTION = 0.25
_ALL_TILES = -1


class TileCache:
    """A view at the working size, whose tiles are replaced only when they differ by more than noise.

    A tile is compared with its cached content, not with the previous frame, so slow drift accumulates until
    it passes the threshold.
    """

    def __init__(self, has_color: bool) -> None:
        self._has_color = has_color
        #: In [0, 1]: the intensity, and the C planes of its 2×2 cells. Later updates overwrite them.
        self.gray = self.cell_planes = np.empty((0, 0), np.float32)
        #: Increases whenever the content changes.
        self.revision = 0
        #: By tile, the revision that last replaced it.
        self._tile_revisions = np.empty((0, 0), np.int64)

    def update(self, view: View, shape: Shape, threshold: float | None) -> None:
        """`threshold` is a noise RMS in the input's gray levels of 255. None replaces every tile."""
        gray, cell_planes = view.to_gray_and_cells(shape, self._has_color)
        changed_count = _ALL_TILES
        if threshold is not None and cell_planes.shape == self.cell_planes.shape:
            height, width = view.pixels.shape[:2]
            noise_gain = _compute_noise_gain(height, shape[0]) * _compute_noise_gain(width, shape[1])
            max_variance, revision = noise_gain * (threshold / 255) ** 2, self.revision + 1
            changed_count = _replace_changed_tiles(
                gray, cell_planes, self.gray, self.cell_planes, max_variance, self._tile_revisions, revision
            )
        self.revision += changed_count != 0
        if changed_count == _ALL_TILES:
            self.gray, self.cell_planes = gray, cell_planes
            self._tile_revisions = np.full(
                (-(-shape[0] // _TILE_ROWS), -(-shape[1] // _TILE_COLUMNS)), self.revision
            )

    def get_revision_near(self, x: float, y: float) -> int:
        """Return the last revision that replaced the tile at a working pixel, or one beside it."""
        row, column = int(y / _TILE_ROWS), int(x / _TILE_COLUMNS)
        return int(self._tile_revisions[max(row - 2, 0) : row + 3, max(column - 1, 0) : column + 2].max())


@lru_cache(maxsize=8)
def _compute_noise_gain(length: int, new_length: int) -> float:
    """Return the factor by which resampling one axis scales the variance of white noise."""
    return float(np.square(AxisWeights.create(length, new_length, LINEAR).weights).sum(axis=1).mean())


@kernel
def _replace_changed_tiles(
    gray: FloatArray,
    cell_planes: FloatArray,
    cached_gray: FloatArray,
    cached_planes: FloatArray,
    max_variance: float,
    tile_revisions: NDArray[np.int64],
    revision: int,
) -> int:
    """Copy the changed tiles into the cached arrays, give them `revision`, and return their count.

    Returns `_ALL_TILES`, without copying, as soon as over `_MAX_CHANGED_FRACTION` of them have changed.
    """
    (height, width), (row_count, column_count), changed_count = gray.shape, tile_revisions.shape, 0
    for row in range(row_count):
        for column in range(column_count):
            top, left = _get_tile_origin(row, column, height, width)
            gray_squares = cell_squares = splat(0)
            for y in range(top, top + _TILE_ROWS):
                for x in range(left, left + _TILE_COLUMNS, LANES):
                    difference = load(gray, (y, x)) - load(cached_gray, (y, x))
                    gray_squares += difference * difference
            x = min(left // 2, width // 2 - LANES)
            for channel in range(len(cell_planes)):
                for y in range(top // 2, (top + _TILE_ROWS) // 2):
                    difference = load(cell_planes, (channel, y, x)) - load(cached_planes, (channel, y, x))
                    cell_squares += difference * difference
            gray_variance = reduce_sum(gray_squares) / (_TILE_ROWS * _TILE_COLUMNS)
            cell_variance = reduce_sum(cell_squares) / (3 * _TILE_ROWS // 2 * LANES)
            if max(gray_variance, cell_variance) > max_variance:
                tile_revisions[row, column], changed_count = revision, changed_count + 1
        if changed_count > _MAX_CHANGED_FRACTION * tile_revisions.size:
            return _ALL_TILES
    for row in range(row_count if changed_count else 0):
        for column in range(column_count):
            if tile_revisions[row, column] == revision:
                top, left = _get_tile_origin(row, column, height, width)
                _copy_tile(gray, cached_gray, top, left, 1)
                for channel in range(len(cell_planes)):
                    _copy_tile(cell_planes[channel], cached_planes[channel], top, left, 2)
    return changed_count


@kernel
def _copy_tile(source: FloatArray, destination: FloatArray, top: int, left: int, cell_size: int) -> None:
    for y in range(top // cell_size, (top + _TILE_ROWS) // cell_size):
        for x in range(left // cell_size, (left + _TILE_COLUMNS) // cell_size):
            destination[y, x] = source[y, x]


@kernel
def _get_tile_origin(row: int, column: int, height: int, width: int) -> tuple[int, int]:
    """The last tile of each axis overlaps its neighbor, so that every tile is complete."""
    return min(row * _TILE_ROWS, height - _TILE_ROWS), min(column * _TILE_COLUMNS, width - _TILE_COLUMNS)

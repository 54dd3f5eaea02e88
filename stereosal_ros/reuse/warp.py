"""Carries a key frame's results to a later frame, on the grid of 2×2 working pixels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.bilinear import sample_planes
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import load_scalar
from stereosal_ros.stereo.disparity_map import DisparityMap

#: The planes of `Warp.positions`.
X, Y, PARALLAX_GAIN, IS_SEEN = range(4)
#: The columns of `Warp.movers`: the box in this frame, whose right and bottom are exclusive, and its shift.
LEFT, TOP, RIGHT, BOTTOM, SHIFT_X, SHIFT_Y = range(6)
#: In cells: the distance from a mover's box over which its shift fades out of a smooth map.
_FALLOFF_RADIUS = 16


class Warp(NamedTuple):
    """Where each cell of a frame was in the key frame."""

    #: 4×h×w: the position of a static point, the ratio of its parallax to the key frame's, and 1 if the key
    #: frame saw it or else 0.
    positions: FloatArray
    #: h×w: the flat index of the nearest cell, which follows moving objects too.
    indices: NDArray[np.int32]
    #: One row for each moving object.
    movers: NDArray[np.int64]
    key_disparity_map: DisparityMap | None
    disparity_at_infinity: float

    def warp_cells(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Warp an h×w array without interpolation."""
        return cells.take(self.indices, mode="clip")

    def warp_labels(self, key_labels: NDArray[np.int32]) -> NDArray[np.int32]:
        """What a mover uncovers belongs to no object. An object at the border extends into new cells."""
        labels = self.warp_cells(key_labels)
        for left, top, right, bottom, shift_x, shift_y in self.movers.tolist():
            box = np.s_[top - shift_y : bottom - shift_y, left - shift_x : right - shift_x]
            labels[box][self.positions[IS_SEEN][box] == 0] = 0
        return labels

    def warp_disparity_map(self) -> DisparityMap:
        """Scale each parallax by the camera's travel. Newly visible cells are holes."""
        key, warped = self.key_disparity_map, np.empty((2, *self.indices.shape), np.float32)
        assert key
        _warp_disparity(
            key.disparity, key.confidence, self.disparity_at_infinity, self.positions, self.indices, warped
        )
        return DisparityMap(*warped)

    def warp_maps(self, maps: FloatArray) -> FloatArray:
        """Warp a stack of smooth maps that cover the view at any size."""
        return sample_planes(maps, _compute_smooth_positions(self.positions, self.movers, maps.shape[1:]))


@kernel
def project_cells(
    projection: FloatArray, disparity: FloatArray, positions: FloatArray, indices: NDArray[np.int32]
) -> None:
    """Fill a `Warp` of a static scene. `projection` maps a cell's (x, y, 1, disparity) to the key frame.

    `disparity` is the key frame's own, which differs little over the few cells that a point moves.
    """
    rows, columns = disparity.shape
    zero, half, right, bottom = np.float32(0), np.float32(0.5), np.float32(columns - 1), np.float32(rows - 1)
    a, d, g = projection[0, 0], projection[1, 0], projection[2, 0]
    c, f, i = projection[0, 3], projection[1, 3], projection[2, 3]
    for y in range(rows):
        b = np.float32(projection[0, 1] * y + projection[0, 2])
        e = np.float32(projection[1, 1] * y + projection[1, 2])
        h = np.float32(projection[2, 1] * y + projection[2, 2])
        for x in range(columns):
            column, value = np.float32(np.int32(x)), disparity[y, x]
            gain = max(g * column + h + i * value, np.float32(1e-3))
            u, v = (a * column + b + c * value) / gain, (d * column + e + f * value) / gain
            inner_u, inner_v = min(u, right) if u > zero else zero, min(v, bottom) if v > zero else zero
            positions[X, y, x], positions[Y, y, x], positions[PARALLAX_GAIN, y, x] = u, v, gain
            positions[IS_SEEN, y, x] = abs(u - inner_u) + abs(v - inner_v) < np.float32(1)
            indices[y, x] = np.int32(inner_v + half) * np.int32(columns) + np.int32(inner_u + half)


@kernel
def _warp_disparity(
    disparity: FloatArray,
    confidence: FloatArray,
    disparity_at_infinity: float,
    positions: FloatArray,
    indices: NDArray[np.int32],
    warped: FloatArray,
) -> None:
    infinity = np.float32(disparity_at_infinity)
    for y in range(indices.shape[0]):
        for x in range(indices.shape[1]):
            parallax = load_scalar(disparity, (0, indices[y, x])) - infinity
            warped[0, y, x] = infinity + parallax * positions[PARALLAX_GAIN, y, x]
            warped[1, y, x] = load_scalar(confidence, (0, indices[y, x])) * positions[IS_SEEN, y, x]


@kernel
def _compute_smooth_positions(positions: FloatArray, movers: NDArray[np.int64], shape: Shape) -> FloatArray:
    """Return 2×h×w positions for a grid of `shape`. A mover's surround follows it, to avoid seams."""
    rows, columns = shape
    scale_y, scale_x = np.float32(rows / positions.shape[1]), np.float32(columns / positions.shape[2])
    result, cells = np.empty((2, rows, columns), np.float32), np.empty(columns, np.int32)
    for x in range(columns):
        cells[x] = (x + 0.5) / scale_x
    for y in range(rows):
        row = int((y + 0.5) / scale_y)
        for x in range(columns):
            shift_x = load_scalar(positions, (X, row, cells[x])) - np.float32(cells[x])
            shift_y = load_scalar(positions, (Y, row, cells[x])) - np.float32(row)
            result[X, y, x] = np.float32(x) + scale_x * shift_x
            result[Y, y, x] = np.float32(y) + scale_y * shift_y
        for index in range(len(movers)):
            distance_y = max(movers[index, TOP] - row, row - movers[index, BOTTOM], 0)
            for x in range(columns if distance_y < _FALLOFF_RADIUS else 0):
                distance = max(movers[index, LEFT] - cells[x], cells[x] - movers[index, RIGHT], distance_y)
                weight = np.float32(max(_FALLOFF_RADIUS - distance, 0)) / np.float32(_FALLOFF_RADIUS)
                result[X, y, x] -= weight * scale_x * np.float32(movers[index, SHIFT_X])
                result[Y, y, x] -= weight * scale_y * np.float32(movers[index, SHIFT_Y])
    return result

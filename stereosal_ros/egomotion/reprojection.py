"""Warps an earlier frame into the current one by depth and pose, within the uncertainty of the depth."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole, compute_projection
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.gather import sample_bilinear, sample_floor
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    absolute,
    iota,
    load,
    load_broadcast,
    maximum,
    minimum,
    reduce_any,
    splat,
    store,
    where,
)

#: The matcher blurs a depth edge over this many cells to each side.
_EDGE_RADIUS = 2
#: The error of a parallax: as a fraction of the view's width, and of its value where confidence is 0.
_MIN_PARALLAX_ERROR, _MAX_RELATIVE_ERROR = 0.001, 0.5
#: A point was occluded if the earlier frame's parallax there exceeds its own by this factor, plus the error.
_OCCLUSION_RATIO = 1.1
#: In pixels. Below the first, one sample bounds a point. Above the second, it counts as unseen.
_MIN_SEARCH_LENGTH, _MAX_SEARCH_LENGTH = 0.25, 4.0


@kernel
def compute_depth_bounds(
    disparity: FloatArray, confidence: FloatArray, camera: Pinhole, input_width: int, rows: int, columns: int
) -> FloatArray:
    """Return 2×`rows`×`columns`, padded to whole vectors: the lower and upper bound of 1/z in 1/m."""
    height, width = disparity.shape
    bounds = np.empty((2, rows, -(-columns // LANES) * LANES), np.float32)
    # One row's minimum and maximum: of each column with a replicated border, and of each window.
    vertical = np.empty((2, width + 2 * _EDGE_RADIUS), np.float32)
    windows = np.zeros((2, width + LANES), np.float32)
    infinity, scale = camera.disparity_at_infinity, 1 / camera.focal_baseline
    for row in range(rows):
        y = (2 * row + 1) * height // (2 * rows)
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            low, high = splat(np.inf), splat(-np.inf)
            for dy in range(-_EDGE_RADIUS, _EDGE_RADIUS + 1):
                values = load(disparity, (min(max(y + dy, 0), height - 1), x))
                low, high = minimum(low, values), maximum(high, values)
            store(vertical, (0, _EDGE_RADIUS + x), low)
            store(vertical, (1, _EDGE_RADIUS + x), high)
        for plane in range(2):
            for x in range(_EDGE_RADIUS):
                vertical[plane, x] = vertical[plane, _EDGE_RADIUS]
                vertical[plane, _EDGE_RADIUS + width + x] = vertical[plane, _EDGE_RADIUS + width - 1]
        for start in range(0, width, LANES):
            x = min(start, width - LANES)
            low, high = splat(np.inf), splat(-np.inf)
            for dx in range(2 * _EDGE_RADIUS + 1):
                low, high = (
                    minimum(low, load(vertical, (0, x + dx))),
                    maximum(high, load(vertical, (1, x + dx))),
                )
            error = absolute(load(disparity, (y, x)) - infinity) * (1.0 - load(confidence, (y, x)))
            error = error * _MAX_RELATIVE_ERROR + _MIN_PARALLAX_ERROR * input_width
            store(windows, (0, x), (low - infinity - error) * scale)
            store(windows, (1, x), (high - infinity + error) * scale)
        for plane in range(2):
            for x in range(0, columns, LANES):
                if abs(width - columns) < _EDGE_RADIUS:  # The window's margin covers the misalignment.
                    values = load(windows, (plane, x))
                else:
                    positions = minimum((iota() + (x + 0.5)) * (width / columns), width - 1.0)
                    values = sample_floor(windows, positions, splat(plane))
                store(bounds, (plane, row, x), values)
    return bounds


@kernel
def reproject_bounds(
    previous_image: FloatArray,
    previous_depth: FloatArray,
    depth: FloatArray,
    camera: Pinhole,
    motion: Transform,
    edges: FloatArray,
    is_sparse: bool,
) -> tuple[FloatArray, FloatArray]:
    """Return the darkest and brightest value that a static point can have had; NaN if it was unseen.

    They are sampled along the part of the epipolar line that `compute_depth_bounds` allows. `motion` maps
    the current optical frame to the earlier one, and `camera` is that of `previous_image`. With `is_sparse`,
    only the vectors next to a positive value of `edges` are computed, and the others are NaN.
    """
    rows, columns = previous_image.shape
    lows, highs = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    terms, previous_minimum = compute_projection(camera, motion), previous_depth[0]
    # The line's start, its extent, and the largest 1/z in the earlier frame that doesn't occlude the point.
    lines, starts = np.empty((5, columns), np.float32), np.empty(columns // LANES, np.int64)
    shift_u, shift_v, shift_w = splat(terms[0, 3]), splat(terms[1, 3]), splat(terms[2, 3])
    for y in range(rows):
        row_u = splat(terms[0, 1] * y + terms[0, 2])
        row_v = splat(terms[1, 1] * y + terms[1, 2])
        row_w = splat(terms[2, 1] * y + terms[2, 2])
        count = 0
        for x in range(0, columns, LANES):
            store(lows, (y, x), splat(np.nan))
            store(highs, (y, x), splat(np.nan))
            if 0 < y < rows - 1:
                starts[count] = x
                count += not is_sparse or _has_edge_nearby(edges, y, x)
        # Two loops, since the processor can't overlap iterations with a long dependency chain.
        for index in range(count):
            x = starts[index]
            xs, far, near = iota() + x, load(depth, (0, y, x)), load(depth, (1, y, x))
            u, v = xs * load_broadcast(terms, (0, 0)) + row_u, xs * load_broadcast(terms, (1, 0)) + row_v
            w = xs * load_broadcast(terms, (2, 0)) + row_w
            far_scale, near_scale = 1.0 / (w + far * shift_w), 1.0 / (w + near * shift_w)
            end_u, end_v = (u + near * shift_u) * near_scale, (v + near * shift_v) * near_scale
            u, v = (u + far * shift_u) * far_scale, (v + far * shift_v) * far_scale
            du, dv = end_u - u, end_v - v
            length = maximum(absolute(du), absolute(dv))
            is_seen = (length < splat(_MAX_SEARCH_LENGTH)) & (minimum(far_scale, near_scale) > splat(0))
            is_seen = is_seen & (minimum(minimum(u, end_u), minimum(v, end_v)) >= splat(1))
            is_seen = (
                is_seen & (maximum(u, end_u) < splat(columns - 2)) & (maximum(v, end_v) < splat(rows - 2))
            )
            is_short = length < splat(_MIN_SEARCH_LENGTH)
            u = where(is_seen, where(is_short, u + du * 0.5, u), 0.0)
            v = where(is_seen, where(is_short, v + dv * 0.5, v), 0.0)
            is_line = is_seen & (length >= splat(_MIN_SEARCH_LENGTH))
            store(lines, (0, x), u)
            store(lines, (1, x), v)
            store(lines, (2, x), where(is_line, du, 0.0))
            store(lines, (3, x), where(is_line, dv, 0.0))
            store(lines, (4, x), where(is_seen, near * near_scale * _OCCLUSION_RATIO, np.nan))
        for index in range(count):
            x = starts[index]
            u, v, du, dv = load(lines, (0, x)), load(lines, (1, x)), load(lines, (2, x)), load(lines, (3, x))
            is_seen = sample_floor(previous_minimum, u, v) <= load(lines, (4, x))
            low = high = sample_bilinear(previous_image, u, v)
            length, step = maximum(absolute(du), absolute(dv)), 0.0
            while reduce_any(length > splat(step)):
                step += 1.0
                fraction = minimum(splat(step) / length, 1.0)
                values = sample_bilinear(previous_image, u + du * fraction, v + dv * fraction)
                low, high = minimum(low, values), maximum(high, values)
                is_seen = is_seen & (values == values)
            store(lows, (y, x), where(is_seen, low, np.nan))
            store(highs, (y, x), where(is_seen, high, np.nan))
    return lows, highs


@kernel
def _has_edge_nearby(edges: FloatArray, y: int, x: int) -> bool:
    horizontal = load(edges, (y, x - 1)) + load(edges, (y, x + 1))
    return bool(reduce_any(horizontal + load(edges, (y - 1, x)) + load(edges, (y + 1, x)) > splat(0)))

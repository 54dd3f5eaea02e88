"""Pyramidal Lucas-Kanade tracking.

OpenCV's tracker is not used: it starts threads of its own, and is biased by a change of exposure.
"""

import math

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.image_pyramid import ImagePyramid
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, iota, load, load_broadcast, reduce_sum, splat, store, where

#: N×2 (x, y) in pixels of level 0.
Points = NDArray[np.float64]

_PATCH_SIZE, _PATCH_CENTER = 8, 3.5
#: Of the vertical ramp over a patch that has unit norm.
_RAMP_SLOPE = math.sqrt(12 / (_PATCH_SIZE**2 - 1)) / _PATCH_SIZE
_MAX_ITERATIONS = 6
#: In pixels: the step at which iteration ends on level 0, and on the others.
_FINE_STEP, _COARSE_STEP = 0.05, 0.3
#: The normalized correlation of a match on level 0, and on the others.
_FINE_CORRELATION, _COARSE_CORRELATION = 0.8, 0.5
#: A patch is abandoned if its correlation is below this multiple of the iterations so far.
_CORRELATION_RAMP = 0.2


@kernel
def track_points(
    source: ImagePyramid, target: ImagePyramid, points: Points, predictions: Points, level_count: int
) -> Points:
    """Return where `points` of `source` lie in `target`, starting at `predictions`; NaN if not found.

    Both pyramids have the same shapes. Only their first `level_count` levels are read.
    """
    results, template = np.empty((len(points), 2)), np.empty((3, _PATCH_SIZE, LANES), np.float32)
    for index in range(len(points)):
        results[index, 0], results[index, 1] = predictions[index, 0], predictions[index, 1]
    for level in range(level_count - 1, -1, -1):
        source_image, target_image, scale = source[level], target[level], 1 / (1 << level)
        rows, columns = source_image.shape
        min_step, max_offset = (_COARSE_STEP, _PATCH_SIZE - 2) if level else (_FINE_STEP, 1)
        for index in range(len(points)):
            u, v, correlation = points[index, 0], points[index, 1], 0.0
            flow_x, flow_y = (results[index, 0] - u) * scale, (results[index, 1] - v) * scale
            left = _locate_patch((u + 0.5) * scale, flow_x, columns, max_offset)
            top = _locate_patch((v + 0.5) * scale, flow_y, rows - 1, max_offset)
            if left > 0 and top > 0:
                flow_x, flow_y, correlation = _align_patch(
                    source_image, target_image, template, left, top, flow_x, flow_y, min_step
                )
            if correlation > (_COARSE_CORRELATION if level else _FINE_CORRELATION):
                results[index, 0], results[index, 1] = u + flow_x / scale, v + flow_y / scale
            elif level == 0:  # A failure on a coarse level leaves the estimate to the finer ones.
                results[index, 0] = results[index, 1] = np.nan
    return results


@kernel
def _locate_patch(center: float, flow: float, length: int, max_offset: int) -> int:
    """Return the first pixel of a patch that lies inside both images; 0 if none is within `max_offset`.

    A nearby patch of whole pixels has about the same flow, and needs neither interpolation nor padding.
    """
    ideal, last = center - _PATCH_SIZE / 2 + 0.5, length - _PATCH_SIZE - 1.0
    first, last = max(1.0, 2 - flow), min(last, last - 1 - flow)
    start = min(max(ideal, first), last)
    return int(start) if first <= last and abs(start - ideal) <= max_offset and abs(flow) < length else 0


@kernel
def _align_patch(
    source: FloatArray,
    target: FloatArray,
    template: FloatArray,
    left: int,
    top: int,
    flow_x: float,
    flow_y: float,
    min_step: float,
) -> tuple[float, float, float]:
    """Refine the flow of a patch by Gauss-Newton. Also returns the normalized correlation; 0 on failure.

    The gradients are made orthogonal to the patch, to a constant and to a vertical ramp. So the step is not
    biased by gain, by offset, or by a rolling shutter's bands under a flickering lamp.
    `template` is a 3×8×LANES buffer for the patch and its gradients.
    """
    weights = where(iota() < splat(_PATCH_SIZE), 1.0, 0.0)
    origin = load_broadcast(source, (top + 4, left + 4))  # Subtracting it keeps faint texture precise.
    p = gx = gy = rp = rx = ry = pp = px = py = xx = xy = yy = splat(0)
    for row in range(_PATCH_SIZE):
        y = top + row
        patch = (load(source, (y, left)) - origin) * weights
        dx = (load(source, (y, left + 1)) - load(source, (y, left - 1))) * weights
        dy = (load(source, (y + 1, left)) - load(source, (y - 1, left))) * weights
        store(template, (0, row, 0), patch)
        store(template, (1, row, 0), dx)
        store(template, (2, row, 0), dy)
        p, gx, gy = p + patch, gx + dx, gy + dy
        ramp = splat((row - _PATCH_CENTER) * _RAMP_SLOPE)
        rp, rx, ry = rp + ramp * patch, rx + ramp * dx, ry + ramp * dy
        pp, px, py = pp + patch * patch, px + patch * dx, py + patch * dy
        xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    # The components along the unit constant and the unit ramp, which are subtracted from each product.
    p0, x0, y0 = reduce_sum(p) / _PATCH_SIZE, reduce_sum(gx) / _PATCH_SIZE, reduce_sum(gy) / _PATCH_SIZE
    p1, x1, y1 = reduce_sum(rp), reduce_sum(rx), reduce_sum(ry)
    energy = max(reduce_sum(pp) - p0 * p0 - p1 * p1, 1e-12)
    slope_x = (reduce_sum(px) - p0 * x0 - p1 * x1) / energy
    slope_y = (reduce_sum(py) - p0 * y0 - p1 * y1) / energy
    a = reduce_sum(xx) - x0 * x0 - x1 * x1 - slope_x * slope_x * energy
    b = reduce_sum(xy) - x0 * y0 - x1 * y1 - slope_x * slope_y * energy
    c = reduce_sum(yy) - y0 * y0 - y1 * y1 - slope_y * slope_y * energy
    determinant, correlation = a * c - b * b, 0.0
    if not (determinant > 0.01 * (a + c) * (a + c) and a + c > 4e-6):
        return flow_x, flow_y, 0.0
    step_scale = 2 * energy / determinant  # The differences span 2 pixels.
    for iteration in range(_MAX_ITERATIONS):
        u, v = left + flow_x, top + flow_y
        if not (0 <= u < target.shape[1] - _PATCH_SIZE and 0 <= v < target.shape[0] - _PATCH_SIZE - 1):
            return flow_x, flow_y, 0.0
        x, y = int(u), int(v)
        origin, weight_x, weight_y = load_broadcast(target, (y + 4, x + 4)), splat(u - x), splat(v - y)
        total = squares = along_ramp = along_p = along_x = along_y = upper = splat(0)
        for row in range(_PATCH_SIZE + 1):
            lower = load(target, (y + row, x))
            lower = lower - origin + (load(target, (y + row, x + 1)) - lower) * weight_x
            if row:
                values = (upper + (lower - upper) * weight_y) * weights
                total, squares = total + values, squares + values * values
                along_ramp += values * ((row - 1 - _PATCH_CENTER) * _RAMP_SLOPE)
                along_p += values * load(template, (0, row - 1, 0))
                along_x += values * load(template, (1, row - 1, 0))
                along_y += values * load(template, (2, row - 1, 0))
            upper = lower
        t0, t1 = reduce_sum(total) / _PATCH_SIZE, reduce_sum(along_ramp)
        scale = 1 / math.sqrt(energy * max(reduce_sum(squares) - t0 * t0 - t1 * t1, 1e-12))
        product = reduce_sum(along_p) - t0 * p0 - t1 * p1
        error_x = reduce_sum(along_x) - t0 * x0 - t1 * x1 - slope_x * product
        error_y = reduce_sum(along_y) - t0 * y0 - t1 * y1 - slope_y * product
        step_x = (c * error_x - b * error_y) * step_scale * scale
        step_y = (a * error_y - b * error_x) * step_scale * scale
        flow_x, flow_y = flow_x - min(max(step_x, -2.0), 2.0), flow_y - min(max(step_y, -2.0), 2.0)
        correlation = product * scale
        if (
            step_x * step_x + step_y * step_y < min_step * min_step
            or correlation < _CORRELATION_RAMP * iteration
        ):
            break
    return flow_x, flow_y, correlation

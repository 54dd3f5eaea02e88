"""Image alignment: the optical flow of each textured tile, and the homography that most tiles agree with.

A homography is exact for a rotating camera at any field of view. Here it maps a frame to an earlier
one, in coordinates that run from −1 to 1 on both axes at every scale. OpenCV's tracker and warp are not used
because they start threads of their own.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.egomotion.robust_fit import EQUATION_LENGTH, TERM_COUNT, solve_least_squares
from stereosal_ros.kernels.gather import sample_bilinear
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, iota, load, reduce_sum, splat, store, where

Homography = NDArray[np.float64]
Pyramid = tuple[FloatArray, FloatArray]
#: One row for each direction in which a tile has texture: the tile's center from −1 to 1, the unit
#: direction, and the flow along it in pixels, which is NaN if the tile has no match.
Flows = NDArray[np.float64]
_CENTER_X, _CENTER_Y, _DIRECTION_X, _DIRECTION_Y, _FLOW = range(5)

IDENTITY = np.eye(3)

_TILE_SIZE = 7
#: The minimum RMS gradient for a flow, in intensity per pixel. It is well above noise.
_MIN_GRADIENT = 0.7 / 255
#: In pixels: a tile has no match if it differs by more than a shift of this much explains.
_MAX_RESIDUAL = 1.5
#: In pixels: the largest flow that counts as static, and as an inlier of a homography.
_MAX_STATIC_FLOW, _MAX_INLIER_FLOW = 0.05, 0.15
#: The same for an inlier before the last iteration.
_MAX_COARSE_FLOW = 1.5
#: The background has at least this many flows, whose centers have this RMS spread.
_MIN_FLOW_COUNT, _MIN_SPREAD = 18, 0.5
#: The expected scale, roll or perspective term between two frames, and during a fast rotation.
_DEFORMATION_SIGMA, _FAST_DEFORMATION_SIGMA = 0.012, 0.15


def build_pyramid(image: FloatArray) -> Pyramid:
    """Return the two octaves at which frames are aligned."""
    half = _downsample_image(image, 3)
    return half, _downsample_image(half, 5)


def _downsample_image(image: FloatArray, blur_size: int) -> FloatArray:
    rows, columns = image.shape[0] // 2, image.shape[1] // 2
    result = np.empty((rows + 1, columns), np.float32)[:rows]  # A tile's vectors read beyond its last pixel.
    return cv2.resize(cv2.GaussianBlur(image, (blur_size, blur_size), 0), (columns, rows), result)


def estimate_homography(key: Pyramid, frame: Pyramid, previous: Homography) -> Homography | None:
    """Map the frame to the key frame. Returns `previous` itself for a static camera, and None if lost."""
    flows = _solve_lucas_kanade(warp_perspective(key[0], previous), frame[0])
    # A large object can have more flows than the background. The center of a rolling view is static too.
    _, static_fraction, is_static_spread = _summarize_flows(flows, _MAX_STATIC_FLOW)
    if len(flows) < _MIN_FLOW_COUNT or static_fraction >= (0.2 if is_static_spread else 0.4):
        return previous
    warp = _refine_homography(key, frame, previous, _DEFORMATION_SIGMA)
    # Lucas-Kanade can't follow a fast rotation from the previous estimate.
    if warp is None and (shift := _estimate_shift(warp_perspective(key[1], previous), frame[1])):
        rows, columns = frame[1].shape
        translation = np.array([[1, 0, 2 * shift[0] / columns], [0, 1, 2 * shift[1] / rows], [0, 0, 1]])
        warp = _refine_homography(key, frame, previous @ translation, _FAST_DEFORMATION_SIGMA)
    if warp is not None:
        return warp
    # In front of a blank wall, all the texture may belong to moving objects.
    is_lost = (
        len(flows) >= 2 * _MIN_FLOW_COUNT and static_fraction < 0.15 and _summarize_flows(flows, np.nan)[2]
    )
    return None if is_lost else previous


def create_denormalization(shape: Shape) -> Homography:
    """Return the matrix from normalized coordinates to the pixels of an image of `shape`."""
    height, width = shape
    return np.array([[width, 0, width - 1], [0, height, height - 1], [0, 0, 2]]) / 2


def compute_max_shift(warp: Homography, shape: Shape) -> float:
    """Return about how many pixels a normalized `warp` moves an image of `shape` at most."""
    (a, b, c), (d, e, f), (g, h, i) = warp.tolist()
    return float(max(map(abs, (a - i, b, c, d, e - i, f, g, h))) / max(abs(i), 1e-9) * max(shape) / 2)


@kernel
def transform_pixel(homography: Homography, u: float, v: float) -> tuple[float, float]:
    """Apply a homography in pixels. Returns NaN for a pixel that ends up behind the camera."""
    x = homography[0, 0] * u + homography[0, 1] * v + homography[0, 2]
    y = homography[1, 0] * u + homography[1, 1] * v + homography[1, 2]
    w = homography[2, 0] * u + homography[2, 1] * v + homography[2, 2]
    return (x / w, y / w) if w * homography[2, 2] > 0 else (np.nan, np.nan)


def warp_perspective(previous_image: FloatArray, warp: Homography) -> FloatArray:
    """Sample an earlier frame bilinearly at each pixel of this one; NaN outside the earlier view."""
    return warp_padded_image(previous_image, warp, previous_image.shape[1])


@kernel
def warp_padded_image(previous_image: FloatArray, warp: Homography, columns: int) -> FloatArray:
    """Like `warp_perspective`, for an image of which only the first `columns` are in view."""
    rows, stride = previous_image.shape
    # A row's last vector overruns into the next row, which then overwrites it.
    result = np.empty((rows + LANES // stride + 1, stride), np.float32)
    a, d, g = splat(warp[0, 0]), splat(warp[1, 0]), splat(warp[2, 0])
    for row in range(rows):
        y = (2 * row + 1) / rows - 1
        c, f = splat(warp[0, 1] * y + warp[0, 2]), splat(warp[1, 1] * y + warp[1, 2])
        i = splat(warp[2, 1] * y + warp[2, 2])
        for column in range(0, stride, LANES):
            x = (iota() + (column + 0.5)) * (2 / columns) - 1.0
            scale = 0.5 / (g * x + i)
            u = (a * x + c) * scale * columns + (columns - 1) / 2
            v = (d * x + f) * scale * rows + (rows - 1) / 2
            is_inside = (u >= splat(0)) & (u < splat(columns - 1)) & (v >= splat(0)) & (v < splat(rows - 1))
            values = sample_bilinear(previous_image, where(is_inside, u, 0.0), where(is_inside, v, 0.0))
            store(result, (row, column), where(is_inside, values, np.nan))
    return result[:rows]


def _refine_homography(
    key: Pyramid, frame: Pyramid, warp: Homography, deformation_sigma: float
) -> Homography | None:
    """Refine from coarse to fine. Returns None unless enough inliers span the view."""
    for level, max_flow in (1, np.nan), (1, np.nan), (0, _MAX_COARSE_FLOW), (0, _MAX_INLIER_FLOW):
        flows = _solve_lucas_kanade(warp_perspective(key[level], warp), frame[level])
        if level == 0:
            inlier_count, _, is_spread = _summarize_flows(flows, max_flow)
            if inlier_count < 0.4 * len(flows) or not is_spread:
                return None
        warp = warp @ _fit_homography(flows, frame[level].shape, deformation_sigma).reshape(3, 3)
    return warp


def _estimate_shift(previous_image: FloatArray, image: FloatArray) -> tuple[float, float] | None:
    """Return the (dx, dy) from `image` to `previous_image` by phase correlation; None if under one pixel."""
    mean, window = image.mean(), cv2.createHanningWindow(image.shape[::-1], cv2.CV_32F)
    (dx, dy), _ = cv2.phaseCorrelate(image - mean, cv2.patchNaNs(previous_image - mean, 0), window)
    return (dx, dy) if math.hypot(dx, dy) >= 1 else None


@kernel
def _solve_lucas_kanade(previous_image: FloatArray, image: FloatArray) -> Flows:
    """Solve image − previous_image = ∇·flow + offset, along the axes of each tile's structure tensor."""
    rows, columns = image.shape
    count, area, is_in_tile = 0, _TILE_SIZE * _TILE_SIZE, iota() < splat(_TILE_SIZE)
    flows = np.empty((2 * image.size // area, 5))
    for top in range(1 + (rows - 2) % _TILE_SIZE // 2, rows - _TILE_SIZE, _TILE_SIZE):
        for left in range(1 + (columns - 2) % _TILE_SIZE // 2, columns - _TILE_SIZE, _TILE_SIZE):
            # Sums of the gradients x and y, the difference t, and their products.
            sx = sy = st = sxx = sxy = syy = sxt = syt = stt = splat(0)
            for i in range(top, top + _TILE_SIZE):
                dx = load(image, (i, left + 1)) + load(previous_image, (i, left + 1))
                dx -= load(image, (i, left - 1)) + load(previous_image, (i, left - 1))
                dy = load(image, (i + 1, left)) + load(previous_image, (i + 1, left))
                dy -= load(image, (i - 1, left)) + load(previous_image, (i - 1, left))
                dt = where(is_in_tile, load(image, (i, left)) - load(previous_image, (i, left)), 0.0)
                dx, dy = where(is_in_tile, dx * 0.25, 0.0), where(is_in_tile, dy * 0.25, 0.0)
                sx, sy, st, sxt, syt = sx + dx, sy + dy, st + dt, sxt + dx * dt, syt + dy * dt
                sxx, sxy, syy, stt = sxx + dx * dx, sxy + dx * dy, syy + dy * dy, stt + dt * dt
            x, y, t = reduce_sum(sx) / _TILE_SIZE, reduce_sum(sy) / _TILE_SIZE, reduce_sum(st) / _TILE_SIZE
            xx, xy, yy = reduce_sum(sxx) - x * x, reduce_sum(sxy) - x * y, reduce_sum(syy) - y * y
            xt, yt, tt = reduce_sum(sxt) - x * t, reduce_sum(syt) - y * t, reduce_sum(stt) - t * t
            is_matched = tt < _MAX_RESIDUAL * _MAX_RESIDUAL * (xx + yy)
            angle = math.atan2(2 * xy, xx - yy) / 2
            cos, sin = math.cos(angle), math.sin(angle)
            for nx, ny in ((cos, sin), (-sin, cos)):
                energy = nx * nx * xx + 2 * nx * ny * xy + ny * ny * yy
                if energy > area * _MIN_GRADIENT * _MIN_GRADIENT + 0.05 * (xx + yy):
                    flow = (nx * xt + ny * yt) / energy if is_matched else np.nan
                    flows[count, _CENTER_X] = (2 * left + _TILE_SIZE) / columns - 1
                    flows[count, _CENTER_Y] = (2 * top + _TILE_SIZE) / rows - 1
                    flows[count, _DIRECTION_X], flows[count, _DIRECTION_Y], flows[count, _FLOW] = nx, ny, flow
                    count += 1
    return flows[:count]


@kernel
def _summarize_flows(flows: Flows, max_flow: float) -> tuple[int, float, bool]:
    """Describe the flows below `max_flow` pixels; all of them, also those without a match, if it is NaN.

    Returns their count; their fraction on the axis where it is lower, since edges along a motion don't show
    it; and whether they are too many, and too far apart, to belong to one object.
    """
    count, horizontal, all_horizontal, sum_x, sum_y, squares = 0, 0.5, 0.5, 0.0, 0.0, 0.0
    for index in range(len(flows)):
        x, y, direction_x = flows[index, _CENTER_X], flows[index, _CENTER_Y], flows[index, _DIRECTION_X]
        all_horizontal += direction_x * direction_x
        if abs(flows[index, _FLOW]) < max_flow or math.isnan(max_flow):
            count, horizontal = count + 1, horizontal + direction_x * direction_x
            sum_x, sum_y, squares = sum_x + x, sum_y + y, squares + x * x + y * y
    fraction = min(horizontal / all_horizontal, (count + 1 - horizontal) / (len(flows) + 1 - all_horizontal))
    variance = (squares - (sum_x * sum_x + sum_y * sum_y) / count) / count
    return count, fraction, count >= _MIN_FLOW_COUNT and variance >= _MIN_SPREAD * _MIN_SPREAD


@kernel
def _fit_homography(flows: Flows, shape: Shape, deformation_sigma: float) -> Homography:
    """Fit a small homography to the flows by iteratively reweighted least squares. Returns its 9 terms."""
    (rows, columns), step = shape, np.zeros(TERM_COUNT + 1)
    equations = np.zeros((len(flows), EQUATION_LENGTH), np.float32)
    for tolerance in (2.0, 0.5, 0.25, 0.12):
        for index in range(len(flows)):
            x, y, flow = flows[index, _CENTER_X], flows[index, _CENTER_Y], flows[index, _FLOW]
            u, v = flows[index, _DIRECTION_X] * columns / 2, flows[index, _DIRECTION_Y] * rows / 2
            terms = (u * x, u * y, u, v * x, v * y, v, -(u * x + v * y) * x, -(u * x + v * y) * y, flow)
            error = flow
            for term in range(TERM_COUNT):
                error -= terms[term] * step[term]
            weight = 1 / (1 + error * error / (tolerance * tolerance))
            for term in range(TERM_COUNT + 1):
                equations[index, term] = weight * terms[term] if weight > 0 else 0.0
        # A rotation is mostly a shift. The prior keeps the other terms from absorbing an object's flow.
        weak = tolerance * tolerance
        strong = weak / (deformation_sigma * deformation_sigma)
        precisions = strong, strong, weak, strong, strong, weak, strong, strong
        step = solve_least_squares(equations, len(flows), precisions)
    step[0], step[4], step[8] = step[0] + 1, step[4] + 1, 1.0
    return step

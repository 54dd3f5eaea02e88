"""Finds floors, tables and walls by RANSAC on a lattice of cells.

A plane in space is a plane in parallax: parallax = slope_x·x + slope_y·y + offset, with x and y in cells.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.pinhole import Pinhole, Vector
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.nonzero import ByteMask
from stereosal_ros.kernels.simd import LANES, absolute, load, reduce_sum, splat, store, where
from stereosal_ros.objects.segmentation.grid import evaluate_plane
from stereosal_ros.objects.segmentation.tables import MIN_TABLE_HEIGHT, mark_table

#: In cells.
_LATTICE_STEP = 4
_MAX_PLANE_COUNT, _HYPOTHESIS_COUNT, _REFINEMENT_COUNT = 7, 64, 3
#: The fraction of the lattice that a plane must cover.
_MIN_COVERAGE = 0.03
#: A cell lies on a plane within this many standard deviations of noise, or this fraction of its range.
_NOISE_TOLERANCE, _RANGE_TOLERANCE = 3.0, 0.012
#: A supporting surface's normal has at least this upward component, and it spans this fraction of the view.
_MIN_UPWARD_COMPONENT, _MIN_SUPPORT_SPAN = 0.4, 0.45
#: A wall is this wide, in meters or as a fraction of the view, and few cells are behind it.
_MIN_WALL_WIDTH, _MIN_WALL_SPAN, _MAX_BEHIND_FRACTION = 2.0, 0.7, 0.3
#: In tolerances: the change of a support's parallax from back to front, and a wall's parallax. With less, a
#: plane is only the noise of distant things.
_MIN_PARALLAX_TOLERANCES = 9.0
#: Beyond this range in meters, level cells within this many tolerances of the support are curbs and lawns.
_MIN_TERRAIN_RANGE, _TERRAIN_TOLERANCE = 4.0, 4.0
#: In meters: what is higher above the support is a facade or a tree top, and not worth segmenting.
_MAX_OBJECT_HEIGHT = 4.0


class Background(NamedTuple):
    #: h×w: whether a cell lies on a floor, a table or a wall.
    mask: ByteMask
    #: The largest supporting surface: the height of a point p above it is `camera_height` + `up`·p.
    up: Vector
    #: NaN if no supporting surface is visible.
    camera_height: float
    #: The height of a table above that surface; NaN if there is none.
    table_height: float


@kernel
def find_background(parallax: FloatArray, noise_sigma: float, camera: Pinhole) -> Background:
    """`parallax` is h×w with NaN in holes. `camera` is in cells."""
    lattice, unassigned = _sample_lattice(parallax), _sample_lattice(parallax)
    mask = np.zeros(parallax.shape, np.uint8)
    floor, up, camera_height, table_height = (0.0, 0.0, 0.0), (0.0, -1.0, 0.0), math.nan, math.nan
    noise_tolerance = _NOISE_TOLERANCE * noise_sigma
    for index in range(_MAX_PLANE_COUNT):
        # The first search is for the support alone, which walls would otherwise take cells from.
        plane = _fit_plane(unassigned, noise_tolerance, camera, _MIN_UPWARD_COMPONENT if index == 0 else -1.0)
        normal, norm = _compute_normal(plane, camera)
        tolerance = max(noise_tolerance, _RANGE_TOLERANCE * norm)
        count, behind_count, mean_parallax, box = _assign_inliers(lattice, unassigned, plane, tolerance)
        if count < _MIN_COVERAGE * lattice.size or not mean_parallax > 0:
            if index:
                break
            unassigned = _sample_lattice(parallax)
            continue
        span = (box[2] - box[0]) / parallax.shape[1]
        width = (box[2] - box[0]) / camera.fx * camera.focal_baseline / mean_parallax
        is_support = normal[1] > _MIN_UPWARD_COMPONENT * norm and (
            span > _MIN_SUPPORT_SPAN or width > _MIN_WALL_WIDTH
        )
        is_support &= plane[1] * (box[3] - box[1]) > _MIN_PARALLAX_TOLERANCES * tolerance
        is_wall = (
            width > _MIN_WALL_WIDTH or span > _MIN_WALL_SPAN
        ) and behind_count < _MAX_BEHIND_FRACTION * count
        if is_support or (is_wall and mean_parallax > _MIN_PARALLAX_TOLERANCES * tolerance):
            _mark_inliers(parallax, plane, tolerance, box, mask)
        if is_support:
            _mark_terrain(
                parallax,
                plane,
                _TERRAIN_TOLERANCE * tolerance,
                camera.focal_baseline / _MIN_TERRAIN_RANGE,
                mask,
            )
        if is_support and math.isnan(camera_height):
            up = -normal[0] / norm, -normal[1] / norm, -normal[2] / norm
            floor, camera_height = plane, camera.focal_baseline / norm
        elif is_support and camera.focal_baseline / norm < camera_height - MIN_TABLE_HEIGHT:
            table_height = camera_height - camera.focal_baseline / norm
    if camera_height < _MAX_OBJECT_HEIGHT - 1:
        _mark_overhead(parallax, floor, 1 / (1 - _MAX_OBJECT_HEIGHT / camera_height), mask)
    if not math.isnan(camera_height) and math.isnan(table_height):
        table_height = mark_table(parallax, floor, camera_height, camera, mask)
    return Background(mask, up, camera_height, table_height)


@kernel
def _sample_lattice(parallax: FloatArray) -> FloatArray:
    start = _LATTICE_STEP // 2
    rows, columns = (
        (parallax.shape[0] + start - 1) // _LATTICE_STEP,
        (parallax.shape[1] + start - 1) // _LATTICE_STEP,
    )
    lattice = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            lattice[row, column] = parallax[start + row * _LATTICE_STEP, start + column * _LATTICE_STEP]
    return lattice


@kernel
def _compute_normal(plane: Vector, camera: Pinhole) -> tuple[Vector, float]:
    """Return n and its norm, where n·point = `focal_baseline` on the plane. n points away from the camera."""
    x, y, z = (
        plane[0] * camera.fx,
        plane[1] * camera.fy,
        plane[0] * camera.cx + plane[1] * camera.cy + plane[2],
    )
    return (x, y, z), math.sqrt(x * x + y * y + z * z)


@kernel
def _fit_plane(lattice: FloatArray, noise_tolerance: float, camera: Pinhole, min_upward: float) -> Vector:
    """Return the plane with the most inliers among the finite values. The sampling is deterministic."""
    rows, columns = lattice.shape
    # The x, y and parallax of each point, followed by a vector that is no plane's inlier.
    points, count = np.empty((3, lattice.size + LANES), np.float32), 0
    for row in range(rows):
        for column in range(columns):
            points[0, count], points[1, count], points[2, count] = (
                (column + 0.5) * _LATTICE_STEP,
                (row + 0.5) * _LATTICE_STEP,
                lattice[row, column],
            )
            count += not np.isnan(lattice[row, column])
    for index in range(3):
        store(points, (index, count), splat(np.nan))
    best_count, plane, tolerance = 0, (0.0, 0.0, 0.0), 0.0
    for hypothesis in range(_HYPOTHESIS_COUNT * (1 + (min_upward > 0)) if count else 0):
        # A right triangle whose legs vary in length and direction.
        anchor = int(hypothesis * 0.618034 % 1 * count)
        x, y, value = points[0, anchor], points[1, anchor], points[2, anchor]
        column, row = int(x / _LATTICE_STEP), int(y / _LATTICE_STEP)
        dx, dy = (-7, 3, -3, 7)[hypothesis % 4], (2, -4, -2, 4, 3)[hypothesis % 5]
        dx, dy = dx if 0 <= column + dx < columns else -dx, dy if 0 <= row + dy < rows else -dy
        if not (0 <= column + dx < columns and 0 <= row + dy < rows):
            continue
        a = (lattice[row, column + dx] - value) / (dx * _LATTICE_STEP)
        b = (lattice[row + dy, column] - value) / (dy * _LATTICE_STEP)
        candidate = a, b, value - a * x - b * y
        normal, norm = _compute_normal(candidate, camera)
        if not normal[1] >= min_upward * norm:
            continue
        # The limit keeps a plane that is seen edge-on from containing everything.
        limit, counts = min(max(_RANGE_TOLERANCE * norm, noise_tolerance), 3 * noise_tolerance), splat(0)
        for index in range(0, count, LANES):
            counts += where(absolute(_compute_residuals(points, index, candidate)) < limit, 1, 0)
        if reduce_sum(counts) > best_count:
            best_count, plane, tolerance = int(reduce_sum(counts)), candidate, limit
    for iteration in range(_REFINEMENT_COUNT):
        # The last fit leaves out the foot of a wall, which would tilt a floor.
        is_last = iteration == _REFINEMENT_COUNT - 1
        plane = _refine_plane(
            points, count, plane, max(tolerance / 2, noise_tolerance) if is_last else tolerance
        )
    return plane


@kernel
def _compute_residuals(points: FloatArray, index: int, plane: Vector) -> Any:
    """Return the vector of the parallax above `plane`, for the 3×N `points` from `index` on."""
    x, y = load(points, (0, index)), load(points, (1, index))
    return load(points, (2, index)) - (x * plane[0] + (y * plane[1] + plane[2]))


@kernel
def _refine_plane(points: FloatArray, count: int, plane: Vector, tolerance: float) -> Vector:
    """Return the least-squares fit to the inliers of `plane`. Fitting its residuals limits the rounding."""
    ns = xs = ys = vs = xxs = xys = yys = xvs = yvs = splat(0)
    for index in range(0, count, LANES):
        v = _compute_residuals(points, index, plane)
        is_inlier = absolute(v) < tolerance
        x, y = where(is_inlier, load(points, (0, index)), 0), where(is_inlier, load(points, (1, index)), 0)
        v = where(is_inlier, v, 0)
        ns, xs, ys, vs = ns + where(is_inlier, 1, 0), xs + x, ys + y, vs + v
        xxs, xys, yys, xvs, yvs = xxs + x * x, xys + x * y, yys + y * y, xvs + x * v, yvs + y * v
    n, sx, sy, sv = reduce_sum(ns), np.float64(reduce_sum(xs)), np.float64(reduce_sum(ys)), reduce_sum(vs)
    sxx, sxy, syy = (
        reduce_sum(xxs) - sx * sx / n,
        reduce_sum(xys) - sx * sy / n,
        reduce_sum(yys) - sy * sy / n,
    )
    sxv, syv, determinant = (
        reduce_sum(xvs) - sx * sv / n,
        reduce_sum(yvs) - sy * sv / n,
        sxx * syy - sxy * sxy,
    )
    if not determinant > 1:
        return plane
    a, b = (sxv * syy - syv * sxy) / determinant, (syv * sxx - sxv * sxy) / determinant
    return plane[0] + a, plane[1] + b, plane[2] + (sv - a * sx - b * sy) / n


@kernel
def _assign_inliers(
    lattice: FloatArray, unassigned: FloatArray, plane: Vector, tolerance: float
) -> tuple[int, int, float, tuple[int, int, int, int]]:
    """Set the plane's inliers in `unassigned` to NaN, and measure those that form 2×2 blocks.

    The line along which a plane intersects an object forms no such block. Returns their count, the count of
    values behind the plane, their mean parallax, and their box in cells: left, top, right, bottom.
    """
    rows, columns = lattice.shape
    is_inlier = np.zeros((rows + 1, columns + 1), np.uint8)
    count, behind_count, total, left, top, right, bottom = 0, 0, 0.0, columns, rows, 0, 0
    for row in range(rows):
        for column in range(columns):
            expected = (plane[0] * (column + 0.5) + plane[1] * (row + 0.5)) * _LATTICE_STEP + plane[2]
            behind_count += lattice[row, column] < expected - 2 * tolerance
            if abs(unassigned[row, column] - expected) < tolerance:
                unassigned[row, column], is_inlier[row + 1, column + 1] = np.nan, 1
                if is_inlier[row, column] and is_inlier[row + 1, column] and is_inlier[row, column + 1]:
                    count, total = count + 1, total + expected
                    left, top = min(left, column - 1), min(top, row - 1)
                    right, bottom = max(right, column + 1), row + 1
    box = left * _LATTICE_STEP, top * _LATTICE_STEP, right * _LATTICE_STEP, bottom * _LATTICE_STEP
    return count, behind_count, total / count, box


@kernel
def _mark_overhead(parallax: FloatArray, floor: Vector, scale: float, mask: ByteMask) -> None:
    """Set `mask` above the level plane over the camera whose parallax is `scale` times that of `floor`."""
    rows, columns = parallax.shape
    for y in range(rows):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            is_overhead = load(parallax, (y, x)) < evaluate_plane(floor, y, x) * scale
            store(mask, (y, x), where(is_overhead, 1, load(mask, (y, x))))


@kernel
def _mark_terrain(
    parallax: FloatArray, plane: Vector, tolerance: float, max_parallax: float, mask: ByteMask
) -> None:
    """Set `mask` at the distant cells near the plane whose vertical slope is more level than upright."""
    rows, columns = parallax.shape
    for y in range(1, rows - 1):
        for start in range(0, columns, LANES):
            x = min(start, columns - LANES)
            values, rise = load(parallax, (y, x)), load(parallax, (y + 1, x)) - load(parallax, (y - 1, x))
            is_near = (absolute(values - evaluate_plane(plane, y, x)) < tolerance) & (values < max_parallax)
            store(mask, (y, x), where(is_near & (rise > 0.6 * 2 * plane[1]), 1, load(mask, (y, x))))


@kernel
def _mark_inliers(
    parallax: FloatArray,
    plane: Vector,
    tolerance: float,
    box: tuple[int, int, int, int],
    mask: ByteMask,
) -> None:
    """Set `mask` at the plane's inliers in and around `box`."""
    (rows, columns), margin = parallax.shape, 3 * _LATTICE_STEP
    right = min(box[2] + margin, columns)
    for y in range(max(box[1] - margin, 0), min(box[3] + margin, rows)):
        for start in range(max(box[0] - margin, 0), right, LANES):
            x = min(start, right - LANES)
            is_inlier = absolute(load(parallax, (y, x)) - evaluate_plane(plane, y, x)) < tolerance
            store(mask, (y, x), where(is_inlier, 1, load(mask, (y, x))))

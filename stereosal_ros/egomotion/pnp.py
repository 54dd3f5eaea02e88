"""The camera's motion from 3D points and their pixels."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.feature_tracking import Points
from stereosal_ros.egomotion.robust_fit import EQUATION_LENGTH, bisect_median, solve_least_squares
from stereosal_ros.geometry.pinhole import Pinhole, Vector, project_point, transform_point
from stereosal_ros.geometry.transforms import Transform
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES

MIN_INLIER_COUNT = 12
#: In working pixels: the reprojection error of an inlier.
INLIER_THRESHOLD = 1.0
#: RANSAC runs if the fit from the prediction has fewer inliers, as a fraction of the tracked points.
_MIN_CONSENSUS = 0.65
#: In working pixels: below this median flow the camera is static, so that noise doesn't move the pose.
_MAX_STATIC_FLOW = 0.06
#: Tukey's cutoff follows the noise, so that slowly moving objects are outliers too: as a multiple of the
#: median error, and its limits in working pixels.
_CUTOFF_FACTOR, _MIN_CUTOFF, _MAX_CUTOFF = 3.0, 0.25, 64.0
#: Above this median error in working pixels, the farther half of the points is also fitted alone. That must
#: reduce the error by this factor.
_MAX_NOISE_ERROR, _BETTER_ERROR_RATIO = 0.1, 0.5
_MAX_ITERATIONS = 10
#: Iteration ends when the cutoff shrinks by less than this factor.
_CONVERGED_RATIO = 0.9
#: Nearly flat priors for the 6 terms of a motion. One term is unused, and the disparity offset is fixed.
_PRECISIONS = (1e-3,) * 7 + (1e30,)


class MotionFit(NamedTuple):
    motion: Transform
    tracked_count: int
    inlier_count: int
    #: The standard deviation of the inliers' columns before the motion.
    spread: float
    #: The median reprojection error of the initial motion, and of the points that the last step fitted.
    initial_error: float
    final_error: float


def fit_motion(
    camera: Pinhole,
    points: NDArray[np.float64],
    pixels: Points,
    initial: Transform,
    cutoff: float = _MAX_CUTOFF,
) -> MotionFit:
    """Fit the motion to the `pixels` that are not NaN, and within `cutoff` pixels of `initial`."""
    fit = MotionFit(*_refine_motion(camera, initial, points, pixels, cutoff, 0.0))
    if fit.final_error <= _MAX_NOISE_ERROR:
        return fit
    # A wrong translation can explain a near mover, and leave only small errors in the background.
    depth = sorted(points[:, 2].tolist())[len(points) // 2]
    far = MotionFit(*_refine_motion(camera, fit.motion, points, pixels, INLIER_THRESHOLD, depth))
    if far.final_error < _BETTER_ERROR_RATIO * fit.final_error and far.inlier_count >= MIN_INLIER_COUNT:
        other = MotionFit(*_refine_motion(camera, far.motion, points, pixels, INLIER_THRESHOLD, 0.0))
        if (
            other.final_error < _BETTER_ERROR_RATIO * fit.final_error
            and 2 * other.inlier_count > fit.tracked_count
        ):
            return other._replace(initial_error=fit.initial_error)
    return fit


def solve_pnp(
    camera: Pinhole, points: NDArray[np.float64], pixels: Points, prediction: Transform
) -> MotionFit:
    """Like `fit_motion`, with RANSAC if the fit from `prediction` is poor."""
    fit = fit_motion(camera, points, pixels, prediction)
    if fit.inlier_count >= _MIN_CONSENSUS * fit.tracked_count or fit.tracked_count < MIN_INLIER_COUNT:
        return fit
    is_tracked, motion = pixels[:, 0] > 0, prediction.copy()
    initial = cv2.Rodrigues(motion[:3, :3])[0], motion[:3, 3:].copy()
    is_solved, rotation, translation, _ = cv2.solvePnPRansac(
        points[is_tracked],
        pixels[is_tracked],
        camera.get_matrix(),
        None,
        *initial,
        True,
        60,
        INLIER_THRESHOLD,
    )
    if not is_solved:
        return fit
    motion[:3, :3], motion[:3, 3:] = cv2.Rodrigues(rotation)[0], translation
    ransac_fit = fit_motion(camera, points, pixels, motion, INLIER_THRESHOLD)
    return ransac_fit if ransac_fit.inlier_count > fit.inlier_count else fit


@kernel
def predict_pixels(
    camera: Pinhole, motion: Transform, step: Transform, fraction: float, points: NDArray[np.float64]
) -> tuple[Transform, Points]:
    """Continue `motion` by `fraction` times `step`, and return it with the projections of `points`."""
    x, y, z = step[2, 1] - step[1, 2], step[0, 2] - step[2, 0], step[1, 0] - step[0, 1]
    double_sine = math.sqrt(x * x + y * y + z * z) + 1e-30
    scale = fraction * math.atan2(double_sine, step[0, 0] + step[1, 1] + step[2, 2] - 1) / double_sine
    translation = fraction * step[0, 3], fraction * step[1, 3], fraction * step[2, 3]
    prediction = _append_motion(motion, (scale * x, scale * y, scale * z), translation)
    pixels = np.empty((len(points), 2))
    for index in range(len(points)):
        point = transform_point(prediction, (points[index, 0], points[index, 1], points[index, 2]))
        pixels[index, 0], pixels[index, 1] = project_point(camera, point)
    return prediction, pixels


@kernel
def linearize_projections(
    camera: Pinhole, motion: Transform, points: NDArray[np.float64], pixels: Points, cutoff: float
) -> tuple[FloatArray, int]:
    """Return two equations for each point within `cutoff` pixels, with Tukey's weights, and their count.

    The unknowns are a rotation vector and a translation after `motion`, an unused one, and an offset of the
    disparities from which `points` were computed.
    """
    equations, count = np.zeros((2 * len(points), EQUATION_LENGTH), np.float32), 0
    for index in range(len(points)):
        x, y, z = transform_point(motion, (points[index, 0], points[index, 1], points[index, 2]))
        inverse_z = 1 / z
        x, y = x * inverse_z, y * inverse_z
        du, dv = pixels[index, 0] - camera.cx - camera.fx * x, pixels[index, 1] - camera.cy - camera.fy * y
        weight = 1 - (du * du + dv * dv) / (cutoff * cutoff)
        if not (weight > 0 and z > 0):
            continue
        fx, fy, u, v = weight * camera.fx, weight * camera.fy, count, count + 1
        equations[u, 0], equations[u, 1], equations[u, 2] = -fx * x * y, fx * (1 + x * x), -fx * y
        equations[v, 0], equations[v, 1], equations[v, 2] = -fy * (1 + y * y), fy * x * y, fy * x
        fx, fy = fx * inverse_z, fy * inverse_z
        equations[u, 3], equations[u, 5], equations[v, 4], equations[v, 5] = fx, -fx * x, fy, -fy * y
        # A relative change of a point's parallax moves its projection as that change of translation does.
        inverse_parallax = points[index, 2] / camera.focal_baseline
        equations[u, 7] = fx * (motion[0, 3] - x * motion[2, 3]) * inverse_parallax
        equations[v, 7] = fy * (motion[1, 3] - y * motion[2, 3]) * inverse_parallax
        equations[u, 8], equations[v, 8] = weight * du, weight * dv
        count += 2
    return equations, count


@kernel
def _refine_motion(
    camera: Pinhole,
    initial: Transform,
    points: NDArray[np.float64],
    all_pixels: Points,
    cutoff: float,
    min_depth: float,
) -> tuple[Transform, int, int, float, float, float]:
    """Run Gauss-Newton with a shrinking cutoff on the points beyond `min_depth`. Returns a `MotionFit`."""
    pixels, initial_error, median = np.empty((len(points), 2)), 0.0, 0.0
    for index in range(len(points)):
        pixels[index, 0] = all_pixels[index, 0] if points[index, 2] >= min_depth else np.nan
        pixels[index, 1] = all_pixels[index, 1]
    errors, motion = np.empty((len(points) // LANES + 1) * LANES, np.float32), np.zeros((4, 4))
    motion[0, 0] = motion[1, 1] = motion[2, 2] = motion[3, 3] = 1.0
    tracked_count = _compute_errors(camera, motion, points, pixels, np.inf, errors)
    if 2 * _compute_errors(camera, motion, points, pixels, _MAX_STATIC_FLOW, errors) <= tracked_count:
        motion = initial
        for iteration in range(_MAX_ITERATIONS):
            _compute_errors(camera, motion, points, pixels, cutoff, errors)
            median, previous_cutoff = bisect_median(errors, cutoff / 2, cutoff / 2), cutoff
            initial_error = initial_error if iteration else median
            cutoff = min(max(_CUTOFF_FACTOR * median, _MIN_CUTOFF), cutoff)
            equations, count = linearize_projections(camera, motion, points, pixels, cutoff)
            step = solve_least_squares(equations, count, _PRECISIONS)
            motion = _append_motion(motion, (step[0], step[1], step[2]), (step[3], step[4], step[5]))
            if iteration > 1 and cutoff > _CONVERGED_RATIO * previous_cutoff:
                break
    inlier_count = _compute_errors(camera, motion, points, pixels, INLIER_THRESHOLD, errors)
    total = squares = 0.0
    for index in range(len(points)):
        column = camera.fx * points[index, 0] / points[index, 2] if errors[index] >= 0 else 0.0
        total, squares = total + column, squares + column * column
    variance = (squares - total * total / inlier_count) / inlier_count
    return motion, tracked_count, inlier_count, math.sqrt(abs(variance)), initial_error, median


@kernel
def _compute_errors(
    camera: Pinhole,
    motion: Transform,
    points: NDArray[np.float64],
    pixels: Points,
    cutoff: float,
    errors: FloatArray,
) -> int:
    """Store the reprojection errors below `cutoff` in `errors`, and NaN elsewhere. Returns their count."""
    count = 0
    for index in range(len(errors)):
        errors[index] = np.nan
    for index in range(len(points)):
        u, v = project_point(
            camera, transform_point(motion, (points[index, 0], points[index, 1], points[index, 2]))
        )
        du, dv = u - pixels[index, 0], v - pixels[index, 1]
        error = math.sqrt(du * du + dv * dv)
        errors[index] = error if error < cutoff else np.nan
        count += error < cutoff
    return count


@kernel
def _append_motion(motion: Transform, rotation_vector: Vector, translation: Vector) -> Transform:
    """Return `motion` followed by a rotation, by Rodrigues' formula, and a translation."""
    x, y, z = rotation_vector
    angle = math.sqrt(x * x + y * y + z * z) + 1e-30
    x, y, z, cos, sin = x / angle, y / angle, z / angle, math.cos(angle), math.sin(angle)
    result = np.empty((4, 4))
    for column in range(4):
        a, b, c, w = motion[0, column], motion[1, column], motion[2, column], motion[3, column]
        axial = (1 - cos) * (x * a + y * b + z * c)
        result[0, column] = cos * a + sin * (y * c - z * b) + axial * x + w * translation[0]
        result[1, column] = cos * b + sin * (z * a - x * c) + axial * y + w * translation[1]
        result[2, column] = cos * c + sin * (x * b - y * a) + axial * z + w * translation[2]
        result[3, column] = w
    return result

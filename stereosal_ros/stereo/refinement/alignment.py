"""Refines a match to a fraction of a cell: Lucas-Kanade on a slanted plane, with a Cauchy loss."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, iota, load, maximum, minimum, reduce_sum, splat, store
from stereosal_ros.stereo.refinement.correlation import GRADIENT, INTENSITY
from stereosal_ros.stereo.refinement.strips import ROW_PADDING
from stereosal_ros.stereo.refinement.support import COLUMNS, RADIUS, SIDE, create_taper

#: The rows that the target has above and below the window, for an offset between the views' rows.
ROW_MARGIN = 2
#: The rows of the design matrix: the derivative by each parameter, and then the residual and the intensity.
_SHIFT, _SLOPE_X, _SLOPE_Y, _ROW_OFFSET, _BIAS, _GAIN, _RESIDUAL, _VALUE = range(8)
_PARAMETER_COUNT, _SAMPLE_COUNT = _RESIDUAL, SIDE * COLUMNS
#: The standard deviation of each parameter's prior.
_PRIOR_SIGMAS = (4.0, 0.2, 0.2, 0.5, 100.0, 0.1)
#: The number of samples that share one independent residual.
_CORRELATED_SAMPLE_COUNT = 5.0
#: The square of the Cauchy loss's scale, in residual variances.
_LOSS_SCALE = 6.0
#: A plane fits a curved surface only near the pixel.
_CENTER_TAPER = create_taper(4.0)
_QUANTIZATION_VARIANCE = 0.02
#: The largest change of the shift per column, and the number of loads that then cover a vector's samples.
_MAX_SLOPE, _TAP_COUNT = 0.25, LANES // 4 + 2
_MAX_ITERATIONS, _CONVERGED_STEP = 4, 0.15


class Alignment(NamedTuple):
    """Lengths are in cells."""

    #: Relative to the initial column.
    shift: float
    #: The standard deviation of `shift` if the residuals were independent.
    sigma: float
    row_offset: float
    #: The mean squared residual of the 3×3 cells at the center, relative to what the window predicts.
    center_error: float


@kernel
def align_window(
    patch: FloatArray, window: FloatArray, weights: FloatArray, target: FloatArray, column: int
) -> Alignment:
    """Align `window`, which is the filtered `patch`, with the filtered strip `target`, from `column`."""
    design = np.empty((_VALUE + 1, _SAMPLE_COUNT), np.float32)
    robust_weights = np.empty(_SAMPLE_COUNT, np.float32)
    _fill_design_matrix(patch, window, design)
    parameters, system = np.empty(_PARAMETER_COUNT), np.empty((_PARAMETER_COUNT + 1, _PARAMETER_COUNT + 2))
    for i in range(_PARAMETER_COUNT):
        parameters[i] = 0
    variance = np.inf
    for iteration in range(_MAX_ITERATIONS):
        _compute_residuals(target, column, parameters, design)
        for x in range(0, _SAMPLE_COUNT, LANES):
            residual = load(design, (_RESIDUAL, x))
            loss = 1 + residual * residual * (1 / (_LOSS_SCALE * variance))
            store(robust_weights, (x,), load(weights, (0, x)) * load(_CENTER_TAPER, (0, x)) / loss)
        for i in range(_PARAMETER_COUNT + 1):
            for j in range(i, _PARAMETER_COUNT + 1):
                even = odd = splat(0)
                for x in range(0, _SAMPLE_COUNT, LANES):
                    even, odd = (
                        odd,
                        even + load(robust_weights, (x,)) * load(design, (i, x)) * load(design, (j, x)),
                    )
                system[i, j] = system[j, i] = reduce_sum(even + odd)
        weight_sum = system[_BIAS, _BIAS] + 1e-6
        mean = system[_BIAS, _RESIDUAL] / weight_sum
        variance = max(system[_RESIDUAL, _RESIDUAL] / weight_sum - mean * mean, 0) + _QUANTIZATION_VARIANCE
        for i in range(_PARAMETER_COUNT):
            precision = _CORRELATED_SAMPLE_COUNT * variance / (_PRIOR_SIGMAS[i] * _PRIOR_SIGMAS[i])
            system[i, i] += precision
            system[i, _RESIDUAL] += precision * parameters[i]
            system[i, _RESIDUAL + 1] = i == _SHIFT  # Gives the first column of the inverse.
        _solve_in_place(system)
        step = 0.0
        for i in range(_PARAMETER_COUNT):
            parameters[i] -= system[i, _RESIDUAL]
            step += abs(system[i, _RESIDUAL]) * (
                0 if i > _ROW_OFFSET else 4 if _SHIFT < i < _ROW_OFFSET else 1
            )
        if iteration and step < _CONVERGED_STEP:
            break
    error = contrast = 0.0
    for cell in range(9):
        index = (RADIUS - 1 + cell // 3) * COLUMNS + RADIUS - 1 + cell % 3
        error += design[_RESIDUAL, index] * design[_RESIDUAL, index] / 9
        dx, dy = design[_SHIFT, index], design[_ROW_OFFSET, index]
        contrast += (dx * dx + dy * dy) / 9
    sigma = math.sqrt(variance * abs(system[_SHIFT, _RESIDUAL + 1]))
    return Alignment(
        parameters[_SHIFT], sigma, parameters[_ROW_OFFSET], error / (variance + 1 + 0.1 * contrast)
    )


@kernel
def _fill_design_matrix(patch: FloatArray, window: FloatArray, design: FloatArray) -> None:
    """The derivatives are those of the reference, so they are the same in each iteration."""
    center = window[INTENSITY, RADIUS, RADIUS]
    for y in range(SIDE):
        for x in range(0, COLUMNS, LANES):
            index, gradient, value = (
                y * COLUMNS + x,
                load(window, (GRADIENT, y, x)),
                load(window, (INTENSITY, y, x)),
            )
            vertical = splat(0)
            for offset in range(3):
                difference = load(patch, (0, y + 2, x + offset)) - load(patch, (0, y, x + offset))
                vertical += difference * (0.25 if offset == 1 else 0.125)
            store(design, (_SHIFT, index), gradient)
            store(design, (_SLOPE_X, index), gradient * (iota() + (x - RADIUS)))
            store(design, (_SLOPE_Y, index), gradient * (y - RADIUS))
            store(design, (_ROW_OFFSET, index), vertical)
            store(design, (_BIAS, index), splat(-1))
            store(design, (_GAIN, index), center - value)
            store(design, (_VALUE, index), value)


@kernel
def _compute_residuals(
    target: FloatArray, column: int, parameters: NDArray[np.float64], design: FloatArray
) -> None:
    """Sample `target` bilinearly on the plane, and store its difference from the modeled intensity."""
    top = ROW_MARGIN + parameters[_ROW_OFFSET]
    top = min(top, 2 * ROW_MARGIN - 1e-3) if top > 0 else 0.0
    first_row, slope = int(top), min(max(parameters[_SLOPE_X], -_MAX_SLOPE), _MAX_SLOPE)
    last_left = target.shape[2] - ROW_PADDING - LANES - _TAP_COUNT + 1
    for y in range(SIDE):
        for x in range(0, COLUMNS, LANES):
            start = (
                column + x + parameters[_SHIFT] + parameters[_SLOPE_Y] * (y - RADIUS) + slope * (x - RADIUS)
            )
            lowest = start + min(slope, 0) * (LANES - 1)
            left = int(min(lowest, last_left)) if lowest > 0 else 0
            # Each lane's position relative to its own column, in a vector that is loaded at `left`.
            offsets, sample = minimum(maximum(iota() * slope + (start - left), 0), _TAP_COUNT - 1), splat(0)
            for tap in range(_TAP_COUNT):
                upper = load(target, (INTENSITY, first_row + y, left + tap))
                lower = load(target, (INTENSITY, first_row + y + 1, left + tap))
                sample += maximum(1 - absolute(offsets - tap), 0) * (
                    upper + (lower - upper) * (top - first_row)
                )
            index = y * COLUMNS + x
            model = (
                load(design, (_VALUE, index))
                + parameters[_BIAS]
                - load(design, (_GAIN, index)) * parameters[_GAIN]
            )
            store(design, (_RESIDUAL, index), sample - model)


@kernel
def _solve_in_place(system: NDArray[np.float64]) -> None:
    """Gauss-Jordan elimination of a positive definite system. LAPACK's call overhead would exceed it."""
    for i in range(_PARAMETER_COUNT):
        inverse = 1 / system[i, i]
        for k in range(_PARAMETER_COUNT + 2):
            system[i, k] *= inverse
        for j in range(_PARAMETER_COUNT):
            factor = system[j, i] * (j != i)
            for k in range(_PARAMETER_COUNT + 2):
                system[j, k] -= factor * system[i, k]

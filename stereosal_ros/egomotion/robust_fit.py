"""Medians and small linear least-squares problems, for kernels. Numba's own would load SciPy."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    allocate_registers,
    load,
    load_broadcast,
    reduce_sum,
    splat,
    store,
    where,
)

#: An equation is a row of float32: this many coefficients, and then its right-hand side.
TERM_COUNT = 8
#: The row length of a matrix of equations, which covers a vector load.
EQUATION_LENGTH = 16
_BISECTION_COUNT = 9
#: Bisection ends between the 45th and the 55th percentile.
_MAX_IMBALANCE = 0.1


@kernel
def bisect_median(values: FloatArray, center: float, radius: float) -> float:
    """Approximate the median within `center` ± `radius`. NaN is ignored.

    The length of `values` is a multiple of LANES.
    """
    estimate = center
    for _ in range(_BISECTION_COUNT):
        above = below = splat(0)
        for index in range(0, len(values), LANES):
            above += where(load(values, (index,)) > splat(estimate), 1.0, 0.0)
            below += where(load(values, (index,)) < splat(estimate), 1.0, 0.0)
        excess = reduce_sum(above - below)
        if abs(excess) <= _MAX_IMBALANCE * reduce_sum(above + below):
            break
        radius *= 0.5
        estimate += radius if excess > 0 else -radius
    return estimate


@kernel
def solve_least_squares(
    equations: FloatArray, count: int, precisions: tuple[float, ...]
) -> NDArray[np.float64]:
    """Solve the first `count` equations under a zero-mean prior with a positive precision for each unknown.

    Returns the unknowns, and then the posterior precision of the last one.
    """
    sums = allocate_registers()
    for i in range(TERM_COUNT + 1):
        store(sums, (i, 0), splat(0))
    for index in range(count):
        terms = load(equations, (index, 0))
        for i in range(TERM_COUNT + 1):
            store(sums, (i, 0), load(sums, (i, 0)) + terms * load_broadcast(equations, (index, i)))
    normal, solution = np.empty((TERM_COUNT, TERM_COUNT + 1)), np.empty(TERM_COUNT + 1)
    for i in range(TERM_COUNT):
        for j in range(TERM_COUNT + 1):
            normal[i, j] = sums[j, i] + (precisions[i] if i == j else 0.0)
    # Gauss-Jordan. A positive definite matrix needs no pivoting.
    for pivot in range(TERM_COUNT):
        for i in range(TERM_COUNT):
            factor = 0.0 if i == pivot else normal[i, pivot] / normal[pivot, pivot]
            for j in range(pivot, TERM_COUNT + 1):
                normal[i, j] -= factor * normal[pivot, j]
    for i in range(TERM_COUNT):
        solution[i] = normal[i, TERM_COUNT] / normal[i, i]
    solution[TERM_COUNT] = normal[TERM_COUNT - 1, TERM_COUNT - 1]
    return solution

"""Optimal assignment. SciPy's solver is not used, because importing it would slow the node's start-up."""

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.kernels.jit import kernel

UNASSIGNED = -1


@kernel
def solve_assignment(costs: NDArray[np.float64], unassigned_cost: float) -> NDArray[np.int64]:
    """Return a distinct column or UNASSIGNED for each row, with the lowest total cost.

    It is the Hungarian method with shortest augmenting paths. `costs` may be infinite.
    """
    row_count, real_count = costs.shape
    # Each row can also take one dummy column. The last column is the root of the search.
    root = real_count + row_count
    row_potentials, column_potentials = np.zeros(row_count), np.zeros(root + 1)
    assigned_rows, parents = np.full(root + 1, UNASSIGNED), np.zeros(root + 1, np.int64)
    for new_row in range(row_count):
        column, assigned_rows[root] = root, new_row
        slack, is_visited = np.full(root + 1, np.inf), np.zeros(root + 1, np.bool_)
        while assigned_rows[column] != UNASSIGNED:
            row, is_visited[column], step, next_column = assigned_rows[column], True, np.inf, root
            for other in range(root):
                if not is_visited[other]:
                    cost = costs[row, other] if other < real_count else unassigned_cost
                    reduced_cost = cost - row_potentials[row] - column_potentials[other]
                    if reduced_cost < slack[other]:
                        slack[other], parents[other] = reduced_cost, column
                    if slack[other] < step:
                        step, next_column = slack[other], other
            for other in range(root + 1):
                if is_visited[other]:
                    row_potentials[assigned_rows[other]] += step
                    column_potentials[other] -= step
                else:
                    slack[other] -= step
            column = next_column
        while column != root:
            assigned_rows[column], column = assigned_rows[parents[column]], parents[column]
    columns = np.full(row_count, UNASSIGNED)
    for column in range(real_count):
        if assigned_rows[column] != UNASSIGNED:
            columns[assigned_rows[column]] = column
    return columns

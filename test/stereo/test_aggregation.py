import numpy as np
import pytest

from stereosal_ros.kernels.simd import BYTE_LANES
from stereosal_ros.stereo.aggregation import (
    HORIZONTAL,
    PENALTIES,
    VERTICAL,
    aggregate_paths,
    transpose_planes,
)


def compute_forward_messages(costs, p1, p2):
    """Hirschmüller's recursion along axis 0, in unbounded integers, minus the matching costs."""
    paths = costs.astype(int)
    for step in range(1, len(paths)):
        previous = paths[step - 1] - paths[step - 1].min(axis=0)
        padded = np.pad(previous, ((1, 1), (0, 0)), constant_values=1000)
        adjacent = np.minimum(padded[:-2], padded[2:]) + p1
        paths[step] += np.minimum(np.minimum(previous, adjacent), p2[step - 1])
    return paths - costs


@pytest.mark.parametrize(("direction", "initial_sum"), [(VERTICAL, 0), (HORIZONTAL, 90)])
@pytest.mark.parametrize(("step_count", "disparity_count"), [(16, 4), (45, 22)])
def test_messages_equal_reference_recursion(direction, initial_sum, step_count, disparity_count):
    (p1, max_p2, edge_p2), rng = PENALTIES[direction], np.random.default_rng(0)
    volume = rng.integers(0, 125, (step_count, disparity_count + 2, BYTE_LANES), np.uint8)
    costs, p2 = volume[:, :disparity_count], volume[:, disparity_count + direction]
    p2[:] = rng.integers(edge_p2, max_p2 + 1, p2.shape)
    messages = np.full_like(volume, 90)
    volumes = (each.reshape(step_count, -1) for each in (volume, messages))
    aggregate_paths(*volumes, disparity_count, direction, 0, BYTE_LANES, step_count)
    backward = compute_forward_messages(costs[::-1], p1, p2[-2::-1])[::-1]
    expected = initial_sum + compute_forward_messages(costs, p1, p2) + backward
    np.testing.assert_array_equal(messages[:, :disparity_count], expected)


def test_transposition_exchanges_lines_and_lanes_of_one_tile():
    volume = np.random.default_rng(0).integers(0, 256, (2 * BYTE_LANES, 3, BYTE_LANES), np.uint8)
    expected = volume.copy()
    expected[BYTE_LANES:, :2] = volume[BYTE_LANES:, :2].T
    transpose_planes(volume.reshape(len(volume), -1), BYTE_LANES, 2)
    np.testing.assert_array_equal(volume, expected)

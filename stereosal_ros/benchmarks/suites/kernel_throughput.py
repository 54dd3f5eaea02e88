"""The multiply-add rate of the main kernels, relative to one core's peak."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stereosal_ros.benchmarks.report import Table
from stereosal_ros.benchmarks.timing import create_step, time_interleaved
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.correlation import filter_levels
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, allocate_registers, load, reduce_sum, store
from stereosal_ros.saliency.proto_objects.channel import (
    ProtoObjectChannel,
    ProtoObjectConfig,
)
from stereosal_ros.saliency.proto_objects.grouping import group_borders
from stereosal_ros.sample_data.synthetic import Image

_ACCUMULATOR_COUNT, _ITERATION_COUNT = 12, 500_000
_VOTE_TAP_COUNT = 13 * 13
_CALLS_PER_ROUND = 4
_NOTE = (
    "On one core. The peak is a loop of independent multiply-adds on registers. Executed counts a kernel's "
    "multiply-adds, without its additions. Naive counts those of the direct loop with the same result."
)


class _KernelCase(NamedTuple):
    run: Callable[[], object]
    #: Multiply-adds per call: of the kernel, and of the direct loop with the same result.
    executed_count: float
    naive_count: float


def measure_kernels(view: Image, round_count: int) -> Table:
    """Time the kernels on `view`, and report each one's fastest call."""
    gray = np.atleast_3d(view).mean(axis=2, dtype=np.float32) / np.float32(255)
    peak_count = _ACCUMULATOR_COUNT * _ITERATION_COUNT * LANES
    cases = {
        "peak": _KernelCase(lambda: _run_multiply_adds(gray), peak_count, peak_count),
        **_create_proto_object_cases(gray),
    }
    rates = {}
    for name, case in cases.items():  # Not interleaved, so that a kernel's data stays in the CPU cache.
        timing = time_interleaved({name: create_step(case.run)}, _CALLS_PER_ROUND * round_count, 0)[name]
        rates[name] = case.executed_count / timing.best_ms / 1e6, case.naive_count / timing.best_ms / 1e6
    peak_rate, _ = rates["peak"]
    rows = [(name, rate, rate / peak_rate, naive_rate) for name, (rate, naive_rate) in rates.items()]
    columns = {"kernel": "", "executed, G/s": "{:.1f}", "of the peak": "{:.0%}", "naive, G/s": "{:.0f}"}
    return Table("Multiply-adds", columns, rows, [_NOTE])


def _create_proto_object_cases(gray: FloatArray) -> dict[str, _KernelCase]:
    config = ProtoObjectConfig.create((gray.shape[0], gray.shape[1]), level_count=2)
    layout, fields, channel = config.layout, config.fields, ProtoObjectChannel(config)
    grouping = next(channel.iter_groupings(gray, oriented=False))
    grouping_arguments = channel.ownership, grouping, fields.vote_table, layout, config.border_weights
    pixel_count = int(layout.levels[:, 1] @ layout.levels[:, 2])
    return {
        "edge filters": _KernelCase(
            lambda: filter_levels(channel.levels, channel.edges, fields.even_edges, layout, as_energy=False),
            fields.even_edges.multiply_add_count * pixel_count,
            2 * (11 * 19 + 15 * 15) * pixel_count,
        ),
        "surround filters": _KernelCase(
            lambda: filter_levels(channel.levels, channel.edges, fields.odd_sides, layout, as_energy=False),
            fields.odd_sides.multiply_add_count * pixel_count,
            4 * _VOTE_TAP_COUNT * pixel_count,
        ),
        "grouping": _KernelCase(
            lambda: group_borders(*grouping_arguments),
            13 * (LANES + 12) * pixel_count,
            8 * _VOTE_TAP_COUNT * pixel_count,
        ),
    }


@kernel
def _run_multiply_adds(values: FloatArray) -> float:
    """Run independent multiply-add chains. The first vector of the 2D `values` prevents constant folding."""
    accumulators, factor = allocate_registers(), load(values, (0, 0)) / 2
    for index in range(_ACCUMULATOR_COUNT):
        store(accumulators, (index, 0), factor + index)
    for _ in range(_ITERATION_COUNT):
        for index in range(_ACCUMULATOR_COUNT):
            store(accumulators, (index, 0), load(accumulators, (index, 0)) * factor + 1)
    for index in range(_ACCUMULATOR_COUNT):
        factor += load(accumulators, (index, 0))
    return reduce_sum(factor)

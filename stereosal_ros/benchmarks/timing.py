"""The timing loop. Cases run in interleaved time slices, so that the machine's drift affects all equally."""

import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, TypeVar

from stereosal_ros.benchmarks.report import compute_mean

Key = TypeVar("Key", bound=Hashable)
#: Runs one iteration of a case, and returns the fraction of work that it reused, or None if unknown.
Step = Callable[[], float | None]

#: The default minimum duration of a time slice, in seconds. A slice has at least one step.
SLICE_DURATION = 0.1


class TimeSlice(NamedTuple):
    """Consecutive steps of one case."""

    step_count: int
    #: The mean per step.
    ms: float
    #: CPU time divided by wall time.
    cores: float
    reused: float | None


@dataclass(frozen=True)
class Timing:
    """The summary of one case's slices."""

    #: The median of the slices' means. It includes rare slow steps, and excludes disturbed slices.
    ms: float
    #: The minimum of the slices' means.
    best_ms: float
    cores: float
    reused: float | None

    def compute_speedup(self, reference: "Timing | None") -> float | None:
        """Return how many times faster this is than `reference`, or None without one."""
        return reference.ms / self.ms if reference else None


def create_step(function: Callable[[], object]) -> Step:
    """Return a step that calls `function` and discards its result."""

    def run_step() -> None:
        function()

    return run_step


def time_interleaved(
    cases: Mapping[Key, Step], round_count: int, slice_duration: float | None = None
) -> dict[Key, Timing]:
    """Give each case one time slice in each of `round_count` rounds, and return the timings by key."""
    slices: dict[Key, list[TimeSlice]] = {key: [] for key in cases}
    for _ in range(round_count):
        for key, step in cases.items():
            slices[key].append(time_one_slice(step, slice_duration))
    return {key: _summarize_slices(case_slices) for key, case_slices in slices.items()}


def time_one_slice(step: Step, duration: float | None = None) -> TimeSlice:
    """Repeat `step` for `duration` seconds, by default `SLICE_DURATION`. A duration of 0 runs it once."""
    duration = SLICE_DURATION if duration is None else duration
    reused_fractions: list[float | None] = []
    start_time, start_cpu_time, elapsed = time.perf_counter(), time.process_time(), 0.0
    while not reused_fractions or elapsed < duration:
        reused_fractions.append(step())
        elapsed = time.perf_counter() - start_time
    cores, step_count = (time.process_time() - start_cpu_time) / elapsed, len(reused_fractions)
    return TimeSlice(step_count, 1000 * elapsed / step_count, cores, compute_mean(reused_fractions))


def _summarize_slices(slices: list[TimeSlice]) -> Timing:
    return Timing(
        ms=median(time_slice.ms for time_slice in slices),
        best_ms=min(time_slice.ms for time_slice in slices),
        cores=median(time_slice.cores for time_slice in slices),
        reused=compute_mean(time_slice.reused for time_slice in slices),
    )

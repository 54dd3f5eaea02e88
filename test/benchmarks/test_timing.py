"""The timing loop's arithmetic, on a simulated clock that only the cases advance."""

from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from stereosal_ros.benchmarks import timing


def test_cases_are_interleaved_and_a_disturbed_slice_is_ignored(monkeypatch):
    clock = SimpleNamespace(now=0.0, call_order="")
    monkeypatch.setattr(
        timing, "time", SimpleNamespace(perf_counter=lambda: clock.now, process_time=lambda: 2 * clock.now)
    )

    def create_case(name, durations, reused):
        def run_step():
            clock.now += next(durations)
            clock.call_order += name
            return reused

        return run_step

    cases = {
        "fast": create_case("f", repeat(0.06), 0.5),
        "slow": create_case("s", chain([9, 0.18], repeat(0.12)), None),
    }
    timings = timing.time_interleaved(cases, round_count=3)
    assert clock.call_order == "ffs" * 3
    assert timings["fast"] == timing.Timing(pytest.approx(60), pytest.approx(60), pytest.approx(2), 0.5)
    assert timings["fast"].compute_speedup(timings["slow"]) == pytest.approx(3)
    assert timings["slow"].best_ms == pytest.approx(120)

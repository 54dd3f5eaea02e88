import threading
import time

import pytest

from stereosal_ros.kernels.threads import run_once, run_parallel


def test_run_parallel_with_one_thread_uses_calling_thread():
    assert set(run_parallel([threading.get_ident] * 5, threads=1)) == {threading.get_ident()}


def test_run_parallel_runs_tasks_concurrently_and_returns_results_in_order():
    barrier = threading.Barrier(2, timeout=20)
    assert run_parallel([lambda n=n: (barrier.wait(), n)[1] for n in range(4)], threads=2) == [0, 1, 2, 3]


def test_run_parallel_propagates_task_exception():
    with pytest.raises(ZeroDivisionError):
        run_parallel([lambda: 1, lambda: 1 / 0, lambda: 2], threads=2)


def test_run_once_with_concurrent_callers_returns_first_result_to_all():
    calls = []

    def count_calls():
        calls.append(None)
        time.sleep(0.01)
        return len(calls)

    assert run_parallel([run_once(count_calls)] * 4, threads=4) == [1] * 4

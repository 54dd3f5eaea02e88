"""Runs kernels in parallel. They release the GIL, so plain threads can use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Lock
from typing import TypeVar

Value = TypeVar("Value")


@cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=os.cpu_count(), thread_name_prefix="stereosal")


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=_get_thread_pool.cache_clear)


def run_parallel(tasks: Iterable[Callable[[], Value]], threads: int) -> list[Value]:
    """Run the tasks on this thread and up to `threads` − 1 others. They start, and are returned, in order."""
    queue, results = deque(enumerate(tasks)), {}

    def drain_queue() -> None:
        while True:
            try:
                index, task = queue.popleft()
            except IndexError:
                return
            results[index] = task()

    futures = [_get_thread_pool().submit(drain_queue) for _ in range(min(threads, len(queue)) - 1)]
    try:
        drain_queue()
    finally:
        queue.clear()
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(results))]


def run_once(task: Callable[[], Value]) -> Callable[[], Value]:
    """Wrap a task that others depend on: the first caller runs it, and the rest wait for its result."""
    lock = Lock()
    results: list[Value] = []

    def get_result() -> Value:
        if not results:
            with lock:
                if not results:
                    results.append(task())
        return results[0]

    return get_result

"""Executors for jobs: local processes, or a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing.connection import Connection
from typing import Any

from stereosal_ros.errors import WorkerError, require_extra

#: In seconds.
CONNECT_TIMEOUT = 10
#: Seconds that a worker has to close its files after its parent process has died.
SHUTDOWN_TIMEOUT = 5

#: The `TaskState` of the Dask task that this thread runs.
_dask_task: ContextVar[Any] = ContextVar("dask_task", default=None)


@contextmanager
def connect_cluster(address: str) -> Iterator[Executor]:
    """Yield an executor for the Dask scheduler at `address`. Dask reschedules the jobs of a lost worker.

    Raises:
        WorkerError: The scheduler is not reachable within `CONNECT_TIMEOUT`.
    """
    with require_extra("cluster"):
        from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"cannot connect to the Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)


def run_cancellable(function: Callable[..., Any], /, *args: Any) -> Any:
    """Call `function` on a Dask worker, and enable `raise_if_cancelled` in it."""
    from distributed import get_worker

    worker = get_worker()
    token = _dask_task.set(worker.state.tasks[worker.get_current_task()])
    try:
        return function(*args)
    finally:
        _dask_task.reset(token)


def raise_if_cancelled() -> None:
    """Raise `WorkerError` in a Dask job whose client was interrupted or killed.

    Dask cannot stop a running task, so a long job calls this for each frame.
    """
    if (task := _dask_task.get()) and task.state == "cancelled":
        raise WorkerError("interrupted")


class IsolatedProcessExecutor(ThreadPoolExecutor):
    """Runs one process per thread, so that a crash or an out-of-memory kill fails only one task.

    Leaving the `with` block raises SystemExit in running tasks, which lets them close their files.
    """

    def __init__(self, process_count: int) -> None:
        super().__init__(process_count)
        self._pools_by_thread: dict[int, ProcessPoolExecutor] = {}
        self._parent_pipe, self._parent_pipe_writer = multiprocessing.Pipe(duplex=False)

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._submit_to_process, task, *args, **kwargs)

    def __exit__(self, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        self._parent_pipe_writer.close()
        self.shutdown()
        for pool in self._pools_by_thread.values():
            pool.shutdown()
        self._parent_pipe.close()

    def _submit_to_process(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        thread_id = threading.get_ident()
        if thread_id not in self._pools_by_thread:
            # Forking would copy locks that other threads hold.
            context = multiprocessing.get_context("spawn")
            self._pools_by_thread[thread_id] = ProcessPoolExecutor(
                1, context, _initialize_worker, (self._parent_pipe,)
            )
        try:
            return self._pools_by_thread[thread_id].submit(task, *args, **kwargs).result()
        except BrokenProcessPool:
            self._pools_by_thread.pop(thread_id).shutdown()
            raise WorkerError(
                "the worker process died: it crashed, ran out of memory or was killed"
            ) from None


def _initialize_worker(parent_pipe: Connection) -> None:
    """Make this process exit when the parent closes `parent_pipe` or dies. The parent handles SIGINT."""

    def on_sigterm(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        sys.exit()

    def monitor_parent() -> None:
        parent_pipe.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)
        if parent := multiprocessing.parent_process():
            parent.join()
        time.sleep(SHUTDOWN_TIMEOUT)
        os._exit(1)

    # Other workers use the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, on_sigterm)
    threading.Thread(target=monitor_parent, daemon=True).start()

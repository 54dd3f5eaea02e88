"""A thread that runs only the newest job of each key, so that latency never accumulates."""

from collections.abc import Callable
from threading import Condition, Thread

Job = Callable[[], object]


class Worker:
    def __init__(self, on_error: Callable[[Exception], object]) -> None:
        self._on_error = on_error
        self._pending_jobs: dict[str, Job] = {}
        self._condition = Condition()
        self._is_stopped = False
        self._thread = Thread(target=self._run_jobs, name="stereosal worker", daemon=True)
        self._thread.start()

    def submit_job(self, job_key: str, job: Job) -> None:
        """Queue `job` last. It replaces a pending job with the same `job_key`."""
        with self._condition:
            self._pending_jobs.pop(job_key, None)
            self._pending_jobs[job_key] = job
            self._condition.notify()

    def stop(self, timeout: float) -> None:
        """Start no more jobs, and wait up to `timeout` seconds for the running one."""
        with self._condition:
            self._is_stopped = True
            self._condition.notify()
        self._thread.join(timeout)

    def _run_jobs(self) -> None:
        while job := self._wait_for_job():
            try:
                job()
            except Exception as error:
                if not self._is_stopped:
                    self._on_error(error)

    def _wait_for_job(self) -> Job | None:
        with self._condition:
            self._condition.wait_for(lambda: self._pending_jobs or self._is_stopped)
            return None if self._is_stopped else self._pending_jobs.pop(next(iter(self._pending_jobs)))

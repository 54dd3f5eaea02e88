"""Runs independent jobs. A failed job does not stop the others, and completed jobs are skipped."""

from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import Progress, TextColumn, TimeElapsedColumn

from stereosal_ros.batch.checkpoints import Checkpoint
from stereosal_ros.batch.executors import (
    IsolatedProcessExecutor,
    connect_cluster,
    run_cancellable,
)
from stereosal_ros.common.subprocesses import count_available_cores
from stereosal_ros.errors import StereosalError


@dataclass(frozen=True)
class Job:
    name: str
    #: Must be picklable. With a checkpoint, its result must be serializable as JSON.
    function: Callable[[], Mapping[str, Any]]
    #: Stores the result, unless `function` returns the content of the checkpoint that it completed.
    #: A job without one always runs.
    checkpoint: Checkpoint | None = None
    #: Run the job even if its checkpoint is complete.
    force: bool = False


@dataclass(frozen=True)
class JobResult:
    name: str
    #: Empty after an error.
    result: Mapping[str, Any]
    #: One line that names the cause.
    error: str | None = None
    #: The result was read from the checkpoint of an earlier run.
    skipped: bool = False


def run_jobs(
    jobs: Sequence[Job],
    *,
    process_count: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress_label: str | None = None,
) -> list[JobResult]:
    """Run `jobs` and return their results in the same order.

    Args:
        jobs: The jobs.
        process_count: The number of local processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead of local processes.
        force: Also run jobs whose checkpoint is complete.
        progress_label: The label of the progress bar on a terminal; None shows no bar.

    Raises:
        WorkerError: The scheduler is not reachable.
    """
    results: dict[int, JobResult] = {}
    pending_jobs: dict[int, Job] = {}
    for index, job in enumerate(jobs):
        content = job.checkpoint.read() if job.checkpoint and not (force or job.force) else {}
        if content.get("complete"):
            results[index] = JobResult(job.name, content, skipped=True)
        else:
            pending_jobs[index] = job
    if pending_jobs:
        process_count = min(process_count or count_available_cores(), len(pending_jobs))
        with (
            _ProgressBar(progress_label, pending_jobs, process_count) as progress_bar,
            closing(_iter_results(pending_jobs, process_count, scheduler)) as indexed_results,
        ):
            for index, result in indexed_results:
                results[index] = result
                del progress_bar.pending_jobs[index]
    return [results[index] for index in range(len(jobs))]


def describe_error(error: BaseException) -> str:
    """Return `error` as one line. An unexpected error includes its type, for the bug report."""
    message = " ".join(str(error).split())
    return message if isinstance(error, StereosalError | OSError) else f"{type(error).__name__}: {message}"


def _iter_results(
    jobs: dict[int, Job], process_count: int, scheduler: str | None
) -> Generator[tuple[int, JobResult], None, None]:
    """Yield each job's index and result, in order of completion."""
    if scheduler is None and process_count == 1:
        yield from ((index, _run_job(job)) for index, job in jobs.items())
        return
    task = partial(run_cancellable, _run_job) if scheduler else _run_job
    with connect_cluster(scheduler) if scheduler else IsolatedProcessExecutor(process_count) as executor:
        indices = {executor.submit(task, job): index for index, job in jobs.items()}
        for future in as_completed(indices):
            index, error = indices[future], future.exception()
            yield index, JobResult(jobs[index].name, {}, describe_error(error)) if error else future.result()


def _run_job(job: Job) -> JobResult:
    try:
        result = job.function()
        if job.checkpoint and not result.get("complete"):
            job.checkpoint.write(result)
            # Reading it back gives a new result the same types as that of a skipped job.
            result = job.checkpoint.read()
    except Exception as error:
        return JobResult(job.name, {}, describe_error(error))
    return JobResult(job.name, result)


class _ProgressBar(Progress):
    """Reads the progress of running jobs from their checkpoints, which works with every executor."""

    def __init__(self, label: str | None, jobs: dict[int, Job], process_count: int) -> None:
        self.pending_jobs, self._process_count = dict(jobs), process_count
        console = Console(stderr=True)
        super().__init__(
            *self.get_default_columns(),
            TextColumn("elapsed"),
            TimeElapsedColumn(),
            console=console,
            refresh_per_second=4,
            transient=True,
            disable=label is None or not console.is_terminal,
        )
        self.add_task(label or "", total=len(jobs))

    def get_renderable(self) -> RenderableType:
        for task in self.tasks:
            jobs = list(self.pending_jobs.values())
            contents = [job.checkpoint.read() for job in jobs[: self._process_count] if job.checkpoint]
            progress = sum(content.get("progress", 0) for content in contents if not content.get("complete"))
            self.update(task.id, completed=(task.total or 0) - len(jobs) + progress)
        return super().get_renderable()

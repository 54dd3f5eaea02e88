"""Runs an evaluation request and writes its results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from stereosal_ros.batch.checkpoints import Checkpoint, compute_fingerprint
from stereosal_ros.batch.jobs import JobResult, run_jobs
from stereosal_ros.common.file_names import RUN_FILE
from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.csv_table import Table
from stereosal_ros.evaluation.dataset.image_directory import find_child
from stereosal_ros.evaluation.dataset.name_index import NameIndex
from stereosal_ros.evaluation.dataset.notes import abbreviate_names
from stereosal_ros.evaluation.dataset.subsets import assign_subsets, group_by_subset, read_subset_table
from stereosal_ros.evaluation.report import csv_export
from stereosal_ros.evaluation.report.html import render_report
from stereosal_ros.evaluation.runner.image_jobs import plan_image_jobs
from stereosal_ros.evaluation.runner.plan import Plan
from stereosal_ros.evaluation.runner.request import Request
from stereosal_ros.evaluation.scoring.results import Results
from stereosal_ros.io.output_directory import OutputDirectory, OutputLayout, open_output_directory

#: A renderer returns None if its file does not apply to the results.
_RENDERER_BY_FILE_NAME = {
    "scores.csv": csv_export.render_scores,
    "summary.csv": csv_export.render_summary,
    "tests.csv": csv_export.render_tests,
    "viewing_time.csv": csv_export.render_viewing_times,
    "report.html": render_report,
}
_CHECKPOINT_DIRECTORY = "units"
_LAYOUT = OutputLayout(
    (RUN_FILE, _CHECKPOINT_DIRECTORY, *_RENDERER_BY_FILE_NAME),
    marker_name=RUN_FILE,
    file_pattern=rf"[^/]+|{_CHECKPOINT_DIRECTORY}/.+\.json",
)


def run_evaluation(
    request: Request,
    output_directory: Path,
    *,
    overwrite: bool = False,
    process_count: int | None = None,
    scheduler: str | None = None,
) -> tuple[Results, int]:
    """Score the models of `request`, and write the CSV files, the report and run.json.

    Args:
        request: The data and the models.
        output_directory: Receives the results, and a checkpoint per job in `units/`.
        overwrite: Whether to replace earlier results and rerun finished jobs.
        process_count: The number of local worker processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead of local processes.

    Returns:
        The results, and the number of jobs that were skipped because an earlier run had finished them.

    Raises:
        StereosalError: The request is invalid, every job failed, or the directory is in use or contains
            other results.
    """
    output_path = output_directory.resolve()
    plan = _create_plan(request, output_path / _CHECKPOINT_DIRECTORY)
    subsets_path = request.subsets or find_child(request.source, "subsets.csv")
    subset_table = read_subset_table(subsets_path) if subsets_path else None
    if subset_table and plan.name_index:
        assign_subsets(subset_table, plan.name_index)  # Rejects an invalid table before any work.
    request_fingerprint = compute_fingerprint(replace(request, subsets=None).to_json(), [])
    run_checkpoint = Checkpoint(output_directory / RUN_FILE, request_fingerprint)
    inputs_fingerprint = compute_fingerprint(
        {job.name: job.checkpoint and job.checkpoint.fingerprint for job in plan.jobs}, []
    )
    input_paths = [*plan.input_paths, *(path for _, path in request.maps), *filter(None, [subsets_path])]

    with open_output_directory(output_directory, _LAYOUT, input_paths, overwrite) as directory:
        directory.check_writable(_LAYOUT.names, _is_same_run(run_checkpoint, inputs_fingerprint))
        directory.reserve_checkpoint(RUN_FILE)
        for checkpoint in filter(None, (job.checkpoint for job in plan.jobs)):
            directory.reserve_checkpoint(checkpoint.path.relative_to(output_path).as_posix())
        if overwrite:
            # Assigns the directory to this request, so that an interrupted run can resume.
            run_checkpoint.write({}, complete=False)
        job_results = run_jobs(
            plan.jobs,
            process_count=process_count,
            scheduler=scheduler,
            force=overwrite,
            progress_label="Scoring",
        )
        results = _collect_results(request, plan, job_results, subset_table)
        run_summary = {
            "request": request.to_json(),
            "inputs": inputs_fingerprint,
            "images": len(results.images),
            "notes": results.notes,
        }
        _write_results(results, directory, run_checkpoint, run_summary)
    skipped_count = sum(job_result.skipped for job_result in job_results)
    return replace(results, notes=[*results.notes, *directory.notes]), skipped_count


def _write_results(
    results: Results, directory: OutputDirectory, run_checkpoint: Checkpoint, run_summary: dict[str, Any]
) -> None:
    text_by_file_name = {name: render(results) for name, render in _RENDERER_BY_FILE_NAME.items()}
    run_checkpoint.write(run_summary, complete=False)
    for name, text in text_by_file_name.items():
        if text is None:
            directory.delete_file(name)
        else:
            directory.write_file(name, text.encode(errors="replace"))
    run_checkpoint.write(run_summary, complete=results.is_complete)


def _create_plan(request: Request, checkpoint_directory: Path) -> Plan:
    if request.gaze is not None:
        from stereosal_ros.evaluation.runner.recording_job import plan_recording_job

        return plan_recording_job(request, checkpoint_directory)
    if request.source.is_file():
        raise DatasetError(
            f"{request.source} is a file: give a data set directory, or --gaze TABLE with a recording"
        )
    if not request.source.exists():
        raise DatasetError(f"{request.source} does not exist")
    return plan_image_jobs(request, checkpoint_directory)


def _is_same_run(run_checkpoint: Checkpoint, inputs_fingerprint: str) -> bool:
    """Only the same request may write again: on the same inputs, or to finish an incomplete run."""
    if previous_run := run_checkpoint.read():
        return not previous_run["complete"] or previous_run["inputs"] == inputs_fingerprint
    # An interrupted first run leaves only checkpoints, and each has its own fingerprint.
    return not any(
        run_checkpoint.path.with_name(name).exists() for name in (RUN_FILE, *_RENDERER_BY_FILE_NAME)
    )


def _collect_results(
    request: Request, plan: Plan, job_results: list[JobResult], subset_table: Table | None
) -> Results:
    images = [image for job_result in job_results for image in job_result.result.get("rows", [])]
    notes = [
        *plan.notes,
        *(note for job_result in job_results for note in job_result.result.get("notes", [])),
    ]
    job_names_by_error: dict[str, list[str]] = {}
    for job_result in job_results:
        if job_result.error:
            job_names_by_error.setdefault(job_result.error, []).append(job_result.name)
    if not images:
        raise DatasetError(next(iter(job_names_by_error)))
    notes += [
        f"Excluded for every model after an error: {abbreviate_names(names)}: {error}"
        for error, names in job_names_by_error.items()
    ]
    names = [image["image"] for image in images]
    name_index = plan.name_index or NameIndex(request.source, names)
    subset_by_name, subset_notes = assign_subsets(subset_table, name_index) if subset_table else ({}, [])
    notes += subset_notes
    if subset_table and len(subsets := group_by_subset(subset_by_name, names)) < 2:
        notes.append(f"No subsets are compared, because every image is in '{next(iter(subsets))}'.")
    return Results(
        request.source.resolve().name,
        request.protocol,
        images,
        notes,
        subset_by_name,
        plan.ablation_config,
        is_complete=not job_names_by_error,
    )

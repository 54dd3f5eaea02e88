import os
import resource
from functools import partial

import pytest

from stereosal_ros.batch.checkpoints import Checkpoint, compute_fingerprint
from stereosal_ros.batch.jobs import Job, run_jobs


def create_job_function(value):
    return partial(dict, value=value)


@pytest.mark.parametrize("process_count", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_failed_job_does_not_affect_other_results_or_order(process_count, tmp_path):
    jobs = [
        Job("a", create_job_function(1)),
        Job("failed", (tmp_path / "absent").read_text),
        Job("c", create_job_function(3)),
    ]
    first, failed, last = run_jobs(jobs, process_count=process_count)
    assert (first.result, last.result) == ({"value": 1}, {"value": 3})
    assert "No such file" in failed.error


@pytest.mark.slow
def test_crashed_process_fails_only_its_job():
    jobs = [Job("dies", partial(os._exit, 1)), *(Job(str(n), create_job_function(n)) for n in range(4))]
    crashed, *others = run_jobs(jobs, process_count=2)
    assert "process died" in crashed.error
    assert [job_result.result["value"] for job_result in others] == [0, 1, 2, 3]


def test_complete_job_is_skipped_until_settings_or_inputs_change(tmp_path):
    source = tmp_path / "inputs" / "a.txt"
    source.parent.mkdir()
    source.write_text("one")

    def run_job(value, setting=1, **options):
        checkpoint = Checkpoint(
            tmp_path / "done.json", compute_fingerprint({"setting": setting}, [source.parent])
        )
        (job_result,) = run_jobs([Job("a", create_job_function(value), checkpoint)], **options)
        return job_result.result["value"], job_result.skipped

    assert run_job(1) == (1, False)
    assert run_job(2) == (1, True)
    assert run_job(3, force=True) == (3, False)
    assert run_job(4, setting=2) == (4, False)
    source.write_text("three")
    assert run_job(5, setting=2) == (5, False)


@pytest.mark.parametrize(
    "content", ["", "[]", "{}", '{"format_version": 1, "fingerprint": "x", "complete": false}']
)
def test_job_with_corrupt_or_incomplete_checkpoint_is_not_skipped(content, tmp_path):
    (tmp_path / "done.json").write_text(content)
    (job_result,) = run_jobs([Job("a", create_job_function(1), Checkpoint(tmp_path / "done.json", "x"))])
    assert not job_result.skipped


def test_checkpoint_that_exceeds_the_file_size_limit_names_its_directory(tmp_path):
    job = Job("large", lambda: {"text": "x" * 10**7}, Checkpoint(tmp_path / "large.json", "settings"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5 * 10**6, limits[1]))
    try:
        (result,) = run_jobs([job])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.error == f"cannot write to {tmp_path}: File too large"
    assert not list(tmp_path.iterdir())

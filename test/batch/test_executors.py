"""Replay on a real Dask scheduler with two worker processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import recordings
from support.recordings import count_written_rows, create_stereo_messages, wait_until

from stereosal_ros.batch import executors
from stereosal_ros.batch.jobs import Job, run_jobs
from stereosal_ros.errors import WorkerError
from stereosal_ros.io.output_lock import LOCK_FILE
from stereosal_ros.offline.replay import replay

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
FRAME_COUNT = 200


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers' processes."""
    with ExitStack() as processes:

        def start_dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
            process = processes.enter_context(
                subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            processes.callback(process.kill)
            return process

        scheduler_file = tmp_path / "scheduler.json"
        start_dask("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        worker = ["worker", "--scheduler-file", scheduler_file, "--no-nanny", "--nthreads", "1"]
        workers = [start_dask(*worker, "--local-directory", tmp_path) for _ in range(2)]
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


@pytest.mark.slow
def test_cluster_replay_with_killed_worker_equals_local_replay(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")
    names = ["a", "b"]
    bags = [
        recordings.write_mcap(Path(f"{name}.mcap"), create_stereo_messages(FRAME_COUNT, scene=scene))
        for name, scene in zip(
            names, (recordings.render_views, lambda index: recordings.render_views(index + 20)), strict=True
        )
    ]
    local = replay(bags, "local", jobs=1)

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(replay, [*bags, "absent.bag"], "remote", scheduler=address)

        def kill_busy_worker():
            for worker in workers:
                files = [Path(file.path) for file in psutil.Process(worker.pid).open_files()]
                if any(
                    file.name == "targets.csv" and count_written_rows(file.parent) < FRAME_COUNT / 2
                    for file in files
                ):
                    worker.kill()
                    return True
            return False

        wait_until(kill_busy_worker)
        *remote, absent = future.result()

    assert "does not exist" in absent.error
    for local_result, remote_result in zip(local, remote, strict=True):
        assert {**local_result.result, "seconds": 0} == {**remote_result.result, "seconds": 0}
        files = [Path(run, local_result.name, "targets.csv").read_bytes() for run in ("local", "remote")]
        assert files[0] == files[1]
    assert all(job_result.skipped for job_result in replay(bags, "remote", scheduler=address))


@pytest.mark.slow
def test_interrupted_client_stops_running_cluster_job(cluster, tmp_path):
    source, output_directory = recordings.write_images(tmp_path / "camera", 1, 0), tmp_path / "out"
    for index in range(1, 5000):
        os.link(source / "0000.png", source / f"{index:04}.png")
    program = "from stereosal_ros.cli.main import main; main()"
    arguments = ["replay", source, "-o", output_directory, "--scheduler", cluster[0]]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as client:
        try:
            wait_until(lambda: count_written_rows(output_directory) > 2)
        finally:
            client.send_signal(signal.SIGINT)
    assert client.returncode == 130
    wait_until(lambda: not (output_directory / LOCK_FILE).exists())
    run, rows = recordings.read_results(output_directory)
    assert (run["complete"], run["stopped"]) == (False, "interrupted")
    assert len(rows) == run["counts"]["processed"]


def test_unreachable_scheduler_raises_worker_error(monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        with pytest.raises(WorkerError, match="cannot connect to the Dask scheduler at"):
            run_jobs([Job("a", dict)], scheduler=f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}")

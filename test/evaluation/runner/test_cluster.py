"""Evaluation on a real Dask scheduler with two worker processes, all on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.gaze_datasets import create_disc_mask, write_dataset, write_images
from support.recordings import wait_until

from stereosal_ros.evaluation.runner.evaluate import run_evaluation
from stereosal_ros.evaluation.runner.request import Request, Variant

distributed = pytest.importorskip("distributed")

IMAGE_COUNT = 12


@pytest.mark.slow
def test_cluster_results_equal_local_results_after_a_worker_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("stereosal_ros.evaluation.report.html.render_plots", lambda _: [])
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as executor,
    ):
        # The workers keep their own working directory.
        monkeypatch.chdir(tmp_path)
        request = Request(write_dataset(Path("set"), IMAGE_COUNT, stereo=True), [Variant("live", "live")])
        for role in ("masks", "instances"):
            write_images(Path("set", role), {f"{i:02}.png": create_disc_mask(i) for i in range(IMAGE_COUNT)})
        run_evaluation(request, Path("local"), process_count=1)
        worker_pid = min(client.run(os.getpid).values())

        future = executor.submit(run_evaluation, request, Path("remote"), scheduler=cluster.scheduler_address)
        wait_until(lambda: any(Path("remote/units").glob("*.json")) or future.done())
        os.kill(worker_pid, signal.SIGKILL)
        assert len(list(Path("remote/units").glob("*.json"))) < IMAGE_COUNT
        assert future.result()[0].is_complete

    for name in ("scores.csv", "tests.csv", "report.html"):
        assert Path("remote", name).read_text("utf-8") == Path("local", name).read_text("utf-8")
    assert run_evaluation(request, Path("remote"), process_count=1)[1] == IMAGE_COUNT

from queue import Queue
from threading import Event

from stereosal_ros.ros.saliency_node.worker import Worker


def test_worker_runs_newest_job_per_key_and_survives_errors():
    results, started, proceed = Queue(), Event(), Event()
    worker = Worker(on_error=results.put)
    worker.submit_job("pair", lambda: (started.set(), proceed.wait()))
    assert started.wait(60)
    worker.submit_job("pair", lambda: results.put("old"))
    worker.submit_job("settings", lambda: 1 / 0)
    worker.submit_job("pair", lambda: results.put("new"))
    proceed.set()
    assert isinstance(results.get(timeout=60), ZeroDivisionError)
    assert results.get(timeout=60) == "new"
    worker.stop(timeout=60)
    assert results.empty()

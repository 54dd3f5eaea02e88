"""A program calls the first of two recorded kernels, and then waits for its stdin to close."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from support.recordings import wait_until

pytestmark = pytest.mark.slow

KERNELS = """
from stereosal_ros.kernels.jit import kernel
@kernel
def double(x): return 2 * x
@kernel
def negate(x): return -x
"""
ENTRIES = [["sample:double", ["int64"]], ["sample:negate", ["int64"]], ["sample:removed", ["int64"]]]
PROGRAM = """
import sys, sample
from stereosal_ros.precompilation import workers
workers.count_available_cores = lambda: 2
workers._WORKER_PROGRAM = sys.argv[1] + workers._WORKER_PROGRAM
with workers.compile_in_parallel(is_stream=False):
    print(sample.double(2), flush=True)
    sys.stdin.read()
print(sample.negate(2), sum(sample.negate.stats.cache_hits.values()))
"""
WORKER_PROLOGUE = """
import pathlib, time, stereosal_ros.precompilation.signatures as signatures
signatures.SIGNATURE_FILE = pathlib.Path("signatures.json")
"""


@contextmanager
def start_program(directory, worker_prologue):
    (directory / "sample.py").write_text(KERNELS)
    (directory / "signatures.json").write_text(json.dumps({"pair": ENTRIES, "stream": []}))
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM, worker_prologue],
        cwd=directory,
        env={**os.environ, "NUMBA_CACHE_DIR": str(directory / "cache")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        assert process.stdout.readline() == "4\n"
        yield process


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_worker_skips_outdated_entry_and_caches_kernel_before_its_first_call(tmp_path):
    with start_program(tmp_path, WORKER_PROLOGUE) as process:
        wait_until(lambda: any(tmp_path.glob("cache/**/sample.negate*.nbc")))
        assert process.communicate()[0] == "-2 1\n"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_busy_worker_exits_with_its_parent(tmp_path, signal_number):
    with start_program(tmp_path, WORKER_PROLOGUE + "time.sleep(600)\n") as process:
        (worker,) = psutil.Process(process.pid).children()
        process.send_signal(signal_number)
        wait_until(lambda: has_exited(worker))

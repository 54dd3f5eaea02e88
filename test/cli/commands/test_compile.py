"""`stereosal compile` from the command line."""

import os
import subprocess
import sys

import pytest

from stereosal_ros.io.images import write_image

pytestmark = pytest.mark.slow

PROGRAM = r"""
import sys
from stereosal_ros.cli.main import main
from stereosal_ros.kernels.jit import Kernel
compile_kernel = Kernel.compile
def log_and_compile(kernel, signature):
    sys.stdout.write(f"kernel {kernel.__name__} {signature}\n")  # Atomic, unlike print.
    return compile_kernel(kernel, signature)
Kernel.compile = log_and_compile
main()
"""


def run_command(*arguments, **environment):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    return subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)


def list_loaded_kernels(*arguments):
    process = run_command(*arguments)
    assert process.returncode == 0, process.stderr
    return {line for line in process.stdout.splitlines() if line.startswith("kernel ")}


def test_compile_covers_every_kernel_of_image_on_real_pair(tmp_path, motorcycle_sample):
    paths = tmp_path / "left.png", tmp_path / "right.png"
    for path, view in zip(paths, (motorcycle_sample.left, motorcycle_sample.right), strict=True):
        write_image(path, view)
    compiled = list_loaded_kernels("compile")
    used = list_loaded_kernels("image", *paths, "--output", tmp_path / "output")
    assert used
    assert used - compiled == set()


def test_unwritable_cache_is_reported_in_one_line(tmp_path):
    (tmp_path / "file").touch()
    process = run_command("compile", NUMBA_CACHE_DIR=str(tmp_path / "file"))
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1
    assert f"{tmp_path}/file/kernels is not writable" in process.stderr

"""Each case runs a small kernel package in a new process, as a restarted node would."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
from sample.compute import scale
print(scale(2.0), sum(scale.stats.cache_hits.values()))
"""
DECORATOR_IMPORT = "from stereosal_ros.kernels.jit import kernel"
# The imports of sample/compute.py, its decorator, and its expression for the factor.
IMPORT_STYLES = {
    "constant": (f"{DECORATOR_IMPORT}\nfrom sample.constants import FACTOR", "kernel", "FACTOR"),
    "aliased_decorator": (
        f"{DECORATOR_IMPORT} as compiled\nfrom .callee import get_factor",
        "compiled",
        "get_factor()",
    ),
    "package_init": (f"{DECORATOR_IMPORT}\nfrom sample import FACTOR", "kernel", "FACTOR"),
    "multiline": (
        f"{DECORATOR_IMPORT}\nfrom . import (  # (a)\n    constants as c,\n)",
        "kernel",
        "c.FACTOR",
    ),
    "module_attribute": (f"{DECORATOR_IMPORT}\nimport sample.constants as c", "kernel", "c.FACTOR"),
}


def write_package(directory, style="constant"):
    imports, decorator, factor = IMPORT_STYLES[style]
    files = {
        "__init__": "from .constants import FACTOR",
        "constants": "FACTOR = 0.5",
        "callee": "from stereosal_ros.kernels import jit\nfrom . import constants\n"
        "@jit.kernel\ndef get_factor(): return constants.FACTOR",
        "compute": f"{imports}\n@{decorator}\ndef scale(x): return x * {factor}",
    }
    (directory / "sample").mkdir()
    for name, source in files.items():
        (directory / "sample" / f"{name}.py").write_text(source)


def run_kernel(directory, prologue=""):
    """Return the kernel's result, and whether it was loaded from the cache."""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(directory / "cache")}
    command = [sys.executable, "-B", "-c", prologue + PROGRAM]
    value, hit_count = subprocess.check_output(command, cwd=directory, env=environment, text=True).split()
    return float(value), hit_count == "1"


@pytest.mark.parametrize("style", IMPORT_STYLES)
def test_changed_imported_constant_recompiles_kernel(tmp_path, style):
    write_package(tmp_path, style)
    assert run_kernel(tmp_path) == (1.0, False)
    assert run_kernel(tmp_path) == (1.0, True)
    (tmp_path / "sample/constants.py").write_text("FACTOR = 0.9")
    assert run_kernel(tmp_path) == (1.8, False)


@pytest.mark.parametrize(
    "corrupt",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:500] + bytes(500) + data[1000:]],
    ids=["empty", "truncated", "zeroed"],
)
def test_corrupt_entry_is_recompiled_and_replaced(tmp_path, corrupt):
    write_package(tmp_path)
    run_kernel(tmp_path)
    (entry,) = tmp_path.glob("cache/**/*.nbc")
    entry.write_bytes(corrupt(entry.read_bytes()))
    assert run_kernel(tmp_path) == (1.0, False)
    assert run_kernel(tmp_path) == (1.0, True)


def test_failed_write_returns_result_and_leaves_no_file(tmp_path):
    write_package(tmp_path)
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_kernel(tmp_path, limit_file_size) == (1.0, False)
    assert not any(path.is_file() for path in tmp_path.glob("cache/**/*"))


def test_unusable_cache_directory_returns_result(tmp_path):
    write_package(tmp_path)
    (tmp_path / "cache").write_text("a file")
    assert run_kernel(tmp_path) == (1.0, False)


def use_installed_cache(directory, is_writable):
    """Return a prologue that moves the package's cache to `directory`. Permission bits don't bind root."""
    return (
        "import numba, os, pathlib, stereosal_ros.kernels.cache as cache\n"
        f"os.environ.update(NUMBA_CACHE_DIR='', XDG_CACHE_HOME={str(directory / 'user')!r})\n"
        "numba.config.reload_config()\n"
        f"cache._INSTALLED_CACHE = pathlib.Path({str(directory / 'installed')!r})\n"
        f"os.access = lambda *_: {is_writable}"
    )


def test_read_only_installation_serves_its_entries_and_stores_new_ones_in_user_cache(tmp_path):
    write_package(tmp_path)
    run_kernel(tmp_path, use_installed_cache(tmp_path, is_writable=True))
    read_only = use_installed_cache(tmp_path, is_writable=False)
    assert run_kernel(tmp_path, read_only) == (1.0, True)
    (tmp_path / "sample/constants.py").write_text("FACTOR = 0.9")
    assert run_kernel(tmp_path, read_only) == (1.8, False)
    assert any(tmp_path.glob("user/**/*.nbc"))


def test_changed_source_replaces_entry_in_installed_cache(tmp_path):
    write_package(tmp_path)
    prologue = use_installed_cache(tmp_path, is_writable=True)
    run_kernel(tmp_path, prologue)
    (outdated,) = tmp_path.glob("installed/*")
    (tmp_path / "sample/constants.py").write_text("FACTOR = 0.9")
    run_kernel(tmp_path, prologue)
    (current,) = tmp_path.glob("installed/*")
    assert current != outdated


def test_concurrent_starts_compile_kernel_once(tmp_path):
    write_package(tmp_path)
    with ThreadPoolExecutor(2) as executor:
        assert sorted(executor.map(run_kernel, [tmp_path] * 2)) == [(1.0, False), (1.0, True)]

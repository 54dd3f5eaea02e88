import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stereosal_ros import errors

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_dependency_check_names_each_undeclared_module(tmp_path):
    pytest.importorskip("setuptools")
    for name in ("setup.py", "package.xml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "launch").mkdir()
    source = "import os, yaml, cv2\nfrom tornado.web import X\nimport map_msgs.msg\nNode(package='nav2_amcl')"
    (tmp_path / "launch/a.py").write_text(source)
    check = runpy.run_path(str(ROOT / "tools/check_dependencies.py"))["find_undeclared_modules"]
    assert list(check(tmp_path)) == [
        "launch/a.py uses map_msgs, which package.xml does not declare",
        "launch/a.py uses nav2_amcl, which package.xml does not declare",
        "launch/a.py uses tornado, which setup.py does not declare",
    ]


def test_missing_extra_on_newer_python_names_the_version_in_python_version_file(monkeypatch):
    version = (ROOT / ".python-version").read_text().strip()
    assert f'MAX_WHEEL_PYTHON = "{version}"' in (ROOT / "setup.py").read_text()
    with monkeypatch.context() as patch, pytest.raises(errors.MissingExtraError) as error:
        patch.setattr(errors.sys, "version_info", (3, 99, 0))
        with errors.require_extra("semantic"):
            raise ModuleNotFoundError(name="onnxruntime")
    assert f"Python {version}" in str(error.value)


@pytest.mark.slow
def test_compilation_during_build_needs_only_build_requirements():
    pytest.importorskip("setuptools")
    backend = runpy.run_path(str(ROOT / "tools/build_backend.py"))
    required = runpy.run_path(str(ROOT / "tools/check_dependencies.py"))["read_pip_requirements"](ROOT)
    # The last three are dependencies of the build requirements.
    absent = required - {*backend["COMPILE_REQUIREMENTS"], "llvmlite", "numpy", "pydantic-core"}
    prologue = f"import sys; sys.modules.update(dict.fromkeys({absent})); "
    subprocess.run([sys.executable, "-c", prologue + backend["COMPILE_PROGRAM"]], cwd=ROOT, check=True)

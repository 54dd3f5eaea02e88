"""The setuptools backend, except that a wheel also holds the default preset's kernels, compiled for this CPU.

STEREOSAL_PRECOMPILE=0 skips that. Editable installations and colcon don't use these hooks.
"""

import os
import subprocess
import sys

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

IS_ENABLED = os.environ.get("STEREOSAL_PRECOMPILE") != "0"
#: What `COMPILE_PROGRAM` imports.
COMPILE_REQUIREMENTS = [
    "filelock",
    "numba",
    "opencv-contrib-python-headless",
    "pillow",
    "pydantic",
    "pyyaml",
    "tifffile",
]
COMPILE_PROGRAM = "from stereosal_ros.precompilation.presets import compile_presets; compile_presets()"


def get_requires_for_build_wheel(config_settings=None):
    return build_meta.get_requires_for_build_wheel(config_settings) + COMPILE_REQUIREMENTS * IS_ENABLED


def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if IS_ENABLED:
        # A failure is not fatal: the installed package compiles its kernels on first use.
        environment = {**os.environ, "NUMBA_CACHE_DIR": ""}
        subprocess.run([sys.executable, "-c", COMPILE_PROGRAM], env=environment, check=False)
    return build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)

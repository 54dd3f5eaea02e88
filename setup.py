"""Packaging for both pip and colcon."""

import os
from glob import glob

from setuptools import find_packages, setup

PACKAGE = "stereosal_ros"

#: The Makefile lists here the modules that a ROS installation provides and pip can't detect.
SYSTEM_MODULES = os.environ.get("STEREOSAL_FROM_SYSTEM", "").split()
#: The newest Python that the ROS and ONNX Runtime wheels support, as in .python-version.
MAX_WHEEL_PYTHON = "3.14"


def require_wheel_python(name):
    """Return a requirement that fails on a newer Python, so that pip's error names the version to use."""
    return f"{name}==0+use.python.{MAX_WHEEL_PYTHON}; python_version > '{MAX_WHEEL_PYTHON}'"


# The contrib build has the saliency baselines.
OPENCV = [] if "cv2" in SYSTEM_MODULES else ["opencv-contrib-python-headless"]
ROS_PACKAGES = [
    "rclpy[fastrtps]",
    "diagnostic-msgs",
    "geometry-msgs",
    "lifecycle-msgs",
    "nav-msgs",
    "rcl-interfaces",
    "rosgraph-msgs",
    "sensor-msgs",
    "std-msgs",
    "std-srvs",
    "stereo-msgs",
    "trajectory-msgs",
    "visualization-msgs",
]
KILTED = [require_wheel_python("ros-rclpy"), *(f"ros-{name}" for name in ROS_PACKAGES)]
JAZZY = [require_wheel_python("ros-jazzy-rclpy"), *(f"ros-jazzy-{name}" for name in ROS_PACKAGES)]
# The wheels would break an installed ROS.
ROS = [] if "rclpy" in SYSTEM_MODULES or os.environ.get("ROS_DISTRO") else KILTED
DEMO = [*ROS, "scikit-image"]
SEMANTIC = [require_wheel_python("onnxruntime"), "huggingface_hub", "onnx", "onnxruntime", "safetensors"]
CLUSTER = ["dask", "distributed"]
COLCON = ["colcon-bash", "colcon-core", "colcon-recursive-crawl", "colcon-ros", "colcon-test-result"]
PYTEST = ["hypothesis", "psutil", "pytest", "pytest-xdist"]
CHECKS = ["import-linter", "mypy", "ruff", "setuptools", "types-PyYAML"]

setup(
    name=PACKAGE,
    version="0.1.0",
    description="Tells a robot with two cameras where to look: stereo saliency for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={
        "": ["py.typed", "*.npz", "*.json", "*/*.safetensors", "*.jinja"],
        # The kernels that `stereosal compile` has cached. Another CPU or Numba version ignores them.
        PACKAGE: ["__pycache__/kernels/*.nbc"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", glob("launch/*.py")),
        (f"share/{PACKAGE}/config", glob("config/*.*")),
        (f"share/{PACKAGE}/config/rigs", glob("config/rigs/*.yaml")),
    ],
    install_requires=[
        "filelock>=3.29.1",
        "jinja2",
        "llvmlite",
        "lz4",
        "matplotlib",
        "mcap",
        # Humble's NumPy 1.21 needs 0.57. 0.58.0 declares support for it, but rejects it on import.
        "numba>=0.57,!=0.58.0",
        "numpy",
        *OPENCV,
        "pillow",
        "pydantic>=2.7",
        "pydantic_core",
        "pyyaml",
        "rich>=13",
        "rosbags",
        "scipy",
        "tifffile",
        "typer>=0.16",
        "zstandard",
    ],
    extras_require={
        "ros": ROS,
        "demo": DEMO,
        "semantic": SEMANTIC,
        "cluster": CLUSTER,
        "colcon": COLCON,
        "test": [*DEMO, *SEMANTIC, *CLUSTER, *COLCON, *PYTEST, *CHECKS],
        "test-jazzy": [*JAZZY, "scikit-image", *PYTEST],
    },
    entry_points={
        "console_scripts": [
            "stereosal = stereosal_ros.cli.main:main",
            "stereosal_node = stereosal_ros.ros.main:run_saliency_node",
            "stereosal_gaze = stereosal_ros.ros.main:run_gaze_node",
        ]
    },
)

"""Fails if the source imports a module, or the launch file runs a package, that is not declared.

Every import must be in setup.py or package.xml. A ROS package must be in package.xml.
"""

import ast
import re
import runpy
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
SOURCE_DIRECTORIES = ("stereosal_ros", "launch", "examples")
ROS_MODULE_PATTERN = re.compile(r"rcl.*|.*_(msgs|srvs|interfaces)")
#: A message type that is named in a string, and imported at run time.
MESSAGE_TYPE_PATTERN = re.compile(r"(\w+)/(?:msg|srv)/[A-Z]\w+")
#: From the system in a ROS workspace, where no distribution owns it.
DISTRIBUTION_NAMES = {"cv2": ["opencv-contrib-python-headless", "python3-opencv"]}


def normalize_name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def read_pip_requirements(root: Path) -> set[str]:
    """Return the requirements that setup.py declares for users, with those of its extras."""
    with patch("setuptools.setup") as setup:
        runpy.run_path(str(root / "setup.py"))
    arguments = setup.call_args.kwargs
    extras = [names for extra, names in arguments["extras_require"].items() if not extra.startswith("test")]
    return {normalize_name(name) for names in (arguments["install_requires"], *extras) for name in names}


def iter_used_modules(path: Path) -> Iterator[tuple[str, bool]]:
    """Yield each top-level module that a file uses, and whether it must be a ROS package."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            for name in (name.partition(".")[0] for name in names):
                yield name, bool(ROS_MODULE_PATTERN.fullmatch(name))
        elif isinstance(node, ast.Constant) and (match := MESSAGE_TYPE_PATTERN.fullmatch(str(node.value))):
            if ROS_MODULE_PATTERN.fullmatch(match[1]) and path.parent.name == "pipeline":
                yield match[1], True
        elif isinstance(node, ast.keyword) and node.arg == "package" and isinstance(node.value, ast.Constant):
            yield str(node.value.value), True


def find_undeclared_modules(root: Path) -> Iterator[str]:
    """Yield one message for each undeclared module of each file."""
    ros_packages = {
        element.text or "" for element in ElementTree.parse(root / "package.xml").iter("exec_depend")
    }
    declared = read_pip_requirements(root) | set(map(normalize_name, ros_packages))
    distributions = {**packages_distributions(), **DISTRIBUTION_NAMES}
    for path in sorted(path for name in SOURCE_DIRECTORIES for path in (root / name).rglob("*.py")):
        for module, is_ros_package in sorted(set(iter_used_modules(path))):
            if module in (*sys.stdlib_module_names, "stereosal_ros", *ros_packages):
                continue
            candidates = set(map(normalize_name, [module, *distributions.get(module, [])]))
            if is_ros_package or not candidates & declared:
                manifest = "package.xml" if is_ros_package else "setup.py"
                yield f"{path.relative_to(root)} uses {module}, which {manifest} does not declare"


if __name__ == "__main__":
    sys.exit("\n".join(find_undeclared_modules(Path(sys.argv[1]) if sys.argv[1:] else ROOT)) or None)

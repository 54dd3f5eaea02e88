"""Tells a robot with two cameras where to look."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stereosal_ros.errors import CalibrationError, ImageError, PoseError, SettingsError, StereosalError

if TYPE_CHECKING:
    from stereosal_ros.config import Config
    from stereosal_ros.core import StereoSaliency
    from stereosal_ros.geometry.calibration import Calibration
    from stereosal_ros.result import Result, Target

__version__ = "0.1.0"
__all__ = [
    "Calibration",
    "CalibrationError",
    "Config",
    "ImageError",
    "PoseError",
    "Result",
    "SettingsError",
    "StereoSaliency",
    "StereosalError",
    "Target",
]

_EXPORT_MODULES = {
    "Calibration": "geometry.calibration",
    "Config": "config",
    "Result": "result",
    "StereoSaliency": "core",
    "Target": "result",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `stereosal --help` doesn't wait for Numba."""
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORT_MODULES[name]}"), name)

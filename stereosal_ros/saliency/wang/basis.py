"""The file format of AIM's ICA basis."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import SettingsError

FORMAT_VERSION = 1
DEFAULT_BASIS_PATH = Path(__file__).with_name("aim_basis.npz")
FILTER_COUNT = 25
#: Channels, rows and columns of one filter.
FILTER_SHAPE = (3, 11, 11)
BASIS_SHAPE = (FILTER_COUNT, *FILTER_SHAPE)
_MAX_COEFFICIENT = 1e9


def save_basis(path: Path, filters: FloatArray, credit: str) -> None:
    """Write `filters`, of shape `BASIS_SHAPE`, and the attribution of their training images to `path`."""
    with path.open("wb") as file:
        np.savez(file, format_version=FORMAT_VERSION, filters=filters, credit=credit)


def load_basis(path: str | None) -> FloatArray:
    """Read a basis.

    Args:
        path: A file from `stereosal basis`, or None for the default basis.

    Returns:
        The filters, of shape `BASIS_SHAPE`.

    Raises:
        SettingsError: The file is unreadable or is not a valid basis.
    """
    try:
        with np.load(Path(path).expanduser() if path else DEFAULT_BASIS_PATH) as archive:
            version, filters = int(archive["format_version"]), archive["filters"].astype(np.float32)
    except OSError as error:
        raise SettingsError(f"wang_basis: cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise SettingsError(f"wang_basis: {path} is not a basis file from `stereosal basis`") from None
    if version != FORMAT_VERSION:
        raise SettingsError(f"wang_basis: {path} has format_version {version}; expected {FORMAT_VERSION}")
    if filters.shape != BASIS_SHAPE:
        raise SettingsError(
            f"wang_basis: {path} has filters of shape {filters.shape}; expected {BASIS_SHAPE}"
        )
    if not (np.abs(filters) < _MAX_COEFFICIENT).all():
        raise SettingsError(
            f"wang_basis: {path} has coefficients that are NaN or reach a magnitude of {_MAX_COEFFICIENT:g}"
        )
    return filters

"""Estimates how many bits a uint16 image uses. Sensors fill 10, 12 or 14, and no message field says which."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

#: The maximum fraction of defective pixels. It covers one row of embedded metadata, or one stuck column.
_MAX_HOT_FRACTION = 0.0025
#: Demosaicing and rectification spread a hot pixel over 4×4 pixels, which a median of 7×7 still removes.
_WINDOW_SIZE = 7
SENSOR_BIT_DEPTHS = (10, 12, 14, 16)


def remove_hot_pixels(
    image: NDArray[Any], bit_depths: Iterable[int] = SENSOR_BIT_DEPTHS
) -> tuple[NDArray[Any], int]:
    """Find the lowest of the ascending `bit_depths` that only isolated pixels of a uint16 image exceed.

    Returns:
        The image with each such pixel replaced by the median of its neighborhood, and that bit depth.
    """
    max_value = None
    for bit_depth in bit_depths:
        if bit_depth == 16:
            break
        max_value = int(image.max()) if max_value is None else max_value
        if max_value < 2**bit_depth:
            return image, bit_depth
        # A dark image with one small highlight has no such gap above its white level.
        if max_value >= 2 ** (bit_depth + 1) and (repaired := _repair_outliers(image, bit_depth)) is not None:
            return repaired, bit_depth
    return image, 16


def _repair_outliers(image: NDArray[Any], bit_depth: int) -> NDArray[Any] | None:
    """Return None if the pixels above `bit_depth` are image content."""
    outlier_mask = image >= 2**bit_depth
    if np.count_nonzero(outlier_mask) > _MAX_HOT_FRACTION * image.size:
        return None
    indices = y, x, *channels = np.unravel_index(np.flatnonzero(outlier_mask), image.shape)
    window_shape = min(_WINDOW_SIZE, image.shape[0]), min(_WINDOW_SIZE, image.shape[1])
    windows = sliding_window_view(image, window_shape, axis=(0, 1))  # type: ignore[call-overload]
    top, left = (
        np.clip(each - _WINDOW_SIZE // 2, 0, windows.shape[axis] - 1) for axis, each in enumerate((y, x))
    )
    neighbors = np.sort(windows[(top, left, *channels)].reshape(len(y), -1), axis=1)
    replacements = neighbors[:, neighbors.shape[1] // 2]
    if replacements.max() >= 2**bit_depth:
        return None
    repaired = image.copy()
    repaired[indices] = replacements
    return repaired

"""Reads a mask that a user drew in an image editor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import read_image, to_uint8

#: Levels up to this one, of 255, are black. It covers JPEG artifacts and video black, which is 16.
_MAX_BLACK_LEVEL = 25
#: A darkest level up to this one is the background, from which black is measured.
_MAX_BACKGROUND_LEVEL = 64
#: A mask that covers more of the view leaves no room for a target.
_MAX_COVERED_FRACTION = 0.995


def read_mask(path: Path | str) -> NDArray[np.bool_]:
    """Return True where the image is opaque if its background is transparent, or else where it is not black.

    Raises:
        ImageError: The file is unreadable, or the mask covers the whole image.
    """
    image = read_image(Path(path).expanduser(), keep_alpha=True)
    if not np.isfinite(image).all():
        raise ImageError(f"the mask {path} contains NaN or infinity")
    levels = np.atleast_3d(to_uint8(image.astype(np.uint8) if image.dtype.kind == "b" else image))
    brightness = levels[..., :3].max(axis=2)
    min_level, max_level = int(brightness.min()), int(brightness.max())
    background_level = min_level if min_level < max_level and min_level <= _MAX_BACKGROUND_LEVEL else 0
    # An image without bright pixels contains labels, such as 0 and 1.
    has_bright_pixels = max_level > background_level + _MAX_BLACK_LEVEL
    mask = brightness > background_level + (_MAX_BLACK_LEVEL if has_bright_pixels else 0)
    if levels.shape[2] == 4:
        opaque_mask = levels[..., 3] > _MAX_BLACK_LEVEL
        mask = opaque_mask if opaque_mask.mean() <= _MAX_COVERED_FRACTION else mask & opaque_mask
    if mask.mean() > _MAX_COVERED_FRACTION:
        raise ImageError(
            f"the mask {path} covers the whole view: draw the body in white on a black or "
            "transparent background"
        )
    return mask

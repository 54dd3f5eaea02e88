"""Reads the images of a data set that contain values instead of colors."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import DatasetError
from stereosal_ros.evaluation.dataset.stimulus import normalize_map
from stereosal_ros.io.images import is_color_image, read_image

#: A mask with no larger value, such as one of 0 and 1, contains labels instead of gray levels.
_MAX_MASK_LABEL = 32


def read_value_image(path: Path) -> NDArray[Any]:
    """Read an image, with 0 where it is transparent. If it has only one color, its alpha is the values."""
    image = read_image(path, keep_alpha=True)
    if image.shape[2:] != (4,):
        return image
    colors, alpha = image[..., :3], image[..., 3]
    if (alpha == alpha.max()).all():
        return colors
    visible_colors = colors[alpha > 0]
    return alpha if (visible_colors == visible_colors[0]).all() else colors * (alpha > 0)[..., None]


def read_map(path: Path) -> FloatArray:
    """Read a saliency or density map, scaled to a maximum of 1.

    Raises:
        DatasetError: The file is in color, or has values that are not finite.
    """
    return normalize_map(reject_color(_require_finite(read_value_image(path), path), path))


def convert_to_mask(values: NDArray[Any], path: Path) -> NDArray[np.bool_]:
    """Binarize a mask file's pixels: labels where they are not 0, and gray levels at half the maximum."""
    if is_color_image(values) or (values.dtype.kind != "f" and values.max() <= _MAX_MASK_LABEL):
        return convert_to_labels(values, path) > 0
    # The field's tools take 8-bit values above 128, which also removes antialiasing and JPEG artifacts.
    return normalize_map(_require_finite(values, path)) > 128.5 / 255


def convert_to_labels(values: NDArray[Any], path: Path) -> NDArray[np.int64]:
    """Return one integer per gray level or color of an instance file, with 0 for the background.

    Raises:
        DatasetError: The file is a JPEG, has values that are not integers, or has colors and no black.
    """
    if values.any() and path.suffix.lower() in (".jpg", ".jpeg"):
        raise DatasetError(f"{path} is a JPEG, whose compression alters labels: save the labels as PNG")
    if not (_require_finite(values, path) % 1 == 0).all():
        raise DatasetError(f"{path} must contain integer labels, with 0 for the background")
    labels = values.astype(np.int64).clip(0)
    if labels.ndim == 3:
        labels = labels[..., :3] @ (1 << 16 * np.arange(min(labels.shape[2], 3)))
        if labels.all():
            raise DatasetError(f"{path} has no black pixel: the background of color labels must be black")
    return labels


def reject_color(values: NDArray[Any], path: Path) -> NDArray[Any]:
    """Return `values`, unless they are in color: a color map and its reverse cannot be told apart."""
    if is_color_image(values):
        raise DatasetError(
            f"{path} is a color image, such as a color-mapped plot: save the values in grayscale or as .npy"
        )
    return values


def _require_finite(values: NDArray[Any], path: Path) -> NDArray[Any]:
    if not np.isfinite(values).all():
        raise DatasetError(f"{path} contains NaN or infinity")
    return values

"""Detects whether an image contains one view, or two views side by side."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import SourceError

#: The side length to which each half is resized, and the horizontal search radius in it, in pixels.
_HALF_SIZE, _MAX_SHIFT = 48, 10
_STRIP_COUNT = 6
#: The minimum width over height of two landscape views side by side.
MIN_STEREO_ASPECT_RATIO = 2.0
#: Two views of a scene correlate at least this well.
MIN_STEREO_CORRELATION = 0.35
#: The halves of a single view rarely correlate better than this.
MAX_SINGLE_VIEW_CORRELATION = 0.7


def detect_layout(image: NDArray[Any], stream_name: str) -> str:
    """Return `single` or `side_by_side`.

    Raises:
        SourceError: The aspect ratio and the correlation of the halves indicate different layouts.
    """
    height, width = image.shape[:2]
    is_wide, correlation = width >= MIN_STEREO_ASPECT_RATIO * height, correlate_image_halves(image)
    if correlation < MIN_STEREO_CORRELATION if is_wide else correlation > MAX_SINGLE_VIEW_CORRELATION:
        raise SourceError(
            f"the {width}×{height} images of {stream_name} may contain one view or two: "
            "give --layout single or --layout side_by_side"
        )
    return "side_by_side" if is_wide else "single"


def correlate_image_halves(image: NDArray[Any]) -> float:
    """Return the median over horizontal strips of the peak normalized correlation between the halves."""
    thumbnail = cv2.resize(image, (2 * _HALF_SIZE, _HALF_SIZE), interpolation=cv2.INTER_AREA)
    # Only horizontal gradients are compared, since a horizon runs through both halves of any view.
    gradients = np.diff(np.atleast_3d(thumbnail.astype(np.float32)).sum(axis=2), axis=1)
    correlations = []
    for strip in np.array_split(np.nan_to_num(gradients), _STRIP_COUNT):
        template, right_half = strip[:, _MAX_SHIFT : _HALF_SIZE - 1 - _MAX_SHIFT], strip[:, _HALF_SIZE:]
        if template.std() > 0:
            correlations.append(cv2.matchTemplate(right_half, template, cv2.TM_CCOEFF_NORMED).max())
    return float(np.median(correlations)) if correlations else 0.0

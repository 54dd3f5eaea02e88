"""Object masks at the input's resolution."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import Shape
from stereosal_ros.objects.detection import ObjectMask
from stereosal_ros.saliency.upsampling import upsample_nearest


def upsample_labels(masks: Mapping[int, ObjectMask], shape: Shape) -> NDArray[np.int32]:
    """Return an image of `shape` with each id of `masks` on its mask, and 0 elsewhere."""
    if not masks:
        return np.zeros(shape, np.int32)
    labels = next(iter(masks.values())).labels
    ids = np.zeros(labels.max() + 1, np.int32)
    ids[[mask.label for mask in masks.values()]] = list(masks)
    return upsample_nearest(ids[labels], np.empty(shape, np.int32))

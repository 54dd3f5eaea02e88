"""The map that is high over the whole of each salient object."""

from collections.abc import Sequence

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.objects.detection import Detection

#: The weight of the scores against the figure probability.
_SCORE_WEIGHT = 0.1
#: In cells. The outline of a superpixel is uncertain by about this much.
_BLUR_SIGMA = 0.6


def compute_object_saliency(
    detections: Sequence[Detection], figure_probability: FloatArray | None
) -> FloatArray:
    """Return each object's score relative to the best on its mask, combined with `figure_probability`."""
    if not detections:
        return np.zeros((2, 2), np.float32)
    labels = detections[0].mask.labels
    scores = np.zeros(labels.max() + 1, np.float32)
    scores[[each.mask.label for each in detections]] = [each.score for each in detections]
    relative_scores = (scores / scores.max())[labels]
    if figure_probability is None:
        return relative_scores
    combined = (1 - _SCORE_WEIGHT) * figure_probability + _SCORE_WEIGHT * relative_scores
    return np.minimum(cv2.GaussianBlur(combined, (0, 0), _BLUR_SIGMA), np.float32(1))

"""Ranks peaks and regions, with hysteresis in favor of the previous frame's detections."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.egomotion.estimator import Egomotion
from stereosal_ros.egomotion.homography import transform_pixel
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.detection import Detection, Records, pack_detections

#: In place of the index of a previous detection.
UNMATCHED = -1


def predict_detections(previous: Sequence[Detection], egomotion: Egomotion) -> Records:
    """Return the DETECTION records of the previous frame, with `u` and `v` in this frame."""
    records = pack_detections(previous)
    if egomotion.homography is not None:
        _transform_pixels(records, egomotion.homography)
    return records


@kernel
def _transform_pixels(records: Records, homography: NDArray[np.float64]) -> None:
    for index in range(len(records)):
        record = records[index]
        record.u, record.v = transform_pixel(homography, record.u, record.v)


@kernel
def apply_switch_margin(score: float, previous_index: int, switch_margin: float) -> float:
    """Previous detection 0, the current target, gains `switch_margin`, and the others half of it."""
    if previous_index == UNMATCHED:
        return score
    return score * (1 + (switch_margin / 2 if previous_index else switch_margin))


@kernel
def select_best(scores: NDArray[np.float64], max_count: int) -> NDArray[np.int64]:
    """Return the indices of the `max_count` highest positive scores, best first. The sort is stable."""
    indices, count = np.empty(max_count + 1, np.int64), 0
    for index in range(len(scores)):
        if scores[index] > 0:
            position = count
            while position and scores[indices[position - 1]] < scores[index]:
                indices[position], position = indices[position - 1], position - 1
            indices[position], count = index, min(count + 1, max_count)
    return indices[:count]

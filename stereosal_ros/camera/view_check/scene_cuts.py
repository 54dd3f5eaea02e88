"""Detects abrupt changes between consecutive pairs, from a sparse grid of pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray

_GRID_SIZE = 16
#: A change is abrupt if it exceeds this multiple of the previous change plus this fraction of the contrast.
_CHANGE_RATIO, _NOISE_FRACTION = 1.5, 0.02
#: A change above this fraction of the contrast is a cut, regardless of the previous change.
_MAX_CHANGE_FRACTION = 0.8


class SceneCutDetector:
    """Compares each pair with the previous pair."""

    def __init__(self) -> None:
        self._previous_samples: FloatArray | None = None
        self._previous_change = 0.0

    def detect_cut(self, left: NDArray[Any], right: NDArray[Any]) -> bool:
        """Return whether the views changed abruptly, or each is closer to the other side's previous view."""
        samples = np.array([_sample_grid(left), _sample_grid(right)], np.float32).reshape(2, -1)
        previous_samples, self._previous_samples = self._previous_samples, samples
        if previous_samples is None:
            return True
        contrast = cv2.meanStdDev(samples)[1].item()
        change = _compute_mean_difference(samples, previous_samples)
        threshold = min(
            _CHANGE_RATIO * self._previous_change + _NOISE_FRACTION * contrast,
            _MAX_CHANGE_FRACTION * contrast,
        )
        self._previous_change = change
        return change > threshold or _compute_mean_difference(samples[::-1], previous_samples) < change


def _compute_mean_difference(first: FloatArray, second: FloatArray) -> float:
    return cv2.norm(first, second, cv2.NORM_L1) / first.size


def _sample_grid(view: NDArray[Any]) -> NDArray[Any]:
    y_step, x_step = (max(1, length // _GRID_SIZE) for length in view.shape[:2])
    samples = view[y_step // 2 :: y_step, x_step // 2 :: x_step]
    return samples if view.ndim == 2 else samples[..., 1]

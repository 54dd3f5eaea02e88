"""Detects a camera that repeats one image with new stamps, while the other camera sees motion.

The views are rectified, so motion changes the same rows of both. It brightens some pixels and darkens
others, which distinguishes it from a change of exposure or lighting in one camera.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.kernels.jit import kernel

#: A signature has the mean of each block in some rows of both views.
_ROW_COUNT, _BLOCK_COUNT, _SAMPLES_PER_BLOCK = 60, 80, 8
#: Contrast and noise are estimated from every so many blocks.
_STATISTICS_STRIDE = 7
#: Changes are in units of a view's contrast, which is at least this fraction of the other view's.
_MIN_CONTRAST_RATIO = 0.3
#: A block has moved if its change exceeds this minimum, and this multiple of the noise.
_MIN_CHANGE, _NOISE_FACTOR = 0.1, 8.0
#: A view's own change includes motion, so it counts as noise only up to this level, or this multiple of the
#: other view's noise.
_MAX_OWN_NOISE, _MAX_NOISE_RATIO, _OWN_NOISE_FACTOR = 0.06, 3.0, 5.0
#: The other view confirms motion with changes of this fraction of that threshold, in this fraction of blocks.
_CONFIRMATION_THRESHOLD_RATIO, _MIN_CONFIRMED_FRACTION = 0.4, 0.1
_CONFIRMATION_NOISE_FACTOR = 4.5
_MIN_MOVED_BLOCK_COUNT = 2
#: The blocks at a view's outer border that the other camera may not see: always, and when an object enters.
_BORDER_BLOCK_COUNT, _ENTRY_BLOCK_COUNT = 6, 20
#: Both views have moved if their typical change exceeds this multiple of the last frame's, or this level.
_MAX_KEY_CHANGE_RATIO, _MAX_STATIC_CHANGE = 1.5, 0.25
#: A confirmed fault stays latched for this many frames without evidence, which noise can mask.
_LATCH_FRAME_COUNT = 10
_SIDES: tuple[Side, Side] = ("left", "right")
_NO_SIDE = -1


class FrozenCameraDetector:
    """Compares each pair with the previous pair and, for slow motion, with a key pair."""

    def __init__(self) -> None:
        #: Whether the other view has moved more than once. A single change may also be a displaced camera.
        self.is_confirmed = False
        self._previous: FloatArray | None = None
        self._key: FloatArray | None = None
        self._frozen_index = _NO_SIDE
        self._was_moving = False
        self._unverified_count = 0

    def detect_frozen_side(self, left: NDArray[Any], right: NDArray[Any]) -> Side | None:
        """Return the camera that has not changed since the other one began to see motion, if any."""
        signature = np.empty((2, _ROW_COUNT, _BLOCK_COUNT), np.float32)
        for view, block_means in zip((left, right), signature, strict=True):
            # A flipped, read-only view has the same Numba type for every memory layout, so it compiles once.
            plane = (view if view.ndim == 2 else view[..., view.shape[2] // 2])[::-1]
            plane.flags.writeable = False
            _compute_block_means(plane, block_means)
        previous, self._previous = self._previous, signature
        if previous is None or self._key is None:
            self._key = signature
            return None
        scales = _compute_scales(signature, left.dtype == right.dtype)
        step_index, has_moved, step_change = _compare_signatures(signature, previous, scales)
        key_index, has_moved_since_key, key_change = step_index, has_moved, step_change
        if self._key is not previous:
            key_index, has_moved_since_key, key_change = _compare_signatures(signature, self._key, scales)
        is_key_outdated = has_moved_since_key or key_change > min(
            _MAX_KEY_CHANGE_RATIO * step_change, _MAX_STATIC_CHANGE
        )

        if self._frozen_index != _NO_SIDE:
            # When a frozen camera resumes, it alone changes, so only the key pair decides.
            self.is_confirmed |= step_index == key_index == self._frozen_index
            self._unverified_count = 0 if key_index == self._frozen_index else self._unverified_count + 1
            is_latched = self.is_confirmed and key_index == _NO_SIDE and not (has_moved or is_key_outdated)
            if self._unverified_count > (_LATCH_FRAME_COUNT if is_latched else 0):
                self._unverified_count = 0
                self._frozen_index, self._key = _NO_SIDE, signature
        elif step_index != _NO_SIDE:
            self._frozen_index, self._key, self.is_confirmed = step_index, previous, self._was_moving
        elif key_index != _NO_SIDE:
            self._frozen_index, self.is_confirmed = key_index, True
        elif is_key_outdated:
            self._key = signature
        self._was_moving = has_moved or step_change > _MIN_CHANGE
        return None if self._frozen_index == _NO_SIDE else _SIDES[self._frozen_index]


@kernel
def _compute_block_means(plane: NDArray[Any], block_means: FloatArray) -> None:
    """Fill block_means[row, block] from evenly spaced pixels of the H×W `plane`; W is at least 8."""
    height, width = plane.shape
    step = max(1, width // (_BLOCK_COUNT * _SAMPLES_PER_BLOCK))
    block_width = (_SAMPLES_PER_BLOCK - 1) * step + 1
    starts = (np.arange(_BLOCK_COUNT) * (width - block_width) // (_BLOCK_COUNT - 1)).astype(np.uint32)
    for row in range(_ROW_COUNT):
        pixels = plane[(2 * row + 1) * height // (2 * _ROW_COUNT)]
        for block in range(_BLOCK_COUNT):
            start = np.uint64(starts[block])
            total = pixels[start] + 0
            for sample in range(1, _SAMPLES_PER_BLOCK):
                total += pixels[start + np.uint64(sample * step)]
            block_means[row, block] = np.float32(total) * np.float32(1 / _SAMPLES_PER_BLOCK)


@kernel
def _compute_scales(signature: FloatArray, has_common_unit: bool) -> FloatArray:
    """Return 1/contrast of each view of a 2×rows×blocks signature. Contrast is the mean deviation."""
    contrasts = np.empty(2, np.float32)
    for side in range(2):
        values = signature[side].ravel()[::_STATISTICS_STRIDE]
        total = deviation = np.float32(0)
        for index in range(len(values)):
            total += values[index]
        mean = total / np.float32(len(values))
        for index in range(len(values)):
            deviation += abs(values[index] - mean)
        contrasts[side] = deviation / len(values)
    min_contrast = _MIN_CONTRAST_RATIO * contrasts.max() if has_common_unit else 0.0
    return (1 / np.maximum(contrasts, max(min_contrast, 1e-6))).astype(np.float32)


@kernel
def _compare_signatures(
    signature: FloatArray, earlier: FloatArray, scales: FloatArray
) -> tuple[int, bool, float]:
    """Compare two 2×rows×blocks signatures.

    Returns:
        The index of the frozen side or _NO_SIDE, whether both views show motion above the noise, and the
        typical change of the view that changed less.
    """
    changes, noise = np.empty_like(signature), np.empty(2, np.float32)
    for side in range(2):
        values, current, reference = changes[side].ravel(), signature[side].ravel(), earlier[side].ravel()
        scale = scales[side]
        for index in range(len(values)):
            values[index] = (current[index] - reference[index]) * scale
        noise[side] = _estimate_noise(values[::_STATISTICS_STRIDE])
    frozen_index, has_moved = _NO_SIDE, False
    for side in range(2):
        other = 1 - side
        own_noise = min(noise[side], max(_MAX_OWN_NOISE, _MAX_NOISE_RATIO * noise[other]))
        threshold = max(_MIN_CHANGE, _NOISE_FACTOR * noise[other], _OWN_NOISE_FACTOR * own_noise)
        low_threshold = max(
            _CONFIRMATION_THRESHOLD_RATIO * threshold, _CONFIRMATION_NOISE_FACTOR * noise[other]
        )
        moved_count, confirmed_count = _count_moved_blocks(
            changes[side], changes[other], side, np.float32(threshold), np.float32(low_threshold)
        )
        if moved_count >= _MIN_MOVED_BLOCK_COUNT:
            if confirmed_count <= _MIN_CONFIRMED_FRACTION * moved_count:
                frozen_index = other
            else:
                has_moved = True
    return _NO_SIDE if has_moved else frozen_index, has_moved, float(noise.min())


@kernel
def _estimate_noise(changes: FloatArray) -> float:
    """Return the standard deviation of a flat array, from a mean that is clipped to ignore local motion."""
    limit = np.float32(3e38)
    for _ in range(3):
        total = np.float32(0)
        for index in range(len(changes)):
            total += min(abs(changes[index]), limit)
        limit = np.float32(3) * total / np.float32(len(changes))
    return 1.3 * float(limit) / 3


@kernel
def _count_moved_blocks(
    changes: FloatArray,
    other_changes: FloatArray,
    side: int,
    threshold: np.float32,
    low_threshold: np.float32,
) -> tuple[int, int]:
    """Count in two rows×blocks arrays of changes.

    Returns:
        The lesser of the brightened and the darkened block count of `changes`, and the number of blocks
        of `other_changes` that exceed `low_threshold` in the same rows.
    """
    margin, border = _BORDER_BLOCK_COUNT, 0 if side == 0 else _BLOCK_COUNT - 2
    for row in range(_ROW_COUNT):
        if max(abs(changes[row, border]), abs(changes[row, border + 1])) > threshold:
            margin = _ENTRY_BLOCK_COUNT
    start = margin if side == 0 else 0
    brightened_count = darkened_count = confirmed_count = 0
    for row in range(_ROW_COUNT):
        values, other_values = changes[row, start : start + _BLOCK_COUNT - margin], other_changes[row]
        previous_count = brightened_count + darkened_count
        for index in range(len(values)):
            brightened_count += values[index] > threshold
            darkened_count += values[index] < -threshold
        if brightened_count + darkened_count > previous_count:
            for index in range(_BLOCK_COUNT):
                confirmed_count += abs(other_values[index]) > low_threshold
    return min(brightened_count, darkened_count), confirmed_count

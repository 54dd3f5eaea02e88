"""Detects a time offset between two cameras without stamps, from the accelerations that both see.

Motion at constant velocity reveals none: along the rows, it gives a consistent, wrong disparity.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from stereosal_ros.camera.frames import Frame
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.geometry.calibration import Side
from stereosal_ros.io.images import read_image
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.recordings.base import AmbiguousPairingError
from stereosal_ros.recordings.files.motion_signature import (
    LOWER_QUARTILE,
    MEDIAN,
    SPEED_CHANGE,
    UPPER_QUARTILE,
    MotionSignature,
    compute_motion_signature,
)

#: The largest offset that is searched, in frames.
MAX_FRAME_OFFSET = 60
#: A lost frame doubles one displacement, so the speed change is +1/3 and then −1/3. A repeated one gives ±1.
_MIN_LOSS_SPEED_CHANGE, _MAX_LOSS_SPEED_CHANGE = 0.2, 0.8
#: The sum of relative accelerations that establishes one offset against another.
_MIN_EVIDENCE = 0.25
#: The part of each relative acceleration that may be tracking noise.
_NOISE_LEVEL = 0.03
#: The number of frames that are read at each end of two sequences whose first and last numbers agree.
_PROBE_LENGTH = 24


def verify_image_sequences(indices: Mapping[Side, Mapping[Path, int]], end_index: float) -> None:
    """Run `verify_synchronization` on the files of two cameras, given their frame indices, up to `end_index`.

    Where the first and the last indices agree, only both ends are read: an offset lasts to the end.
    """
    index_ranges = {(min(each.values()), max(each.values())) for each in indices.values()}
    first_index, last_index = min(index_ranges)
    is_probe = len(index_ranges) == 1
    last_index = int(min(last_index, end_index + _PROBE_LENGTH // 2))

    def should_read(index: int) -> bool:
        if is_probe:
            return index < first_index + _PROBE_LENGTH or last_index - _PROBE_LENGTH < index <= last_index
        return index < end_index + MAX_FRAME_OFFSET

    def compute_signature(side: Side) -> MotionSignature:
        files = sorted((index, file) for file, index in indices[side].items() if should_read(index))
        return compute_motion_signature(
            (index, Frame(0, "", partial(read_image, file))) for index, file in files
        )

    if last_index - first_index >= 2 or not is_probe:
        verify_synchronization(
            *run_parallel([partial(compute_signature, side) for side in indices], threads=2)
        )


def verify_synchronization(left: MotionSignature, right: MotionSignature) -> bool:
    """Return whether the motion proves that frames of equal index are simultaneous.

    Raises:
        AmbiguousPairingError: The motion shows a lost frame or an offset.
    """
    if left.is_static and right.is_static:
        return True
    frame_count = max(len(left.accelerations), len(right.accelerations))
    first, second = (_shift_rows(each.accelerations, 0, frame_count) for each in (left, right))
    max_offset = min(MAX_FRAME_OFFSET, frame_count - 1)
    evidence = {
        offset: _compute_evidence(first, second, offset)
        for offset in range(-max_offset, max_offset + 1)
        if offset
    }
    # An offset can begin at any frame, and then lasts to the end.
    suffix_sums = {offset: np.cumsum(values[::-1]).max() for offset, values in evidence.items()}
    best_offset = max(suffix_sums, key=lambda offset: (suffix_sums[offset], -abs(offset)), default=0)
    if best_offset and suffix_sums[best_offset] > _MIN_EVIDENCE:
        raise AmbiguousPairingError(
            "the motion in the two cameras is offset in time, so one lost frames or started later: "
            f"give --frame-offset {best_offset} if none was lost, or 0 to pair the frames as they are"
        )
    for side, own, other in (("left", first, second), ("right", second, first)):
        if (index := _find_lost_frame(own, other)) is not None:
            raise AmbiguousPairingError(
                f"the motion shows that the {side} camera lost a frame after its frame {index}, so later "
                "frames are not simultaneous: delete that frame of the other camera too, or give "
                "--frame-offset 0 to pair the frames as they are"
            )
    # A frame may have been lost where one view could not be tracked, so only later frames are evidence.
    is_one_sided = np.isnan(first).any(axis=(1, 2)) != np.isnan(second).any(axis=(1, 2))
    is_one_sided[min(len(left.accelerations), len(right.accelerations)) :] = False
    start = max(np.flatnonzero(is_one_sided[1:] & is_one_sided[:-1]), default=0)
    return bool(evidence) and all(values[start:].sum() < -_MIN_EVIDENCE for values in evidence.values())


def _find_lost_frame(own: FloatArray, other: FloatArray) -> int | None:
    """Return the index after which one displacement doubles in `own`, but not in `other`."""
    own, other = own[..., SPEED_CHANGE], other[..., SPEED_CHANGE]
    rise = own[:, MEDIAN] - other[:, UPPER_QUARTILE]
    fall = other[:, LOWER_QUARTILE] - own[:, MEDIAN]
    is_bounded = np.abs([own[:, MEDIAN], other[:, MEDIAN]]).max(axis=0) < _MAX_LOSS_SPEED_CHANGE
    is_rise, is_fall = (is_bounded & (values > _MIN_LOSS_SPEED_CHANGE) for values in (rise, fall))
    indices = np.flatnonzero(is_rise[:-1] & is_fall[1:])
    return int(indices[0]) if indices.size else None


def _compute_evidence(left: FloatArray, right: FloatArray, offset: int) -> FloatArray:
    """Return, by left frame, how much better its acceleration matches at `offset` than at 0."""
    shifted_left, shifted_right = (_shift_rows(each, offset, len(left)) for each in (left, right))
    magnitude = _compute_gap(left, np.zeros_like(left))
    # Both frames must lack their match at offset 0. Otherwise one camera merely sees more objects.
    mismatch = np.fmin(_compute_gap(left, right), _compute_gap(shifted_left, shifted_right))
    support = np.minimum(magnitude, mismatch) - 2 * _compute_distance(left, shifted_right)
    # A frame that has no paired frame at `offset` counts against it.
    refutation = np.fmin(magnitude, _compute_gap(left, shifted_right)) - 2 * _compute_distance(left, right)
    return np.fmax(support - _NOISE_LEVEL, 0) - np.fmax(refutation - _NOISE_LEVEL, 0)


def _compute_gap(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the distance between interquartile ranges, which is 0 if the points of a view disagree."""
    gaps = np.maximum(
        first[:, LOWER_QUARTILE] - second[:, UPPER_QUARTILE],
        second[:, LOWER_QUARTILE] - first[:, UPPER_QUARTILE],
    )
    return gaps.clip(0).max(axis=1)


def _compute_distance(first: FloatArray, second: FloatArray) -> FloatArray:
    return np.abs(first[:, MEDIAN] - second[:, MEDIAN]).max(axis=1)


def _shift_rows(rows: FloatArray, offset: int, row_count: int) -> FloatArray:
    """Return `row_count` rows from `offset` on, with NaN beyond either end."""
    shifted = np.full((row_count, *rows.shape[1:]), np.nan, np.float32)
    available = rows[max(offset, 0) : max(row_count + offset, 0)]
    shifted[max(-offset, 0) :][: len(available)] = available
    return shifted

"""Describes how the motion in a view changes over time, in terms that do not depend on the viewpoint."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.camera.frames import Frame
from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ImageError
from stereosal_ros.io.images import to_uint8

#: The indices on the last axis of `MotionSignature.accelerations`, and on its middle axis.
SPEED_CHANGE = 0
LOWER_QUARTILE, MEDIAN, UPPER_QUARTILE = range(3)

_MAX_THUMBNAIL_WIDTH = 320
#: A mean gray level difference above sensor noise and compression artifacts.
_MIN_CHANGE = 4
_MIN_POINT_COUNT, _SAMPLE_COUNT = 3, 32
#: In thumbnail pixels.
_PATCH_SIZE, _SEARCH_RADIUS = (11, 11), 32
#: In thumbnail pixels, summed over two frame periods. Slower motion gives a noisy ratio.
_MIN_DISPLACEMENT = 1.0
#: A match must reduce a patch's residual to this fraction, or to this many gray levels.
_MAX_ERROR_FRACTION, _NOISE_ERROR = 0.35, 2.0

_Thumbnail = NDArray[np.uint8]


class MotionSignature(NamedTuple):
    #: N×3×3: for each frame index, the quartiles over the moving points of the change in speed, in x
    #: velocity and in y velocity, each divided by the sum of both speeds. 0 without motion; NaN if unknown.
    accelerations: FloatArray
    #: Whether every frame shows the same as the first.
    is_static: bool


def compute_motion_signature(indexed_frames: Iterable[tuple[int, Frame]]) -> MotionSignature:
    """Track points through the frames, which come with their ascending indices in time."""
    window: deque[tuple[int, _Thumbnail]] = deque(maxlen=3)
    rows: dict[int, FloatArray] = {}
    first: _Thumbnail | None = None
    is_static = True
    for index, frame in indexed_frames:
        try:
            thumbnail = _create_thumbnail(frame.decode())
        except ImageError:
            continue
        first = thumbnail if first is None else first
        if thumbnail.shape != first.shape:
            is_static = False
            continue
        is_static = is_static and int(_measure_change(first, thumbnail).max()) <= _MIN_CHANGE
        window.append((index, thumbnail))
        if [each for each, _ in window] == [index - 2, index - 1, index]:
            rows[index - 1] = _measure_accelerations(*(image for _, image in window))
    accelerations = np.full((max(rows, default=-1) + 1, 3, 3), np.nan, np.float32)
    for index, row in rows.items():
        accelerations[index] = row
    return MotionSignature(accelerations, is_static)


def _create_thumbnail(image: NDArray[Any]) -> _Thumbnail:
    image = to_uint8(image)
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    while gray.shape[1] > _MAX_THUMBNAIL_WIDTH:
        gray = cv2.pyrDown(gray)
    return cv2.blur(gray, (3, 3))


def _measure_change(first: _Thumbnail, second: _Thumbnail) -> _Thumbnail:
    """Return the mean absolute difference in the patch around each pixel."""
    return cv2.blur(cv2.absdiff(first, second), _PATCH_SIZE)


def _measure_accelerations(previous: _Thumbnail, current: _Thumbnail, following: _Thumbnail) -> FloatArray:
    changes = [_measure_change(current, other) for other in (previous, following)]
    masks = [mask for change in changes if (mask := change > _MIN_CHANGE).any()]
    if not masks:
        return np.zeros((3, 3), np.float32)
    # The background that an object covers or uncovers changes in only one of the two periods.
    indices = np.flatnonzero(masks[0] & masks[-1])
    unknown = np.full((3, 3), np.nan, np.float32)
    if len(indices) < _SAMPLE_COUNT:
        return unknown
    # The strongest corners could all lie in the background. Golden ratio steps cover the region evenly.
    samples = indices[(np.arange(_SAMPLE_COUNT) * 0.618034 % 1 * len(indices)).astype(np.intp)]
    points = np.column_stack(np.divmod(samples, current.shape[1])[::-1])[:, None].astype(np.float32)
    before = -_track_points(current, previous, points, changes[0])
    after = _track_points(current, following, points, changes[1])
    speed_before, speed_after = np.linalg.norm([before, after], axis=2)
    is_moving = speed_before + speed_after > _MIN_DISPLACEMENT
    if np.count_nonzero(is_moving) < _MIN_POINT_COUNT:
        return unknown
    accelerations = np.column_stack([speed_after - speed_before, after - before])[is_moving]
    ordered = np.sort(accelerations / (speed_before + speed_after)[is_moving, None], axis=0)
    return ordered[np.arange(1, 4) * len(ordered) // 4].astype(np.float32)


def _track_points(
    source: _Thumbnail, target: _Thumbnail, points: FloatArray, change: _Thumbnail
) -> FloatArray:
    """Return N×2 displacements, NaN for a lost point. `change` is the residual without motion."""
    columns, rows = points.reshape(-1, 2).astype(np.intp).T
    max_errors = np.maximum(_MAX_ERROR_FRACTION * change[rows, columns], _NOISE_ERROR)[:, None]

    def refine_positions(guesses: FloatArray, max_level: int) -> FloatArray:
        positions, status, errors = cv2.calcOpticalFlowPyrLK(
            source,
            target,
            points,
            guesses,
            winSize=_PATCH_SIZE,
            maxLevel=max_level,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        is_tracked = (status == 1) & (errors < max_errors)
        return np.where(is_tracked, (positions - points).reshape(-1, 2), np.float32(np.nan))

    displacements = refine_positions(points.copy(), max_level=2)
    # Lucas-Kanade loses a small object that moves by more than its texture's period.
    if np.isnan(displacements).mean() > 0.6:
        guesses = [[_search_patch(source, target, *point[0])] for point in points.tolist()]
        displacements = refine_positions(np.array(guesses, np.float32), max_level=0)
    return displacements


def _search_patch(source: _Thumbnail, target: _Thumbnail, x: float, y: float) -> tuple[float, float]:
    """Return the position in `target` of the best match for the patch at (`x`, `y`) in `source`."""
    patch = cv2.getRectSubPix(source, _PATCH_SIZE, (x, y))
    window_size = [size + 2 * _SEARCH_RADIUS for size in _PATCH_SIZE]
    window = cv2.getRectSubPix(target, window_size, (x, y))
    column, row = cv2.minMaxLoc(cv2.matchTemplate(window, patch, cv2.TM_SQDIFF))[2]
    return x + column - _SEARCH_RADIUS, y + row - _SEARCH_RADIUS

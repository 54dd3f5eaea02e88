"""How many frames later a stream finds a new object, or a new motion, than full recomputation does."""

import math

import numpy as np

from stereosal_ros.benchmarks.clips import Clip
from stereosal_ros.config import Config
from stereosal_ros.core import StereoSaliency
from stereosal_ros.sample_data.synthetic import Image, Views, create_texture

#: The frames at which an object appears or starts to move: every phase between two key frames.
_ONSET_FRAMES = range(6, 10)
#: The frames from the onset in which it is sought.
_SEARCH_FRAME_COUNT = 8
#: As fractions of the view's width: the object's side, its disparity, and its step per frame.
_SIDE, _DISPARITY, _STEP = 0.07, 0.12, 0.008


def measure_detection_delay(clip: Clip, config: Config) -> float | None:
    """Return the largest delay in frames; None if full recomputation finds the object in no trial."""
    delays = []
    for onset in _ONSET_FRAMES:
        for is_mover in (False, True):
            expected = _find_first_frame(clip, config.replace(incremental=False), onset, is_mover)
            if math.isfinite(expected):
                delays.append(_find_first_frame(clip, config, onset, is_mover) - expected)
    return max(delays, default=None)


def _find_first_frame(clip: Clip, config: Config, onset: int, is_mover: bool) -> float:
    """Return the first frame in which a pasted square is a target and, for a mover, `is_moving`."""
    (height, width), core, pairs = clip.shape, StereoSaliency(config, clip.calibration), clip.ping_pong_pairs
    side, top = min(round(_SIDE * width), height // 4), height // 5
    square = create_texture((side, side), (230, 40, 200), np.random.default_rng(0))
    for index in range(onset + _SEARCH_FRAME_COUNT):
        left, pair = (
            2 * width // 3 + is_mover * max(index - onset + 1, 0) * round(_STEP * width),
            pairs[index % len(pairs)],
        )
        if is_mover or index >= onset:
            pair = _paste_square(pair, square, top, left, round(_DISPARITY * width))
        targets = core.process(*pair, index * clip.period).targets
        for target in targets if index >= onset else ():
            is_on_square = 0 <= target.u - left < side and 0 <= target.v - top < side
            if is_on_square and (target.is_moving or not is_mover):
                return index
    return math.inf


def _paste_square(pair: Views, square: Image, top: int, left: int, disparity: int) -> Views:
    views = pair[0].copy(), pair[1].copy()
    for view, x in zip(views, (left, left - disparity), strict=True):
        view[top : top + len(square), x : x + len(square)] = square if view.ndim == 3 else square[..., 0]
    return views

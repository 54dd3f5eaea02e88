"""Semi-global stereo matching on a grid of cells of 2×2 working pixels."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.errors import SettingsError
from stereosal_ros.features.views import Views
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.geometry.calibration import Calibration, Side
from stereosal_ros.kernels.buffers import allocate_aligned, round_up
from stereosal_ros.stereo.confidence import SCRATCH_MAP_COUNT
from stereosal_ros.stereo.depth_input import downsample_disparity
from stereosal_ros.stereo.disparity_map import DisparityMap
from stereosal_ros.stereo.matching_cost import allocate_features
from stereosal_ros.stereo.semi_global import compute_disparity
from stereosal_ros.stereo.settings import StereoSettings
from stereosal_ros.stereo.surfaces import INVALID_DISPARITY
from stereosal_ros.stereo.volume import VolumeShape
from stereosal_ros.stereo.winner_take_all import MATCH_MAP_COUNT

#: As a fraction of the view's width.
_DEFAULT_SEARCH_RANGE = 0.2


class MatcherConfig(NamedTuple):
    """Everything that a matcher's buffers depend on."""

    working_shape: Shape
    input_width: int
    side: Side
    #: The search range, in input pixels.
    min_disparity: float
    max_disparity: float


class Matcher:
    """Matches views of one shape over one search range. It keeps only scratch memory between calls."""

    def __init__(self, config: MatcherConfig) -> None:
        height, width = config.working_shape
        self.config = config
        self._scale = width / config.input_width
        # One extra disparity at each end, so that a match at the limit is still a local minimum.
        min_disparity = math.floor(config.min_disparity * self._scale) - 1
        disparity_count = round_up(math.ceil(config.max_disparity * self._scale) + 2 - min_disparity, 2)
        self._shape = shape = VolumeShape(height // 2, width // 2, min_disparity, disparity_count)
        self._buffers = (
            allocate_features(shape),
            allocate_aligned((2, shape.row_count, shape.padded_width), np.uint8),
            shape.allocate_volume(),
            shape.allocate_volume(),
            shape.allocate_padded_maps(MATCH_MAP_COUNT),
            shape.allocate_padded_maps(SCRATCH_MAP_COUNT),
            shape.allocate_padded_maps(1)[0] + np.float32(INVALID_DISPARITY),
        )

    def match_views(self, reference: FloatArray, other: FloatArray) -> DisparityMap:
        """Match two C-contiguous gray working views."""
        shape = self._shape
        disparity, confidence = np.empty(shape[:2], np.float32), np.empty(shape[:2], np.float32)
        reference, other = self._mirror(reference), self._mirror(other)
        compute_disparity(reference, other, shape, 1 / self._scale, *self._buffers, disparity, confidence)
        return DisparityMap(self._mirror(disparity), self._mirror(confidence))

    def _mirror(self, image: FloatArray) -> FloatArray:
        """A right reference is matched mirrored, which makes it a left one."""
        return image if self.config.side == "left" else cv2.flip(image, 1)


class DisparityEstimator:
    """The stereo stage: matches a stream's views, or downsamples its supplied disparity images."""

    def __init__(self) -> None:
        self._matcher: Matcher | None = None
        self._revisions = [0, 0]
        #: The fraction of the work that the last call recomputed; None if it matched nothing.
        self.recomputed_fraction: float | None = None

    def estimate(
        self, views: Views, working: WorkingViews, config: MatcherConfig | None
    ) -> DisparityMap | None:
        """Return None for a single view, and the previous map itself if neither view changed."""
        if config is None:
            self.recomputed_fraction = None
            if views.disparity is None:
                return None
            return downsample_disparity(views.disparity, views.disparity_shape)
        if self._matcher is None or self._matcher.config != config:
            self._matcher, self._revisions = Matcher(config), [0, 0]
        revisions, self.recomputed_fraction = [working.reference.revision, working.other.revision], 0.0
        if revisions != self._revisions:
            self._disparity_map = self._matcher.match_views(working.reference.gray, working.other.gray)
            self._revisions, self.recomputed_fraction = revisions, 1.0
        return self._disparity_map


def estimate_disparity(
    views: Views, settings: StereoSettings, calibration: Calibration | None
) -> DisparityMap | None:
    """Return the disparity map of one pair outside a stream; None for a single view."""
    working = WorkingViews()
    working.update(views)
    config = get_matcher_config(views, settings, calibration)
    return DisparityEstimator().estimate(views, working, config)


def get_matcher_config(
    views: Views, settings: StereoSettings, calibration: Calibration | None
) -> MatcherConfig | None:
    """Return None if there is nothing to match. Raises SettingsError if the search range is off the view."""
    if views.other is None or views.disparity is not None:
        return None
    width = views.shape[1]
    low, high = settings.min_disparity, settings.max_disparity
    infinity = 0.0 if calibration is None else calibration.disparity_at_infinity
    low = min(0.0, infinity) if low is None else low
    if low >= width or (high is not None and high <= -width):
        raise SettingsError(
            f"min_disparity and max_disparity leave nothing to search in a view {width} pixels wide"
        )
    high = max(low, infinity, 0.0) + _DEFAULT_SEARCH_RANGE * width if high is None else high
    return MatcherConfig(views.working_shape, width, views.side, max(low, -width), min(high, width))

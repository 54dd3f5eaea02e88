"""The record of one frame that the core hands to every stage after stereo matching and ego-motion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.egomotion.estimator import CameraMotion, Egomotion
from stereosal_ros.features.views import Views
from stereosal_ros.features.working_views import WorkingViews
from stereosal_ros.geometry.calibration import Calibration
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.reuse.warp import Warp
from stereosal_ros.stereo.disparity_map import DisparityMap
from stereosal_ros.stereo.matcher import MatcherConfig
from stereosal_ros.stereo.refinement.matchability import compute_matchability


@dataclass(frozen=True)
class FrameContext:
    """Valid until the next frame, which overwrites `working`."""

    views: Views
    working: WorkingViews
    #: Of the rectified views. For a depth image it is completed with nominal values.
    calibration: Calibration | None
    #: The same for the reference view; None without a baseline.
    camera: Pinhole | None
    #: In seconds; None for a pair outside a stream.
    stamp: float | None
    #: Whether results that are cached from earlier frames must be ignored.
    force_recompute: bool
    #: The disparity and half-width of the zero band in pixels, each None unless the settings fix it.
    fixed_band: tuple[float | None, float | None]
    #: These stages run in parallel with the saliency model. A call blocks until its stage has finished.
    get_disparity_map: Callable[[], DisparityMap | None]
    get_egomotion: Callable[[], Egomotion]
    #: The part of the ego-motion that needs no depth; None for a pair outside a stream.
    get_camera_motion: Callable[[], CameraMotion | None]
    #: None unless the views are matched.
    matcher_config: MatcherConfig | None = None
    #: Carries the last key frame's results to this frame; None if this is a key frame.
    warp: Warp | None = None

    @cached_property
    def matchability(self) -> FloatArray:
        """See `compute_matchability`. It is 0 everywhere unless the views are matched."""
        dense = self.get_disparity_map()
        if dense is None or self.matcher_config is None:
            return np.zeros(self.views.disparity_shape, np.float32)
        cell_width = self.views.shape[1] / dense.disparity.shape[1]
        return compute_matchability(
            self.working.reference.gray, dense.disparity, dense.confidence, cell_width
        )

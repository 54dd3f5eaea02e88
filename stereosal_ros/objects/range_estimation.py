"""Gives each detection the verified disparity of the surface at its pixel, or none."""

import numpy as np

from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.objects.detection import Detection
from stereosal_ros.stereo.disparity_map import DisparityMap
from stereosal_ros.stereo.refinement.object_matcher import measure_objects
from stereosal_ros.stereo.refinement.pixel_matcher import create_match_geometry, get_cell_size
from stereosal_ros.stereo.refinement.strips import flatten_view
from stereosal_ros.stereo.refinement.supplied import read_supplied_disparity


class RangeEstimator:
    """Follows one stream, and measures again whenever a view, the camera or the detections change."""

    def __init__(self) -> None:
        self._detections: list[Detection] = []
        self._ranged_detections: list[Detection] = []
        self._disparity_map: DisparityMap | None = None
        self._camera: Pinhole | None = None
        self._revision = 0

    def update(self, frame: FrameContext, detections: list[Detection]) -> list[Detection]:
        """Return the result of `estimate_ranges`."""
        # The matcher returns the same map only while neither view has changed by more than noise.
        disparity_map = frame.get_disparity_map()
        if (
            disparity_map is not self._disparity_map
            or detections is not self._detections
            or frame.camera != self._camera
        ):
            previous = {each[:2]: each for each in self._ranged_detections}
            reused = [self._get_unchanged_range(frame, each, previous.get(each[:2])) for each in detections]
            # A pixel that is reused on a static scene must not move because one measurement failed.
            queries = [
                each._replace(second_cell=-1) if each.is_pixel_reused and each[:2] in previous else each
                for each, result in zip(detections, reused, strict=True)
                if not result
            ]
            measured = iter(estimate_ranges(frame, queries))
            self._ranged_detections = [result or next(measured) for result in reused]
            self._revision = frame.working.reference.revision
            self._disparity_map, self._detections, self._camera = disparity_map, detections, frame.camera
        return self._ranged_detections

    def _get_unchanged_range(
        self, frame: FrameContext, detection: Detection, previous: Detection | None
    ) -> Detection | None:
        """Between key frames, a pixel keeps its range while the view around it changes only by noise."""
        if previous is None or frame.warp is None or frame.views.disparity is not None:
            return None
        reference = frame.working.reference
        scale = reference.gray.shape[1] / frame.views.shape[1]
        if reference.get_revision_near(scale * detection.u, scale * detection.v) > self._revision:
            return None
        return detection._replace(disparity=previous.disparity, disparity_sigma=previous.disparity_sigma)


def estimate_ranges(frame: FrameContext, detections: list[Detection]) -> list[Detection]:
    """Return the detections with `disparity` and `disparity_sigma`, both NaN where they can't be measured.

    A detection moves to its `second_cell` or `third_cell` if the disparity is more precise there.
    """
    views, dense = frame.views, frame.get_disparity_map()
    if dense is not None and views.disparity is not None:
        scale, infinity = (
            get_cell_size(views.shape),
            frame.camera.disparity_at_infinity if frame.camera else 0.0,
        )
        values = [
            read_supplied_disparity(views.disparity, round(each.u), round(each.v), scale, infinity)
            for each in detections
        ]
        return [
            each._replace(disparity=disparity, disparity_sigma=sigma)
            for each, (disparity, sigma) in zip(detections, values, strict=True)
        ]
    if dense is None or views.other is None or frame.matcher_config is None or not detections:
        return detections
    objects = [
        (
            each.mask.label,
            round(each.u),
            round(each.v),
            each.is_pixel_reused,
            each.second_cell,
            each.third_cell,
        )
        for each in detections
    ]
    results = measure_objects(
        flatten_view(views.reference),
        flatten_view(views.other),
        create_match_geometry(views.shape, frame.matcher_config, frame.camera),
        dense.disparity,
        dense.confidence,
        frame.matchability,
        detections[0].mask.labels,
        np.array(objects, np.int64),
    )
    return [
        each._replace(
            u=u if is_moved else each.u,
            v=v if is_moved else each.v,
            disparity=disparity,
            disparity_sigma=sigma,
        )
        for each, (disparity, sigma, is_moved, u, v) in zip(detections, results.tolist(), strict=True)
    ]

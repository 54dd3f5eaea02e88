"""Chooses the segmentation method for a frame, and reuses its result while the frame is unchanged."""

from typing import NamedTuple

import numpy as np

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.frame import FrameContext
from stereosal_ros.geometry.coordinates import rescale_coordinate
from stereosal_ros.geometry.pinhole import Pinhole
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.objects.segmentation.figures import segment_figures
from stereosal_ros.objects.segmentation.grid import Segmentation
from stereosal_ros.objects.segmentation.solids import segment_solids
from stereosal_ros.reuse.warp import Warp
from stereosal_ros.stereo.disparity_map import MIN_CONFIDENCE, DisparityMap

#: Depth segments a frame if this fraction of it has at least this parallax, in pixels.
_MIN_NEAR_FRACTION, _MIN_PARALLAX = 0.005, 1.5


class SegmentedFrame(NamedTuple):
    #: 3×h×w.
    colors: FloatArray
    segmentation: Segmentation
    #: h×w: the probability of belonging to a figure. None if metric depth segmented the frame.
    figure_probability: FloatArray | None


class Segmenter:
    """Follows one stream."""

    def __init__(self) -> None:
        self._inputs: tuple[int, Pinhole | None, bool] | None = None
        self._disparity_map: DisparityMap | None = None
        self._key_result: SegmentedFrame

    def segment_frame(self, frame: FrameContext) -> SegmentedFrame:
        """Return the previous result itself if the frame's image, depth and camera are unchanged."""
        inputs = frame.working.reference.revision, frame.camera, frame.warp is None
        disparity_map = frame.get_disparity_map()
        if inputs != self._inputs or disparity_map is not self._disparity_map:
            if frame.warp:
                self._result = _warp_segmentation(self._key_result, frame.warp, frame.working.cell_colors)
            else:
                self._result = self._key_result = _segment_frame(frame, disparity_map)
            self._inputs, self._disparity_map = inputs, disparity_map
        return self._result


def _warp_segmentation(key: SegmentedFrame, warp: Warp, colors: FloatArray) -> SegmentedFrame:
    segmentation = Segmentation(warp.warp_labels(key.segmentation.labels), key.segmentation.objectness)
    probability = None if key.figure_probability is None else warp.warp_cells(key.figure_probability)
    return SegmentedFrame(colors, segmentation, probability)


def _segment_frame(frame: FrameContext, disparity_map: DisparityMap | None) -> SegmentedFrame:
    colors, views = frame.working.cell_colors, frame.views
    if (
        disparity_map is None
        or frame.camera is None
        or not _has_parallax(
            disparity_map.disparity, disparity_map.confidence, frame.camera.disparity_at_infinity
        )
    ):
        disparity = None if disparity_map is None else disparity_map.disparity
        return SegmentedFrame(colors, *segment_figures(colors, disparity, views.shape[1]))
    camera = _rescale_camera(frame.camera, views.shape, views.disparity_shape)
    solids = segment_solids(
        colors,
        disparity_map.disparity,
        disparity_map.confidence,
        camera,
        camera.fx / frame.camera.fx,
        views.disparity is None,
    )
    return SegmentedFrame(colors, solids, None)


@kernel
def _has_parallax(disparity: FloatArray, confidence: FloatArray, disparity_at_infinity: float) -> bool:
    """Whether enough of the view is measured and nearer than infinity."""
    count, min_disparity = 0, np.float32(disparity_at_infinity + _MIN_PARALLAX)
    for y in range(disparity.shape[0]):
        for x in range(disparity.shape[1]):
            count += (disparity[y, x] > min_disparity) & (confidence[y, x] >= np.float32(MIN_CONFIDENCE))
        if count >= _MIN_NEAR_FRACTION * disparity.size:
            return True
    return False


def _rescale_camera(camera: Pinhole, shape: Shape, new_shape: Shape) -> Pinhole:
    """Parallax stays in input pixels."""
    (height, width), (rows, columns) = shape, new_shape
    return camera._replace(
        fx=camera.fx * columns / width,
        fy=camera.fy * rows / height,
        cx=rescale_coordinate(camera.cx, width, columns),
        cy=rescale_coordinate(camera.cy, height, rows),
    )

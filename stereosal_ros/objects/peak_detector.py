"""Detects objects as the peaks of the saliency map, as the published models do, and gives each a mask."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from stereosal_ros.egomotion.estimator import Egomotion
from stereosal_ros.frame import FrameContext
from stereosal_ros.objects.clustering import cluster_peaks
from stereosal_ros.objects.detection import Detection, DetectorOutput, ObjectMask
from stereosal_ros.objects.object_saliency import compute_object_saliency
from stereosal_ros.objects.peaks import Peaks, find_peaks
from stereosal_ros.objects.ranking import predict_detections
from stereosal_ros.objects.request import DetectionRequest
from stereosal_ros.objects.scoring import create_grid_maps, score_regions
from stereosal_ros.objects.segmentation.pop_outs import assign_peak_masks
from stereosal_ros.objects.segmenter import SegmentedFrame
from stereosal_ros.saliency.base import SaliencyOutput

_PEAKS_PER_OBJECT = 3
#: A peak keeps its position while the map there is this fraction of the maximum; with a rotating camera.
_MIN_PREVIOUS_RATIO, _ROTATING_MIN_PREVIOUS_RATIO = 0.88, 0.96


def detect_peaks(
    frame: FrameContext,
    segmented: SegmentedFrame,
    saliency: SaliencyOutput,
    request: DetectionRequest,
    previous: Sequence[Detection],
) -> DetectorOutput:
    """Return the best objects, best first. `previous` are the last frame's, with its target first."""
    (height, width), (rows, columns) = saliency.shape, frame.views.disparity_shape
    egomotion = frame.get_egomotion()
    peaks = _find_best_peaks(saliency, request, previous, egomotion)
    cells = np.column_stack([(peaks.v + 0.5) * rows / height, (peaks.u + 0.5) * columns / width]).astype(
        np.int64
    )
    maps = create_grid_maps(saliency, request, egomotion.moving_edges, (rows, columns))
    labels, objectness = assign_peak_masks(segmented.segmentation, segmented.colors, maps.priority, cells)
    regions, detections = score_regions(labels, objectness, maps, 0.0), {}
    for (y, x), u, v, score in zip(cells.tolist(), *(each.tolist() for each in peaks), strict=True):
        if (label := labels.item(y, x)) not in detections:
            detections[label] = Detection(
                u,
                v,
                score,
                ObjectMask(labels, label, *regions.boxes[label].tolist()),
                regions.has_motion.item(label),
                has_moving_outline=regions.has_moving_outline.item(label),
            )
    best = list(detections.values())
    return DetectorOutput(best, partial(compute_object_saliency, best, None))


def _find_best_peaks(
    saliency: SaliencyOutput, request: DetectionRequest, previous: Sequence[Detection], egomotion: Egomotion
) -> Peaks:
    peaks = find_peaks(
        request.priority,
        saliency.saliency,
        float(saliency.noise_threshold),
        saliency.shape,
        predict_detections(previous, egomotion),
        _ROTATING_MIN_PREVIOUS_RATIO if egomotion.is_rotating else _MIN_PREVIOUS_RATIO,
        float(request.switch_margin),
    )
    if request.masks:
        pixels = enumerate(zip(peaks.u.tolist(), peaks.v.tolist(), strict=True))
        peaks = peaks.select(
            [index for index, pixel in pixels if not request.is_masked(*pixel, saliency.shape)]
        )
    peaks = peaks.select(slice(_PEAKS_PER_OBJECT * request.max_count))
    clusters = cluster_peaks(request.priority, peaks, saliency.shape)
    return peaks.select(np.flatnonzero(clusters == np.arange(len(clusters)))[: request.max_count])

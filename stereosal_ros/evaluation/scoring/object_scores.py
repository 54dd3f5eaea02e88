"""Scores one model's objects against the true mask or the true instances of one image."""

import math
from dataclasses import dataclass
from typing import Any, TypedDict

import cv2
import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.evaluation.dataset.stimulus import Stimulus, resize_image
from stereosal_ros.evaluation.scoring import object_metrics
from stereosal_ros.evaluation.scoring.metric_set import MetricSet
from stereosal_ros.evaluation.scoring.object_metrics import Mask
from stereosal_ros.evaluation.scoring.thumbnails import create_label_thumbnail, create_view_thumbnail
from stereosal_ros.result import Result

MASK_METRICS = MetricSet(
    {"s_measure": "S-measure", "max_f": "max F", "mae": "MAE", "hit_rate": "hit rate", "iou": "IoU"},
    loss_names=("mae",),
)
INSTANCE_METRICS = MetricSet({"recall": "recall", "precision": "precision"})


class MaskScores(TypedDict):
    s_measure: float
    f_curve: list[float]
    mae: float
    is_hit: bool
    #: NaN for a model that has only a map.
    iou: float
    thumbnail: str


class InstanceScores(TypedDict):
    #: The fields of `InstanceCounts`.
    counts: list[int]
    thumbnail: str


@dataclass(frozen=True)
class ObjectPrediction:
    """A model's output at the size of the image."""

    saliency: FloatArray
    #: u and v of the first target; None if there is no target.
    target_pixel: tuple[float, float] | None
    #: The first target's mask, which is empty if there is no target; None for a model that has only a map.
    target_mask: Mask | None = None

    @classmethod
    def from_result(cls, result: Result) -> "ObjectPrediction":
        if (target := result.target) is None:
            return cls(result.object_saliency, None, np.zeros(result.shape, bool))
        return cls(result.object_saliency, (target.u, target.v), result.labels == target.id)

    @classmethod
    def from_map(cls, saliency: FloatArray, stimulus: Stimulus) -> "ObjectPrediction":
        """Take the map's maximum as the target: on a saturated map, the plateau's innermost pixel."""
        saliency = resize_image(saliency, stimulus.shape)
        if np.ptp(saliency) == 0:
            return cls(saliency, None)
        plateau = np.pad(saliency == saliency.max(), 1).astype(np.uint8)
        return cls(saliency, cv2.minMaxLoc(cv2.distanceTransform(plateau, cv2.DIST_L2, 3)[1:-1, 1:-1])[3])


def score_mask(prediction: ObjectPrediction, true_mask: Mask) -> MaskScores:
    saliency, mask = object_metrics.normalize_min_max(prediction.saliency), prediction.target_mask
    pixel = prediction.target_pixel
    return {
        "s_measure": object_metrics.compute_s_measure(saliency, true_mask),
        "f_curve": object_metrics.compute_f_curve(saliency, true_mask).round(7).tolist(),
        "mae": object_metrics.compute_mae(saliency, true_mask),
        "is_hit": pixel is not None and object_metrics.is_hit(*pixel, true_mask),
        "iou": math.nan if mask is None else object_metrics.compute_iou(mask, true_mask),
        "thumbnail": create_view_thumbnail(saliency, pixel),
    }


def score_instances(result: Result, stimulus: Stimulus, true_labels: NDArray[Any]) -> InstanceScores:
    """Precision counts the targets that have a 3D point, or all targets if the data set allows no points."""
    counted_ids = [
        target.id for target in result.targets if target.point is not None or not stimulus.has_metric_depth
    ]
    return {
        "counts": list(object_metrics.count_instance_matches(result.labels, true_labels, counted_ids)),
        "thumbnail": create_label_thumbnail(stimulus.view, result.labels),
    }

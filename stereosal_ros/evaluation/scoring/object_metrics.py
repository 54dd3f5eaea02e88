"""Metrics of salient object detection and of instance segmentation.

S-measure, the F-measure curve and MAE take a map from `normalize_min_max`, as the field's benchmarks do.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Mask = NDArray[np.bool_]

F_BETA_SQUARED = 0.3
THRESHOLD_COUNT = 256
#: True instances with fewer pixels are ignored.
MIN_INSTANCE_AREA = 500
#: A target matches a true instance if their IoU exceeds this. From 0.5 up, matches are one to one.
MATCH_IOU = 0.5
#: The `max_targets` at which instances are scored.
INSTANCE_MAX_TARGETS = 16


class InstanceCounts(NamedTuple):
    """Recall is found_count / object_count, and precision is correct_count / target_count."""

    found_count: int
    object_count: int
    correct_count: int
    target_count: int


def normalize_min_max(saliency: NDArray[Any]) -> NDArray[np.float64]:
    """Stretch a map to [0, 1]. A constant map, which must be in that range, is unchanged."""
    values = saliency.astype(np.float64)
    value_range = np.ptp(values)
    return (values - values.min()) / value_range if value_range else values


def compute_mae(saliency: NDArray[np.float64], true_mask: Mask) -> float:
    """Return the mean absolute error."""
    return float(np.abs(saliency - true_mask).mean())


def compute_f_curve(saliency: NDArray[np.float64], true_mask: Mask) -> NDArray[np.float64]:
    """Return the F-measure of `saliency >= t / 255` for t from 0 to 255."""
    levels = (saliency * (THRESHOLD_COUNT - 1)).astype(np.uint8)
    true_positives, positives = (
        np.bincount(values, minlength=THRESHOLD_COUNT)[::-1].cumsum()[::-1]
        for values in (levels[true_mask], levels.ravel())
    )
    denominator = F_BETA_SQUARED * np.count_nonzero(true_mask) + positives
    return (1 + F_BETA_SQUARED) * true_positives / np.where(denominator, denominator, 1)


def compute_max_f(f_curves: ArrayLike) -> float:
    """Return the maximum of the mean curve: one threshold serves all images. `f_curves` is images × 256."""
    return float(np.asarray(f_curves).mean(axis=0).max())


def compute_s_measure(saliency: NDArray[np.float64], true_mask: Mask) -> float:
    """Return the structure measure of Fan et al. 2017, with α = 0.5."""
    foreground_fraction = true_mask.mean()
    if foreground_fraction in (0, 1):
        return 1 - compute_mae(saliency, true_mask)
    object_score = foreground_fraction * _compute_object_similarity(saliency[true_mask])
    object_score += (1 - foreground_fraction) * _compute_object_similarity(1 - saliency[~true_mask])
    # The authors' MATLAB code puts the centroid's row and column in the top left quadrant.
    row, column = (round(indices.mean()) + 1 for indices in np.nonzero(true_mask))
    quadrants = [(y, x) for y in (slice(row), slice(row, None)) for x in (slice(column), slice(column, None))]
    region_score = sum(
        saliency[quadrant].size / saliency.size * _compute_ssim(saliency[quadrant], true_mask[quadrant])
        for quadrant in quadrants
        if saliency[quadrant].size
    )
    return max(0.0, float(object_score + region_score) / 2)


def is_hit(u: float, v: float, true_mask: Mask) -> bool:
    """Return whether the pixel nearest to column `u` and row `v` is on the mask."""
    height, width = true_mask.shape
    return bool(true_mask[min(max(round(v), 0), height - 1), min(max(round(u), 0), width - 1)])


def compute_iou(mask: Mask, true_mask: Mask) -> float:
    """Return the intersection over union; 1 if both masks are empty."""
    union_area = np.count_nonzero(mask | true_mask)
    return float(np.count_nonzero(mask & true_mask) / union_area) if union_area else 1.0


def count_instance_matches(
    labels: NDArray[Any], true_labels: NDArray[Any], counted_ids: Collection[int]
) -> InstanceCounts:
    """Match the targets' masks to the true instances of at least `MIN_INSTANCE_AREA` pixels.

    Args:
        labels: H×W integers: each target's id on its mask, 0 elsewhere. Every mask counts for recall.
        true_labels: H×W integers: one value per true instance, 0 for the background.
        counted_ids: The ids of the targets that count for precision: those that have a 3D point.
    """
    ids, indices = np.unique(labels.ravel(), return_inverse=True)
    true_ids, true_indices = np.unique(true_labels.ravel(), return_inverse=True)
    pair_counts = np.bincount(indices * len(true_ids) + true_indices, minlength=len(ids) * len(true_ids))
    intersections = pair_counts.reshape(len(ids), len(true_ids))
    areas, true_areas = intersections.sum(axis=1, keepdims=True), intersections.sum(axis=0)
    is_object = (true_ids != 0) & (true_areas >= MIN_INSTANCE_AREA)
    is_match = (intersections > MATCH_IOU * (areas + true_areas - intersections)) & is_object
    matched_ids = set(ids[is_match.any(axis=1)].tolist()) - {0}
    return InstanceCounts(
        len(matched_ids), int(is_object.sum()), len(matched_ids.intersection(counted_ids)), len(counted_ids)
    )


def _compute_object_similarity(values: NDArray[np.float64]) -> float:
    mean, deviation = values.mean(), values.std(ddof=1) if values.size > 1 else 0
    return float(2 * mean / (mean**2 + 1 + deviation))


def _compute_ssim(saliency: NDArray[np.float64], true_mask: Mask) -> float:
    mean, true_mean = saliency.mean(), true_mask.mean()
    deviations, true_deviations = (saliency - mean).ravel(), (true_mask - true_mean).ravel()
    numerator = 4 * mean * true_mean * (deviations @ true_deviations)
    denominator = (mean**2 + true_mean**2) * (deviations @ deviations + true_deviations @ true_deviations)
    return float(numerator / denominator) if denominator else 1.0

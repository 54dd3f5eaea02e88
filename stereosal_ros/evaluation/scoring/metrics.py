"""Fixation metrics, as the MIT/Tübingen saliency benchmark defines them. All maps are nonnegative."""

import math

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.evaluation.scoring.metric_set import MetricSet

FIXATION_METRICS = MetricSet(
    {"nss": "NSS", "cc": "CC", "sim": "SIM", "kld": "KLD", "auc": "AUC", "sauc": "sAUC"}, loss_names=("kld",)
)

_EPSILON = 2.2204e-16


def compute_nss(saliency: FloatArray, fixation_values: FloatArray) -> float:
    """Return the mean z-score of the map's values at the fixations; 0 for a constant map."""
    minimum = saliency.min()
    shifted_map = saliency - minimum
    deviation = shifted_map.std()
    return float(((fixation_values - minimum).mean() - shifted_map.mean()) / deviation) if deviation else 0.0


def compute_cc(saliency: FloatArray, density: FloatArray) -> float:
    """Return Pearson's correlation; 0 for a constant map."""
    a, b = _subtract_mean(saliency), _subtract_mean(density)
    norm = math.sqrt(float(a @ a) * float(b @ b))
    return float(a @ b) / norm if norm else 0.0


def compute_sim(saliency: FloatArray, density: FloatArray) -> float:
    """Return the histogram intersection of the two maps, each scaled to sum to 1."""
    return float(np.minimum(_to_distribution(saliency), _to_distribution(density)).sum())


def compute_kld(saliency: FloatArray, density: FloatArray) -> float:
    """Return Σ q·ln(ε + q/(p + ε)), with p the map and q the density, each scaled to sum to 1."""
    p, q = _to_distribution(saliency), _to_distribution(density)
    return float(q @ np.log(_EPSILON + q / (p + _EPSILON)))


def compute_auc(fixation_values: FloatArray, negative_values: FloatArray) -> float:
    """Return the probability that a value at a fixation exceeds a negative one. Ties count half.

    The negatives are all pixels for AUC, and the values at other images' fixations for shuffled AUC.
    """
    sorted_values = np.sort(negative_values, axis=None)
    rank_sum = sum(sorted_values.searchsorted(fixation_values, side).sum() for side in ("left", "right"))
    return float(rank_sum / (2 * sorted_values.size * fixation_values.size))


def _subtract_mean(values: FloatArray) -> FloatArray:
    # Subtracting one element first makes a constant map exactly 0, which its rounded mean would not.
    deviations = values.ravel() - values.flat[0]
    deviations -= deviations.sum() / deviations.size
    return deviations


def _to_distribution(values: FloatArray) -> FloatArray:
    total = values.sum()
    return values.ravel() / total if total else np.full(values.size, 1 / values.size, np.float32)

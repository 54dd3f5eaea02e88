"""Estimates P(fixated | depth contrast) from histograms, by Bayes' rule (Wang et al., Eq. 3)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.errors import DatasetError
from stereosal_ros.saliency.wang.curve import FORMAT_VERSION, LearnedCurve
from stereosal_ros.training.depth_curve.histograms import BIN_CENTERS, ContrastHistograms

#: In meters. Smaller contrasts are those of a planar surface.
_MIN_CONTRAST = 2e-4
#: With fewer fixations above `_MIN_CONTRAST`, noise would dominate the curve.
_MIN_FIXATION_COUNT = 20
_MAX_KNOTS_PER_SIDE = 10
#: The fraction of each side's fixations that lies beyond its outermost knot.
_TAIL_FRACTION = 0.02
_ITERATION_COUNT = 300
_MIN_DIVISOR = 1e-12


def fit_curve(histograms: ContrastHistograms, provenance: dict[str, Any]) -> LearnedCurve:
    """Fit the maximum-likelihood piecewise linear curve, scaled so that 1 is chance level.

    The first iteration is Eq. 3, P(f | C = 1)/P(f). That ratio is biased toward a constant, because an image
    receives the same number of fixations regardless of its contrast. Later iterations therefore weight each
    image's P(f) by its fixation count divided by its total saliency (expectation-maximization).

    Args:
        histograms: The area and the gaze at each depth contrast.
        provenance: Stored in the curve as `learned_from`.

    Raises:
        DatasetError: Too few fixations are at a nonzero depth contrast.
    """
    pooled_gaze, fixation_counts = histograms.gaze.sum(axis=0), histograms.gaze.sum(axis=1)
    informative_count = pooled_gaze[np.abs(BIN_CENTERS) > _MIN_CONTRAST].sum()
    if informative_count < _MIN_FIXATION_COUNT:
        raise DatasetError(
            f"only {informative_count:.0f} fixations are at a depth contrast above {_MIN_CONTRAST:g} m; "
            f"fitting a curve requires at least {_MIN_FIXATION_COUNT}"
        )
    negative_knots = -_select_positive_knots(pooled_gaze[::-1])[::-1]
    knots = np.concatenate([negative_knots, [0], _select_positive_knots(pooled_gaze)])
    basis_functions = np.array([np.interp(BIN_CENTERS, knots, one_hot) for one_hot in np.eye(len(knots))])
    knot_areas = histograms.area @ basis_functions.T
    likelihoods = np.ones(len(knots))
    for _ in range(_ITERATION_COUNT):
        observed = basis_functions @ (pooled_gaze / np.maximum(likelihoods @ basis_functions, _MIN_DIVISOR))
        expected = (fixation_counts / np.maximum(knot_areas @ likelihoods, _MIN_DIVISOR)) @ knot_areas
        likelihoods *= observed / np.maximum(expected, _MIN_DIVISOR)
    likelihoods /= (knot_areas @ likelihoods).mean()
    return LearnedCurve(
        format_version=FORMAT_VERSION,
        contrast=knots.round(7).tolist(),
        likelihood=likelihoods.round(4).tolist(),
        learned_from=provenance,
    )


def _select_positive_knots(gaze_histogram: NDArray[Any]) -> NDArray[np.float64]:
    """Use more knots for more fixations, and space them more densely near 0, where most fixations are."""
    positive_mask = BIN_CENTERS > _MIN_CONTRAST
    contrasts, cumulative_gaze = BIN_CENTERS[positive_mask], np.cumsum(gaze_histogram[positive_mask])
    knot_count = min(int(np.cbrt(cumulative_gaze[-1]) / 2), _MAX_KNOTS_PER_SIDE)
    outermost_knot = contrasts[cumulative_gaze.searchsorted((1 - _TAIL_FRACTION) * cumulative_gaze[-1])]
    return outermost_knot * np.linspace(0, 1, knot_count + 1)[1:] ** 1.5

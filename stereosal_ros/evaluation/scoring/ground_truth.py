"""Scores saliency maps against the gaze on one stimulus."""

import math
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.evaluation.dataset.stimulus import Stimulus, resize_image
from stereosal_ros.evaluation.scoring.dct_blur import PixelIndices, TruncatedDct
from stereosal_ros.evaluation.scoring.metrics import (
    FIXATION_METRICS,
    compute_auc,
    compute_cc,
    compute_kld,
    compute_nss,
    compute_sim,
)
from stereosal_ros.evaluation.scoring.protocols import UEJIMA, Protocol

#: Blurs × fixation metrics; NaN where a score is undefined.
BlurSweep = NDArray[np.float64]

#: With this many samples per σ, a sum over a smooth map is within 1e-3 of the sum over all its pixels.
_SAMPLES_PER_SIGMA = 2


class GroundTruth:
    """The fixations and their density for a stimulus that is already downsampled to the protocol's size."""

    def __init__(
        self, stimulus: Stimulus, protocol: Protocol = UEJIMA, negatives: PixelIndices | None = None
    ) -> None:
        self.protocol, self.shape, self.gaze = protocol, stimulus.shape, stimulus.gaze
        self._supplied_density = (
            None if stimulus.density is None else resize_image(stimulus.density, stimulus.shape)
        )
        self._density_sigma = protocol.density_sigma * stimulus.pixels_per_degree
        self._fixations = stimulus.gaze.get_pixel_indices(stimulus.shape)
        self._negatives = (
            negatives if negatives is not None and len(negatives[0]) and len(self.gaze) else None
        )
        self._density_by_shape: dict[Shape, FloatArray] = {}

    @property
    def density(self) -> FloatArray:
        """The fixation density at every pixel, which sums to 1."""
        density = self._sample_density(self.shape)
        return density / density.sum()

    @property
    def coarse_density(self) -> FloatArray:
        """The unnormalized density, at the lowest resolution that its σ allows."""
        return self._sample_density(self._get_grid_shape(self._density_sigma))

    @property
    def center_weights(self) -> FloatArray:
        return get_center_weights(self.shape, self.shape)

    def score_map(self, saliency: FloatArray) -> BlurSweep:
        """Compute every metric at every blur of the protocol, for a nonnegative map of any size."""
        saliency = resize_image(saliency, self.shape)
        if self.protocol.blurs == (0,):
            return self._score_without_blur(saliency)
        pixels_per_percent = self.shape[1] / 100
        dct = TruncatedDct.from_map(saliency, min(self.protocol.blurs) * pixels_per_percent)
        rows = []
        for blur in self.protocol.blurs:
            sigma = blur * pixels_per_percent
            blurred_dct = dct.apply_blur(sigma)
            fixation_values = blurred_dct.sample_pixels(self._fixations)
            sauc = None
            if self._negatives and blur <= self.protocol.max_sauc_blur:
                sauc = compute_auc(fixation_values, blurred_dct.sample_pixels(self._negatives))
            grid_shape = self._get_grid_shape(sigma) if self._supplied_density is None else self.shape
            scores = self._score_with_center_weights(blurred_dct.sample_grid(grid_shape), fixation_values)
            rows.append([*scores, sauc])
        return np.array(rows, float)

    def score_center_baseline(self) -> BlurSweep:
        """Score the center weights, applied exactly once. The sweep has one row."""
        weights = self.center_weights
        return self._score_without_blur(np.ones_like(weights) if self.protocol.center_weighting else weights)

    def score_split_half(self) -> BlurSweep:
        """Score a random half of the observers against the other half (Wang's upper limit), in one row."""
        observers, observer_indices = np.unique(self.gaze.observer, return_inverse=True)
        if len(observers) < 2:
            return np.full((1, len(FIXATION_METRICS)), np.nan)
        rng, grid_shape, rows = np.random.default_rng(0), self._get_grid_shape(self._density_sigma), []
        for _ in range(self.protocol.split_count):
            is_predictor = rng.permutation(len(observers))[observer_indices] < len(observers) / 2
            prediction = self._transform_fixations(self._fixation_weights * is_predictor)
            held_out_pixels = self._fixations[0][~is_predictor], self._fixations[1][~is_predictor]
            fixation_values = prediction.sample_pixels(held_out_pixels)
            density = self._transform_fixations(self._fixation_weights * ~is_predictor).sample_grid(
                grid_shape
            )
            sauc = self._negatives and compute_auc(fixation_values, prediction.sample_pixels(self._negatives))
            scores = _compute_unshuffled_metrics(prediction.sample_grid(grid_shape), fixation_values, density)
            rows.append([*scores, sauc])
        return np.array(rows, float).mean(axis=0, keepdims=True)

    def score_viewing_times(self, saliency: FloatArray) -> list[float]:
        """Compute CC with the density of the first second of viewing, of the first two, and so on."""
        if not self._cumulative_densities:
            return []
        saliency = resize_image(saliency, self.shape)
        # The basis is orthonormal, so a dot product of maps equals that of their coefficients.
        coefficients = TruncatedDct.from_map(saliency, self._density_sigma).coefficients
        row_count, column_count = coefficients.shape
        norm = float(saliency.std()) * math.sqrt(saliency.size) or math.inf
        return [
            float(np.vdot(coefficients, density[:row_count, :column_count])) / norm
            for density in self._cumulative_densities
        ]

    @cached_property
    def _cumulative_densities(self) -> list[NDArray[np.float64]]:
        """The DCT coefficients of the density up to each second, with zero mean and unit norm."""
        onset, duration = self.gaze.onset, self.gaze.duration
        if not self.protocol.viewing_times or not np.isfinite(onset).any():
            return []
        end_time = min(np.nanmax(onset + np.nan_to_num(duration)), self.protocol.max_viewing_time)
        densities = []
        for second in range(1, max(1, math.ceil(end_time)) + 1):
            weights = np.clip(second - onset, 0, duration) if self._uses_durations else onset < second
            coefficients = self._transform_fixations(np.nan_to_num(weights).astype(np.float32)).coefficients
            coefficients[0, 0] = 0
            densities.append(coefficients / (np.linalg.norm(coefficients) or np.nan))
        return densities

    @cached_property
    def _uses_durations(self) -> bool:
        return self.protocol.weight_by_duration and bool((self.gaze.duration > 0).any())

    @cached_property
    def _fixation_weights(self) -> FloatArray:
        if self._uses_durations:
            return np.nan_to_num(self.gaze.duration).astype(np.float32)
        return np.ones(len(self.gaze), np.float32)

    def _score_without_blur(self, saliency: FloatArray) -> BlurSweep:
        fixation_values = saliency[self._fixations]
        sauc = self._negatives and compute_auc(fixation_values, saliency[self._negatives])
        return np.array([[*self._score_with_center_weights(saliency, fixation_values), sauc]], float)

    def _score_with_center_weights(self, saliency: FloatArray, fixation_values: FloatArray) -> list[float]:
        grid_shape = saliency.shape[0], saliency.shape[1]
        if self.protocol.center_weighting:
            saliency = saliency * get_center_weights(self.shape, grid_shape)
            fixation_values = fixation_values * self.center_weights[self._fixations]
        return _compute_unshuffled_metrics(saliency, fixation_values, self._sample_density(grid_shape))

    def _sample_density(self, grid_shape: Shape) -> FloatArray:
        if self._supplied_density is not None:
            return self._supplied_density
        if grid_shape not in self._density_by_shape:
            dct = self._transform_fixations(self._fixation_weights)
            self._density_by_shape[grid_shape] = dct.sample_grid(grid_shape)
        return self._density_by_shape[grid_shape]

    def _transform_fixations(self, weights: FloatArray) -> TruncatedDct:
        return TruncatedDct.from_points(self._fixations, weights, self.shape, self._density_sigma)

    def _get_grid_shape(self, sigma: float) -> Shape:
        step = max(1, int(min(sigma, self._density_sigma) / _SAMPLES_PER_SIGMA))
        return math.ceil(self.shape[0] / step), math.ceil(self.shape[1] / step)


@lru_cache(maxsize=16)
def get_center_weights(shape: Shape, grid_shape: Shape) -> FloatArray:
    """Return 1 − distance to the center / that of a corner (Uejima et al., eq. 37) at a grid's cells."""
    dy, dx = (
        ((np.arange(cell_count) + 0.5) / cell_count - 0.5) * length
        for length, cell_count in zip(shape, grid_shape, strict=True)
    )
    return (1 - np.hypot(dy[:, None], dx) / (math.hypot(*shape) / 2)).astype(np.float32)


def find_best_blurs(sweeps: ArrayLike) -> NDArray[np.intp]:
    """Return, per metric, the blur index with the best mean. `sweeps` is images × blurs × metrics."""
    signed_scores = np.array(sweeps) * FIXATION_METRICS.signs
    totals = np.where(np.isnan(signed_scores).all(axis=0), -np.inf, np.nansum(signed_scores, axis=0))
    return totals.argmax(axis=0)


def select_best_blur_scores(sweeps: ArrayLike) -> NDArray[np.float64]:
    """Reduce images × blurs × metrics to images × metrics, at each metric's best blur."""
    return np.array(sweeps)[:, find_best_blurs(sweeps), np.arange(len(FIXATION_METRICS))]


def _compute_unshuffled_metrics(
    saliency: FloatArray, fixation_values: FloatArray, density: FloatArray
) -> list[float]:
    """Return NSS, CC, SIM, KLD and AUC."""
    nss = auc = math.nan
    if len(fixation_values):
        nss, auc = compute_nss(saliency, fixation_values), compute_auc(fixation_values, saliency)
    return [nss, *(compute(saliency, density) for compute in (compute_cc, compute_sim, compute_kld)), auc]

"""Histograms of a data set's area and gaze over depth contrast: the two terms of Wang's Eq. 3."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import DatasetError, SettingsError
from stereosal_ros.evaluation.dataset.entry import DatasetEntry
from stereosal_ros.evaluation.dataset.fixations import to_pixel_indices
from stereosal_ros.evaluation.dataset.reader import Dataset
from stereosal_ros.evaluation.dataset.stimulus import Stimulus, resize_image
from stereosal_ros.kernels.resample import resize
from stereosal_ros.saliency.wang.image_ops import get_image_shape
from stereosal_ros.saliency.wang.settings import WangSettings
from stereosal_ros.saliency.wang.single_pair import compute_depth_features

#: Bins are 0.01 mm wide near 0 and 5% wide beyond `_LINEAR_RANGE` meters, so they suit any data set.
_LINEAR_RANGE, _RELATIVE_BIN_WIDTH, _BINS_PER_SIDE = 2e-4, 0.05, 250
#: In meters.
BIN_CENTERS = _LINEAR_RANGE * np.sinh(_RELATIVE_BIN_WIDTH * np.arange(-_BINS_PER_SIDE, _BINS_PER_SIDE + 1))
#: A density map has no fixation count, so this one is assumed.
_FIXATIONS_PER_DENSITY_MAP = 100
#: Contrast changes quickly across an edge, so fixations are located on a finer grid than the model's.
_UPSAMPLING_FACTOR = 3


@dataclass(frozen=True)
class ContrastHistograms:
    """Arrays with one row per image and one column per element of `BIN_CENTERS`."""

    #: P(f). Each row sums to 1.
    area: NDArray[np.float64]
    #: P(f | C = 1), multiplied by the image's fixation count.
    gaze: NDArray[np.float64]


def resolve_fit_settings(dataset: Dataset, overrides: Mapping[str, Any]) -> WangSettings:
    """Return the settings of `dataset.yaml` with `overrides` applied.

    Raises:
        DatasetError: `dataset` has no images or no depth.
        SettingsError: An override is invalid, or changes the reference view.
    """
    if not dataset.entries:
        raise DatasetError(f"{dataset.directory} has no images to fit a curve to")
    if not dataset.has_depth:
        raise DatasetError(
            f"{dataset.directory} has no depth: it requires a subdirectory 'right', 'disparity' or 'depth'"
        )
    metadata = dataset.entries[0].metadata
    dataset_settings = {
        key: value for key, value in metadata.settings.items() if key in WangSettings.model_fields
    }
    settings = WangSettings(**{"reference": metadata.reference, **dataset_settings, **overrides})
    if settings.reference != metadata.reference:
        raise SettingsError(
            f"reference={settings.reference} conflicts with the gaze data, which is in the "
            f"{metadata.reference} view: set the reference view in dataset.yaml"
        )
    return settings


def compute_contrast_histograms(
    entries: Iterable[DatasetEntry],
    settings: WangSettings,
    track_progress: Callable[[Any], Iterable[Any]] = iter,
) -> ContrastHistograms:
    """Compute the histograms of `entries` on `settings.threads` threads.

    `track_progress` wraps the iterator of per-image results, for example in a progress bar.
    """
    with ThreadPoolExecutor(settings.threads) as executor:
        results = executor.map(
            lambda entry: _compute_image_histograms(entry.load_stimulus(), settings), entries
        )
        area, gaze = zip(*track_progress(results), strict=True)
    return ContrastHistograms(np.array(area), np.array(gaze))


def _compute_image_histograms(
    stimulus: Stimulus, settings: WangSettings
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return one row each of `ContrastHistograms.area` and `ContrastHistograms.gaze`."""
    _, depth_features = compute_depth_features(
        settings, stimulus.left, stimulus.right, stimulus.disparity, stimulus.depth, stimulus.calibration
    )
    height, width = get_image_shape(depth_features.contrast)
    shape = _UPSAMPLING_FACTOR * height, _UPSAMPLING_FACTOR * width
    bin_indices = _compute_bin_indices(resize(depth_features.contrast, shape))
    area = np.bincount(bin_indices.ravel(), minlength=len(BIN_CENTERS)) / bin_indices.size
    if len(stimulus.gaze) or stimulus.density is None:
        y, x = stimulus.gaze.get_normalized_coordinates(stimulus.shape)
        fixated_bins = bin_indices[to_pixel_indices(y * shape[0], x * shape[1], shape)]
        fixation_count = len(stimulus.gaze)
        # The paper counts gaze samples, so each fixation is weighted by its duration.
        durations = np.nan_to_num(stimulus.gaze.duration)
        weights = durations if durations.any() else np.ones(fixation_count)
    else:
        fixated_bins, fixation_count = bin_indices.ravel(), _FIXATIONS_PER_DENSITY_MAP
        weights = resize_image(stimulus.density, shape).ravel()
    return area, np.bincount(fixated_bins, weights, len(BIN_CENTERS)) * fixation_count / (weights.sum() or 1)


def _compute_bin_indices(contrast: FloatArray) -> NDArray[np.intp]:
    signed_indices = np.rint(np.arcsinh(contrast / _LINEAR_RANGE) / _RELATIVE_BIN_WIDTH)
    return (signed_indices.clip(-_BINS_PER_SIDE, _BINS_PER_SIDE) + _BINS_PER_SIDE).astype(np.intp)

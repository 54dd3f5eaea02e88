"""Learns AIM's basis by independent component analysis (ICA) of patches from photographs."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.errors import ImageError, require_extra
from stereosal_ros.features.views import ViewValidator
from stereosal_ros.geometry.coordinates import scale_shape_to_area
from stereosal_ros.saliency.wang.basis import BASIS_SHAPE, FILTER_COUNT, FILTER_SHAPE
from stereosal_ros.saliency.wang.model_2d import GRID_AREA

_PATCH_COUNT = 100_000
#: Twice the model's resolution, so that a few photographs contain enough distinct patches.
_TRAINING_IMAGE_AREA = 4 * GRID_AREA
_MAX_ICA_ITERATIONS = 1000
#: ICA has converged when 1 − |cosine| between each row and its previous value is below this.
_ICA_TOLERANCE = 2e-6
_MIN_COMPONENT_VARIANCE = 1e-6

#: The scikit-image samples from which the default basis is learned, with their attributions.
SAMPLE_CREDITS = {
    "astronaut": "NASA, public domain",
    "chelsea": "Stefan van der Walt, CC0",
    "coffee": "Rachel Michetti, CC0",
    "rocket": "SpaceX, public domain",
}
DEFAULT_BASIS_CREDIT = "scikit-image's " + ", ".join(
    f"{name} ({credit})" for name, credit in SAMPLE_CREDITS.items()
)


def load_sample_images() -> list[FloatArray]:
    """Return the preprocessed training images of the default basis."""
    with require_extra("demo"):
        from skimage import data
    return [preprocess_image(getattr(data, name)()) for name in SAMPLE_CREDITS]


def preprocess_image(image: NDArray[Any]) -> FloatArray:
    """Convert an RGB or gray image to 3×H×W in [0, 1], at no more than the training resolution.

    Raises:
        ImageError: `image` is not a valid view.
    """
    views = ViewValidator().create_views(image, None, None, "left", None)
    planes = views.to_planar_float(min(views.shape, scale_shape_to_area(views.shape, _TRAINING_IMAGE_AREA)))
    return np.broadcast_to(planes, (3, *planes.shape[1:]))


def learn_basis(images: Iterable[FloatArray], image_count: int, seed: int = 0) -> FloatArray:
    """Learn filters whose responses are maximally independent.

    Args:
        images: Outputs of `preprocess_image`. They are consumed one at a time.
        image_count: The number of `images`.
        seed: Seeds patch sampling and the initial unmixing matrix.

    Returns:
        The filters, of shape `BASIS_SHAPE`.

    Raises:
        ImageError: The images have too little texture.
    """
    rng = np.random.default_rng(seed)
    patches_per_image = math.ceil(_PATCH_COUNT / image_count)
    patches = np.concatenate([_sample_patches(planes, patches_per_image, rng) for planes in images])
    patches -= patches.mean(axis=0, dtype=np.float64)
    whitening = _compute_whitening_matrix(patches)
    return (compute_unmixing_matrix(patches @ whitening.T, rng) @ whitening).reshape(BASIS_SHAPE)


def compute_unmixing_matrix(whitened_samples: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Run symmetric FastICA (Hyvärinen 1999) on N×D samples x, and return the orthogonal D×D matrix W.

    The update is W ← E[g(Wx)·xᵀ] − E[g′(Wx)]·W, with g = tanh.
    """
    sample_count, dimension = whitened_samples.shape
    unmixing = _orthogonalize_matrix(rng.standard_normal((dimension, dimension)))
    for _ in range(_MAX_ICA_ITERATIONS):
        g = np.tanh(whitened_samples @ unmixing.T)
        mean_derivatives = 1 - np.einsum("ij,ij->j", g, g) / sample_count
        previous_unmixing = unmixing
        unmixing = _orthogonalize_matrix(
            g.T @ whitened_samples / sample_count - mean_derivatives[:, None] * unmixing
        )
        if np.abs((unmixing * previous_unmixing).sum(axis=1)).min() > 1 - _ICA_TOLERANCE:
            break
    return unmixing


def _sample_patches(planes: FloatArray, patch_count: int, rng: np.random.Generator) -> FloatArray:
    """Return one flattened patch per row. Flips and transposition remove the images' orientation bias."""
    windows = sliding_window_view(planes, FILTER_SHAPE)[0]
    rows = rng.integers(windows.shape[0], size=patch_count)
    columns = rng.integers(windows.shape[1], size=patch_count)
    patches = windows[rows, columns]
    for flip in (np.s_[..., ::-1], np.s_[..., ::-1, :]):
        flip_mask = rng.random(patch_count) < 0.5
        patches[flip_mask] = patches[flip_mask][flip]
    patches[::2] = patches[::2].swapaxes(2, 3).copy()
    return patches.reshape(patch_count, -1)


def _compute_whitening_matrix(patches: FloatArray) -> FloatArray:
    """Return the `FILTER_COUNT` largest principal components as rows, each scaled to unit variance."""
    variances, components = np.linalg.eigh((patches.T @ patches).astype(np.float64) / len(patches))
    variances, components = variances[-FILTER_COUNT:], components[:, -FILTER_COUNT:]
    if variances[0] < _MIN_COMPONENT_VARIANCE:
        raise ImageError(
            f"the images have too little texture to learn a basis: principal component {FILTER_COUNT} has "
            f"variance {variances[0]:.2g}, below {_MIN_COMPONENT_VARIANCE:g}"
        )
    # The signs would otherwise depend on the LAPACK implementation.
    components = components * np.sign(components[0])
    return (components / np.sqrt(variances)).T.astype(np.float32)


def _orthogonalize_matrix(matrix: NDArray[Any]) -> FloatArray:
    """Return the orthogonal matrix nearest to `matrix`."""
    u, _, v_transposed = np.linalg.svd(matrix)
    return (u @ v_transposed).astype(np.float32)

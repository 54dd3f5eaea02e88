"""Hou and Zhang 2007: saliency from the difference between the log spectrum and its local mean."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.saliency.wang.image_ops import apply_gaussian_blur

#: The number of input pixels.
INPUT_AREA = 64 * 48
#: In pixels, as in the authors' code. The paper's σ of 8 would remove most detail at this resolution.
_BLUR_SIGMA = 2.5
#: Half of the blur radius, since the blur's reflected border doubles the padding.
_PADDING = 5
#: Added to the amplitude, relative to its RMS. Synthetic images have exact zeros in their spectra, whose
#: logarithms would dominate the residual.
_RELATIVE_AMPLITUDE_OFFSET = 0.01


def compute_spectral_residual(gray: FloatArray) -> FloatArray:
    """Compute S = g ∗ |F⁻¹ exp(R + iP)|² of an H×W image.

    R = L − h₃ ∗ L, where L is the log amplitude, P the phase and h₃ the 3×3 mean filter.
    """
    # Without mean subtraction, a dark item on white would score lower than a light item on black.
    spectrum = np.fft.fft2(gray - gray.mean(dtype=np.float64))
    amplitude = np.abs(spectrum)
    log_amplitude = np.log(amplitude + _RELATIVE_AMPLITUDE_OFFSET * gray.std() * np.sqrt(gray.size) + 1e-9)
    # The spectrum is periodic, so the 3×3 mean wraps around.
    for axis in (0, 1):
        log_amplitude = (
            np.roll(log_amplitude, 1, axis) + log_amplitude + np.roll(log_amplitude, -1, axis)
        ) / 3
    whitened = np.fft.ifft2(spectrum * np.exp(-log_amplitude), norm="ortho").real
    # Zero padding, as in the authors' code, attenuates the false edge where the image wraps around.
    energy = np.zeros((gray.shape[0] + 2 * _PADDING, gray.shape[1] + 2 * _PADDING), np.float32)
    energy[_PADDING:-_PADDING, _PADDING:-_PADDING] = whitened * whitened
    return apply_gaussian_blur(energy, _BLUR_SIGMA)[_PADDING:-_PADDING, _PADDING:-_PADDING].copy()

"""The discrete Fourier transform of columns, with one column in each vector lane."""

from typing import Any

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, store

_PASS_COUNT = 3
FFT_LENGTH = 4**_PASS_COUNT
#: For each real value: 27 of the 48 butterflies have 12 each.
MULTIPLY_ADD_COUNT = 27 * 12 / (2 * FFT_LENGTH)
REAL, IMAGINARY = range(2)
#: The row in which `transform_columns` expects each input sample: its index with the base-4 digits reversed.
INPUT_ROWS = np.arange(FFT_LENGTH).reshape(_PASS_COUNT * [4]).T.ravel()
_TWIDDLES = (
    np.exp(-2j * np.pi * np.arange(FFT_LENGTH) / FFT_LENGTH).astype(np.complex64)[:, None].view(np.float32)
)


@kernel
def transform_columns(values: FloatArray, begin: int, end: int) -> None:
    """Transform columns [`begin`, `end`) of [row, (REAL, IMAGINARY), column] in place, by radix-4 passes.

    The input is ordered by `INPUT_ROWS`, and the output by frequency.
    """
    width = values.shape[2]
    for pass_index in range(_PASS_COUNT):
        span = 1 << 2 * pass_index
        step = 2 * span * width
        for offset in range(span):
            power = offset << 2 * (_PASS_COUNT - 1 - pass_index)
            for first in range(2 * offset * width, 2 * FFT_LENGTH * width, 4 * step):
                for x in range(first + begin, first + end, LANES):
                    a_real, a_imaginary = _load_rotated(values, x, 0)
                    b_real, b_imaginary = _load_rotated(values, x + step, power)
                    c_real, c_imaginary = _load_rotated(values, x + 2 * step, 2 * power)
                    d_real, d_imaginary = _load_rotated(values, x + 3 * step, 3 * power)
                    _store_pair(values, x, 2 * step, a_real + c_real, b_real + d_real)
                    _store_pair(
                        values, x + width, 2 * step, a_imaginary + c_imaginary, b_imaginary + d_imaginary
                    )
                    _store_pair(values, x + step, 2 * step, a_real - c_real, b_imaginary - d_imaginary)
                    _store_pair(
                        values, x + step + width, 2 * step, a_imaginary - c_imaginary, d_real - b_real
                    )


@kernel
def _load_rotated(values: FloatArray, index: int, power: int) -> tuple[Any, Any]:
    """Return the complex vector at a flat `index`, multiplied by exp(−2πi·`power`/`FFT_LENGTH`)."""
    real, imaginary = load(values, (0, REAL, index)), load(values, (0, IMAGINARY, index))
    if power == 0:
        return real, imaginary
    cos, sin = load_broadcast(_TWIDDLES, (power, REAL)), load_broadcast(_TWIDDLES, (power, IMAGINARY))
    return real * cos - imaginary * sin, real * sin + imaginary * cos


@kernel
def _store_pair(values: FloatArray, index: int, distance: int, a: Any, b: Any) -> None:
    store(values, (0, 0, index), a + b)
    store(values, (0, 0, index + distance), a - b)

"""Estimates a view's noise level, to which the matching cost adapts."""

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, absolute, load, reduce_sum, splat

_BLOCK_HEIGHT, _BLOCK_WIDTH = 4, 16
#: This fraction of the blocks is assumed to contain only noise.
_NOISE_QUANTILE = 0.1
#: Clipped blocks are below this level, and are ignored.
_CLIPPED_LEVEL = 0.05 / 255
#: A fully textured view has no block of pure noise, so the estimate needs an upper limit.
_MAX_LEVEL = 1.5 / 255
#: The estimate is quantized, so that a local change in the view rarely changes the costs elsewhere.
_LEVELS = _MAX_LEVEL * 2 ** (np.arange(-8, 1) / 3)
_BIN_EDGES = np.sqrt(_LEVELS[:-1] * _LEVELS[1:])


@kernel
def estimate_noise_level(gray: FloatArray) -> float:
    """Return the mean |∂²I/∂x∂y| in the smoothest blocks of `gray`, as a fraction of the white level."""
    block_count, cumulative_counts = 0, np.zeros(len(_BIN_EDGES), np.int64)
    for top in range(0, gray.shape[0] - 2 * _BLOCK_HEIGHT, 2 * _BLOCK_HEIGHT):
        for left in range(0, gray.shape[1] - _BLOCK_WIDTH, _BLOCK_WIDTH):
            sums = splat(0)
            for y in range(top, top + _BLOCK_HEIGHT):
                for x in range(left, left + _BLOCK_WIDTH, LANES):
                    upper = load(gray, (y, x + 1)) - load(gray, (y, x))
                    sums += absolute(load(gray, (y + 1, x + 1)) - load(gray, (y + 1, x)) - upper)
            level = reduce_sum(sums) / (_BLOCK_HEIGHT * _BLOCK_WIDTH)
            if level > _CLIPPED_LEVEL:
                block_count += 1
                for index in range(len(_BIN_EDGES)):
                    cumulative_counts[index] += level < _BIN_EDGES[index]
    for index in range(len(_BIN_EDGES)):
        if cumulative_counts[index] > _NOISE_QUANTILE * block_count:
            return float(_LEVELS[index])
    return _MAX_LEVEL

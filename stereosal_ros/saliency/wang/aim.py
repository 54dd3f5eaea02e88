"""AIM (Bruce and Tsotsos 2009): a patch's saliency is its self-information among the image's patches."""

from functools import partial

import numpy as np

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, splat, store
from stereosal_ros.kernels.threads import run_parallel
from stereosal_ros.saliency.wang.image_ops import apply_gaussian_blur

_BIN_COUNT = 256
#: The Parzen window's σ and truncation radius, in bins.
_PARZEN_SIGMA = 1.0
_PARZEN_RADIUS = int(4 * _PARZEN_SIGMA)
#: Responses have unit variance on photographs. The histogram spans at least this range, so that the noise of
#: a filter with almost no response is not amplified.
_MIN_RESPONSE_RANGE = 0.5
#: In pixels. With a wider blur, two adjacent distractors would score higher than the singleton.
_OUTPUT_BLUR_SIGMA = 2.0
#: `_correlate_filter` writes four vectors per iteration.
_BLOCK_WIDTH = 4 * LANES


def compute_aim_saliency(planes: FloatArray, filters: FloatArray, thread_count: int) -> FloatArray:
    """Compute the mean of −log p(aᵢ) over the filter responses aᵢ, which are assumed independent.

    Args:
        planes: A C×H×W image in [0, 1], with C = 1 or 3.
        filters: The N×3×K×K basis.
        thread_count: The maximum number of threads.

    Returns:
        The blurred H×W map, in nats.
    """
    if len(planes) == 1:
        filters = filters.sum(axis=1, keepdims=True)
    _, height, width = planes.shape
    radius = filters.shape[-1] // 2
    block_padding = -width % _BLOCK_WIDTH
    padded_planes = np.pad(planes, ((0, 0), (radius, radius), (radius, radius + block_padding)), "edge")
    information = np.empty((len(filters), height, width), np.float32)

    def process_filter(index: int) -> None:
        response = np.empty((height, width + block_padding), np.float32)
        _correlate_filter(padded_planes, filters[index], response)
        _compute_self_information(response, information[index])

    run_parallel((partial(process_filter, index) for index in range(len(filters))), thread_count)
    return apply_gaussian_blur(information.mean(axis=0), _OUTPUT_BLUR_SIGMA)


@kernel
def _correlate_filter(padded_planes: FloatArray, weights: FloatArray, response: FloatArray) -> None:
    """Write response = Σ over channels of padded_planes ⋆ weights.

    `weights` is C×K×K, `padded_planes` is C×(H + K − 1)×(W + K − 1), and `response` is H×W, where W is a
    multiple of `_BLOCK_WIDTH`.
    """
    channel_count, row_count, column_count = weights.shape
    for y in range(response.shape[0]):
        for x in range(0, response.shape[1], _BLOCK_WIDTH):
            sum_0 = sum_1 = sum_2 = sum_3 = splat(0)
            for channel in range(channel_count):
                for row in range(row_count):
                    for column in range(column_count):
                        weight = load_broadcast(weights, (channel, row, column))
                        sum_0 += weight * load(padded_planes, (channel, y + row, x + column))
                        sum_1 += weight * load(padded_planes, (channel, y + row, x + column + LANES))
                        sum_2 += weight * load(padded_planes, (channel, y + row, x + column + 2 * LANES))
                        sum_3 += weight * load(padded_planes, (channel, y + row, x + column + 3 * LANES))
            store(response, (y, x), sum_0)
            store(response, (y, x + LANES), sum_1)
            store(response, (y, x + 2 * LANES), sum_2)
            store(response, (y, x + 3 * LANES), sum_3)


@kernel
def _compute_self_information(response: FloatArray, information: FloatArray) -> None:
    """Write information = −log p(response), where p is a Parzen estimate over the whole image.

    `information` is H×W. `response` has H rows and at least W columns; its padding columns are not read.
    """
    height, width = information.shape
    minimum = maximum = response[0, 0]
    for y in range(height):
        for x in range(width):
            minimum, maximum = min(minimum, response[y, x]), max(maximum, response[y, x])
    bin_scale = np.float32((_BIN_COUNT - 1) / max(maximum - minimum, _MIN_RESPONSE_RANGE))
    histogram = np.zeros(_BIN_COUNT)
    for y in range(height):
        for x in range(width):
            histogram[int((response[y, x] - minimum) * bin_scale + 0.5)] += 1
    window = np.exp(-0.5 * (np.arange(_BIN_COUNT) / _PARZEN_SIGMA) ** 2)
    bin_information = np.empty(_BIN_COUNT, np.float32)
    for center in range(_BIN_COUNT):
        density = 0.0
        for neighbor in range(max(center - _PARZEN_RADIUS, 0), min(center + _PARZEN_RADIUS + 1, _BIN_COUNT)):
            density += histogram[neighbor] * window[abs(neighbor - center)]
        bin_information[center] = -np.log(density / information.size)
    for y in range(height):
        for x in range(width):
            information[y, x] = bin_information[int((response[y, x] - minimum) * bin_scale + 0.5)]

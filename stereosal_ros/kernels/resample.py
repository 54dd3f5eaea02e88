"""Antialiased resampling as two banded matrix products. With `CUBIC` it equals MATLAB's `imresize`."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.linear_downsampling import (
    MIN_SIDE,
    NO_PLANES,
    downsample_planes,
    get_axis_intervals,
)
from stereosal_ros.kernels.simd import (
    LANES,
    extract_lane,
    load,
    load_broadcast,
    load_interleaved,
    splat,
    store,
)

Float64Array = NDArray[np.float64]

_ROW_BLOCK_SIZE = 4
# The columns of `Resampler.jobs`.
_ROW_BAND, _COLUMN_BAND, _HEIGHT, _WIDTH, _TOP, _LEFT, _FIRST_COLUMN, _LAST_COLUMN = range(8)
# The columns of `Resampler.bands`.
_FIRST_INPUT, _TAP_COUNT, _WEIGHT_OFFSET = range(3)


class InterpolationKernel(NamedTuple):
    """A weight function of the distance in samples, and the radius of its support."""

    weight_function: Callable[[Float64Array], Float64Array]
    radius: int


def _evaluate_keys_cubic(x: Float64Array) -> Float64Array:
    return np.where(
        x <= 1, (1.5 * x - 2.5) * x * x + 1, np.where(x < 2, ((2.5 - 0.5 * x) * x - 4) * x + 2, 0)
    )


#: Keys' cubic at a = −0.5.
CUBIC = InterpolationKernel(_evaluate_keys_cubic, 2)
#: Has no overshoot, so values in [0, 1] stay in that range.
LINEAR = InterpolationKernel(lambda x: np.maximum(1 - x, 0), 1)


class AxisWeights(NamedTuple):
    """The input indices and weights of each output sample along one axis, both as [output, tap]."""

    inputs: NDArray[np.int64]
    weights: Float64Array

    @classmethod
    def create(
        cls, length: int, new_length: int, interpolation: InterpolationKernel, scale: float | None = None
    ) -> "AxisWeights":
        """Compute the weights, with mirrored borders.

        Output i is at u = (i + 0.5)/scale − 0.5, and input j has the weight f(|u − j|·min(scale, 1)).
        """
        scale = scale or new_length / length
        kernel_scale = min(scale, 1)
        support_radius = interpolation.radius / kernel_scale
        centers = (np.arange(new_length)[:, None] + 0.5) / scale - 0.5
        inputs = (
            np.floor(centers - support_radius).astype(np.int64)
            + 1
            + np.arange(int(np.ceil(2 * support_radius)))
        )
        weights = interpolation.weight_function(np.abs(centers - inputs) * kernel_scale)
        inputs %= 2 * length
        return cls(np.minimum(inputs, 2 * length - 1 - inputs), weights / weights.sum(axis=1, keepdims=True))

    def to_bands(self, group_size: int) -> tuple[NDArray[np.int64], NDArray[np.int64], Float64Array]:
        """Return the first input and tap count of each group of outputs, and the flattened band weights."""
        output = np.broadcast_to(np.arange(len(self.inputs))[:, None], self.inputs.shape)
        starts = np.arange(0, len(self.inputs), group_size)
        first = np.minimum.reduceat(self.inputs.min(axis=1), starts)
        count = np.maximum.reduceat(self.inputs.max(axis=1), starts) + 1 - first
        row = (np.cumsum(count) - count - first)[output // group_size] + self.inputs
        return (
            first,
            count,
            np.bincount(
                (row * group_size + output % group_size).ravel(),
                self.weights.ravel(),
                count.sum() * group_size,
            ).astype(np.float64),
        )


class ResampleJob(NamedTuple):
    """One rectangle to resample, and its (top, left) corner in the source and in the destination."""

    rows: AxisWeights
    columns: AxisWeights
    source: Shape = (0, 0)
    destination: Shape = (0, 0)


class Resampler(NamedTuple):
    """Resample jobs, packed into arrays for the kernels."""

    jobs: NDArray[np.int64]
    bands: NDArray[np.int64]
    weights: FloatArray

    @classmethod
    def from_jobs(cls, jobs: Iterable[ResampleJob]) -> "Resampler":
        table, bands, weights = [], [], []
        band_count = weight_count = 0
        for job in jobs:
            starts = []
            for axis, group_size, origin in zip((job.rows, job.columns), (1, LANES), job.source, strict=True):
                first, count, band_weights = axis.to_bands(group_size)
                starts.append(band_count)
                bands.append(
                    np.stack(
                        [first + origin, count, weight_count + (np.cumsum(count) - count) * group_size], 1
                    )
                )
                weights.append(band_weights)
                band_count, weight_count = band_count + len(first), weight_count + len(band_weights)
            extent = job.source[1] + job.columns.inputs.min(), job.source[1] + job.columns.inputs.max()
            table.append([*starts, len(job.rows.inputs), len(job.columns.inputs), *job.destination, *extent])
        return cls(np.array(table), np.concatenate(bands), np.concatenate(weights).astype(np.float32))


@lru_cache(maxsize=64)
def get_resampler(shape: Shape, new_shape: Shape, interpolation: InterpolationKernel) -> Resampler:
    return Resampler.from_jobs(
        [
            ResampleJob(
                AxisWeights.create(shape[0], new_shape[0], interpolation),
                AxisWeights.create(shape[1], new_shape[1], interpolation),
            )
        ]
    )


def resize(image: FloatArray, shape: Shape, interpolation: InterpolationKernel = LINEAR) -> FloatArray:
    """Return the H×W float32 `image` resampled to `shape`, which is (height, width)."""
    return resize_planes(image[:, :, None], shape, interpolation)[0]


def resize_planes(
    image: NDArray[Any],
    shape: Shape,
    interpolation: InterpolationKernel = LINEAR,
    gain: float = 1.0,
    to_gray: bool = False,
    binned: FloatArray = NO_PLANES,
) -> FloatArray:
    """Resample an H×W×C image of uint8, uint16 or float32 to C×h×w float32 planes, multiplied by `gain`.

    With `to_gray`, the one plane is the mean of the image's one or three channels. `binned` needs a
    linear reduction to an even `shape`, and gets the means of 2×2 pixels of each channel.
    """
    height, width, channel_count = image.shape
    planes = np.empty((1 if to_gray else channel_count, *shape), np.float32)
    # Numba specializes on writability. Integer input is often a read-only message, and floats rarely are.
    rows = np.ascontiguousarray(image).reshape(height, -1)
    if rows.dtype != np.float32:
        rows.flags.writeable = False
    elif not rows.flags.writeable:
        rows = rows.copy()
    if interpolation is LINEAR and MIN_SIDE <= shape[0] <= height and MIN_SIDE <= shape[1] <= width:
        row_intervals = get_axis_intervals(height, shape[0], gain * len(planes) / channel_count)
        downsample_planes(rows, planes, binned, *row_intervals, *get_axis_intervals(width, shape[1]))
    else:
        resample_planes(
            rows, planes, get_resampler((height, width), shape, interpolation), 0, gain, channel_count
        )
    return planes


@kernel
def resample_planes(
    source: NDArray[Any],
    planes: FloatArray,
    resampler: Resampler,
    job_index: int,
    gain: float,
    channel_count: int,
) -> None:
    """planes = gain · R · source · Cᵀ. `source` is [y, x·channel]; `planes` is [channel, y, x].

    Three channels are averaged if there is one plane.
    """
    jobs = resampler.jobs
    height, top, first_band = jobs[job_index, _HEIGHT], jobs[job_index, _TOP], jobs[job_index, _ROW_BAND]
    first_column, end_column = jobs[job_index, _FIRST_COLUMN], jobs[job_index, _LAST_COLUMN] + 1
    begin = first_column * channel_count
    end = end_column * channel_count
    is_averaged = channel_count > len(planes)
    lines = np.empty((_ROW_BLOCK_SIZE, end + 3 * LANES), np.float32)
    for y in range(0, height, _ROW_BLOCK_SIZE):
        row_count = min(_ROW_BLOCK_SIZE, height - y)
        _resample_vertically(source, lines, row_count, resampler, first_band + y, begin, end, gain)
        for row in range(row_count if is_averaged else 0):
            for x in range(first_column, end_column, LANES):
                red, green, blue = load_interleaved(lines, (row, 3 * x))
                store(lines, (row, x), (red + green + blue) * (1 / 3))
        _resample_horizontally(lines, 0, planes, top + y, row_count, resampler, job_index)


@kernel
def upsample_plane(
    source: FloatArray, image: FloatArray, resampler: Resampler, job_index: int, gain: float
) -> None:
    """image = gain · R · source · Cᵀ, both [y, x]. The horizontal pass is first, which suits upsampling."""
    band = resampler.jobs[job_index, _ROW_BAND]
    height = resampler.jobs[job_index, _HEIGHT]
    width = resampler.jobs[job_index, _WIDTH]
    first, end = resampler.bands[band, _FIRST_INPUT], 0
    for row in range(band, band + height):
        first = min(first, resampler.bands[row, _FIRST_INPUT])
        end = max(end, resampler.bands[row, _FIRST_INPUT] + resampler.bands[row, _TAP_COUNT])
    intermediate = np.empty((1, end, width), np.float32)
    for y in range(first, end, _ROW_BLOCK_SIZE):
        _resample_horizontally(
            source, y, intermediate, y, min(_ROW_BLOCK_SIZE, end - y), resampler, job_index
        )
    _resample_vertically(intermediate[0], image, height, resampler, band, 0, width, gain)


@kernel
def _resample_vertically(
    source: NDArray[Any],
    lines: FloatArray,
    row_count: int,
    resampler: Resampler,
    band: int,
    begin: int,
    end: int,
    gain: float,
) -> None:
    """Compute columns [`begin`, `end`) of `row_count` output rows, starting at row band `band`."""
    _, bands, weights = resampler
    for y in range(row_count):
        first = bands[band + y, _FIRST_INPUT]
        tap_count = bands[band + y, _TAP_COUNT]
        weight_offset = bands[band + y, _WEIGHT_OFFSET]
        for x in range(begin, end - 4 * LANES + 1, 4 * LANES):
            a = b = c = d = splat(0)
            for tap in range(tap_count):
                weight, row = load_broadcast(weights, (weight_offset + tap,)) * gain, first + tap
                a, b = a + weight * load(source, (row, x)), b + weight * load(source, (row, x + LANES))
                c += weight * load(source, (row, x + 2 * LANES))
                d += weight * load(source, (row, x + 3 * LANES))
            for index, vector in enumerate((a, b, c, d)):
                store(lines, (y, x + index * LANES), vector)
        for x in range(end - (end - begin) % (4 * LANES), end if end >= LANES else 0, LANES):
            # The last vector overlaps the previous one, so that it ends inside the row.
            a, start = splat(0), min(x, end - LANES)
            for tap in range(tap_count):
                a += (
                    load_broadcast(weights, (weight_offset + tap,))
                    * gain
                    * load(source, (first + tap, start))
                )
            store(lines, (y, start), a)
        for x in range(end if end < LANES else 0):
            lines[y, x] = 0
            for tap in range(tap_count):
                lines[y, x] += gain * weights[weight_offset + tap] * source[first + tap, x]


@kernel
def _resample_horizontally(
    lines: FloatArray,
    y: int,
    planes: FloatArray,
    top: int,
    row_count: int,
    resampler: Resampler,
    job_index: int,
) -> None:
    """Resample up to four rows of `lines`, starting at `y`. They share each load of weights."""
    jobs, bands, weights = resampler
    channel_count, width, left = len(planes), jobs[job_index, _WIDTH], jobs[job_index, _LEFT]
    y1, y2, y3 = y + min(1, row_count - 1), y + min(2, row_count - 1), y + row_count - 1
    for x in range(0, width, LANES):
        band = jobs[job_index, _COLUMN_BAND] + x // LANES
        first = bands[band, _FIRST_INPUT]
        tap_count = bands[band, _TAP_COUNT]
        weight_offset = bands[band, _WEIGHT_OFFSET]
        for channel in range(channel_count):
            a = b = c = d = splat(0)
            for tap in range(tap_count):
                weight = load(weights, (weight_offset + tap * LANES,))
                column = (first + tap) * channel_count + channel
                a += weight * load_broadcast(lines, (y, column))
                b += weight * load_broadcast(lines, (y1, column))
                c += weight * load_broadcast(lines, (y2, column))
                d += weight * load_broadcast(lines, (y3, column))
            for row in range(row_count):
                vector = a if row == 0 else b if row == 1 else c if row == 2 else d
                if x + LANES <= width:
                    store(planes, (channel, top + row, left + x), vector)
                else:
                    for position in range(width - x):
                        planes[channel, top + row, left + x + position] = extract_lane(vector, position)

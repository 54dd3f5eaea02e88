"""Pyramids whose levels are stacked in one padded plane.

Kernels write whole vectors and may overrun a level into its padding, so `pad_levels` must follow each write
that a filter reads.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.buffers import allocate_aligned, round_up
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.resample import (
    AxisWeights,
    InterpolationKernel,
    ResampleJob,
    Resampler,
    resample_planes,
)
from stereosal_ros.kernels.simd import LANES, load, load_broadcast, store

MAX_FILTER_RADIUS = 9
#: The column at which every level starts.
LEFT_PADDING = 16


class PyramidLayout(NamedTuple):
    """The positions of the levels in a plane."""

    #: Each level's top row, height and width.
    levels: NDArray[np.int64]
    row_count: int
    stride: int

    @classmethod
    def from_shapes(cls, shapes: Sequence[Shape]) -> "PyramidLayout":
        levels, top = [], round_up(MAX_FILTER_RADIUS + 1, 2)
        for height, width in shapes:
            levels.append((top, height, width))
            top += round_up(height + 2 * MAX_FILTER_RADIUS, 2)
        stride = round_up(max(width for _, width in shapes), LEFT_PADDING) + 3 * LEFT_PADDING
        return cls(np.array(levels), top + 2, stride)

    def allocate_planes(self, *batch_shape: int) -> FloatArray:
        return allocate_aligned((*batch_shape, self.row_count, self.stride))

    def get_level(self, plane: FloatArray, index: int) -> FloatArray:
        top, height, width = self.levels[index]
        return plane[..., top : top + height, LEFT_PADDING : LEFT_PADDING + width]

    def create_level_resampler(self, shape: Shape, interpolation: InterpolationKernel) -> Resampler:
        """Return a resampler with one job for each level, from the plane to a map of `shape`."""
        return Resampler.from_jobs(
            ResampleJob(
                AxisWeights.create(height, shape[0], interpolation),
                AxisWeights.create(width, shape[1], interpolation),
                source=(top, LEFT_PADDING),
            )
            for top, height, width in self.levels
        )


def create_pyramid(
    shape: Shape, scales: Sequence[float], interpolation: InterpolationKernel
) -> tuple[PyramidLayout, Resampler]:
    """Return a layout with levels of ceil(shape·scale), and its resampler. The first scale must be 1."""
    layout = PyramidLayout.from_shapes(
        [(math.ceil(shape[0] * s - 1e-9), math.ceil(shape[1] * s - 1e-9)) for s in scales]
    )
    return layout, Resampler.from_jobs(
        ResampleJob(
            AxisWeights.create(shape[0], height, interpolation, s),
            AxisWeights.create(shape[1], width, interpolation, s),
            source=(layout.levels[0, 0], LEFT_PADDING),
            destination=(top, LEFT_PADDING),
        )
        for s, (top, height, width) in zip(scales[1:], layout.levels[1:], strict=True)
    )


def fill_levels(plane: FloatArray, pyramid_resampler: Resampler) -> None:
    """Resample level 0 of `plane` to the other levels."""
    for job_index in range(len(pyramid_resampler.jobs)):
        resample_planes(plane, plane[None], pyramid_resampler, job_index, 1.0, 1)


@kernel
def pad_levels(plane: FloatArray, border_source: FloatArray, layout: PyramidLayout, gain: float) -> None:
    """Pad each level of `plane` with the border values of `border_source` times `gain`; 0 pads with zeros."""
    for index in range(len(layout.levels)):
        top, height, width = layout.levels[index]
        for y in range(top - MAX_FILTER_RADIUS, top + height + MAX_FILTER_RADIUS):
            row = min(max(y, top), top + height - 1)
            if row != y:
                for x in range(LEFT_PADDING, LEFT_PADDING + width, LANES):
                    store(plane, (y, x), load(border_source, (row, x)) * gain)
            for x in range(0, LEFT_PADDING, LANES):
                store(plane, (y, x), load_broadcast(border_source, (row, LEFT_PADDING)) * gain)
                store(
                    plane,
                    (y, LEFT_PADDING + width + x),
                    load_broadcast(border_source, (row, LEFT_PADDING + width - 1)) * gain,
                )

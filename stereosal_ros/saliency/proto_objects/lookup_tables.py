"""Lookup tables for nearest-neighbor upsampling between pyramid levels, and for border padding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.features.receptive_fields import VON_MISES_RADIUS, create_grouping_fields
from stereosal_ros.kernels.cache_hints import prefetch
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.pyramid import LEFT_PADDING, PyramidLayout
from stereosal_ros.kernels.simd import LANES, load, load_scalar, permute, store


class NearestNeighborTable(NamedTuple):
    """Nearest-neighbor indices from each level into the coarser levels."""

    #: [coarse level, row of the plane]: the row to read; row 0, which is all zeros, outside the levels.
    rows: NDArray[np.int32]
    #: [fine level, coarse level, vector]: the column to load from.
    columns: NDArray[np.int32]
    #: [fine level, coarse level, column]: the lane to take.
    lanes: FloatArray

    @classmethod
    def from_layout(cls, layout: PyramidLayout) -> "NearestNeighborTable":
        level_count = len(layout.levels)
        rows = np.zeros((level_count, layout.row_count), np.int32)
        columns = np.zeros((level_count, level_count, layout.stride), np.int32)
        for fine, (top, height, width) in enumerate(layout.levels):
            for coarse, (coarse_top, coarse_height, coarse_width) in enumerate(layout.levels[fine:], fine):
                rows[coarse, top : top + height] = coarse_top + _compute_nearest_indices(
                    coarse_height, height
                )
                columns[fine, coarse, LEFT_PADDING:] = LEFT_PADDING + coarse_width - 1
                columns[fine, coarse, LEFT_PADDING : LEFT_PADDING + width] = (
                    LEFT_PADDING + _compute_nearest_indices(coarse_width, width)
                )
        starts = columns[..., ::LANES].copy()
        return cls(rows, starts, (columns - starts.repeat(LANES, axis=-1)).astype(np.float32))


def _compute_nearest_indices(length: int, new_length: int) -> NDArray[np.int64]:
    """Return MATLAB's nearest-neighbor indices. The order of operations decides ties, so it must stay."""
    scale = new_length / length
    position = (np.arange(new_length) + 1) / scale + 0.5 * (1 - 1 / scale)
    return np.clip(np.floor(position + 0.5).astype(np.int64) - 1, 0, length - 1)


@kernel
def replace_upsampled_row(
    sums: FloatArray,
    planes: FloatArray,
    old_row: int,
    new_row: int,
    weight: float,
    nearest: NearestNeighborTable,
    fine: int,
    coarse: int,
    width: int,
) -> None:
    """Add `weight`·(`new_row` − `old_row`) of a coarse level, upsampled, to `sums`, which is [plane, x]."""
    _, columns, lanes = nearest
    for x in range(LEFT_PADDING, LEFT_PADDING + width, LANES):
        column = load_scalar(columns, (fine, coarse, np.uint64(x) // np.uint64(LANES)))
        for plane in range(len(planes)):
            # Outside this loop, LLVM would split `order` into scalars, and emit no permute instruction.
            order = load(lanes, (fine, coarse, x))
            prefetch(planes, (plane, new_row + 1, column))
            difference = load(planes, (plane, new_row, column)) - load(planes, (plane, old_row, column))
            store(sums, (plane, x), load(sums, (plane, x)) + weight * permute(difference, order))


class BorderWeights(NamedTuple):
    """The sum of each grouping filter's weights that fall outside the level, at each pixel."""

    #: [2θ for V⁻ and 2θ + 1 for V⁺, unique row, column]. Row 0 is all zeros.
    outside_weights: FloatArray
    #: The unique row's index for each row of the plane.
    rows: NDArray[np.int32]

    @classmethod
    def from_layout(cls, layout: PyramidLayout) -> "BorderWeights":
        fields, offsets = create_grouping_fields(), np.arange(-VON_MISES_RADIUS, VON_MISES_RADIUS + 1)
        rows, blocks = np.zeros(layout.row_count, np.int32), [np.zeros((len(fields), 1, layout.stride))]
        for top, height, width in layout.levels:
            ys, xs = np.arange(height)[:, None] + offsets, np.arange(width)[:, None] + offsets
            unique_rows, row_indices = np.unique((ys >= 0) & (ys < height), axis=0, return_inverse=True)
            inside = unique_rows @ fields @ ((xs >= 0) & (xs < width)).T
            outside = fields.sum(axis=(1, 2), keepdims=True) - inside
            rows[top : top + height] = sum(block.shape[1] for block in blocks) + row_indices.ravel()
            blocks.append(
                np.pad(outside, ((0, 0), (0, 0), (LEFT_PADDING, layout.stride - LEFT_PADDING - width)))
            )
        return cls(np.concatenate(blocks, axis=1).round(9).astype(np.float32), rows)

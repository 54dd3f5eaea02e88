"""The layout of the matcher's uint8 volumes and float32 maps, over cells of 2×2 working pixels.

A volume is [line, plane · BYTE_LANES + lane], with one plane for each disparity. It consists of square tiles
of BYTE_LANES lines, which are stored row of tiles by row of tiles. At first a line is a row of its tile, for
the vertical paths. Each tile is then transposed in place, and line `x` of a row of tiles is its column `x`.
No stage reduces across lanes, and every stage reads memory in order.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray
from stereosal_ros.kernels.buffers import allocate_aligned, round_up
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import BYTE_LANES, LANES

ByteArray = NDArray[np.uint8]

#: No valid cost is higher.
MAX_COST = 255
#: Cell (y, x) of a padded map is at [y + BORDER, x + BORDER].
BORDER = 3


class VolumeShape(NamedTuple):
    """The used part of a volume."""

    row_count: int
    column_count: int
    #: The disparity of plane 0, in working pixels.
    min_disparity: int
    #: An even number.
    disparity_count: int

    @property
    def padded_width(self) -> int:
        return round_up(self.column_count, BYTE_LANES)

    def allocate_volume(self) -> ByteArray:
        """Two more planes hold penalties. An odd number of cache lines spreads a tile over the cache sets."""
        line_count = round_up(self.row_count, BYTE_LANES) // BYTE_LANES * self.padded_width
        return allocate_aligned((line_count, ((self.disparity_count + 2) | 2) * BYTE_LANES), np.uint8)

    def allocate_padded_maps(self, count: int) -> FloatArray:
        """Rows have room for a last vector that is partly outside."""
        return allocate_aligned((count, self.row_count + 2 * BORDER, self.padded_width + LANES))


@kernel
def get_line_index(first_line: int, tile_stride: int, step: int) -> int:
    """Return the line that is `step` cells along a sequence of tiles, which are `tile_stride` lines apart."""
    return first_line + step // BYTE_LANES * tile_stride + step % BYTE_LANES

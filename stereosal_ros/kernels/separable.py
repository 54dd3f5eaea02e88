"""Sums of separable linear operators on small planes: output = Σ vertical · source · horizontalᵀ.

The factors are banded matrices. They include the border handling and any change of resolution, so a plane
needs no border, and a decimating filter computes only the samples that are kept.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereosal_ros.common.arrays import FloatArray, Shape
from stereosal_ros.kernels.buffers import allocate_aligned, round_up
from stereosal_ros.kernels.jit import kernel
from stereosal_ros.kernels.simd import (
    LANES,
    allocate_registers,
    load,
    load_broadcast,
    load_scalar,
    splat,
    store,
)

#: [output sample, input sample].
Matrix = NDArray[np.float64]

#: Each pass keeps eight sums in registers: four rows of two vectors, or eight rows of one.
_VERTICAL_BLOCK_ROWS, _HORIZONTAL_BLOCK_ROWS = 4, 8
# The columns of `SeparableBank.terms`.
_SOURCE, _OUTPUT, _IS_ADDED, _INPUT_WIDTH, _HEIGHT, _WIDTH, _VERTICAL_BAND, _HORIZONTAL_BAND = range(8)
# The columns of `SeparableBank.bands`.
_FIRST_INPUT, _TAP_COUNT, _WEIGHT_OFFSET = range(3)


class Term(NamedTuple):
    """Filters one plane, and adds the result to the stage's earlier terms with the same `output`."""

    vertical: Matrix
    horizontal: Matrix
    #: Plane indices, relative to those that `apply_stage` receives.
    source: int = 0
    output: int = 0


class SeparableBank(NamedTuple):
    """Stages, each a list of terms, packed into arrays for `apply_stage`."""

    #: The index of each stage's first term, followed by the term count.
    stage_starts: NDArray[np.int32]
    terms: NDArray[np.int32]
    #: The nonzero columns of each block of matrix rows.
    bands: NDArray[np.int32]
    weights: FloatArray

    @classmethod
    def from_stages(cls, stages: Iterable[Iterable[Term]]) -> "SeparableBank":
        """Consecutive terms with the same `source` and `vertical` object share their vertical pass."""
        packer, stage_starts = _BandPacker(), [0]
        terms: list[tuple[int, ...]] = []
        for stage in stages:
            outputs: set[int] = set()
            previous: Term | None = None
            for term in stage:
                vertical, horizontal, source, output = term
                is_shared = (
                    previous is not None and previous.source == source and previous.vertical is vertical
                )
                height, (width, input_width) = (
                    round_up(len(vertical), _HORIZONTAL_BLOCK_ROWS),
                    horizontal.shape,
                )
                vertical_band = -1 if is_shared else packer.add_matrix(vertical, height, _VERTICAL_BLOCK_ROWS)
                horizontal_band = packer.add_matrix(horizontal, round_up(width, LANES), LANES)
                terms.append(
                    (
                        source,
                        output,
                        output in outputs,
                        input_width,
                        height,
                        width,
                        vertical_band,
                        horizontal_band,
                    )
                )
                outputs.add(output)
                previous = term
            stage_starts.append(len(terms))
        weights = allocate_aligned((packer.weight_count,))
        weights[:] = np.frombuffer(b"".join(packer.weight_offsets), np.float32)
        tables = (np.array(table, np.int32) for table in (stage_starts, terms, packer.bands))
        return cls._make([*tables, weights])


class _BandPacker:
    """Splits matrices into bands. Equal bands, as in the interior of a filter, share their weights."""

    def __init__(self) -> None:
        self.bands: list[tuple[int, int, int]] = []
        self.weight_offsets: dict[bytes, int] = {}
        self.weight_count = 0

    def add_matrix(self, matrix: Matrix, row_count: int, block_size: int) -> int:
        """Pad `matrix` with zeros to `row_count` rows, and return the index of its first band."""
        first_band, padded = len(self.bands), np.zeros((row_count, matrix.shape[1]), np.float32)
        padded[: len(matrix)] = matrix
        blocks = padded.reshape(-1, block_size, matrix.shape[1])
        for block, is_used in zip(blocks, blocks.any(axis=1), strict=True):
            (inputs,) = is_used.nonzero()
            first, end = (inputs[0], inputs[-1] + 1) if len(inputs) else (0, 0)
            byte_count = 4 * round_up((end - first) * block_size, LANES)
            weights = block[:, first:end].T.tobytes().ljust(byte_count, b"\0")
            if weights not in self.weight_offsets:
                self.weight_offsets[weights] = self.weight_count
                self.weight_count += len(weights) // 4
            self.bands.append((first, end - first, self.weight_offsets[weights]))
        return first_band


def allocate_planes(plane_count: int, shape: Shape) -> FloatArray:
    """Return zeroed [plane, y, x] for images of up to `shape`, which start at the top left corner."""
    # The additional row maps the same pixel of consecutive planes to different cache sets.
    height, width = round_up(shape[0], _HORIZONTAL_BLOCK_ROWS) + 1, max(round_up(shape[1], LANES), 2 * LANES)
    return allocate_aligned((plane_count, height, width))


@kernel
def apply_stage(planes: FloatArray, bank: SeparableBank, stage: int, source: int, output: int) -> None:
    """Compute one stage's terms. The last of `planes` is overwritten with intermediate results.

    An output's last vector in each row is padded with zeros. A stage's first term may filter in place.
    """
    stage_starts, terms, bands, weights = bank
    sums, scratch = allocate_registers(), len(planes) - 1
    for term in range(load_scalar(stage_starts, (stage,)), load_scalar(stage_starts, (stage + 1,))):
        plane, band = source + load_scalar(terms, (term, _SOURCE)), load_scalar(terms, (term, _VERTICAL_BAND))
        height = load_scalar(terms, (term, _HEIGHT))
        for y in range(0, height if band >= 0 else 0, _VERTICAL_BLOCK_ROWS):
            first, offset = (
                load_scalar(bands, (band, _FIRST_INPUT)),
                load_scalar(bands, (band, _WEIGHT_OFFSET)),
            )
            for start in range(0, load_scalar(terms, (term, _INPUT_WIDTH)), 2 * LANES):
                x = min(start, planes.shape[2] - 2 * LANES)
                for index in range(2 * _VERTICAL_BLOCK_ROWS):
                    store(sums, (index, 0), splat(0))
                for tap in range(load_scalar(bands, (band, _TAP_COUNT))):
                    for index in range(2 * _VERTICAL_BLOCK_ROWS):
                        weight = load_broadcast(weights, (offset + tap * _VERTICAL_BLOCK_ROWS + index // 2,))
                        values = load(planes, (plane, first + tap, x + index % 2 * LANES))
                        store(sums, (index, 0), load(sums, (index, 0)) + weight * values)
                for index in range(2 * _VERTICAL_BLOCK_ROWS):
                    store(planes, (scratch, y + index // 2, x + index % 2 * LANES), load(sums, (index, 0)))
            band += 1
        plane, band = (
            output + load_scalar(terms, (term, _OUTPUT)),
            load_scalar(terms, (term, _HORIZONTAL_BAND)),
        )
        is_added = load_scalar(terms, (term, _IS_ADDED))
        for x in range(0, load_scalar(terms, (term, _WIDTH)), LANES):
            first, offset = (
                load_scalar(bands, (band, _FIRST_INPUT)),
                load_scalar(bands, (band, _WEIGHT_OFFSET)),
            )
            for y in range(0, height, _HORIZONTAL_BLOCK_ROWS):
                for row in range(_HORIZONTAL_BLOCK_ROWS):
                    store(sums, (row, 0), load(planes, (plane, y + row, x)) if is_added else splat(0))
                for tap in range(load_scalar(bands, (band, _TAP_COUNT))):
                    weight = load(weights, (offset + tap * LANES,))
                    for row in range(_HORIZONTAL_BLOCK_ROWS):
                        values = load_broadcast(planes, (scratch, y + row, first + tap))
                        store(sums, (row, 0), load(sums, (row, 0)) + weight * values)
                for row in range(_HORIZONTAL_BLOCK_ROWS):
                    store(planes, (plane, y + row, x), load(sums, (row, 0)))
            band += 1

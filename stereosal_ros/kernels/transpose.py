"""Transposition of uint8 tiles in SIMD registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stereosal_ros.kernels.vector_types import (
    BYTE_LANES,
    emit_element_pointer,
    emit_load,
    emit_shuffle,
    emit_store,
)

#: The bytes of a 128-bit register, within which AVX2 and NEON interleave in one instruction.
_HALF = BYTE_LANES // 2


def _get_interleave_order(start: int) -> list[int]:
    return [
        operand + half + start + lane
        for half in (0, _HALF)
        for lane in range(_HALF // 2)
        for operand in (0, BYTE_LANES)
    ]


def _emit_transposed_columns(builder: Any, rows: list[Any], first_column: int) -> list[Any]:
    """Return `_HALF` columns of the tile whose row pointers are `rows`."""
    half_type = ir.VectorType(ir.IntType(8), _HALF)
    halves = [emit_load(builder, builder.gep(row, [cgutils.intp_t(first_column)]), half_type) for row in rows]
    vectors = [
        emit_shuffle(builder, halves[row], halves[row + _HALF], list(range(BYTE_LANES)))
        for row in range(_HALF)
    ]
    # Four perfect shuffles transpose the 16×16 bytes in each half of the vectors.
    for _ in range(4):
        vectors = [
            emit_shuffle(builder, vectors[row], vectors[row + _HALF // 2], _get_interleave_order(start))
            for row in range(_HALF // 2)
            for start in (0, _HALF // 2)
        ]
    return vectors


@intrinsic
def transpose_tile(_: Any, array: Any, index: Any) -> Any:
    """Transpose in place the `BYTE_LANES` × `BYTE_LANES` bytes of a 2D array that start at `index`."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        first = emit_element_pointer(context, builder, array, values[0], index, values[1])
        stride = builder.extract_value(context.make_array(array)(context, builder, values[0]).strides, 0)
        rows = [builder.gep(first, [builder.mul(stride, cgutils.intp_t(row))]) for row in range(BYTE_LANES)]
        columns = _emit_transposed_columns(builder, rows, 0) + _emit_transposed_columns(builder, rows, _HALF)
        for row, column in zip(rows, columns, strict=True):
            emit_store(builder, row, column)

    return types.none(array, index), generate_code

"""Cache hints, for access patterns that the hardware handles badly."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stereosal_ros.kernels.vector_types import INT32, emit_call, lower_intrinsic


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading an element into the cache. `index` may be out of bounds."""

    def emit_code(builder: Any, pointer: Any) -> None:
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        emit_call(builder, "llvm.prefetch", ir.VoidType(), address, INT32(0), INT32(2), INT32(1))

    return lower_intrinsic(types.none, (array, index), emit_code)


@intrinsic
def store_streaming(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store float32 lanes past the cache, at an address that is a multiple of the vector's size."""

    def emit_code(builder: Any, pointer: Any, lanes: Any) -> None:
        address = builder.bitcast(pointer, lanes.type.as_pointer())
        instruction = builder.store(lanes, address, align=4 * lanes.type.count)
        instruction.set_metadata("nontemporal", builder.module.add_metadata([INT32(1)]))

    return lower_intrinsic(types.none, (array, index, vector), emit_code)


@intrinsic
def flush_streaming_stores(_: Any) -> Any:
    """Make earlier streaming stores visible to other threads."""

    def emit_code(builder: Any) -> None:
        builder.fence("seq_cst")

    return lower_intrinsic(types.none, (), emit_code)

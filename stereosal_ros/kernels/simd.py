"""SIMD vectors of float32 and of uint8 for kernels, in portable LLVM IR.

Numba's auto-vectorizer spends most of a short row in alias checks and scalar remainders, and rows here are
short. Indices are tuples, without bounds checks or wraparound. Lanes run along an array's last axis. A scalar
operand is converted to the other operand's type. On uint8, + and − wrap around.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stereosal_ros.kernels.vector_types import BYTE_LANES as BYTE_LANES
from stereosal_ros.kernels.vector_types import (
    BYTES,
    FLOATS,
    INT32,
    define_operator,
    emit_call,
    emit_element_pointer,
    emit_load,
    emit_shuffle,
    emit_splat,
    emit_store,
    find_vector_type,
    get_llvm_type,
    lower_intrinsic,
)
from stereosal_ros.kernels.vector_types import LANES as LANES

_FLOAT, _FLOATS, _INTS = ir.FloatType(), FLOATS.llvm_type, ir.VectorType(INT32, LANES)
_REGISTER_COUNT = 16


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Load consecutive elements of a float32, uint8 or uint16 array as float32 lanes."""

    def emit_code(builder: Any, pointer: Any) -> Any:
        lanes = emit_load(builder, pointer, ir.VectorType(get_llvm_type(array.dtype), LANES))
        return lanes if lanes.type == _FLOATS else builder.uitofp(lanes, _FLOATS)

    return lower_intrinsic(FLOATS, (array, index), emit_code)


@intrinsic
def load_bytes(_: Any, array: Any, index: Any) -> Any:
    """Load consecutive elements of a uint8 array as uint8 lanes."""
    return lower_intrinsic(
        BYTES, (array, index), lambda builder, pointer: emit_load(builder, pointer, BYTES.llvm_type)
    )


@intrinsic
def load_interleaved(_: Any, array: Any, index: Any) -> Any:
    """Load consecutive triples of a float32, uint8 or uint16 array as three float32 vectors."""

    def emit_code(builder: Any, pointer: Any) -> Any:
        values = emit_load(builder, pointer, ir.VectorType(get_llvm_type(array.dtype), 3 * LANES))
        vectors = [
            emit_shuffle(builder, values, values, list(range(start, 3 * LANES, 3))) for start in range(3)
        ]
        floats = [each if each.type == _FLOATS else builder.uitofp(each, _FLOATS) for each in vectors]
        return cgutils.pack_array(builder, floats)

    return lower_intrinsic(types.UniTuple(FLOATS, 3), (array, index), emit_code)


@intrinsic
def load_broadcast(_: Any, array: Any, index: Any) -> Any:
    """Load one element of a float32 array into every lane."""
    return lower_intrinsic(
        FLOATS, (array, index), lambda builder, pointer: emit_splat(builder, builder.load(pointer), LANES)
    )


@intrinsic
def load_scalar(_: Any, array: Any, index: Any) -> Any:
    """Return `array[index]`, without the cost of Numba's test for negative indices."""
    return lower_intrinsic(array.dtype, (array, index), lambda builder, pointer: builder.load(pointer))


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store consecutive elements. Floats stored in an integer array are truncated, and must be in range."""

    def emit_code(builder: Any, pointer: Any, lanes: Any) -> None:
        if lanes.type == _FLOATS and array.dtype != types.float32:
            lanes = builder.trunc(
                builder.fptosi(lanes, _INTS), ir.VectorType(get_llvm_type(array.dtype), LANES)
            )
        emit_store(builder, pointer, lanes)

    return lower_intrinsic(types.none, (array, index, vector), emit_code)


@intrinsic
def store_scalar(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Set `array[index]`, without the cost of Numba's test for negative indices."""

    def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        pointer = emit_element_pointer(context, builder, array, values[0], index, values[1])
        builder.store(context.cast(builder, values[2], value, array.dtype), pointer)

    return types.none(array, index, value), generate_code


@intrinsic
def allocate_registers(_: Any) -> Any:
    """Allocate 16 vectors on the stack. With constant indices only, they are promoted to registers."""
    array_type = types.Array(types.float32, 2, "C")

    def generate_code(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        array, size = context.make_array(array_type)(context, builder), cgutils.intp_t
        memory = cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, _REGISTER_COUNT))
        data = builder.bitcast(memory, array.data.type)
        shape, strides = [size(_REGISTER_COUNT), size(LANES)], [size(4 * LANES), size(4)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size(4), meminfo=None)
        return array._getvalue()

    return array_type(), generate_code


@intrinsic
def splat(_: Any, number: Any) -> Any:
    return lower_intrinsic(FLOATS, (number,), lambda _, vector: vector)


@intrinsic
def splat_bytes(_: Any, number: Any) -> Any:
    return lower_intrinsic(BYTES, (number,), lambda _, vector: vector, BYTES)


@intrinsic
def iota(_: Any) -> Any:
    """Return the vector 0, 1, 2, …"""
    return lower_intrinsic(FLOATS, (), lambda _: ir.Constant(_FLOATS, list(map(float, range(LANES)))))


@intrinsic
def extract_lane(_: Any, vector: Any, position: Any) -> Any:
    return types.float32(vector, position), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def permute(_: Any, vector: Any, order: Any) -> Any:
    """Return the vector whose lane i is `vector[order[i]]`."""

    def emit_code(builder: Any, source: Any, indices: Any) -> Any:
        positions = builder.fptosi(indices, _INTS)
        result = ir.Constant(_FLOATS, None)
        for target in map(INT32, range(LANES)):
            element = builder.extract_element(source, builder.extract_element(positions, target))
            result = builder.insert_element(result, element, target)
        return result

    return lower_intrinsic(FLOATS, (vector, order), emit_code)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    result_type = find_vector_type(a, b)
    return lower_intrinsic(
        result_type, (mask, a, b), lambda builder, *operands: builder.select(*operands), result_type
    )


@intrinsic
def to_bitmask(_: Any, mask: Any) -> Any:
    """Return `mask` as an integer, with lane 0 in bit 0."""

    def emit_code(builder: Any, lanes: Any) -> Any:
        return builder.zext(builder.bitcast(lanes, ir.IntType(mask.lane_count)), ir.IntType(64))

    return lower_intrinsic(types.int64, (mask,), emit_code)


def _define_binary_function(emit_code: Callable[..., Any]) -> Any:
    return intrinsic(
        lambda _, a, b: lower_intrinsic(find_vector_type(a, b), (a, b), emit_code, find_vector_type(a, b))
    )


def _define_unary_function(name: str, result_type: Any, llvm_type: Any, *prefix: Any, **flags: Any) -> Any:
    def emit_code(builder: Any, operand: Any) -> Any:
        return emit_call(builder, f"llvm.{name}", llvm_type, *prefix, operand, **flags)

    return intrinsic(lambda _, operand: lower_intrinsic(result_type, (operand,), emit_code))


def _define_deinterleave(parity: int) -> Any:
    return _define_binary_function(
        lambda builder, a, b: emit_shuffle(builder, a, b, list(range(parity, 2 * a.type.count, 2)))
    )


def _create_comparison_emitter(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: (builder.fcmp_ordered if a.type == _FLOATS else builder.icmp_unsigned)(
        symbol, a, b
    )


def _create_selection_emitter(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(_create_comparison_emitter(symbol)(builder, a, b), a, b)


def _create_arithmetic_emitter(name: str) -> Callable[..., Any]:
    def emit_code(builder: Any, a: Any, b: Any) -> Any:
        if a.type == _FLOATS:
            return getattr(builder, f"f{name}")(a, b, flags=("contract",))
        return getattr(builder, name)(a, b)

    return emit_code


def _emit_average(builder: Any, a: Any, b: Any) -> Any:
    wide_type = ir.VectorType(ir.IntType(16), BYTE_LANES)
    one = ir.Constant(wide_type, [1] * BYTE_LANES)
    total = builder.add(builder.add(builder.zext(a, wide_type), builder.zext(b, wide_type)), one)
    return builder.trunc(builder.lshr(total, one), a.type)


#: Both return the second operand where either is NaN.
minimum = _define_binary_function(_create_selection_emitter("<"))
maximum = _define_binary_function(_create_selection_emitter(">"))
#: The even and the odd lanes of two consecutive vectors.
select_even_lanes, select_odd_lanes = _define_deinterleave(0), _define_deinterleave(1)
#: For uint8: (a + b + 1) // 2, and min(a + b, 255).
average = _define_binary_function(_emit_average)
add_saturated = _define_binary_function(
    lambda builder, a, b: emit_call(builder, f"llvm.uadd.sat.v{BYTE_LANES}i8", a.type, a, b)
)

absolute = _define_unary_function(f"fabs.v{LANES}f32", FLOATS, _FLOATS)
sqrt = _define_unary_function(f"sqrt.v{LANES}f32", FLOATS, _FLOATS)
reduce_min, reduce_max = (
    _define_unary_function(
        f"vector.reduce.{name}.v{LANES}f32", types.float32, _FLOAT, fastmath=("nnan", "nsz")
    )
    for name in ("fmin", "fmax")
)
reduce_sum = _define_unary_function(
    f"vector.reduce.fadd.v{LANES}f32", types.float32, _FLOAT, _FLOAT(0), fastmath=("reassoc",)
)
reduce_any = _define_unary_function(f"vector.reduce.or.v{LANES}i1", types.boolean, ir.IntType(1))

for _name in "add", "sub", "mul":
    define_operator(getattr(operator, _name), _create_arithmetic_emitter(_name))
    define_operator(getattr(operator, f"i{_name}"), _create_arithmetic_emitter(_name))
define_operator(operator.truediv, _create_arithmetic_emitter("div"))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    define_operator(getattr(operator, _name), _create_comparison_emitter(_symbol), returns_mask=True)
define_operator(operator.and_, lambda builder, a, b: builder.and_(a, b))
define_operator(operator.or_, lambda builder, a, b: builder.or_(a, b))

"""The Numba types of SIMD vectors, and the lowering that their intrinsics share."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: The float32 lane count. It affects results only through rounding.
LANES = 16 if "+avx512f" in _FEATURES else 8
#: The uint8 lane count: one AVX2 register or two NEON registers.
BYTE_LANES = 32

INT32 = ir.IntType(32)


class VectorType(types.Type):
    """A vector of float32, uint8 or boolean lanes."""

    def __init__(self, element_type: Any, lane_count: int) -> None:
        self.element_type, self.lane_count = element_type, lane_count
        super().__init__(f"Vector({element_type}x{lane_count})")

    @property
    def llvm_type(self) -> Any:
        is_mask = self.element_type == types.boolean
        return ir.VectorType(ir.IntType(1) if is_mask else get_llvm_type(self.element_type), self.lane_count)

    @property
    def mask_type(self) -> "VectorType":
        return VectorType(types.boolean, self.lane_count)


FLOATS, BYTES = VectorType(types.float32, LANES), VectorType(types.uint8, BYTE_LANES)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


def get_llvm_type(scalar_type: Any) -> Any:
    """Return the LLVM type of float32 or of a Numba integer type."""
    return ir.FloatType() if scalar_type == types.float32 else ir.IntType(scalar_type.bitwidth)


def find_vector_type(*operand_types: Any) -> VectorType:
    """Return the first vector type among the operands; `FLOATS` if all are scalars."""
    return next((each for each in operand_types if isinstance(each, VectorType)), FLOATS)


def emit_shuffle(builder: Any, a: Any, b: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(INT32, len(indices)), indices))


def emit_splat(builder: Any, scalar: Any, lane_count: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lane_count), None)
    return emit_shuffle(builder, builder.insert_element(empty, scalar, INT32(0)), empty, [0] * lane_count)


def emit_call(builder: Any, name: str, result_type: Any, *arguments: Any, **flags: Any) -> Any:
    signature = ir.FunctionType(result_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **flags)


def emit_load(builder: Any, pointer: Any, llvm_type: Any) -> Any:
    return builder.load(builder.bitcast(pointer, llvm_type.as_pointer()), align=1)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def emit_element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index_type: Any, index: Any
) -> Any:
    """Return the address of `array[index]`, without bounds checks or wraparound."""
    parts = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    indices = [context.cast(builder, part, part_type, types.intp) for part, part_type in parts]
    fields = context.make_array(array_type)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, array_type, fields, indices)


def lower_intrinsic(
    result_type: Any,
    argument_types: tuple[Any, ...],
    emit_code: Callable[..., Any],
    splat_type: VectorType = FLOATS,
) -> Any:
    """Return an intrinsic's signature and code generator.

    `emit_code` receives scalars as vectors of `splat_type`, and each (array, index) pair as a pointer.
    """

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands: list[Any] = []
        for position, (numba_type, value) in enumerate(zip(signature.args, values, strict=True)):
            if isinstance(numba_type, types.BaseTuple):
                array_type = signature.args[position - 1]
                value = emit_element_pointer(context, builder, array_type, operands.pop(), numba_type, value)
            elif isinstance(numba_type, types.Number):
                scalar = context.cast(builder, value, numba_type, splat_type.element_type)
                value = emit_splat(builder, scalar, splat_type.lane_count)
            operands.append(value)
        return emit_code(builder, *operands)

    return result_type(*argument_types), generate_code


def define_operator(symbol: Any, emit_code: Callable[..., Any], returns_mask: bool = False) -> None:
    """Define a binary operator on two vectors, or on a vector and a scalar.

    It is lowered in place. An `overload` would compile and link a function for each pair of operand types.
    """

    def infer_type(a: Any, b: Any) -> Any:
        if not isinstance(a, VectorType) and not isinstance(b, VectorType):
            return None
        return find_vector_type(a, b).mask_type if returns_mask else find_vector_type(a, b)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        splat_type = find_vector_type(*signature.args)
        _, generate = lower_intrinsic(signature.return_type, signature.args, emit_code, splat_type)
        return generate(context, builder, signature, values)

    type_callable(symbol)(lambda _: infer_type)
    for operand_types in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(symbol, *operand_types)(generate_code)

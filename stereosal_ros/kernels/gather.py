"""Samples a C-contiguous 2D float32 image at a vector of positions, without bounds checks."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stereosal_ros.kernels.vector_types import FLOATS, INT32, LANES, emit_load, emit_shuffle, emit_splat

_INTS = ir.VectorType(INT32, LANES)


def _emit_gather(builder: Any, data: Any, indices: Any, element_type: Any) -> Any:
    """Scalar loads are as fast as x86's gather instruction, and Arm has none."""
    result = ir.Constant(ir.VectorType(element_type, LANES), None)
    for lane in map(INT32, range(LANES)):
        pointer = builder.gep(data, [builder.zext(builder.extract_element(indices, lane), cgutils.intp_t)])
        result = builder.insert_element(result, emit_load(builder, pointer, element_type), lane)
    return result


def _emit_interpolation(builder: Any, start: Any, end: Any, fraction: Any) -> Any:
    step = builder.fmul(builder.fsub(end, start), fraction, flags=("contract",))
    return builder.fadd(start, step, flags=("contract",))


def _emit_bilinear(builder: Any, data: Any, stride: Any, indices: Any, fractions: list[Any]) -> Any:
    rows = []
    for row_data in data, builder.gep(data, [stride]):
        # One 64-bit load reads two adjacent pixels.
        pairs = _emit_gather(builder, row_data, indices, ir.DoubleType())
        pairs = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        left, right = (emit_shuffle(builder, pairs, pairs, [*range(start, 2 * LANES, 2)]) for start in (0, 1))
        rows.append(_emit_interpolation(builder, left, right, fractions[0]))
    return _emit_interpolation(builder, rows[0], rows[1], fractions[1])


def _define_sampler(emit_code: Callable[..., Any]) -> Any:
    def lower_call(_: Any, image: Any, x: Any, y: Any) -> Any:
        def generate_code(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            array = context.make_array(image)(context, builder, values[0])
            stride = builder.extract_value(array.shape, 1)
            column, row = cell = [builder.fptosi(position, _INTS) for position in values[1:]]
            offsets = builder.mul(row, emit_splat(builder, builder.trunc(stride, INT32), LANES))
            fractions = [
                builder.fsub(position, builder.sitofp(index, FLOATS.llvm_type))
                for position, index in zip(values[1:], cell, strict=True)
            ]
            return emit_code(builder, array.data, stride, builder.add(offsets, column), fractions)

        is_supported = (image.dtype, image.ndim, image.layout) == (types.float32, 2, "C")
        return (FLOATS(image, x, y), generate_code) if is_supported else None

    return intrinsic(lower_call)


#: (image, x, y), where 0 ≤ x < width − 1 and 0 ≤ y < height − 1 in every lane.
sample_bilinear = _define_sampler(_emit_bilinear)
#: (image, x, y): `image[int(y), int(x)]`, where 0 ≤ x < width and 0 ≤ y < height in every lane.
sample_floor = _define_sampler(
    lambda builder, data, _stride, indices, _fractions: _emit_gather(builder, data, indices, ir.FloatType())
)

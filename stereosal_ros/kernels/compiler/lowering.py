"""Lowers the most frequent operations of kernels to short LLVM IR.

Numba copies each array and range to the stack to read its fields, which triples the IR that LLVM parses and
simplifies. Operations that are not handled here get Numba's lowering.
"""

import operator
from functools import partial
from typing import Any

from numba.core import cgutils, ir, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.lowering import Lower

from stereosal_ros.kernels.compiler.boxing import WrapperApi
from stereosal_ros.kernels.compiler.inline_functions import is_real, resolve_inline_call
from stereosal_ros.kernels.compiler.variables import find_owning_variables, find_register_variables

_NO_WRAP = ("nsw",)
_PAIR_FIELDS = {"pair_first": 0, "pair_second": 1}


class KernelLowering(Lower):
    def init(self) -> None:
        super().init()
        self._owning = find_owning_variables(self.func_ir, self.fndesc, self.context.data_model_manager)
        graph = compute_cfg_from_blocks(self.func_ir.blocks)
        self.context.pack_value = partial(_pack_value, self.context)
        self._loops = graph.loops()
        self._registers = dict.fromkeys(find_register_variables(self.func_ir.blocks, graph.dominators()))

    def create_cpython_wrapper(self, release_gil: bool = False) -> None:
        self.context.get_python_api = partial(WrapperApi, self.context)
        super().create_cpython_wrapper(release_gil)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Del) and statement.value not in self._owning:
            return
        is_borrowed = (
            isinstance(statement, ir.Assign)
            and statement.target.name not in self._owning
            and self._is_counted(self.typeof(statement.target.name))
        )
        self.context.enable_nrt = not is_borrowed
        super().lower_inst(statement)
        self.context.enable_nrt = True

    def post_block(self, block: Any) -> None:
        """Forbid unrolling by a run-time trip count. Rows are short, so it only multiplies the code."""
        super().post_block(block)
        for header in self._loops.keys() & block.terminator.get_targets():
            if any(self.blocks[label] is block for label in self._loops[header].body):
                hints = self.module.add_metadata([f"loop {header}"])
                # LLVM identifies a loop by a node that refers to itself.
                hints.operands = hints, self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
                self.builder.block.terminator.set_metadata("llvm.loop", hints)

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        # This comes first: it loads the slot's previous value in order to release it.
        if name in self._owning or name not in self._registers:
            super().storevar(value, name, argidx)
        if name in self._registers:
            self._registers[name] = value

    def loadvar(self, name: str) -> Any:
        value = self._registers.get(name)
        return super().loadvar(name) if value is None else value

    def incref(self, value_type: Any, value: Any) -> None:
        if self._is_counted(value_type):
            super().incref(value_type, value)

    def decref(self, value_type: Any, value: Any) -> None:
        if self._is_counted(value_type):
            super().decref(value_type, value)

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        if expression.op == "getiter" and self.typeof(expression.value.name) == types.range_state64_type:
            return self._emit_range_iterator(self.loadvar(expression.value.name))
        if expression.op == "iternext" and self.typeof(expression.value.name) == types.range_iter64_type:
            return self._emit_range_step(self.loadvar(expression.value.name), result_type)
        if expression.op in _PAIR_FIELDS and not self._is_counted(result_type):
            return self.builder.extract_value(
                self.loadvar(expression.value.name), _PAIR_FIELDS[expression.op]
            )
        return super().lower_expr(result_type, expression)

    def lower_binop(self, result_type: Any, expression: Any, operation: Any) -> Any:
        """Skip Numba's search for an implementation with a constant operand, which only a power has."""
        signature = self.fndesc.calltypes[expression]
        if operation in (operator.pow, operator.ipow) or not all(map(is_real, signature.args)):
            return super().lower_binop(result_type, expression, operation)
        operands = list(map(self._load_as, (expression.lhs, expression.rhs), signature.args))
        result = self.context.get_function(operation, signature)(self.builder, operands)
        return self.context.cast(self.builder, result, signature.return_type, result_type)

    def lower_call(self, result_type: Any, expression: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        function = self.typeof(expression.func.name)
        call = resolve_inline_call(self.context.typing_context, function, signature.args)
        # Only a signature from Numba's own typing names the parameters.
        if call is None or signature.pysig is not None:
            return super().lower_call(result_type, expression)
        values = self.fold_call_args(function, signature, expression.args, expression.vararg, ())
        result = call.generate_code(self.context, self.builder, signature, values)
        return self.context.cast(self.builder, result, signature.return_type, result_type)

    def lower_getitem(self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any) -> Any:
        if not self._is_element_access(array, index):
            return super().lower_getitem(result_type, expression, array, index, signature)
        element_type = self.typeof(array.name).dtype
        element = self.context.unpack_value(self.builder, element_type, self._emit_address(array, index))
        return self.context.cast(self.builder, element, element_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element_access(array, index):
            return super().lower_setitem(array, index, value, signature)
        element_type = self.typeof(array.name).dtype
        element = self._load_as(value, element_type)
        return self.context.pack_value(self.builder, element_type, element, self._emit_address(array, index))

    def _is_counted(self, value_type: Any) -> bool:
        return self.context.enable_nrt and self.context.data_model_manager[value_type].contains_nrt_meminfo()

    def _load_as(self, variable: Any, value_type: Any) -> Any:
        return self.context.cast(
            self.builder, self.loadvar(variable.name), self.typeof(variable.name), value_type
        )

    def _is_element_access(self, array: Any, index: Any) -> bool:
        """Return whether `index` selects one number of a C-contiguous array, without a bounds check."""
        array_type, index_types = self.typeof(array.name), _get_index_types(self.typeof(index.name))
        return (
            isinstance(array_type, types.Array)
            and array_type.layout == "C"
            and array_type.aligned
            and isinstance(array_type.dtype, (types.Number, types.Boolean))
            and len(index_types) == array_type.ndim > 0
            and all(isinstance(each, types.Integer) for each in index_types)
            and not self.context.enable_boundscheck
        )

    def _emit_address(self, array: Any, index: Any) -> Any:
        builder, index_type = self.builder, self.typeof(index.name)
        model = self.context.data_model_manager[self.typeof(array.name)]
        fields, indices = self.loadvar(array.name), self.loadvar(index.name)
        offset = None
        for axis, part_type in enumerate(_get_index_types(index_type)):
            part = (
                builder.extract_value(indices, axis) if isinstance(index_type, types.BaseTuple) else indices
            )
            part = self.context.cast(builder, part, part_type, types.intp)
            length = builder.extract_value(fields, [model.get_field_position("shape"), axis])
            if part_type.signed:
                is_negative = builder.icmp_signed("<", part, part.type(0))
                part = builder.select(is_negative, builder.add(part, length), part)
            offset = part if offset is None else builder.add(builder.mul(offset, length), part)
        return builder.gep(model.get(builder, fields, "data"), [offset], inbounds=True)

    def _emit_range_iterator(self, range_value: Any) -> Any:
        """Return Numba's iterator: the next value's address, stop, step and the remaining count's address."""
        builder = self.builder
        start, stop, step = cgutils.unpack_tuple(builder, range_value, 3)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, step)):
            self.return_exception(ValueError, ("range() arg 3 must not be zero",))
        sign = builder.select(builder.icmp_signed("<", step, step.type(0)), step.type(-1), step.type(1))
        count = builder.sdiv(builder.add(builder.sub(stop, start), builder.sub(step, sign)), step)
        value_address, count_address = (cgutils.alloca_once_value(builder, each) for each in (start, count))
        return cgutils.make_anonymous_struct(builder, [value_address, stop, step, count_address])

    def _emit_range_step(self, iterator: Any, pair_type: Any) -> Any:
        """Return the next value and its validity. Without overflow, LLVM can prove an index non-negative."""
        builder = self.builder
        value_address, _, step, count_address = cgutils.unpack_tuple(builder, iterator, 4)
        value, count = builder.load(value_address), builder.load(count_address)
        builder.store(builder.add(value, step, flags=_NO_WRAP), value_address)
        builder.store(builder.sub(count, count.type(1), flags=_NO_WRAP), count_address)
        is_valid = builder.icmp_signed(">", count, count.type(0))
        return cgutils.make_anonymous_struct(
            builder, [value, is_valid], self.context.get_value_type(pair_type)
        )


def _get_index_types(index_type: Any) -> tuple[Any, ...]:
    return tuple(index_type) if isinstance(index_type, types.BaseTuple) else (index_type,)


def _pack_value(
    context: Any, builder: Any, value_type: Any, value: Any, pointer: Any, align: Any = None
) -> None:
    """Store a value. Numba copies a record byte by byte, and LLVM's loop analysis is quadratic in stores."""
    if isinstance(value_type, types.Record):
        cgutils.raw_memmove(builder, pointer, value, cgutils.intp_t(value_type.size), 1)
    else:
        type(context).pack_value(context, builder, value_type, value, pointer, align)

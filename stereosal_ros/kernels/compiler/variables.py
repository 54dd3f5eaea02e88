"""Finds the variables of a kernel that need no reference counting, and those that need no stack slot."""

from collections import Counter
from typing import Any

from numba.core import ir, types

_INDEXING_OPS = ("getitem", "static_getitem")


def find_owning_variables(function_ir: Any, descriptor: Any, data_models: Any) -> set[str]:
    """Return the names of the variables that may hold the last reference to an allocation.

    The caller keeps a kernel's arguments alive, so they, their fields and their views are only borrowed.
    Reference counts are atomic, and LLVM neither hoists a load across one nor vectorizes a loop that has one.
    """
    counted = {name for name, each in descriptor.typemap.items() if data_models[each].contains_nrt_meminfo()}
    assignments = [
        statement
        for block in function_ir.blocks.values()
        for statement in block.find_insts(ir.Assign)
        if statement.target.name in counted
    ]
    owning = {each.target.name for each in assignments if not _is_alias(each.value, descriptor)}
    aliases = [(each.target.name, {operand.name for operand in each.list_vars()}) for each in assignments]
    while inherited := {name for name, operands in aliases if operands & owning} - owning:
        owning |= inherited
    return owning


def find_register_variables(blocks: dict[int, Any], dominators: dict[int, set[int]]) -> set[str]:
    """Return the names of the variables with one assignment, which runs and is lowered before each use.

    LLVM splits each load of a stack slot into its fields, and a tuple of arrays has about a hundred.
    """
    definitions = [
        (each.target.name, label) for label, block in blocks.items() for each in block.find_insts(ir.Assign)
    ]
    counts = Counter(name for name, _ in definitions)
    labels = {name: label for name, label in definitions if counts[name] == 1}
    assigned, rejected = set(), set()
    for label in sorted(blocks):
        for statement in blocks[label].body:
            if isinstance(statement, ir.Assign):
                assigned.add(statement.target.name)
            for name in (each.name for each in statement.list_vars()):
                if name not in assigned or labels.get(name) not in dominators.get(label, ()):
                    rejected.add(name)
    return set(labels) - rejected


def _is_alias(value: Any, descriptor: Any) -> bool:
    """Return whether `value` allocates nothing, and is valid for as long as its operands are."""
    if not isinstance(value, ir.Expr):
        return isinstance(value, (ir.Arg, ir.Var, ir.Global, ir.FreeVar))
    typemap = descriptor.typemap
    if value.op == "call":
        return isinstance(typemap[value.func.name], types.NamedTupleClass)
    if value.op in ("getattr", "exhaust_iter", *_INDEXING_OPS):
        container = typemap[value.value.name]
        if value.op in _INDEXING_OPS and isinstance(container, types.Array):
            signature = descriptor.calltypes.get(value)
            return signature is not None and _is_basic_index(signature.args[1])
        return isinstance(container, types.BaseTuple)
    return value.op in ("build_tuple", "null")


def _is_basic_index(index: Any) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else (index,)
    return all(isinstance(part, (types.Integer, types.SliceType)) for part in parts)

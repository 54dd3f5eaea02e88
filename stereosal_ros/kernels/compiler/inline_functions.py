"""The library functions that are lowered in place.

Numba compiles an implementation of each for every list of argument types.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types
from numba.core.typing.npydecl import parse_dtype, parse_shape
from numba.np.arrayobj import _empty_nd_impl, _parse_empty_args


class InlineCall(NamedTuple):
    signature: Any
    #: Takes the target context, the IR builder, the signature and the argument values.
    generate_code: Callable[..., Any]


def resolve_inline_call(context: Any, function: Any, arguments: Sequence[Any]) -> InlineCall | None:
    """Return the in-place form of a call with positional `arguments`, or None if Numba must compile it."""
    key = function.typing_key if isinstance(function, types.Function) else None
    if key in (min, max) and len(arguments) > 1 and all(map(is_real, arguments)):
        number_type = context.unify_types(*map(types.unliteral, arguments))
        comparison = operator.lt if key is min else operator.gt
        return InlineCall(number_type(*[number_type] * len(arguments)), partial(_emit_extremum, comparison))
    if key in (np.empty, np.zeros) and len(arguments) in (1, 2):
        ndim = parse_shape(arguments[0])
        dtype = parse_dtype(arguments[1]) if len(arguments) == 2 else types.float64
        if ndim and dtype:
            signature = types.Array(dtype, ndim, "C")(types.unliteral(arguments[0]), *arguments[1:])
            return InlineCall(signature, partial(_emit_allocation, key is np.zeros))
    return None


def is_real(value_type: Any) -> bool:
    return isinstance(value_type, (types.Integer, types.Float))


def _emit_extremum(comparison: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """As in Python, the result is NaN only if the first argument is."""
    compare = context.get_function(comparison, types.boolean(*signature.args[:2]))
    result, *others = values
    for other in others:
        result = builder.select(compare(builder, (other, result)), other, result)
    return result


def _emit_allocation(is_zeroed: bool, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = _empty_nd_impl(context, builder, *_parse_empty_args(context, builder, signature, values))
    if is_zeroed:
        cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
    return array._getvalue()

"""Speeds up type inference, which resolves every call again in each of its iterations."""

import copy
from functools import cache
from typing import Any

from numba.core import types

from stereosal_ros.kernels.compiler.inline_functions import resolve_inline_call


@cache
def create_typing_context(context: Any) -> Any:
    """Return a view of Numba's typing `context` that resolves each function and argument types once."""
    signatures: dict[object, Any] = {}

    def resolve_function_type(function: Any, arguments: Any, keywords: Any) -> Any:
        if not all(isinstance(each, types.Type) for each in arguments):  # A constant index, such as a slice.
            return context.resolve_function_type(function, arguments, keywords)
        key = function, tuple(arguments), tuple(dict(keywords).items())
        if signatures.get(key) is None:
            call = None if keywords else resolve_inline_call(context, function, arguments)
            signatures[key] = (
                call.signature if call else context.resolve_function_type(function, arguments, keywords)
            )
        return signatures[key]

    view = copy.copy(context)
    view.resolve_function_type = resolve_function_type
    return view

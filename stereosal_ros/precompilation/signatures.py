"""The recorded signatures of the kernels that the default preset calls.

A signature is otherwise known only once all earlier kernels have run, which makes compilation sequential.
`make reference` records them. They are only hints: a kernel without a valid entry compiles on its first call.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types

from stereosal_ros.kernels.jit import Kernel

SIGNATURE_FILE = Path(__file__).with_name("signatures.json")


class Entry(NamedTuple):
    #: "module:function".
    name: str
    #: The result of `encode_type` for each argument.
    arguments: list[Any]

    def resolve(self) -> tuple[Kernel, tuple[Any, ...]]:
        """Return the kernel and its Numba argument types."""
        return _import_name(self.name), tuple(map(decode_type, self.arguments))


def read_entries(is_stream: bool) -> list[Entry]:
    """Return those of a single pair, and of a stream if `is_stream`, in the order of their first calls."""
    sections = json.loads(SIGNATURE_FILE.read_bytes())
    return [Entry(*each) for each in sections["pair"] + (sections["stream"] if is_stream else [])]


def encode_type(value_type: Any) -> Any:
    """Return a JSON value for a Numba type. Unlike a pickle, it is valid in every Numba version."""
    if isinstance(value_type, types.Array):
        access = "" if value_type.mutable else " readonly"
        return f"{encode_type(value_type.dtype)} {value_type.ndim}d {value_type.layout}{access}"
    if isinstance(value_type, types.BaseNamedTuple):
        tuple_class = value_type.instance_class
        return {f"{tuple_class.__module__}:{tuple_class.__name__}": list(map(encode_type, value_type))}
    if isinstance(value_type, types.BaseTuple):
        return list(map(encode_type, value_type))
    if isinstance(value_type, types.Record):
        return _find_dtype_name(value_type)
    return str(value_type)


def decode_type(value: Any) -> Any:
    """Invert `encode_type`."""
    if isinstance(value, list):
        return types.BaseTuple.from_types(list(map(decode_type, value)))
    if isinstance(value, dict):
        ((name, fields),) = value.items()
        return types.BaseTuple.from_types(list(map(decode_type, fields)), _import_name(name))
    if " " in value:
        dtype, ndim, layout, *access = value.split()
        return types.Array(decode_type(dtype), int(ndim[:-1]), layout, readonly=bool(access))
    return (
        types.none
        if value == "none"
        else from_dtype(np.dtype(_import_name(value) if ":" in value else value))
    )


def _find_dtype_name(record_type: Any) -> str:
    """Return the name of a module's constant that is this structured dtype."""
    return min(
        f"{module_name}:{name}"
        for module_name, module in list(sys.modules.items())
        if module_name.startswith("stereosal_ros.")
        for name, value in vars(module).items()
        if isinstance(value, np.dtype) and value.names and from_dtype(value) == record_type
    )


def _import_name(qualified_name: str) -> Any:
    module_name, name = qualified_name.split(":")
    return getattr(import_module(module_name), name)

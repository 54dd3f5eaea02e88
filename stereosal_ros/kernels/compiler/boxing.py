"""Returns arrays and named tuples to Python without calling back into the interpreter."""

from typing import Any

from numba.core.pythonapi import PythonAPI


class WrapperApi(PythonAPI):
    """Reads a result's class from the kernel's environment. Numba unpickles it on each call, in Python."""

    def serialize_object(self, value: Any) -> Any:
        return value if isinstance(value, type) else super().serialize_object(value)

    def unserialize(self, serialized: Any) -> Any:
        if not isinstance(serialized, type):
            return super().unserialize(serialized)
        environment = self.context.get_env_manager(self.builder, return_pyobject=True)
        result_class = environment.read_const(environment.add_const(serialized))
        self.incref(result_class)
        return result_class

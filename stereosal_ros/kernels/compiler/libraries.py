"""Optimizes a kernel and all its callees as one LLVM module, once.

Numba optimizes each function three times and generates its machine code, and repeats this in each caller.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary

_WRAPPER_PREFIX, _ENVIRONMENT_PREFIX = "_ZN7cpython", "_ZN08NumbaEnv"


class EntryLibrary(JITCodeLibrary):
    """The code of a kernel that Python calls. It exports only its Python wrapper."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.enable_object_caching()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if not function.is_declaration and not function.name.startswith(_WRAPPER_PREFIX):
                function.linkage = "internal"
        for variable in module.global_variables:
            if variable.name.startswith(_ENVIRONMENT_PREFIX):
                variable.linkage = "linkonce_odr"  # Removed if unused.
        passes = self._codegen._module_pass_manager()
        # With LLVM's new pass manager, Numba returns it together with its builder.
        manager, *builder = passes if isinstance(passes, tuple) else (passes,)
        manager.run(module, *builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to this library. Numba caches this module, and reads the exported names from it."""
        names = [each.name for each in self.get_defined_functions() if each.name.startswith(_WRAPPER_PREFIX)]
        return binding.parse_assembly(f'define void @"{names[0]}"() {{ ret void }}')


class _CalleeLibrary(JITCodeLibrary):
    """The unoptimized IR of a function that only compiled code calls.

    A function with a Python wrapper is not such a function, and gets Numba's usual treatment.
    """

    _is_executable = False

    def add_ir_module(self, module: Any) -> None:
        self._is_executable |= module.name == "wrapper"
        if self._is_executable or module.name != "cfunc_wrapper":
            super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        if self._is_executable:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_executable:
            super()._finalize_final_module()
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self._codegen if self._is_executable else self

    def set_env(self, *_: object) -> None:
        """Replaces `codegen.set_env`: without machine code there is no variable to set."""


@contextmanager
def defer_code_generation(codegen: Any) -> Iterator[None]:
    """Leave the functions that compile in this block, Numba's own included, to the `EntryLibrary`."""
    library_class, codegen._library_class = codegen._library_class, _CalleeLibrary
    try:
        yield
    finally:
        codegen._library_class = library_class

"""Compiles kernels with Numba: without the GIL, and cached on disk."""

import gc
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

from numba.core import event, types
from numba.core.registry import CPUDispatcher

from stereosal_ros.kernels.cache import KernelCache
from stereosal_ros.kernels.compiler.pipeline import KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# NaN and infinity keep their meaning. Scalar code is neither reassociated nor contracted: a kernel is
# optimized together with each caller, so its rounding would depend on the caller.
_FASTMATH_FLAGS = ("nsz",)
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
#: Seconds to wait for another process that compiles the same kernel. It may have been suspended.
_LOCK_TIMEOUT = 30.0


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it: with no Python wrapper, and not specialized on constants."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Kernel(CPUDispatcher):
    """A kernel as Python calls it. Its cache entry contains the code of its callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        options = {**_OPTIONS, "fastmath": set(_FASTMATH_FLAGS)}
        super().__init__(function, targetoptions=options, pipeline_class=KernelCompiler)
        self._cache = KernelCache(function, (_FASTMATH_FLAGS, _OPTIONS))

    def compile(self, signature: Any) -> Any:
        with self._cache.lock_missing_entry(signature, _LOCK_TIMEOUT):
            return self._load_or_compile(signature)

    def fill_cache(self, signature: Any) -> None:
        """Compile for `signature`, unless it is cached, is being compiled elsewhere, or can't be stored."""
        with self._cache.lock_missing_entry(signature, timeout=0) as is_locked:
            if is_locked:
                self._load_or_compile(signature)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    @cached_property
    def _callee(self) -> _Callee:
        options = {**self.targetoptions, "no_cpython_wrapper": True}
        return _Callee(self.py_func, targetoptions=options, pipeline_class=KernelCompiler)

    def _load_or_compile(self, signature: Any) -> Any:
        # Compilation creates millions of objects, and each collection would traverse all of Numba.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_enabled:
                gc.enable()


def kernel(function: Function) -> Function:
    """Decorate a function so that its first call compiles it, or loads it from the cache."""
    return cast(Function, Kernel(function))


class CompileListener(event.Listener):
    """Calls `callback` before the first kernel that is missing from the cache compiles.

    As a context manager it listens for the duration of the block. An exception from `callback` aborts the
    compilation.
    """

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback: Callable[[], object] | None = callback

    def register(self) -> None:
        """Listen until the process exits."""
        event.register("numba:compile", self)

    def __enter__(self) -> None:
        self.register()

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compile", self)

    def on_start(self, _: object) -> None:
        if self._callback:
            self._callback()
            self._callback = None

    def on_end(self, _: object) -> None:
        pass

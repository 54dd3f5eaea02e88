"""Numba's nopython pipeline, with the typing, lowering and libraries of this package."""

import inspect
from typing import Any

from numba.core import types
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from stereosal_ros.kernels.compiler.inference import create_typing_context
from stereosal_ros.kernels.compiler.libraries import EntryLibrary, defer_code_generation
from stereosal_ros.kernels.compiler.lowering import KernelLowering


@register_pass(mutates_CFG=True, analysis_only=False)
class _KernelLoweringPass(NativeLowering):
    _name = "kernel_lowering"
    lowering_class = KernelLowering


@register_pass(mutates_CFG=True, analysis_only=False)
class _ClosureInliningPass(InlineClosureLikes):
    """Numba's pass repeats its liveness analysis even for a function without closures."""

    _name = "kernel_closure_inlining"

    def run_pass(self, state: Any) -> bool:
        has_closure = any(map(inspect.iscode, state.func_id.func.__code__.co_consts))
        return has_closure and super().run_pass(state)


@register_pass(mutates_CFG=True, analysis_only=False)
class _ArrayExpressionPass(NopythonRewrites):
    """Numba's pass repeats its liveness analysis even for a function without array expressions."""

    _name = "kernel_array_expressions"

    def run_pass(self, state: Any) -> bool:
        has_array_expression = any(
            getattr(expression, "op", None) in ("binop", "unary")
            and isinstance(signature.return_type, types.Array)
            for expression, signature in state.calltypes.items()
            if signature
        )
        return has_array_expression and super().run_pass(state)


_PASS_REPLACEMENTS = {
    InlineClosureLikes: _ClosureInliningPass,
    NopythonRewrites: _ArrayExpressionPass,
    NativeLowering: _KernelLoweringPass,
}


class KernelCompiler(Compiler):
    """Compiles a kernel: to machine code if Python calls it, and otherwise to IR for its callers."""

    def compile_extra(self, function: Any) -> Any:
        state, codegen = self.state, self.state.targetctx.codegen()
        state.typingctx = create_typing_context(state.typingctx)
        if not state.flags.no_cpython_wrapper:
            state.library = EntryLibrary(codegen, function.__qualname__)
        with defer_code_generation(codegen):
            result = super().compile_extra(function)
        if not state.flags.no_cpython_wrapper:
            # A callee that creates Python objects, as `print` does, needs its environment.
            for environment in result._find_referenced_environments():
                codegen.set_env(environment.env_name, environment)
        return result

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (_PASS_REPLACEMENTS.get(each, each), description) for each, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]

"""Numba's compiler, without the work that this project's plain loops never need.

That work is about a fifth of a first fit, and a third of the first fit in a later process.
"""

from contextlib import suppress
from typing import Any

from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys

_NEEDLESS = {
    *("with_lifting", "inline_closure_likes", "make_function_op_code_to_jit_function"),
    *("rewrite_semantic_constants", "dead_branch_prune", "inline_inlinables", "inline_overloads"),
    *("find_literally", "literal_unroll", "LiteralPropagation", "nopython_rewrites"),
}


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module repeat those over each function."""
        module.data_layout = self.codegen._data_layout


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]


class Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loading needs Numba's runtime, but not all that it could compile, which takes 0.2 s."""
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

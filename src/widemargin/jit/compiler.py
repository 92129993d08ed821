"""Numba's compiler, without the work that this project's plain loops never need.

That work is about a quarter of a first fit, and a third of the first fit in a later process.
"""

import pickle
import zlib
from contextlib import suppress
from typing import Any, ClassVar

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


class _Typing:
    """Remembers the types of arithmetic and indexing, for which Numba tries dozens of templates."""

    known: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        origin = getattr(getattr(function, "typing_key", function), "__module__", None)
        if keywords or origin not in ("_operator", "builtins"):
            return self._context.resolve_function_type(function, arguments, keywords)
        if (key := (function, *arguments)) not in self.known:
            self.known[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self.known[key]


class Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.typingctx = _Typing(state.typingctx)
        state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _NEEDLESS]
        pipeline.finalize()
        return [pipeline]


class _CheckedFiles(caching.IndexDataCacheFile):
    """Damaged machine code would crash the process, so an entry has a checksum.

    It also names what it was compiled for: after a failed write, or a race between processes, the
    index can lead to the code of another signature.
    """

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((self._version, self._source_stamp, key, data))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            checksum, content = super().load(key)
            if zlib.crc32(content) == checksum:
                *origin, data = pickle.loads(content)
                return data if origin == [self._version, self._source_stamp, key] else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


class Cache(caching.FunctionCache):
    """Only ever a saving: an entry that cannot be read or written costs a compile."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            self._save_overload(signature, result)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Loading needs Numba's runtime, but not all that it could compile, which takes 0.2 s."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

"""Compile on first use, keep the result on disk, and tell a waiting user why.

Python calls a `compiled` function. Compiled code calls a `subroutine`, which is compiled when it
is first reached, or an `inlined` function, which becomes part of its caller.
"""

import gc
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import event

from widemargin.jit.compiler import Cache, Compiler
from widemargin.jit.linking import CHECKED, Subroutine

# Compiled code allocates nothing and never sees a NaN that matters, so it needs no reference
# counts and its maxima can vectorise. Sums keep their order: "reassoc" is not among the flags.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "boundscheck": CHECKED,
    "pipeline_class": Compiler,
}
_FAST = {"contract", "nnan", "nsz"}


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


def _cached(function: Any, suffix: str, **options: Any) -> Any:
    # Numba's cache notices a change only in the function's own file, so the checksums of the
    # folders that it may call into go into the name of the cache entry.
    package, own = Path(__file__).parents[1], Path(function.__code__.co_filename).parent
    folders = {package / "jit", package / "matrix", own}
    folders |= {folder for folder in own.parents if folder.is_relative_to(package)}
    renamed = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    renamed.__module__ = function.__module__
    renamed.__qualname__ += f"_{sum(map(_checksum, folders)):x}{suffix}" + "_checked" * CHECKED
    dispatcher = numba.njit(**options, **_OPTIONS)(renamed)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = Cache(renamed)
    return dispatcher


def compiled[F: Callable](function: F, fastmath: set[str] = _FAST) -> F:
    """Compile a function that Python calls. It runs without the GIL."""
    return cast(F, _cached(function, "", fastmath=fastmath))


def compiled_sums[F: Callable](function: F) -> F:
    """Compile a function whose sums may be reordered, and which may meet NaN and infinity."""
    return compiled(function, {"contract", "reassoc", "nsz"})


def subroutine[F: Callable](function: F, fastmath: set[str] = _FAST) -> F:
    """Compile a function that compiled code calls. It must annotate what it returns."""

    def build(signature: Any) -> Any:
        suffix = f"_{zlib.crc32(str(signature).encode()):x}"
        return _cached(function, suffix, fastmath=fastmath, no_cpython_wrapper=True)

    return cast(F, Subroutine(function, build))


def subroutine_of_sums[F: Callable](function: F) -> F:
    """Compile a subroutine of finite numbers whose sums may be reordered."""
    return subroutine(function, _FAST | {"reassoc"})


def inlined[F: Callable](function: F, forceinline: bool = False) -> F:
    """Compile a small function into each of its callers."""
    options = {"fastmath": _FAST, "no_cpython_wrapper": True, "forceinline": forceinline}
    return cast(F, numba.njit(**options, **_OPTIONS)(function))


def always_inlined[F: Callable](function: F) -> F:
    """Do so with a function that LLVM would think too large."""
    return inlined(function, forceinline=True)


class _CompileNotice(event.Listener):
    """Numba calls this under its lock. Pausing the garbage collector saves a tenth of the time."""

    said = False
    paused_for: object = None

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("widemargin."):
            return
        if gc.isenabled():
            self.paused_for = started.data
            gc.disable()
        if not self.said and sys.stderr is not None and sys.stderr.isatty():
            self.said = True
            print("widemargin is compiling for this machine. This happens once.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        if ended.data is self.paused_for:
            self.paused_for = None
            gc.enable()


_notice = _CompileNotice()
event.register("numba:compile", _notice)

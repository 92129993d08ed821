"""Compile on first use, keep the result on disk, and tell a waiting user why."""

import gc
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiled code allocates nothing and never sees a NaN that matters, so it needs no reference
# counts and its maxima can vectorise. Sums keep their order: "reassoc" is not among the flags.
OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
_FAST = {"contract", "nnan", "nsz"}


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


def compiled(function: Function, fastmath: set[str] = _FAST) -> Function:
    """Compile a function that Python calls. It runs without the GIL."""
    # Numba's cache notices a change only in the function's own file, so the checksums of the
    # folders that it may call into go into the name of the cache entry.
    package = Path(__file__).parents[1]
    folders = {Path(function.__code__.co_filename).parent, package / "runtime", package / "matrix"}
    function.__qualname__ += f"_{sum(map(_checksum, folders)):x}"
    dispatcher = numba.njit(fastmath=fastmath, **OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def compiled_sums(function: Function) -> Function:
    """Compile a function whose sums may be reordered, and which may meet NaN and infinity."""
    return compiled(function, {"contract", "reassoc", "nsz"})


def compiled_reductions(function: Function) -> Function:
    """Compile a function of finite numbers whose sums may be reordered."""
    return compiled(function, _FAST | {"reassoc"})


def subroutine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    decorate = numba.njit(fastmath=_FAST, no_cpython_wrapper=True, **OPTIONS)
    return cast(Function, decorate(function))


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

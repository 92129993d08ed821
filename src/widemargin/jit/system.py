"""What compiled code needs from the machine: atomic counters, a pause and a clock."""

import platform
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from widemargin.jit.linking import WORD, Typed
from widemargin.jit.simd import element


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return element(context, builder, signature.args[0], *arguments[:2])


def _call(builder: Any, name: str, *arguments: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def read(_: Any, counters: Any, which: Any) -> Typed:
    """Read a counter, and see all that its writers did before."""
    return types.int64(counters, types.int64), lambda *call: call[1].load_atomic(
        _counter(*call), "acquire", 8
    )


@intrinsic
def publish(_: Any, counters: Any, which: Any, value: Any) -> Typed:
    """Set a counter, after all that this thread did before."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        builder.store_atomic(arguments[2], counter, "release", 8)
        return context.get_dummy_value()

    return types.none(counters, types.int64, types.int64), emit


@intrinsic
def increase(_: Any, counters: Any, which: Any, amount: Any) -> Typed:
    """Add to a counter, after all that this thread did before."""
    return types.int64(counters, types.int64, types.int64), lambda *call: call[1].atomic_rmw(
        "add", _counter(*call), call[3][2], "release"
    )


@intrinsic
def exchange(_: Any, counters: Any, which: Any, old: Any, new: Any) -> Typed:
    """Change a counter if it still has its `old` value, and tell whether it had."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = _counter(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(counter, *arguments[2:], "monotonic"), 1)

    return types.boolean(counters, types.int64, types.int64, types.int64), emit


@intrinsic
def relax(_: Any) -> Typed:
    """Say that this thread is only waiting, so that another on its core can run at full speed."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        if platform.machine().lower() in ("x86_64", "amd64"):
            _call(builder, "llvm.x86.sse2.pause")
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def clock(_: Any) -> Typed:
    """Give what `time.time` would."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        moment = cgutils.alloca_once(builder, ir.LiteralStructType([WORD, WORD]), zfill=True)
        name = "_timespec64_get" if sys.platform == "win32" else "timespec_get"
        _call(builder, name, moment, ir.IntType(32)(1))
        double = ir.DoubleType()
        seconds, nanoseconds = (
            builder.sitofp(builder.extract_value(builder.load(moment), k), double) for k in (0, 1)
        )
        return builder.fadd(seconds, builder.fmul(nanoseconds, double(1e-9)))

    return types.float64(), emit

"""Atomic counters with which threads split one compiled call.

Every thread runs the same function on the same `tickets`, an array of two zeros. Each claims task
numbers until none is left, so a thread that wakes late delays nobody.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from widemargin.runtime.simd import Typed

_I64 = ir.IntType(64)
_CLAIMED, _FINISHED = 0, 1


def _counter(which: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    tickets = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(tickets.data, [_I64(which)])


@intrinsic
def claim(_: Any, tickets: Any) -> Typed:
    """Take the next task number."""
    return types.int64(tickets), lambda *call: call[1].atomic_rmw(
        "add", _counter(_CLAIMED, *call), _I64(1), "monotonic"
    )


@intrinsic
def finish(_: Any, tickets: Any) -> Typed:
    """Publish one task's results."""
    return types.int64(tickets), lambda *call: call[1].atomic_rmw(
        "add", _counter(_FINISHED, *call), _I64(1), "release"
    )


@intrinsic
def finished(_: Any, tickets: Any) -> Typed:
    """Count the tasks whose results are visible to this thread."""
    return types.int64(tickets), lambda *call: call[1].load_atomic(
        _counter(_FINISHED, *call), "acquire", 8
    )

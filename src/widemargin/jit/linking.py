"""Calls out of compiled code: to subroutines that are compiled when first reached, and to Python.

Numba compiles all that a function could call, and optimises each callee again inside each caller.
A call through an address, looked up on its first use, costs neither. So a fit waits only for the
code that it runs. An exception in Python unwinds the compiled frames, which own nothing.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate
from numba.extending import intrinsic, lower_builtin

Typed = tuple[Any, Callable[..., Any]]  # What an intrinsic returns: a signature and its emitter.

Constant = Annotated[int, "The subroutine is compiled for each value of such an argument."]

CHECKED = os.environ.get("WIDEMARGIN_CHECKED", "") not in ("", "0")
"""Whether code is compiled so that a bad index raises an IndexError."""

WORD = ir.IntType(64)
_RESULTS = {None: types.none, bool: types.boolean, int: types.int64, float: types.float64}


class Subroutine:
    """A function that only compiled code calls. `build` gives a dispatcher for one signature."""

    def __init__(self, function: Any, build: Callable[[Any], Any]) -> None:
        self._function, self._build = function, build
        self._result = _RESULTS[function.__annotations__["return"]]
        self._built: dict[Any, tuple[int, Any]] = {}
        typer = {
            "key": self,
            "prefer_literal": True,
            "generic": lambda _, arguments, __: self.signature(arguments),
        }
        self._numba_type_ = types.Function(type(function.__name__, (AbstractTemplate,), typer))
        lower_builtin(self, types.VarArg(types.Any))(self.emit_call)

    def signature(self, arguments: Sequence[Any]) -> Any:
        pairs = zip(arguments, self._function.__annotations__.values(), strict=False)
        return self._result(*(a if kind is Constant else types.unliteral(a) for a, kind in pairs))

    def address(self, *arguments: Any) -> int:
        """Give the code for these argument types, compiling it or loading it if need be."""
        with global_compiler_lock:
            if arguments not in self._built:
                dispatcher = self._build(signature := self.signature(arguments))
                dispatcher.compile(signature)
                self._built[arguments] = address_of(dispatcher, signature.args), dispatcher
        return self._built[arguments][0]

    def emit_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        module, function = builder.module, self._function
        slot = cgutils.add_global_variable(module, WORD, module.get_unique_name("address"))
        slot.linkage, slot.initializer = "internal", WORD(0)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            find = partial(_find, function.__module__, function.__name__, signature.args)

            def ask(python: Any) -> Any:
                return python.call_function_objargs(
                    python.unserialize(python.serialize_object(find)), []
                )

            builder.store(_with_gil(context, builder, ask), slot)
        status, result = call_address(context, builder, builder.load(slot), signature, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return context.get_dummy_value() if signature.return_type == types.none else result


def address_of(dispatcher: Any, arguments: Sequence[Any]) -> int:
    """Give the address of the code that Numba has compiled for these argument types."""
    result = dispatcher.overloads[arguments]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _find(module: str, name: str, arguments: Sequence[Any]) -> int:
    return getattr(sys.modules[module], name).address(*arguments)


def call_address(context: Any, builder: Any, address: Any, signature: Any, arguments: Any) -> Any:
    """Emit a call, and give its status and its result."""
    result, kinds = signature.return_type, signature.args
    kind = context.call_conv.get_function_type(result, kinds)
    function = builder.inttoptr(address, kind.as_pointer())
    return context.call_conv.call_function(builder, function, result, kinds, arguments)


def _with_gil(context: Any, builder: Any, call: Callable[[Any], Any]) -> Any:
    """Emit a call that gives a Python integer. If it raises, so does the compiled caller."""
    python = context.get_python_api(builder)
    held = python.gil_ensure()
    result = call(python)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
        python.gil_release(held)
        context.call_conv.return_exc(builder)
    number = python.long_as_longlong(result)
    python.decref(result)
    python.gil_release(held)
    return number


def set_index_error(context: Any, builder: Any, message: str, *numbers: Any) -> None:
    """Emit code that gives Python an IndexError, with a message in the manner of printf."""
    python = context.get_python_api(builder)
    held = python.gil_ensure()
    python.err_format("PyExc_IndexError", message, *numbers)
    python.gil_release(held)


@intrinsic
def attempt(_: Any, address: Any, *arguments: Any) -> Typed:
    """Call the subroutine at `address`, which returns nothing. Tell whether it did not raise."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, _ = call_address(context, builder, values[0], types.none(*arguments), unpacked)
        if CHECKED:  # `reraise` passes on only an exception that Python already holds.
            with builder.if_then(status.is_user_exc):
                set_index_error(context, builder, "index is out of bounds")
        return builder.not_(status.is_error)

    return types.boolean(address, types.StarArgTuple.from_types(arguments)), emit


@intrinsic
def reraise(_: Any) -> Typed:
    """Pass on the exception of a failed `attempt`."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        with builder.if_then(cgutils.true_bit):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def call_python(_: Any, function: Any, *arguments: Any) -> Typed:
    """Call a Python function that a `Struct` holds, and give its result as an integer.

    The arguments are numbers and C-ordered arrays. The function must not keep the arrays.
    """
    arguments = tuple(map(types.unliteral, arguments))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def box(python: Any, kind: Any, value: Any) -> Any:
            if not isinstance(kind, types.Array):
                return python.from_native_value(kind, value)
            array = context.make_array(kind)(context, builder, value)
            code = WORD(ord(np.dtype(kind.dtype.name).char))
            shape = cgutils.unpack_tuple(builder, array.shape)
            words = code, builder.ptrtoint(array.data, WORD), *shape
            packed = types.UniTuple(types.int64, len(words))
            return python.from_native_value(packed, context.make_tuple(builder, packed, words))

        def ask(python: Any) -> Any:
            unpacked = cgutils.unpack_tuple(builder, values[1])
            boxed = [box(python, *pair) for pair in zip(arguments, unpacked, strict=True)]
            callee = builder.inttoptr(values[0], python.pyobj)
            relay = python.unserialize(python.serialize_object(_relay))
            result = python.call_function_objargs(relay, [callee, *boxed])
            for value in boxed:
                python.decref(value)
            return result

        return _with_gil(context, builder, ask)

    return types.int64(function, types.StarArgTuple.from_types(arguments)), emit


def _relay(function: Callable[..., Any], *arguments: Any) -> int:
    return int(function(*(_view(*a) if type(a) is tuple else a for a in arguments)) or 0)


def _view(code: int, address: int, *shape: int) -> Any:
    layout = {"typestr": np.dtype(chr(code)).str, "data": (address, False), "shape": shape}
    return np.asarray(SimpleNamespace(__array_interface__=layout))

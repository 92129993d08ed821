"""Dataclasses that compiled code reads by reference.

Passing one costs a single word, where a tuple of arrays costs hundreds, at run time and in the
compiler.
"""

import ctypes
import struct
import zlib
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from widemargin.jit.linking import WORD, Typed

_NUMBERS = {float: ("d", types.float64), int: ("q", types.int64), bool: ("?7x", types.int64)}
# In NumPy's ABI the data's address follows the object's header. `ctypes.data` is four times slower.
_DATA, _word_at = object.__basicsize__, ctypes.c_int64.from_address


class Struct:
    """A field is a number, a C-ordered array, another struct, or a function for `call_python`.

    A struct in a field of type `Any` is seen only as its address.
    Compiled code reads a copy of the fields, made on construction. It may assign to the numbers,
    which changes that copy alone.
    """

    _kind: "_Kind"

    def __post_init__(self) -> None:
        owner: Any = type(self)
        (numbers, others), fields = _names(owner), self.__dict__
        kinds: list[Any] = []
        words = [*map(fields.__getitem__, numbers)]
        for value in map(fields.__getitem__, others):
            if isinstance(value, np.ndarray):
                assert value.flags.c_contiguous
                kinds.append((value.dtype, value.ndim))
                words += _word_at(id(value) + _DATA).value, *value.shape
            else:
                kinds.append(value._kind if (nested := isinstance(value, Struct)) else None)
                words.append(value.address if nested else id(value))
        self._kind = _kind(owner, *kinds)
        self._numba_type_, self._memory = self._kind.type, self._kind.memory()
        self._kind.layout.pack_into(self._memory, 0, *words)
        self.address = ctypes.addressof(self._memory)


@cache
def _names(owner: Any) -> tuple[list[str], list[str]]:
    """List the fields that are numbers, which are stored first, and the others."""
    fields = owner.__dataclass_fields__
    numbers = [name for name in fields if fields[name].type in _NUMBERS]
    return numbers, [name for name in fields if name not in numbers]


class _Kind:
    """How a class is stored, given the dtype and dimensions, or the kind, of each other field."""

    def __init__(self, owner: Any, *kinds: Any) -> None:
        (numbers, others), fields = _names(owner), {}
        codes: list[str] = []
        for name in numbers:
            code, number = _NUMBERS[owner.__dataclass_fields__[name].type]
            fields[name] = len(codes), number
            codes.append(code)
        for name, kind in zip(others, kinds, strict=True):
            if isinstance(kind, tuple):
                fields[name] = len(codes), types.Array(from_dtype(kind[0]), kind[1], "C")
                codes += "q" * kind[1]
            else:
                opaque = kind is None or owner.__dataclass_fields__[name].type is Any
                fields[name] = len(codes), types.int64 if opaque else kind.type
            codes.append("q")
        self.type, self.layout = _StructType(owner.__name__, fields), struct.Struct("".join(codes))
        self.memory = ctypes.c_int64 * len(codes)


class _StructType(types.Type):
    def __init__(self, title: str, fields: dict[str, tuple[int, Any]]) -> None:
        """`fields` gives the first word and the type of each."""
        self.fields = fields
        super().__init__(f"{title}({', '.join(str(kind) for _, kind in fields.values())})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Struct{zlib.crc32(self.name.encode()):x}", ()


_kind = cache(_Kind)


@intrinsic
def found_at(_: Any, address: Any, like: Any) -> Typed:
    """Give the struct at an address. It must have the type of the one it is `like`."""
    return like(address, like), lambda *call: call[3][0]


@register_model(_StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _StructType) -> None:
        super().__init__(manager, kind, WORD)


@unbox(_StructType)
def _unbox(kind: _StructType, value: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(value, "address")
    word = unboxer.pyapi.long_as_longlong(address)
    unboxer.pyapi.decref(address)
    return NativeValue(word)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: _StructType, name: str) -> Any:
        return kind.fields[name][1] if name in kind.fields else None


def _place(builder: Any, address: Any, word: int, held: ir.Type) -> Any:
    return builder.gep(builder.inttoptr(address, held.as_pointer()), [WORD(word)])


@lower_getattr_generic(_StructType)
def _get(context: Any, builder: Any, kind: _StructType, address: Any, name: str) -> Any:
    first, field = kind.fields[name]
    if not isinstance(field, types.Array):
        return builder.load(_place(builder, address, first, context.get_value_type(field)))
    element = context.get_data_type(field.dtype).as_pointer()
    shape = [builder.load(_place(builder, address, first + 1 + k, WORD)) for k in range(field.ndim)]
    return _array(
        context, builder, field, builder.load(_place(builder, address, first, element)), shape
    )


def _array(context: Any, builder: Any, kind: types.Array, data: Any, shape: list[Any]) -> Any:
    model, size = context.data_model_manager[kind], WORD(kind.dtype.bitwidth // 8)
    array, items = model.get_value_type()(None), WORD(1)
    for axis in reversed(range(kind.ndim)):
        for part, value in (("shape", shape[axis]), ("strides", builder.mul(items, size))):
            array = builder.insert_value(array, value, [model.get_field_position(part), axis])
        items = builder.mul(items, shape[axis])
    for part, value in (("nitems", items), ("itemsize", size), ("data", data)):
        array = model.set(builder, array, value, part)
    return array


@intrinsic
def as_lines(_: Any, vector: Any, count: Any, length: Any) -> Typed:
    """View the start of a vector as a matrix. `reshape` takes a fifth of a second to compile."""
    matrix = vector.copy(ndim=2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.data_model_manager[vector].get(builder, arguments[0], "data")
        return _array(context, builder, matrix, data, arguments[1:])

    return matrix(vector, types.int64, types.int64), emit


@lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    first, field = signature.args[0].fields[name]
    value = context.cast(builder, arguments[1], signature.args[1], field)
    builder.store(value, _place(builder, arguments[0], first, value.type))

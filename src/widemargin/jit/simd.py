"""Explicit SIMD vectors for compiled code.

LLVM will not vectorise `exp`, an argmax or a register-blocked product on its own. A `Vector`
spans a whole number of the host's registers, and LLVM splits it among them. Vectors support
`+ - * /`, with a scalar allowed on the right. Offsets count elements from the start of a
contiguous array, and only the checked mode checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from widemargin.jit.linking import CHECKED, WORD, Typed, set_index_error


def _features() -> list[str]:
    features = config.CPU_FEATURES
    return (binding.get_host_cpu_features().flatten() if features is None else features).split(",")


_FEATURES = _features()
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
HAS_PAIR_PRODUCTS = ("+avx512bw" if REGISTER_BYTES == 64 else "+avx2") in _FEATURES
TAG_BITS = 12
SQUARE = 8  # elements on each side of what `transpose_square` moves
CONTRACT = ("contract",)
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @classmethod
    def spanning(cls, array: types.Array, registers: types.IntegerLiteral) -> "Vector":
        lanes = registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth
        return cls(array.dtype, lanes)

    @property
    def floats(self) -> ir.VectorType:
        scalar = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        return ir.VectorType(scalar, self.lanes)

    @property
    def integers(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.floats)


def _repeat(builder: Any, scalar: Any, kind: ir.VectorType) -> Any:
    first = builder.insert_element(kind(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, kind.count)(None))


def _operands(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    (vector, other), (left, right) = signature.args, arguments
    if not isinstance(other, Vector):
        right = _repeat(builder, context.cast(builder, right, other, vector.dtype), vector.floats)
    return left, right


def element(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: Any = 1) -> Any:
    """Give the address of `count` elements. The checked mode raises unless all are in `array`."""
    model = context.data_model_manager[kind]
    if CHECKED and count is not None:
        count = WORD(count) if isinstance(count, int) else count
        size = model.get(builder, array, "nitems")
        before = builder.icmp_signed("<", offset, WORD(0))
        after = builder.icmp_signed(">", builder.add(offset, count), size)
        with cgutils.if_unlikely(builder, builder.or_(before, after)):
            message = (
                f"{context.fndesc.qualname} reached %lld elements from %lld, in an array of %lld"
            )
            set_index_error(context, builder, message, count, offset, size)
            context.call_conv.return_exc(builder)
    return builder.gep(model.get(builder, array, "data"), [offset], inbounds=True)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, count: Any = 1) -> Any:
    """Do as `element` does, for a call whose first arguments are an array and an offset."""
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return element(context, builder, signature.args[0], arguments[0], offset, count)


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(operation, Vector, types.Any)
    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return getattr(builder, instruction)(*_operands(context, builder, *call), flags=CONTRACT)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@intrinsic
def lanes(_: Any, array: Any) -> Typed:
    """Count the elements of `array` that fill one register."""
    count = REGISTER_BYTES * 8 // array.dtype.bitwidth
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Typed:
    """Read one element, without the test for a negative index."""
    return array.dtype(array, offset), lambda *call: call[1].load(_address(*call))


@intrinsic
def put(_: Any, array: Any, offset: Any, value: Any) -> Typed:
    """Write one element, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = context.cast(builder, arguments[2], value, array.dtype)
        builder.store(number, _address(context, builder, signature, arguments))
        return context.get_dummy_value()

    return types.none(array, offset, value), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Typed:
    """Start to bring an element into the cache. The offset may lie outside the array."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        address = builder.bitcast(
            _address(context, builder, call[0], call[1], None), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _I32(0), _I32(3), _I32(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, offset), emit


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, registers: Any) -> Typed:
    """Make a vector of zeros with the dtype of `array`."""
    vector = Vector.spanning(array, registers)
    return vector(array, registers), lambda *_: vector.floats(None)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, registers: Any) -> Typed:
    vector = Vector.spanning(array, registers)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector.lanes)
        return builder.load(builder.bitcast(address, vector.floats.as_pointer()), align=1)

    return vector(array, offset, registers), emit


@intrinsic
def load_float64(_: Any, array: Any, offset: Any) -> Typed:
    """Load one register of float64 from an array of either precision."""
    stored, vector = (Vector(kind, REGISTER_BYTES // 8) for kind in (array.dtype, types.float64))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, stored.lanes)
        values = builder.load(builder.bitcast(address, stored.floats.as_pointer()), align=1)
        return builder.fpext(values, vector.floats)

    return vector(array, offset), emit


@intrinsic
def nonzero_lanes(_: Any, vector: Any) -> Typed:
    """Give an integer with a bit for each lane that is not 0. NaN is not."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], vector.floats(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), WORD)

    return types.int64(vector), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Typed:
    """Give the position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, x: builder.cttz(x[0], cgutils.false_bit)


@intrinsic
def load_until(_: Any, array: Any, offset: Any, end: Any) -> Typed:
    """Load one register, with zeros in place of the elements from `end` on."""
    vector = Vector.spanning(array, types.literal(1))

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = builder.sub(arguments[2], arguments[1])
        short = builder.icmp_signed("<", left, WORD(vector.lanes))
        count = builder.select(short, left, WORD(vector.lanes))
        address = _address(context, builder, signature, arguments, count)
        spare = cgutils.alloca_once(builder, vector.floats)
        with builder.if_else(short) as (tail, whole):
            with tail:
                builder.store(vector.floats(None), spare)
                cgutils.memcpy(builder, builder.bitcast(spare, address.type), address, left)
            with whole:
                builder.store(builder.load(builder.bitcast(address, spare.type), align=1), spare)
        return builder.load(spare)

    return vector(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector.lanes)
        builder.store(arguments[2], builder.bitcast(address, vector.floats.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, offset, vector), emit


@intrinsic
def add_in_float64(_: Any, array: Any, offset: Any, vector: Any, weight: Any) -> Typed:
    """Add a vector of either precision, times `weight`, to as many elements of a float64 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, values = ir.VectorType(ir.DoubleType(), vector.lanes), arguments[2]
        if vector.dtype.bitwidth == 32:
            values = builder.fpext(values, doubles)
        address = _address(context, builder, signature, arguments, vector.lanes)
        place = builder.bitcast(address, doubles.as_pointer())
        terms = builder.fmul(values, _repeat(builder, arguments[3], doubles), flags=CONTRACT)
        builder.store(
            builder.fadd(builder.load(place, align=1), terms, flags=CONTRACT), place, align=1
        )
        return context.get_dummy_value()

    return types.none(array, offset, vector, types.float64), emit


@intrinsic
def transpose_square(
    _: Any, source: Any, offset: Any, length: Any, rows: Any, target: Any, origin: Any, pitch: Any
) -> Typed:
    """Copy a SQUARE from `rows` of that `length` to the columns of lines `pitch` apart."""
    floats, word = Vector(source.dtype, SQUARE).floats, types.int64

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def find(k: int, offset: Any, count: int) -> Any:
            return element(context, builder, signature.args[k], arguments[k], offset, count)

        def place(k: int, line: Any) -> Any:
            """Argument k is an array, and the next two are an offset and a pitch."""
            offset = builder.add(arguments[k + 1], builder.mul(line, arguments[k + 2]))
            return builder.bitcast(find(k, offset, SQUARE), floats.as_pointer())

        numbers = [builder.load(find(3, WORD(k), 1)) for k in range(SQUARE)]
        lines = [builder.load(place(0, number), align=1) for number in numbers]
        for bit in (1 << k for k in range(SQUARE.bit_length() - 1)):
            # Swap the two corners of each block whose side is twice `bit`.
            low = [SQUARE + k - bit if k & bit else k for k in range(SQUARE)]
            masks = [ir.VectorType(_I32, SQUARE)([k + step for k in low]) for step in (0, bit)]
            lines = [
                builder.shuffle_vector(lines[k & ~bit], lines[k | bit], masks[bool(k & bit)])
                for k in range(SQUARE)
            ]
        for k, line in enumerate(lines):
            builder.store(line, place(4, WORD(k)), align=1)
        return context.get_dummy_value()

    return types.none(source, word, word, rows, target, word, word), emit


def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@intrinsic
def maximum(_: Any, vector: Any, other: Any) -> Typed:
    return vector(vector, other), lambda *call: larger(call[1], *_operands(*call))


@intrinsic
def square(_: Any, vector: Any) -> Typed:
    return vector(vector), lambda _, builder, __, x: builder.fmul(x[0], x[0], flags=CONTRACT)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Typed:
    """Give a · b + c for numbers, rounded only once."""
    return types.float64(a, b, c), lambda _, builder, __, x: builder.fma(*x)


@intrinsic
def absolute(_: Any, vector: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        unsigned = vector.integers((1 << vector.dtype.bitwidth - 1) - 1)
        bits = builder.and_(builder.bitcast(arguments[0], vector.integers), unsigned)
        return builder.bitcast(bits, vector.floats)

    return vector(vector), emit


@intrinsic
def where(_: Any, test: Any, positive: Any, otherwise: Any) -> Typed:
    """Choose, lane by lane, by whether `test` is above zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], test.floats(None))
        return builder.select(above, *arguments[1:])

    return positive(test, positive, otherwise), emit


@intrinsic
def add_pair_products(_: Any, total: Any, pairs: Any, pair: Any) -> Typed:
    """Multiply pairs of 16-bit integers, and add both products to a 32-bit integer.

    All travel as the bits of floats, so a lane of float64 holds two pairs and two totals. Where
    `HAS_PAIR_PRODUCTS`, this takes two instructions.
    """
    count = total.lanes * total.dtype.bitwidth // 32

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        short, long = (ir.VectorType(ir.IntType(bits), 2 * count) for bits in (16, 32))
        both = arguments[1], _repeat(builder, arguments[2], total.floats)
        products = builder.mul(*(builder.sext(builder.bitcast(side, short), long) for side in both))
        sums = _add_neighbours(builder, products)
        sums = builder.add(builder.bitcast(arguments[0], sums.type), sums)
        return builder.bitcast(sums, total.floats)

    return total(total, pairs, pair), emit


def _add_neighbours(builder: Any, integers: Any) -> Any:
    places = ir.VectorType(_I32, integers.type.count // 2)
    halves = (places(list(range(k, integers.type.count, 2))) for k in (0, 1))
    return builder.add(*(builder.shuffle_vector(integers, integers, half) for half in halves))


@intrinsic
def from_integers(_: Any, vector: Any) -> Typed:
    """Give each lane the value of the totals that `add_pair_products` left in it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = vector.lanes * vector.dtype.bitwidth // 32
        totals = builder.bitcast(arguments[0], ir.VectorType(_I32, count))
        totals = totals if count == vector.lanes else _add_neighbours(builder, totals)
        return builder.sitofp(totals, vector.floats)

    return vector(vector), emit


def _reduction(vector: Vector, combine: Callable[[Any, Any, Any], Any]) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, half = arguments[0], vector.lanes
        while half := half // 2:
            masks = (ir.VectorType(_I32, half)(list(range(at, at + half))) for at in (0, half))
            values = combine(builder, *(builder.shuffle_vector(values, values, m) for m in masks))
        return builder.extract_element(values, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def largest(_: Any, vector: Any) -> Typed:
    """Find the largest lane."""
    return _reduction(vector, larger)


@intrinsic
def total(_: Any, vector: Any) -> Typed:
    """Add up the lanes."""
    return _reduction(vector, lambda builder, left, right: builder.fadd(left, right))


@intrinsic
def tagged(_: Any, vector: Any, offset: Any) -> Typed:
    """Overwrite each lane's lowest bits with its position, so that a maximum carries its argmax."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = vector.integers
        first = _repeat(builder, builder.trunc(arguments[1], integers.element), integers)
        positions = builder.add(first, integers(list(range(vector.lanes))))
        high = builder.and_(builder.bitcast(arguments[0], integers), integers(-1 << TAG_BITS))
        return builder.bitcast(builder.or_(high, positions), vector.floats)

    return vector(vector, types.int64), emit


@intrinsic
def tag(_: Any, scalar: Any) -> Typed:
    """Read the position that `tagged` wrote."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(scalar.bitwidth))
        return builder.zext(builder.trunc(bits, ir.IntType(TAG_BITS)), ir.IntType(64))

    return types.int64(scalar), emit

"""Evaluate a kernel on a tile that fits in the first-level cache.

One side is *packed*: a group of its rows is transposed into a panel, so that each row owns a
vector lane. The other side is *streamed* past the panel, six rows at a time. Each entry is

    shape(scale · measure(p, s) + packed_factor · norm(p) + streamed_factor · norm(s) + offset)
"""

from dataclasses import dataclass
from typing import Any

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.exponential import exp2
from widemargin.jit.linking import Constant
from widemargin.jit.simd import (
    REGISTER_BYTES,
    absolute,
    add_pair_products,
    at,
    from_integers,
    lanes,
    load,
    maximum,
    prefetch,
    put,
    square,
    store,
    zeros,
)
from widemargin.jit.structs import Struct
from widemargin.matrix.rows import Rows
from widemargin.matrix.transposing import transpose

DOT, WHOLE_DOT, SQUARED_DISTANCE, MANHATTAN = range(4)  # measures
IDENTITY, EXP2, POWER, TANH = range(4)  # shapes

GROUP = min(8, 256 // REGISTER_BYTES)  # registers across a panel
STRIP = 2  # registers across the dense loop: 2 x 6 accumulators fit in AVX2's 16 registers
SPAN = min(4, GROUP // 2)  # registers across the shape functions
DEPTH = 6
BATCH = 8 * DEPTH  # streamed rows in one tile
_AHEAD = 12  # streamed rows. They lie anywhere in memory, so the processor cannot foresee them.


@dataclass(eq=False)
class Scratch(Struct):
    """Working memory, with a line for each worker. `slots` and the sums are zero between tasks."""

    panel: Array
    slots: Array  # for sparse rows, the panel line of each column; line 0 holds zeros
    tile: Array  # BATCH lines of entries, one of the packed rows' terms, then the streamed rows'
    sums: Array  # a line of short sums, and one of their mass
    totals: Array  # in float64, a line for each output
    lines: Array  # 0, 1, 2 and so on


@dataclass(eq=False)
class Formula(Struct):
    measure: int
    stretch: int  # dense columns in one partial sum: short sums have small errors
    shape: int
    degree: int
    scale: float
    packed_factor: float
    streamed_factor: float
    offset: float


@subroutine
def pack(formula: Formula, scratch: Scratch, worker: int, rows: Rows, ids: Array) -> None:
    """Transpose rows into the panel: dense ones strip by strip, sparse ones by occupied column."""
    panel = scratch.panel[worker]
    tile = scratch.tile[worker]
    values = rows.values
    width = rows.width
    group, strip = GROUP * lanes(panel), STRIP * lanes(panel)
    for lane in range(len(ids)):
        prefetch(values, at(ids, lane) * width if rows.dense else at(rows.starts, at(ids, lane)))
        own = formula.packed_factor * at(rows.norms, at(ids, lane)) + formula.offset
        put(tile, BATCH * group + lane, own)
    if not rows.dense:
        _pack_sparse(rows, ids, scratch.slots[worker], panel)
        return
    for lane in range(0, len(ids), strip):
        transpose(values, width, ids[lane : lane + strip], width, panel, lane * width, strip)


@subroutine
def _pack_sparse(rows: Rows, ids: Array, slots: Array, panel: Array) -> None:
    starts, columns, values = rows.starts, rows.columns, rows.values
    group, lines = GROUP * lanes(panel), 0
    for lane in range(len(ids)):
        prefetch(columns, at(starts, at(ids, lane)))
    store(panel, 0, zeros(panel, GROUP))
    for lane in range(len(ids)):
        for k in range(at(starts, at(ids, lane)), at(starts, at(ids, lane) + 1)):
            column = at(columns, k)
            if at(slots, column) == 0:
                lines += 1
                put(slots, column, lines)
                store(panel, lines * group, zeros(panel, GROUP))
            put(panel, at(slots, column) * group + lane, at(values, k))


@subroutine
def clear_slots(slots: Array, rows: Rows, ids: Array) -> None:
    """Undo the packing of sparse rows."""
    starts, columns = rows.starts, rows.columns
    for lane in range(len(ids)):
        for k in range(at(starts, at(ids, lane)), at(starts, at(ids, lane) + 1)):
            put(slots, at(columns, k), 0)


@subroutine
def measure(
    formula: Formula,
    scratch: Scratch,
    worker: int,
    rows: Rows,
    ids: Array,
    s: int,
    count: int,
    used: int,
) -> None:
    """Fill the tile with `count` lines, for `ids[s]` on, that lack only their shape.

    `used` lanes have been packed.
    """
    panel, tile, norms = scratch.panel[worker], scratch.tile[worker], rows.norms
    group, factor = GROUP * lanes(tile), formula.streamed_factor
    for line in range(count):
        put(tile, (BATCH + 1) * group + line, factor * at(norms, at(ids, s + line)))
    if not rows.dense:
        _measure_sparse(formula, rows, ids, s, count, scratch.slots[worker], panel, tile)
    elif formula.measure == DOT and formula.stretch < rows.width:
        _measure_dense(DOT, True, formula, rows, ids, s, count, panel, used, tile)
    elif formula.measure == DOT:
        _measure_dense(DOT, False, formula, rows, ids, s, count, panel, used, tile)
    elif formula.measure == WHOLE_DOT:
        _measure_dense(WHOLE_DOT, False, formula, rows, ids, s, count, panel, used, tile)
    elif formula.measure == SQUARED_DISTANCE:
        _measure_dense(SQUARED_DISTANCE, True, formula, rows, ids, s, count, panel, used, tile)
    else:
        _measure_dense(MANHATTAN, True, formula, rows, ids, s, count, panel, used, tile)


@subroutine
def apply_shape(formula: Formula, tile: Array, count: int, used: int) -> None:
    group = GROUP * lanes(tile)
    if formula.shape == EXP2 and used <= lanes(tile):
        for place in range(0, count * group, group):
            store(tile, place, exp2(load(tile, place, 1)))
    elif formula.shape == EXP2:
        for lane in range(0, used, SPAN * lanes(tile)):
            for place in range(lane, count * group, group):
                store(tile, place, exp2(load(tile, place, SPAN)))
    elif formula.shape != IDENTITY:
        _reshape(formula.shape, formula.degree, count * group, tile)


@subroutine
def _reshape(shape: int, degree: int, size: int, tile: Array) -> None:
    one = zeros(tile, SPAN) + 1.0
    for place in range(0, size, SPAN * lanes(tile)):
        x, y = load(tile, place, SPAN), one
        if shape == POWER:
            for _ in range(degree):
                y = y * x
        else:  # x is −2z·log₂e, and tanh z = 2 / (1 + e^(−2z)) − 1.
            y = (one + one) / (one + exp2(maximum(x * -1.0, -60.0) * -1.0)) - 1.0
        store(tile, place, y)


@inlined
def _origin(rows: Rows, ids: Array, position: int) -> int:
    """Find a dense row. Past the end of `ids`, the last row stands in."""
    later = at(ids, min(position + 2 * _AHEAD, len(ids) - 1))
    prefetch(rows.values, later * rows.width)
    prefetch(rows.norms, later)
    return at(ids, min(position, len(ids) - 1)) * rows.width


@inlined
def _record(
    kind: Constant, tile: Array, line: int, lane: int, begin: int, total: Any, scale: Any
) -> None:
    """Add a partial sum to those before it, or the first to the terms for both rows' norms."""
    group = GROUP * lanes(tile)
    if begin:
        before = load(tile, line * group + lane, STRIP)
    else:
        before = load(tile, BATCH * group + lane, STRIP) + at(tile, (BATCH + 1) * group + line)
    total = from_integers(total) if kind == WHOLE_DOT else total
    store(tile, line * group + lane, total * scale + before)


@inlined
def _add(kind: Constant, total: Any, packed: Any, streamed: float) -> Any:
    if kind == DOT:
        return total + packed * streamed
    if kind == WHOLE_DOT:
        return add_pair_products(total, packed, streamed)
    return total + (absolute(packed - streamed) if kind == MANHATTAN else square(packed - streamed))


@subroutine
def _measure_dense(
    kind: Constant,
    stretched: Constant,
    formula: Formula,
    rows: Rows,
    ids: Array,
    s: int,
    count: int,
    panel: Array,
    used: int,
    tile: Array,
) -> None:
    """Unless it is `stretched`, a row is one partial sum, which spares narrow data a loop."""
    strip, x, width = STRIP * lanes(panel), rows.values, rows.width
    scale, stretch = zeros(tile, STRIP) + formula.scale, formula.stretch if stretched else width
    for line in range(0, count, DEPTH):
        r0, r1 = _origin(rows, ids, s + line), _origin(rows, ids, s + line + 1)
        r2, r3 = _origin(rows, ids, s + line + 2), _origin(rows, ids, s + line + 3)
        r4, r5 = _origin(rows, ids, s + line + 4), _origin(rows, ids, s + line + 5)
        for lane in range(0, used, strip):
            begin = 0
            while not begin or (stretched and begin < width):
                a0 = a1 = a2 = a3 = a4 = a5 = zeros(panel, STRIP)
                for k in range(begin, min(begin + stretch, width)):
                    p = load(panel, lane * width + k * strip, STRIP)
                    a0 = _add(kind, a0, p, at(x, r0 + k))
                    a1 = _add(kind, a1, p, at(x, r1 + k))
                    a2 = _add(kind, a2, p, at(x, r2 + k))
                    a3 = _add(kind, a3, p, at(x, r3 + k))
                    a4 = _add(kind, a4, p, at(x, r4 + k))
                    a5 = _add(kind, a5, p, at(x, r5 + k))
                _record(kind, tile, line, lane, begin, a0, scale)
                _record(kind, tile, line + 1, lane, begin, a1, scale)
                _record(kind, tile, line + 2, lane, begin, a2, scale)
                _record(kind, tile, line + 3, lane, begin, a3, scale)
                _record(kind, tile, line + 4, lane, begin, a4, scale)
                _record(kind, tile, line + 5, lane, begin, a5, scale)
                begin += stretch


@subroutine
def _measure_sparse(
    formula: Formula,
    rows: Rows,
    ids: Array,
    s: int,
    count: int,
    slots: Array,
    panel: Array,
    tile: Array,
) -> None:
    """Visit only the streamed rows' non-zeros. MANHATTAN leaves out the packed row's own norm."""
    starts, columns, values, norms = rows.starts, rows.columns, rows.values, rows.norms
    group, last, scale = GROUP * lanes(panel), len(ids) - 1, zeros(tile, GROUP) + formula.scale
    for line in range(count):
        soon = at(ids, min(s + line + _AHEAD // 2, last))
        later = at(ids, min(s + line + _AHEAD, last))
        prefetch(starts, later)
        prefetch(norms, later)
        for k in (at(starts, soon), at(starts, soon + 1) - 1):
            prefetch(values, k)
            prefetch(columns, k)
        row, total = at(ids, s + line), zeros(panel, GROUP)
        if formula.measure == DOT:
            for k in range(at(starts, row), at(starts, row + 1)):
                p = load(panel, at(slots, at(columns, k)) * group, GROUP)
                total = total + p * at(values, k)
        else:
            for k in range(at(starts, row), at(starts, row + 1)):
                p = load(panel, at(slots, at(columns, k)) * group, GROUP)
                total = total + (absolute(p - at(values, k)) - absolute(p))
        own = load(tile, BATCH * group, GROUP) + at(tile, (BATCH + 1) * group + line)
        store(tile, line * group, total * scale + own)

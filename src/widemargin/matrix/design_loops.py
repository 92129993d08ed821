"""Compiled passes over rows of data. Only this file tells dense rows from sparse ones.

Values may be float32 or float64, and all arithmetic is in float64. The columns of a sparse row may
come in any order. A pass takes the span of rows from `begin` to `end`.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import always_inlined, compiled, compiled_sums
from widemargin.jit.simd import (
    REGISTER_BYTES,
    at,
    load,
    load_float64,
    lowest_bit,
    nonzero_lanes,
    prefetch,
    put,
    store,
    total,
    zeros,
)
from widemargin.jit.structs import Struct

_LANES = REGISTER_BYTES // 8
TILE = 2 * _LANES  # A Gram matrix is padded to a multiple of this.
PANEL = 64  # rows that are added to a dense Gram matrix at a time
SOUND, REPEATED, OUTSIDE = range(3)  # what `inspect` can say of the column numbers


@dataclass(eq=False)
class RowStore(Struct):
    """Sparse rows from `starts` to `ends`, or if those are empty, dense rows one after another."""

    values: Array
    columns: Array
    starts: Array
    ends: Array
    width: int


@always_inlined
def dot(rows: RowStore, row: int, vector: Array) -> float:
    values, columns, starts, width = rows.values, rows.columns, rows.starts, rows.width
    if len(starts):
        k, end, even, odd = at(starts, row), at(rows.ends, row), 0.0, 0.0
        while k + 1 < end:
            even += at(values, k) * at(vector, at(columns, k))
            odd += at(values, k + 1) * at(vector, at(columns, k + 1))
            k += 2
        return even + odd + (at(values, k) * at(vector, at(columns, k)) if k < end else 0.0)
    first, k, rest = row * width, 0, 0.0
    sums = second = third = zeros(vector, 1)
    while k + 3 * _LANES <= width:  # One chain of additions would leave the processor waiting.
        sums = sums + load_float64(values, first + k) * load(vector, k, 1)
        k += _LANES
        second = second + load_float64(values, first + k) * load(vector, k, 1)
        k += _LANES
        third = third + load_float64(values, first + k) * load(vector, k, 1)
        k += _LANES
    while k + _LANES <= width:
        sums = sums + load_float64(values, first + k) * load(vector, k, 1)
        k += _LANES
    while k < width:
        rest += at(values, first + k) * at(vector, k)
        k += 1
    return total(sums + second + third) + rest


@always_inlined
def add(rows: RowStore, row: int, factor: float, vector: Array, offset: int) -> None:
    """Add a multiple of a row to the elements of `vector` from `offset` on."""
    values, columns, starts, width = rows.values, rows.columns, rows.starts, rows.width
    if len(starts):
        for k in range(at(starts, row), at(rows.ends, row)):
            place = offset + at(columns, k)
            put(vector, place, at(vector, place) + factor * at(values, k))
        return
    first, k = row * width, 0
    while k + _LANES <= width:
        terms = load_float64(values, first + k) * factor
        store(vector, offset + k, load(vector, offset + k, 1) + terms)
        k += _LANES
    while k < width:
        put(vector, offset + k, at(vector, offset + k) + factor * at(values, first + k))
        k += 1


@always_inlined
def _extent(rows: RowStore, row: int) -> tuple[int, int]:
    if len(rows.starts):
        return at(rows.starts, row), at(rows.ends, row)
    return row * rows.width, (row + 1) * rows.width


@always_inlined
def fetch(rows: RowStore, row: int) -> None:
    """Start to bring a row into the cache. The processor follows a long one by itself."""
    first, last = _extent(rows, row)
    for k in range(first, min(last, first + 512), 8):
        prefetch(rows.values, k)
        prefetch(rows.columns, k if len(rows.starts) else 0)


@compiled
def multiply(
    rows: RowStore, vector: Array, offset: float, wanted: Array, out: Array, begin: int, end: int
) -> None:
    """Set `out` to rows @ vector + offset, or to 0 where `wanted` is."""
    for row in range(begin, end):
        put(out, row, dot(rows, row, vector) + offset if at(wanted, row) else 0.0)


@compiled_sums
def multiply_checked(rows: RowStore, weights: Array, out: Array, begin: int, end: int) -> bool:
    """Add sparse rows @ weights to `out`. Give False on meeting a column that does not exist."""
    values, columns, (width, outputs) = rows.values, rows.columns, weights.shape
    for row in range(begin, end):
        (first, last), low, high, single = _extent(rows, row), 0, 0, 0.0
        for k in range(first, last):
            low, high = min(low, at(columns, k)), max(high, at(columns, k))
        if low < 0 or high >= width:
            return False
        if outputs == 1:
            for k in range(first, last):
                single += at(values, k) * at(weights, at(columns, k))
            put(out, row, single)
            continue
        for k in range(first, last):
            value, line, place, j = at(values, k), at(columns, k) * outputs, row * outputs, 0
            while j + _LANES <= outputs:
                store(out, place + j, load(out, place + j, 1) + load(weights, line + j, 1) * value)
                j += _LANES
            while j < outputs:
                put(out, place + j, at(out, place + j) + value * at(weights, line + j))
                j += 1
    return True


@compiled
def add_rows(rows: RowStore, factors: Array, sums: Array, begin: int, end: int) -> None:
    """Add factors @ rows to `sums`, and the sum of the factors to the element after those."""
    count = 0.0
    for row in range(begin, end):
        factor = at(factors, row)
        if factor != 0:
            add(rows, row, factor, sums, 0)
            count += factor
    sums[rows.width] += count


@compiled
def add_squares(rows: RowStore, factors: Array, sums: Array, begin: int, end: int) -> None:
    """Do as `add_rows` does, with each value squared."""
    values, columns, sparse = rows.values, rows.columns, len(rows.starts)
    for row in range(begin, end):
        factor = at(factors, row)
        if factor != 0:
            first, last = _extent(rows, row)
            for k in range(first, last):
                column = at(columns, k) if sparse else k - first
                put(sums, column, at(sums, column) + factor * at(values, k) * at(values, k))
            sums[rows.width] += factor


@compiled
def add_pairs(rows: RowStore, factors: Array, gram: Array, begin: int, end: int) -> None:
    """Add to `gram` a half of Σ factor · x x', whose other half is its transpose.

    Each sparse row x has a 1 after its last column.
    """
    values, columns, starts = rows.values, rows.columns, rows.starts
    width, pitch = rows.width, len(gram)
    for row in range(begin, end):
        factor = at(factors, row)
        if factor != 0:
            last = at(rows.ends, row)
            for j in range(at(starts, row), last):
                line, scaled = at(columns, j) * pitch, factor * at(values, j)
                place = line + at(columns, j)
                put(gram, place, at(gram, place) + scaled * at(values, j) / 2)
                put(gram, line + width, at(gram, line + width) + scaled)
                for k in range(j + 1, last):
                    place = line + at(columns, k)
                    put(gram, place, at(gram, place) + scaled * at(values, k))
            gram[width, width] += factor / 2


@compiled
def add_panels(
    rows: RowStore, factors: Array, panel: Array, gram: Array, begin: int, end: int
) -> None:
    """Add Σ factor · x x' to the lower triangle of `gram`, and spoil some of what lies above it.

    Each row x has a 1 after its last column. `panel` is room for `PANEL` lines of `gram`.
    """
    pitch, width, stride = len(gram), rows.width, len(panel) // PANEL
    sign, row = 1.0, begin
    while row < end:
        used = 0
        while row < end and used < len(panel):
            factor = sign * at(factors, row)
            if factor > 0:
                for k in range(width // _LANES + 1):
                    store(panel, used + k * _LANES, zeros(panel, 1))
                add(rows, row, math.sqrt(factor), panel, used)
                put(panel, used + width, math.sqrt(factor))
                used += stride
            row += 1
        for left in range(0, width + 1 if used else 0, TILE):
            for top in range(left, width + 1, 4):
                a = b = c = d = zeros(panel, 2)
                line = 0
                while line < used:
                    part = load(panel, line + left, 2)
                    a = a + part * at(panel, line + top)
                    b = b + part * at(panel, line + top + 1)
                    c = c + part * at(panel, line + top + 2)
                    d = d + part * at(panel, line + top + 3)
                    line += stride
                place = top * pitch + left
                for sums in (a, b, c, d):
                    store(gram, place, load(gram, place, 2) + sums * sign)
                    place += pitch
        if row == end and sign > 0:
            sign, row = -1.0, begin


@compiled_sums
def measure(rows: RowStore, seen: Array, norms: Array, begin: int, end: int) -> int:
    """Find the squared norm of each row. It is not finite if any value is not.

    Unless `seen` is empty it has a zero for each column, and the result tells whether a sparse row
    names a column twice, or one that does not exist.
    """
    values, columns, finding = rows.values, rows.columns, SOUND
    for row in range(begin, end):
        (first, last), norm, low, high = _extent(rows, row), 0.0, 0, 0
        for k in range(first, last):
            norm += np.float64(at(values, k)) * np.float64(at(values, k))
        put(norms, row, norm)
        if len(seen):
            for k in range(first, last):
                low, high = min(low, at(columns, k)), max(high, at(columns, k))
            if low < 0 or high >= len(seen):
                return OUTSIDE
            for k in range(first, last):
                finding |= at(seen, at(columns, k)) == row + 1
                put(seen, at(columns, k), row + 1)
    return finding


@compiled_sums
def pack(data: Array, origin: Array, rows: RowStore, begin: int, end: int) -> bool:
    """Store dense rows less `origin` as sparse ones. Tell if they fit their share of `rows`."""
    values = rows.values
    columns = rows.columns
    width = rows.width
    room = len(rows.values) // len(data)
    place = begin * room
    for row in range(begin, end):
        put(rows.starts, row, place)
        for left in range(0, width, 64):
            first, count, k, bits = row * width + left, min(width - left, 64), 0, 0
            while k + _LANES <= count:
                moved = load_float64(data, first + k) - load(origin, left + k, 1)
                bits, k = bits | nonzero_lanes(moved) << k, k + _LANES
            while k < count:
                bits, k = bits | (at(data, first + k) != at(origin, left + k)) << k, k + 1
            while bits:
                if place == end * room:
                    return False
                k = lowest_bit(bits)
                put(columns, place, left + k)
                put(values, place, at(data, first + k) - at(origin, left + k))
                bits, place = bits & bits - 1, place + 1
        put(rows.ends, row, place)
    return True


@compiled
def transpose(
    rows: RowStore, factors: Array, lines: Array, out: RowStore, begin: int, end: int
) -> None:
    """Append column j of the rows, times their factors, to line `lines[j]` of `out`, unless −1.

    Rows whose factor is 0 are left out. If `out` has no room, only its `ends` are advanced.
    """
    values, columns, sparse = rows.values, rows.columns, len(rows.starts)
    copies, places, ends, number = out.values, out.columns, out.ends, 0
    for row in range(begin):
        number += at(factors, row) != 0
    for row in range(begin, end):
        factor = at(factors, row)
        if factor != 0:
            first, last = _extent(rows, row)
            for k in range(first, last + 1):
                column = rows.width if k == last else at(columns, k) if sparse else k - first
                line = at(lines, column)
                if line >= 0:
                    if len(copies):
                        put(copies, at(ends, line), factor * (at(values, k) if k < last else 1.0))
                        put(places, at(ends, line), number)
                    put(ends, line, at(ends, line) + 1)
            number += 1


@compiled
def mirror(sums: Array, halved: bool, gram: Array) -> None:
    """Complete what `add_pairs` has `halved`, or else what `add_panels` has left."""
    for j in range(len(gram)):
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = sums[j, k] + sums[k, j] if halved else sums[j, k]


@compiled
def copy_rows(rows: RowStore, numbers: Array, out: Array) -> None:
    for k in range(len(numbers)):
        add(rows, numbers[k], 1.0, out, k * rows.width)

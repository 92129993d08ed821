"""The fused loop that evaluates a kernel between two sets of rows.

One side is *packed*: a group of its rows is transposed into a panel, so that each row owns a
vector lane. The other side is *streamed* past the panel, six rows at a time. Each entry is

    shape(scale · measure(p, s) + packed_factor · norm(p) + streamed_factor · norm(s) + offset)

and goes straight from the first-level cache into its weighted sum, or into the output block.
"""

from typing import NamedTuple

from widemargin.arrays import Array
from widemargin.matrix.rows import Rows
from widemargin.runtime.jit import compiled, subroutine
from widemargin.runtime.simd import (
    REGISTER_BYTES,
    absolute,
    at,
    exp2,
    lanes,
    load,
    maximum,
    put,
    square,
    store,
    zeros,
)
from widemargin.runtime.tickets import claim, finish, finished

DOT, SQUARED_DISTANCE, MANHATTAN = range(3)  # measures
IDENTITY, EXP2, POWER, TANH = range(4)  # shapes

GROUP = min(8, 256 // REGISTER_BYTES)  # registers across a panel
STRIP = 2  # registers across the dense loop: 2 x 6 accumulators fit in AVX2's 16 registers
SPAN = min(4, GROUP // 2)  # registers across the shape functions
DEPTH = 6
BATCH = 8 * DEPTH  # streamed rows in one tile


class Formula(NamedTuple):
    measure: int
    shape: int
    degree: int
    scale: float
    packed_factor: float
    streamed_factor: float
    offset: float


class Scratch(NamedTuple):
    """One thread's working memory. `slots` and `sums` are all zero between calls."""

    panel: Array
    slots: Array  # for sparse rows, the panel line of each column; line 0 holds zeros
    tile: Array  # BATCH lines of entries, and one of the packed rows' offsets
    sums: Array


@compiled
def sweep(
    formula: Formula,
    packed: Rows,
    packed_ids: Array,
    streamed: Rows,
    streamed_ids: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    mixed: Array,
    block: Array,
    corner: int,
    transposed: bool,
    stretch: int,
    tickets: Array,
    scratch: Scratch,
    lead: bool,
) -> None:
    """Evaluate the kernel for all pairs, sharing the work with other threads on `tickets`.

    Without weights, write `block[streamed, corner + packed]`, or if `transposed` then
    `block[packed, corner + streamed]`. Otherwise add, for streamed row s and each t
    in `starts[s]:starts[s + 1]`, `weights[t]` times its entries to `mixed[targets[t]]`. A task is
    one group by `stretch` streamed rows. The `lead` thread returns only when every task is done.
    """
    panel, slots, tile, sums = scratch
    group = GROUP * lanes(panel)
    groups = (len(packed_ids) + group - 1) // group
    tasks = groups * ((len(streamed_ids) + stretch - 1) // stretch)
    task = claim(tickets)
    while task < tasks:
        first, begin = task % groups * group, task // groups * stretch
        used, end = min(group, len(packed_ids) - first), min(begin + stretch, len(streamed_ids))
        _pack(formula, packed, packed_ids, first, used, panel, slots, tile)
        for s in range(begin, end, BATCH):
            count = min(BATCH, end - s)
            if streamed.dense:
                _measure_dense(formula.measure, streamed, streamed_ids, s, count, panel, used, tile)
            else:
                _measure_sparse(formula.measure, streamed, streamed_ids, s, count, scratch)
            _shape(formula, streamed.norms, streamed_ids, s, count, used, tile)
            if len(weights):
                _mix(starts, targets, weights, s, count, tile, sums)
                # Short sums in the working precision, long ones in float64.
                if s + count == end or (s // BATCH + 1) % len(mixed) == 0:
                    _flush(sums, mixed, first, used)
            else:
                _store(tile, s, count, first, used, block, corner, transposed)
        if not packed.dense:
            for p in range(first, first + used):
                for k in range(packed.starts[packed_ids[p]], packed.starts[packed_ids[p] + 1]):
                    slots[at(packed.columns, k)] = 0
        finish(tickets)
        task = claim(tickets)
    while lead and finished(tickets) < tasks:
        pass


@subroutine
def _pack(
    formula: Formula,
    rows: Rows,
    ids: Array,
    first: int,
    used: int,
    panel: Array,
    slots: Array,
    tile: Array,
) -> None:
    """Transpose rows into the panel: dense ones strip by strip, sparse ones by occupied column."""
    group, strip = GROUP * lanes(panel), STRIP * lanes(panel)
    lines = 0
    for lane in range(used):
        row = ids[first + lane]
        begin, end = rows.starts[row], rows.starts[row + 1]
        tile[BATCH * group + lane] = formula.packed_factor * rows.norms[row] + formula.offset
        if rows.dense:
            origin = lane // strip * strip * rows.width + lane % strip
            for k in range(end - begin):
                put(panel, origin + k * strip, at(rows.values, begin + k))
        else:
            for k in range(begin, end):
                column = at(rows.columns, k)
                if slots[column] == 0:
                    lines += 1
                    slots[column] = lines
                    store(panel, lines * group, zeros(panel, GROUP))
                put(panel, slots[column] * group + lane, at(rows.values, k))


@subroutine
def _measure_dense(
    measure: int, rows: Rows, ids: Array, s: int, count: int, panel: Array, used: int, tile: Array
) -> None:
    group, strip = GROUP * lanes(panel), STRIP * lanes(panel)
    x, width, last = rows.values, rows.width, s + count - 1
    for lane in range(0, used, strip):
        for line in range(0, count, DEPTH):
            r0 = at(ids, s + line) * width
            r1 = at(ids, min(s + line + 1, last)) * width
            r2 = at(ids, min(s + line + 2, last)) * width
            r3 = at(ids, min(s + line + 3, last)) * width
            r4 = at(ids, min(s + line + 4, last)) * width
            r5 = at(ids, min(s + line + 5, last)) * width
            a0 = a1 = a2 = a3 = a4 = a5 = zeros(panel, STRIP)
            if measure == DOT:
                for k in range(width):
                    p = load(panel, lane * width + k * strip, STRIP)
                    a0, a1 = a0 + p * at(x, r0 + k), a1 + p * at(x, r1 + k)
                    a2, a3 = a2 + p * at(x, r2 + k), a3 + p * at(x, r3 + k)
                    a4, a5 = a4 + p * at(x, r4 + k), a5 + p * at(x, r5 + k)
            elif measure == SQUARED_DISTANCE:
                for k in range(width):
                    p = load(panel, lane * width + k * strip, STRIP)
                    a0, a1 = a0 + square(p - at(x, r0 + k)), a1 + square(p - at(x, r1 + k))
                    a2, a3 = a2 + square(p - at(x, r2 + k)), a3 + square(p - at(x, r3 + k))
                    a4, a5 = a4 + square(p - at(x, r4 + k)), a5 + square(p - at(x, r5 + k))
            else:
                for k in range(width):
                    p = load(panel, lane * width + k * strip, STRIP)
                    a0, a1 = a0 + absolute(p - at(x, r0 + k)), a1 + absolute(p - at(x, r1 + k))
                    a2, a3 = a2 + absolute(p - at(x, r2 + k)), a3 + absolute(p - at(x, r3 + k))
                    a4, a5 = a4 + absolute(p - at(x, r4 + k)), a5 + absolute(p - at(x, r5 + k))
            store(tile, line * group + lane, a0)
            store(tile, (line + 1) * group + lane, a1)
            store(tile, (line + 2) * group + lane, a2)
            store(tile, (line + 3) * group + lane, a3)
            store(tile, (line + 4) * group + lane, a4)
            store(tile, (line + 5) * group + lane, a5)


@subroutine
def _measure_sparse(
    measure: int, rows: Rows, ids: Array, s: int, count: int, scratch: Scratch
) -> None:
    """Visit only the streamed rows' non-zeros. MANHATTAN leaves out the packed row's own norm."""
    panel, slots, tile, _ = scratch
    group = GROUP * lanes(panel)
    for line in range(count):
        row = at(ids, s + line)
        total = zeros(panel, GROUP)
        if measure == DOT:
            for k in range(at(rows.starts, row), at(rows.starts, row + 1)):
                p = load(panel, slots[at(rows.columns, k)] * group, GROUP)
                total = total + p * at(rows.values, k)
        else:
            for k in range(at(rows.starts, row), at(rows.starts, row + 1)):
                p = load(panel, slots[at(rows.columns, k)] * group, GROUP)
                total = total + (absolute(p - at(rows.values, k)) - absolute(p))
        store(tile, line * group, total)


@subroutine
def _shape(
    formula: Formula, norms: Array, ids: Array, s: int, count: int, used: int, tile: Array
) -> None:
    """Turn the tile's measures into kernel values, in place."""
    group, span = GROUP * lanes(tile), SPAN * lanes(tile)
    one = zeros(tile, SPAN) + 1.0
    for line in range(count):
        own = formula.streamed_factor * at(norms, at(ids, s + line))
        for lane in range(0, used, span):
            x = load(tile, line * group + lane, SPAN) * formula.scale
            x = x + (load(tile, BATCH * group + lane, SPAN) + own)
            if formula.shape == EXP2:
                x = exp2(x)
            elif formula.shape == POWER:
                base, x = x, one
                for _ in range(formula.degree):
                    x = x * base
            elif formula.shape == TANH:  # x is −2z·log₂e, and tanh z = 2 / (1 + e^(−2z)) − 1.
                x = (one + one) / (one + exp2(maximum(x * -1.0, -60.0) * -1.0)) - 1.0
            store(tile, line * group + lane, x)


@subroutine
def _mix(
    starts: Array, targets: Array, weights: Array, s: int, count: int, tile: Array, sums: Array
) -> None:
    group = GROUP * lanes(tile)
    if len(starts) == 0:  # One weight a row and one output: the sum stays in registers.
        total = zeros(tile, GROUP)
        for line in range(count):
            total = total + load(tile, line * group, GROUP) * at(weights, s + line)
        store(sums, 0, total)
        return
    for line in range(count):
        entries = load(tile, line * group, GROUP)
        for t in range(at(starts, s + line), at(starts, s + line + 1)):
            target = at(targets, t) * group
            store(sums, target, load(sums, target, GROUP) + entries * at(weights, t))


@subroutine
def _flush(sums: Array, mixed: Array, first: int, used: int) -> None:
    group = GROUP * lanes(sums)
    for target in range(len(mixed)):
        origin = target * mixed.shape[1] + first
        for lane in range(used):
            put(mixed, origin + lane, at(mixed, origin + lane) + at(sums, target * group + lane))
        store(sums, target * group, zeros(sums, GROUP))


@subroutine
def _store(
    tile: Array,
    s: int,
    count: int,
    first: int,
    used: int,
    block: Array,
    corner: int,
    transposed: bool,
) -> None:
    group, pitch = GROUP * lanes(tile), block.shape[1]
    if transposed:
        for lane in range(used):
            origin = (first + lane) * pitch + corner + s
            for line in range(count):
                put(block, origin + line, at(tile, line * group + lane))
    else:
        for line in range(count):
            origin = (s + line) * pitch + corner + first
            if used == group:
                store(block, origin, load(tile, line * group, GROUP))
            else:
                for lane in range(used):
                    put(block, origin + lane, at(tile, line * group + lane))

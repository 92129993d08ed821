"""Blocks and products of a built-in kernel, tile by tile, on all the threads of a crew.

Each tile goes straight from the first-level cache into its weighted sum, or into the block.
"""

from dataclasses import dataclass

from widemargin.arrays import Array
from widemargin.matrix.rounding import ErrorBound, add_errors, term_size
from widemargin.matrix.rows import Rows
from widemargin.matrix.tiles import (
    BATCH,
    EXP2,
    GROUP,
    Formula,
    Scratch,
    apply_shape,
    clear_slots,
    measure,
    pack,
)
from widemargin.matrix.transposing import transpose
from widemargin.runtime.crew import Board, job, share
from widemargin.runtime.jit import inlined, subroutine
from widemargin.runtime.linking import Constant
from widemargin.runtime.simd import (
    REGISTER_BYTES,
    add_in_float64,
    at,
    exp2,
    lanes,
    load,
    prefetch,
    put,
    store,
    zeros,
)
from widemargin.runtime.structs import Struct

SHAPE_COST = 18  # multiply-adds, in an entry of rows with no columns
_CHAIN = 16  # terms that are summed in registers
_TILES = 4  # whose chains are summed in the working precision, before float64 takes over
_ABREAST = 4 if REGISTER_BYTES == 64 else 2  # registers across a chain


@dataclass(eq=False)
class Sweep(Struct):
    """A kernel between two tables. An entry costs `cost` multiply-adds."""

    formula: Formula
    down: Rows
    across: Rows
    bound: ErrorBound
    cost: float
    scratch: Scratch
    board: Board


@subroutine
def fill(sweep: Sweep, rows: Array, cols: Array, out: Array, corner: int) -> None:
    """Write K[rows, cols] into `out`, from its column `corner` on."""
    # Pack the few rows, not the many columns, if that saves more than transposing each entry costs.
    packing = (sweep.cost - SHAPE_COST) * (2.5 if sweep.across.dense else 6.0)
    transposed = len(rows) < len(cols) and len(rows) < packing
    packed, streamed = (rows, cols) if transposed else (cols, rows)
    groups = _pieces(len(packed), GROUP * lanes(out))
    # Cut the streamed side only as far as it takes to keep every thread busy.
    cuts = 1 + 8 * sweep.board.seats // (groups + 1)
    stretch = BATCH * max(4, _pieces(len(streamed), cuts * BATCH))
    bound = job(_fill_part, sweep, packed, streamed, groups, stretch, transposed, out, corner)
    tasks = groups * _pieces(len(streamed), stretch)
    share(sweep.board, bound, tasks, len(rows) * len(cols) * sweep.cost)


@subroutine
def apply(
    sweep: Sweep, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    """Add K[rows, cols] @ weights to `out`, and a bound on its error to `errors`."""
    mix(sweep, rows, cols, cols[:0], cols[:0], weights, out, errors)


@subroutine
def mix(
    sweep: Sweep,
    rows: Array,
    cols: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
    errors: Array,
) -> None:
    """Do as `apply` does with weights in CSR form. `out` holds the outputs one after another.

    It must then begin at zero, and one bound serves for all the outputs of a row.
    """
    bound = job(_mix_part, sweep, rows, cols, starts, targets, weights, out, errors)
    tasks = _pieces(len(rows), GROUP * lanes(sweep.scratch.tile))
    share(sweep.board, bound, tasks, len(rows) * len(cols) * sweep.cost)


@inlined
def _pieces(count: int, size: int) -> int:
    return (count + size - 1) // size


@subroutine
def _fill_part(
    task: int,
    seat: int,
    sweep: Sweep,
    packed_ids: Array,
    streamed_ids: Array,
    groups: int,
    stretch: int,
    transposed: bool,
    out: Array,
    corner: int,
) -> None:
    packed, streamed = (sweep.down, sweep.across) if transposed else (sweep.across, sweep.down)
    group, pitch, tile = GROUP * lanes(out), out.shape[1], sweep.scratch.tile[seat]
    first, begin = task % groups * group, task // groups * stretch
    members, end = packed_ids[first : first + group], min(begin + stretch, len(streamed_ids))
    pack(sweep.formula, sweep.scratch, seat, packed, members)
    for s in range(begin, end, BATCH):
        count = min(BATCH, end - s)
        measure(sweep.formula, sweep.scratch, seat, streamed, streamed_ids, s, count, len(members))
        apply_shape(sweep.formula, tile, count, len(members))
        if transposed:
            lines = sweep.scratch.lines[:count]
            transpose(tile, group, lines, len(members), out[first, corner + s :], pitch)
        else:
            for line in range(count):
                origin = (s + line) * pitch + corner + first
                if len(members) == group:
                    store(out, origin, load(tile, line * group, GROUP))
                else:
                    for lane in range(len(members)):
                        put(out, origin + lane, at(tile, line * group + lane))
    if not packed.dense:
        clear_slots(sweep.scratch.slots[seat], packed, members)


@subroutine
def _mix_part(
    task: int,
    seat: int,
    sweep: Sweep,
    rows: Array,
    cols: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
    errors: Array,
) -> None:
    scratch, formula, bound, size = sweep.scratch, sweep.formula, sweep.bound, 0.0
    tile, sums, totals = scratch.tile[seat], scratch.sums[seat], scratch.totals[seat]
    group = GROUP * lanes(tile)
    first, members = task * group, rows[task * group : (task + 1) * group]
    for lane in range(0, group, 8):  # Another core may have written these.
        prefetch(rows, first + group + lane)
        prefetch(out, first + lane)
        prefetch(errors, first + lane)
    pack(formula, scratch, seat, sweep.down, members)
    narrow = len(starts) > 0 and len(members) <= lanes(tile)
    for s in range(0, len(cols), BATCH):
        count = min(BATCH, len(cols) - s)
        measure(formula, scratch, seat, sweep.across, cols, s, count, len(members))
        if len(starts) or formula.shape != EXP2:
            apply_shape(formula, tile, count, len(members))
        if narrow:
            size += _scatter(1, sweep, seat, cols, s, count, starts, targets, weights)
        elif len(starts):
            size += _scatter(GROUP, sweep, seat, cols, s, count, starts, targets, weights)
        else:
            size += _add_lines(sweep, seat, cols[s : s + count], weights[s:], len(members))
            if s + count == len(cols) or (s // BATCH + 1) % _TILES == 0:
                add_in_float64(totals, 0, load(sums, 0, GROUP), 1.0)
                store(sums, 0, zeros(sums, GROUP))
    width = lanes(tile) if narrow else group
    _flush(totals, width, len(members), out[first:], len(rows), len(out) // len(rows))
    # A term's weight is rounded, then its product, and then each sum that it is part of.
    short, long = 2 + _CHAIN + _TILES * BATCH // _CHAIN, _pieces(len(cols), _TILES * BATCH) + 1
    if len(starts):
        short, long = 0, len(cols) + 2
    add_errors(bound, members, short, long, sums[group:], size, out[first:], errors[first:])
    store(sums, group, zeros(sums, GROUP))
    if not sweep.down.dense:
        clear_slots(scratch.slots[seat], sweep.down, members)


@subroutine
def _add_lines(sweep: Sweep, seat: int, cols: Array, weights: Array, used: int) -> float:
    """Add a tile to the sums of one output and to their mass, and give the size of its terms.

    An exponential is taken here, on the way from the tile to the sum.
    """
    tile, sums, bound = sweep.scratch.tile[seat], sweep.scratch.sums[seat], sweep.bound
    group, exponential, whole = GROUP * lanes(tile), sweep.formula.shape == EXP2, 0.0
    factors = tile[(BATCH + 1) * group :]
    for line in range(len(cols)):
        size = term_size(bound, at(cols, line), at(weights, line))
        put(factors, 2 * line, at(weights, line))
        put(factors, 2 * line + 1, size)
        whole += size
    for lane in range(0, used, _ABREAST * lanes(tile)):
        for begin in range(0, len(cols), _CHAIN):
            total = mass = zeros(tile, _ABREAST)
            for line in range(begin, min(begin + _CHAIN, len(cols))):
                entries = load(tile, line * group + lane, _ABREAST)
                entries = exp2(entries) if exponential else entries
                total = total + entries * at(factors, 2 * line)
                mass = mass + entries * at(factors, 2 * line + 1)
            store(sums, lane, total + load(sums, lane, _ABREAST))
            store(sums, group + lane, mass + load(sums, group + lane, _ABREAST))
    return whole


@subroutine
def _scatter(
    registers: Constant,
    sweep: Sweep,
    seat: int,
    cols: Array,
    s: int,
    count: int,
    starts: Array,
    targets: Array,
    weights: Array,
) -> float:
    """Do as `_add_lines` does for many outputs, straight into their totals."""
    scratch, bound, whole = sweep.scratch, sweep.bound, 0.0
    tile, sums, totals = scratch.tile[seat], scratch.sums[seat], scratch.totals[seat]
    group = GROUP * lanes(tile)
    for line in range(count):
        entries, largest = load(tile, line * group, registers), 0.0
        for t in range(at(starts, s + line), at(starts, s + line + 1)):
            weight = at(weights, t)
            add_in_float64(totals, at(targets, t) * registers * lanes(tile), entries, weight)
            largest = max(largest, abs(weight))
        size = term_size(bound, at(cols, s + line), largest)
        store(sums, group, load(sums, group, registers) + entries * size)
        whole += size
    return whole


@subroutine
def _flush(totals: Array, width: int, used: int, out: Array, pitch: int, outputs: int) -> None:
    for target in range(outputs):
        for lane in range(used):
            place = target * pitch + lane
            put(out, place, at(out, place) + at(totals, target * width + lane))
    for place in range(0, outputs * width, lanes(totals)):
        store(totals, place, zeros(totals, 1))

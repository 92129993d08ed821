"""Blocks and products of a built-in kernel, tile by tile, on all the threads of a crew.

Each tile goes straight from the first-level cache into its weighted sum, or into the block.
"""

from dataclasses import dataclass

from widemargin.arrays import Array
from widemargin.matrix.rows import Rows
from widemargin.matrix.tiles import BATCH, GROUP, Formula, Scratch, clear_slots, evaluate, pack
from widemargin.runtime.crew import Board, job, share
from widemargin.runtime.jit import inlined, subroutine
from widemargin.runtime.linking import Constant
from widemargin.runtime.simd import at, lanes, load, prefetch, put, store, zeros
from widemargin.runtime.structs import Struct

SHAPE_COST = 18  # multiply-adds, in an entry of rows with no columns


@dataclass(eq=False)
class Sweep(Struct):
    """A kernel between two tables. An entry costs `cost` multiply-adds."""

    formula: Formula
    down: Rows
    across: Rows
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
def apply(sweep: Sweep, rows: Array, cols: Array, weights: Array, out: Array) -> None:
    """Add K[rows, cols] @ weights to `out`."""
    mix(sweep, rows, cols, cols[:0], cols[:0], weights, out)


@subroutine
def mix(
    sweep: Sweep,
    rows: Array,
    cols: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
) -> None:
    """Do as `apply` does with weights in CSR form. `out` holds the outputs one after another."""
    bound = job(_mix_part, sweep, rows, cols, starts, targets, weights, out)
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
        evaluate(sweep.formula, sweep.scratch, seat, streamed, streamed_ids, s, count, len(members))
        if transposed:
            for lane in range(len(members)):
                origin = (first + lane) * pitch + corner + s
                for line in range(count):
                    put(out, origin + line, at(tile, line * group + lane))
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
) -> None:
    tile, sums = sweep.scratch.tile[seat], sweep.scratch.sums[seat]
    group, outputs = GROUP * lanes(tile), len(out) // len(rows)
    members = rows[task * group : (task + 1) * group]
    for lane in range(0, group, 8):  # Another core may have written these.
        prefetch(rows, (task + 1) * group + lane)
        prefetch(out, task * group + lane)
    pack(sweep.formula, sweep.scratch, seat, sweep.down, members)
    narrow = len(starts) > 0 and len(members) <= lanes(tile)
    for s in range(0, len(cols), BATCH):
        count = min(BATCH, len(cols) - s)
        evaluate(sweep.formula, sweep.scratch, seat, sweep.across, cols, s, count, len(members))
        if narrow:
            _scatter(1, tile, s, count, starts, targets, weights, sums)
        elif len(starts):
            _scatter(GROUP, tile, s, count, starts, targets, weights, sums)
        else:  # With one output, the sum stays in registers.
            total = zeros(tile, GROUP)
            for line in range(count):
                total = total + load(tile, line * group, GROUP) * at(weights, s + line)
            store(sums, 0, total + load(sums, 0, GROUP))
        # Short sums in the working precision, long ones in float64.
        if s + count == len(cols) or (s // BATCH + 1) % max(outputs, 4) == 0:
            _flush(
                sums,
                lanes(tile) if narrow else group,
                len(members),
                out[task * group :],
                len(rows),
                outputs,
            )
    if not sweep.down.dense:
        clear_slots(sweep.scratch.slots[seat], sweep.down, members)


@subroutine
def _scatter(
    registers: Constant,
    tile: Array,
    s: int,
    count: int,
    starts: Array,
    targets: Array,
    weights: Array,
    sums: Array,
) -> None:
    for line in range(count):
        entries = load(tile, line * GROUP * lanes(tile), registers)
        for t in range(at(starts, s + line), at(starts, s + line + 1)):
            target = at(targets, t) * registers * lanes(tile)
            store(sums, target, load(sums, target, registers) + entries * at(weights, t))


@subroutine
def _flush(sums: Array, width: int, used: int, out: Array, pitch: int, outputs: int) -> None:
    for target in range(outputs):
        for lane in range(used):
            put(
                out,
                target * pitch + lane,
                at(out, target * pitch + lane) + at(sums, target * width + lane),
            )
    for place in range(0, outputs * width, lanes(sums)):
        store(sums, place, zeros(sums, 1))

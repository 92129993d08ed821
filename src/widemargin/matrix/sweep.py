"""Blocks of a built-in kernel, tile by tile, on all the workers."""

from dataclasses import dataclass

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.parallel import TaskQueue, job, parallel_for
from widemargin.jit.simd import (
    at,
    lanes,
    load,
    put,
    store,
)
from widemargin.jit.structs import Struct
from widemargin.matrix.rounding import ErrorBound
from widemargin.matrix.rows import Rows
from widemargin.matrix.tiles import (
    BATCH,
    GROUP,
    MANHATTAN,
    Formula,
    Scratch,
    apply_shape,
    clear_slots,
    measure,
    pack,
)
from widemargin.matrix.transposing import transpose

SHAPE_COST = 18  # multiply-adds, in an entry of rows with no columns


@dataclass(eq=False)
class Sweep(Struct):
    """A kernel between two tables. An entry costs `cost` multiply-adds."""

    formula: Formula
    down: Rows
    across: Rows
    bound: ErrorBound
    cost: float
    scratch: Scratch
    factors: Array  # for a product, a line of weights and one of their `term_size`
    mirrored: Array  # each worker's sums and mass, if any: see `products._mirror`
    queue: TaskQueue


@subroutine
def fill(sweep: Sweep, rows: Array, cols: Array, out: Array, corner: int) -> None:
    """Write K[rows, cols] into `out`, from its column `corner` on."""
    # Pack the few rows, not the many columns, if that saves more than transposing each entry costs.
    packing = (sweep.cost - SHAPE_COST) * (2.5 if sweep.across.dense else 6.0)
    transposed = len(rows) < len(cols) and len(rows) < packing
    if sweep.formula.measure == MANHATTAN and not sweep.across.dense and out.itemsize == 8:
        transposed = False  # Its two sides round differently, so a value would depend on its batch.
    packed, streamed = (rows, cols) if transposed else (cols, rows)
    groups = pieces(len(packed), GROUP * lanes(out))
    # Cut the streamed side only as far as it takes to keep every thread busy.
    cuts = 1 + 8 * sweep.queue.threads // (groups + 1)
    stretch = BATCH * max(4, pieces(len(streamed), cuts * BATCH))
    bound = job(_fill_part, sweep, packed, streamed, groups, stretch, transposed, out, corner)
    tasks = groups * pieces(len(streamed), stretch)
    parallel_for(sweep.queue, bound, tasks, len(rows) * len(cols) * sweep.cost)


@inlined
def pieces(count: int, size: int) -> int:
    return (count + size - 1) // size


@subroutine
def _fill_part(
    task: int,
    worker: int,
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
    group, pitch, tile = GROUP * lanes(out), out.shape[1], sweep.scratch.tile[worker]
    first, begin = task % groups * group, task // groups * stretch
    members, end = packed_ids[first : first + group], min(begin + stretch, len(streamed_ids))
    pack(sweep.formula, sweep.scratch, worker, packed, members)
    for s in range(begin, end, BATCH):
        count = min(BATCH, end - s)
        measure(
            sweep.formula, sweep.scratch, worker, streamed, streamed_ids, s, count, len(members)
        )
        apply_shape(sweep.formula, tile, count, len(members))
        if transposed:
            lines = sweep.scratch.lines[:count]
            transpose(tile, group, lines, len(members), out, first * pitch + corner + s, pitch)
        else:
            for line in range(count):
                origin = (s + line) * pitch + corner + first
                if len(members) == group:
                    store(out, origin, load(tile, line * group, GROUP))
                else:
                    for lane in range(len(members)):
                        put(out, origin + lane, at(tile, line * group + lane))
    if not packed.dense:
        clear_slots(sweep.scratch.slots[worker], packed, members)

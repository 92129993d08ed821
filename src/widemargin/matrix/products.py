"""Products of a built-in kernel with weights, and their errors, on all the workers.

Each tile goes straight from the first-level cache into its weighted sum.
"""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.jit.exponential import exp2
from widemargin.jit.linking import Constant
from widemargin.jit.parallel import job, parallel_for
from widemargin.jit.simd import (
    REGISTER_BYTES,
    add_in_float64,
    at,
    lanes,
    load,
    prefetch,
    put,
    store,
    total,
    zeros,
)
from widemargin.matrix.rounding import add_errors, term_size
from widemargin.matrix.sweep import Sweep, pieces
from widemargin.matrix.tiles import BATCH, EXP2, GROUP, apply_shape, clear_slots, measure, pack

_CHAIN = 16  # terms that are summed in registers
_TILES = 4  # whose chains are summed in the working precision, before float64 takes over
_SHORT = 2 + _CHAIN + _TILES * BATCH // _CHAIN  # roundings: a weight, its product, and those sums
_ABREAST = 4 if REGISTER_BYTES == 64 else 2  # registers across a chain
_OUTPUTS = 48  # for each so many, totals wait that many tiles longer, as flushing them is slow
_FEWEST_MIRRORED = 128  # rows
_STEPS = 2.0**61  # whole numbers, in the largest mirrored sum


@subroutine
def apply(
    sweep: Sweep, rows: Array, cols: Array, weights: Array, out: Array, errors: Array
) -> None:
    """Add K[rows, cols] @ weights to `out`, and a bound on its error to `errors`.

    Where `rows` and `cols` begin alike, the symmetric part may be computed only once.
    """
    alike, group = 0, GROUP * lanes(sweep.factors)
    most = min(len(rows), len(cols), sweep.mirrored.shape[2])
    while alike < most and at(rows, alike) == at(cols, alike):
        alike += 1
    alike = alike // group * group if alike >= _FEWEST_MIRRORED else 0
    mix(sweep, rows, cols, alike, cols[:0], cols[:0], weights, out, errors)


@subroutine
def mix(
    sweep: Sweep,
    rows: Array,
    cols: Array,
    alike: int,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
    errors: Array,
) -> None:
    """Do as `apply` does with weights in CSR form. `out` holds the outputs one after another.

    It must then begin at zero, and one bound serves for all the outputs of a row.
    """
    factors, bound, size = sweep.factors, sweep.bound, 1e-250
    for k in range(len(cols)):
        weight = 0.0 if len(starts) else at(weights, k)
        if len(starts):
            for t in range(at(starts, k), at(starts, k + 1)):
                weight = max(weight, abs(at(weights, t)))
        own = term_size(bound, at(cols, k), weight)
        put(factors, k, weight)
        put(factors, factors.shape[1] + k, own)
        size += own
    mixing = job(_mix_part, sweep, rows, cols, alike, size, starts, targets, weights, out, errors)
    tasks = pieces(len(rows), GROUP * lanes(factors))
    parallel_for(sweep.queue, mixing, tasks, len(rows) * len(cols) * sweep.cost)
    if alike:
        _add_mirrored(sweep, rows[:alike], size, out, errors)


@subroutine
def _mix_part(
    task: int,
    worker: int,
    sweep: Sweep,
    rows: Array,
    cols: Array,
    alike: int,
    size: float,
    starts: Array,
    targets: Array,
    weights: Array,
    out: Array,
    errors: Array,
) -> None:
    scratch, formula = sweep.scratch, sweep.formula
    tile, sums, totals = scratch.tile[worker], scratch.sums[worker], scratch.totals[worker]
    group = GROUP * lanes(tile)
    first, members = task * group, rows[task * group : (task + 1) * group]
    for lane in range(0, group, 8):  # Another core may have written these.
        prefetch(rows, first + group + lane)
        prefetch(out, first + lane)
        prefetch(errors, first + lane)
    pack(formula, scratch, worker, sweep.down, members)
    narrow, begin = len(starts) > 0 and len(members) <= lanes(tile), first if first < alike else 0
    outputs, width = len(out) // len(rows), lanes(tile) if narrow else group
    period = _TILES * pieces(outputs, _OUTPUTS)  # tiles between two flushes
    for s in range(begin, len(cols), BATCH):
        count, mirrors = min(BATCH, len(cols) - s), max(first, s) < alike
        measure(formula, scratch, worker, sweep.across, cols, s, count, len(members))
        shaped = len(starts) > 0 or mirrors or formula.shape != EXP2
        if shaped:
            apply_shape(formula, tile, count, len(members))
        if mirrors:
            _mirror(sweep, worker, first, s, min(s + count, alike), _STEPS / size)
        if narrow:
            _scatter(1, sweep, worker, s, count, starts, targets, weights)
        elif len(starts):
            _scatter(GROUP, sweep, worker, s, count, starts, targets, weights)
        else:
            _add_lines(sweep, worker, s, count, len(members), shaped)
        if s + count == len(cols) or (s // BATCH + 1) % period == 0:
            if not len(starts):
                add_in_float64(totals, 0, load(sums, 0, GROUP), 1.0)
                store(sums, 0, zeros(sums, GROUP))
            if len(starts) or s + count == len(cols):
                _flush(totals, width, len(members), out[first:], len(rows), outputs)
    short, long = _SHORT, len(cols) // (period * BATCH) + 1
    if len(starts):
        short, long = 0, long + min(period * BATCH, len(cols))
    add_errors(
        sweep.bound, members, short, long + 2, sums[group:], size, out[first:], errors[first:]
    )
    store(sums, group, zeros(sums, GROUP))
    if not sweep.down.dense:
        clear_slots(scratch.slots[worker], sweep.down, members)


@subroutine
def _add_lines(sweep: Sweep, worker: int, s: int, count: int, used: int, shaped: bool) -> None:
    """Add a tile to the sums of one output, and to their mass.

    Unless it is `shaped`, the exponential is taken here, on the way from the tile to the sum.
    """
    tile, sums = sweep.scratch.tile[worker], sweep.scratch.sums[worker]
    group, weights, sizes = GROUP * lanes(tile), sweep.factors[0, s:], sweep.factors[1, s:]
    relative = sweep.bound.relative  # or else no bound needs the mass
    for lane in range(0, used, _ABREAST * lanes(tile)):
        for begin in range(0, count, _CHAIN):
            chain = mass = zeros(tile, _ABREAST)
            for line in range(begin, min(begin + _CHAIN, count)):
                entries = load(tile, line * group + lane, _ABREAST)
                entries = entries if shaped else exp2(entries)
                chain = chain + entries * at(weights, line)
                mass = mass + entries * at(sizes, line) if relative else mass
            store(sums, lane, chain + load(sums, lane, _ABREAST))
            store(sums, group + lane, mass + load(sums, group + lane, _ABREAST))


@subroutine
def _scatter(
    registers: Constant,
    sweep: Sweep,
    worker: int,
    s: int,
    count: int,
    starts: Array,
    targets: Array,
    weights: Array,
) -> None:
    """Do as `_add_lines` does for many outputs, straight into their totals."""
    scratch, sizes = sweep.scratch, sweep.factors[1, s:]
    tile, sums, totals = scratch.tile[worker], scratch.sums[worker], scratch.totals[worker]
    group = GROUP * lanes(tile)
    mass = zeros(sums, registers)
    for line in range(count):
        entries = load(tile, line * group, registers)
        mass = mass + entries * at(sizes, line)
        for t in range(at(starts, s + line), at(starts, s + line + 1)):
            place = at(targets, t) * registers * lanes(tile)
            add_in_float64(totals, place, entries, at(weights, t))
    store(sums, group, mass + load(sums, group, registers))


@subroutine
def _flush(totals: Array, width: int, used: int, out: Array, pitch: int, outputs: int) -> None:
    for target in range(outputs):
        for lane in range(used):
            place = target * pitch + lane
            put(out, place, at(out, place) + at(totals, target * width + lane))
    for place in range(0, outputs * width, lanes(totals)):
        store(totals, place, zeros(totals, 1))


@subroutine
def _mirror(sweep: Sweep, worker: int, first: int, s: int, end: int, scale: float) -> None:
    """Add the tile's columns, as rows, to the sums of the rows that they stand for.

    These sums are of whole numbers, so that it cannot matter which thread added which terms.
    """
    tile = sweep.scratch.tile[worker]
    sums = sweep.mirrored[worker, 0]
    mass = sweep.mirrored[worker, 1]
    group = GROUP * lanes(tile)
    weights, sizes = load(sweep.factors[0], first, GROUP), load(sweep.factors[1], first, GROUP)
    for k in range(max(s, first + group), end):
        entries = load(tile, (k - s) * group, GROUP)
        put(sums, k, at(sums, k) + int(total(entries * weights) * scale))
        put(mass, k, at(mass, k) + int(total(entries * sizes) * scale) + 1)


@subroutine
def _add_mirrored(sweep: Sweep, rows: Array, size: float, out: Array, errors: Array) -> None:
    mirrored, mass, step = sweep.mirrored, sweep.factors[0], size / _STEPS
    lost = step * len(rows) / (GROUP * lanes(mass))  # at most a step to each task
    for k in range(len(rows)):
        steps = weight = 0
        for worker in range(len(mirrored)):
            steps, weight = steps + mirrored[worker, 0, k], weight + mirrored[worker, 1, k]
            mirrored[worker, 0, k] = mirrored[worker, 1, k] = 0
        put(out, k, at(out, k) + steps * step)
        put(errors, k, at(errors, k) + lost)
        put(mass, k, weight * step)
    add_errors(sweep.bound, rows, _SHORT, 1, mass, 0.0, out, errors)

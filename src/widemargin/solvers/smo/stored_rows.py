"""Read and rearrange a subproblem's stored kernel rows, on all the workers."""

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.parallel import job, parallel_for
from widemargin.jit.simd import absolute, at, lanes, load, prefetch, put, store, zeros
from widemargin.matrix.rounding import ErrorBound, add_errors, term_size
from widemargin.matrix.transposing import transpose
from widemargin.solvers.kkt import ERROR, RESIDUAL
from widemargin.solvers.smo.pairs import PADDING, SPAN
from widemargin.solvers.smo.run import Run
from widemargin.solvers.smo.workspace import Store, Workspace

_READ_COST, _GATHER_COST = 9, 90  # of an entry, along a row and anywhere in it
_BAND = 32  # rows in a task
_SHORT_SUM = 64  # rows that are added in their own precision, four at a time


@inlined
def pitch_for(count: int) -> int:
    """Pad a row to an odd number of cache lines, which spreads rows over the cache's sets."""
    return 16 * ((count + PADDING) // 16 + 1 | 1)


@subroutine
def add_rows(run: Run, memory: Store, pitch: int, moved: int, begin: int, end: int) -> None:
    """Add `change` times the first `moved` of the `chosen` rows to these residuals.

    Their errors grow by the most that this can be off.
    """
    space, work = run.space, 1.0 * moved * (end - begin) * _READ_COST
    for k in range(moved, moved + 8):  # Rows are read four at a time, and fetched ahead.
        put(space.chosen, k, at(space.chosen, 0))
        put(space.change, k, 0.0)
    parts = min(run.queue.threads, (end - begin) // 256 + 1)
    size = ((end - begin) // parts // 64 + 1) * 64
    if work:
        adding = job(_add_part, space, memory, run.matrix.bound, pitch, moved, begin, end, size)
        parallel_for(run.queue, adding, parts, work)
    run.progress.effort += work


@subroutine
def _add_part(
    task: int,
    worker: int,
    space: Workspace,
    memory: Store,
    bound: ErrorBound,
    pitch: int,
    count: int,
    first: int,
    last: int,
    size: int,
) -> None:
    stored, sums, mass, out = memory.rows, memory.sums, memory.mass, space.state[RESIDUAL]
    moved, weights, ids, begin = space.chosen, space.change, space.rows, first + task * size
    end, whole, zero = min(begin + size, last), 0.0, zeros(sums, 1)
    for k in range(0, count, 4):
        m0, m1, m2, m3 = at(moved, k), at(moved, k + 1), at(moved, k + 2), at(moved, k + 3)
        w0, w1, w2, w3 = at(weights, k), at(weights, k + 1), at(weights, k + 2), at(weights, k + 3)
        s0, s1 = term_size(bound, at(ids, m0), w0), term_size(bound, at(ids, m1), w1)
        s2, s3 = term_size(bound, at(ids, m2), w2), term_size(bound, at(ids, m3), w3)
        whole += s0 + s1 + s2 + s3
        for later in range(k + 4, k + 8):
            for t in range(begin, begin + 64, 16):
                prefetch(stored, at(moved, later) * pitch + t)
        for t in range(begin, end, lanes(stored)):
            a, b = load(stored, m0 * pitch + t, 1), load(stored, m1 * pitch + t, 1)
            c, d = load(stored, m2 * pitch + t, 1), load(stored, m3 * pitch + t, 1)
            total = a * w0 + b * w1 + c * w2 + d * w3
            store(sums, t, total + (load(sums, t, 1) if k % _SHORT_SUM else zero))
            total = absolute(a) * s0 + (load(mass, t, 1) if k else zero)
            store(mass, t, total + absolute(b) * s1 + absolute(c) * s2 + absolute(d) * s3)
        if k % _SHORT_SUM == _SHORT_SUM - 4 or k + 4 >= count:
            for t in range(begin, end):
                put(out, t, at(out, t) + at(sums, t))
    # A term's weight is rounded, then its product, and then each sum that it is part of.
    short, long = 5 + (min(count, _SHORT_SUM) - 1) // 4, (count - 1) // _SHORT_SUM + 1
    errors = space.state[ERROR, begin:]
    add_errors(bound, ids[begin:end], short, long, mass[begin:], whole, out[begin:], errors)


@subroutine
def gather(run: Run, memory: Store, pitch: int, count: int) -> None:
    """Copy the block among that many of the `chosen` into `gram`."""
    for k in range(count, count + 4):  # Entries are copied four at a time.
        put(run.space.chosen, k, 0)
    work = 1.0 * count * count * _GATHER_COST
    parallel_for(run.queue, job(_gather_part, run.space, memory, pitch, count), _bands(count), work)
    run.progress.effort += work


@inlined
def _bands(count: int) -> int:
    return (count + _BAND - 1) // _BAND


@subroutine
def _gather_part(
    task: int, worker: int, space: Workspace, memory: Store, pitch: int, count: int
) -> None:
    """Read a band from the diagonal on, which halves what memory must supply, and mirror it."""
    stored, gram, chosen, side = memory.rows, memory.gram, space.chosen, pitch_for(count)
    bands = _bands(count)
    begin = (bands - 1 - task // 2 if task % 2 else task // 2) * _BAND  # long and short in turn
    end = min(begin + _BAND, count)
    for line in range(begin, end):
        source, later = at(chosen, line) * pitch, at(chosen, line + 1) * pitch
        for k in range(begin, count, 4):
            prefetch(stored, later + at(chosen, k))
            for t in range(k, k + 4):
                put(gram, line * side + t, at(stored, source + at(chosen, t)))
        store(gram, line * side + count, zeros(gram, SPAN))
    transpose(gram[end:], side, space.lines[begin:end], count - end, gram, end * side + begin, side)


@subroutine
def follow_swaps(run: Run, stored: Array, pitch: int, filled: int, new: int) -> None:
    """Do to the columns what `bring_forward` did, and begin the new rows by symmetry."""
    work = 1.0 * filled * new * _GATHER_COST
    parallel_for(
        run.queue, job(_swap_part, run.space, stored, pitch, filled, new), _bands(filled), work
    )
    run.progress.effort += work


@subroutine
def _swap_part(
    task: int, worker: int, space: Workspace, stored: Array, pitch: int, filled: int, new: int
) -> None:
    begin, chosen = task * _BAND, space.chosen
    end = min(begin + _BAND, filled)
    for row in range(begin, end):
        for k in range(new):
            near, far = row * pitch + filled + k, row * pitch + at(chosen, k)
            prefetch(stored, far + pitch)
            value = at(stored, far)
            put(stored, far, at(stored, near))
            put(stored, near, value)
    origin = filled * pitch + begin
    transpose(stored[filled:], pitch, space.lines[begin:end], new, stored, origin, pitch)

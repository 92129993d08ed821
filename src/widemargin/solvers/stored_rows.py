"""Read and rearrange a core's stored kernel rows, on all the threads of a crew."""

from widemargin.arrays import Array
from widemargin.runtime.crew import job, share
from widemargin.runtime.jit import inlined, subroutine
from widemargin.runtime.simd import at, lanes, load, prefetch, put, store, zeros
from widemargin.solvers.pairs import PADDING, SPAN
from widemargin.solvers.run import Run
from widemargin.solvers.selection import RESIDUAL
from widemargin.solvers.workspace import Store, Workspace

_READ_COST, _GATHER_COST = 9, 90  # of an entry, along a row and anywhere in it
_BAND = 32  # rows in a task


@inlined
def pitch_for(count: int) -> int:
    """Pad a row to an odd number of cache lines, which spreads rows over the cache's sets."""
    return 16 * ((count + PADDING) // 16 + 1 | 1)


@subroutine
def add_rows(run: Run, memory: Store, pitch: int, moved: int, begin: int, end: int) -> None:
    """Add `change` times the first `moved` of the `chosen` rows to these residuals."""
    space, work = run.space, 1.0 * moved * (end - begin) * _READ_COST
    for k in range(moved, moved + 8):  # Rows are read four at a time, and fetched ahead.
        put(space.chosen, k, at(space.chosen, 0))
        put(space.change, k, 0.0)
    parts = min(run.board.seats, (end - begin) // 256 + 1)
    size = ((end - begin) // parts // 64 + 1) * 64
    if work:
        share(run.board, job(_add_part, space, memory, pitch, moved, begin, end, size), parts, work)
    run.effort += work


@subroutine
def _add_part(
    task: int,
    seat: int,
    space: Workspace,
    memory: Store,
    pitch: int,
    count: int,
    first: int,
    last: int,
    size: int,
) -> None:
    """Short sums are in the rows' precision, and long ones in float64."""
    stored, sums, out = memory.rows, memory.sums, space.state[RESIDUAL]
    moved, weights, begin = space.chosen, space.change, first + task * size
    end = min(begin + size, last)
    for k in range(0, count, 4):
        r0, r1 = at(moved, k) * pitch, at(moved, k + 1) * pitch
        r2, r3 = at(moved, k + 2) * pitch, at(moved, k + 3) * pitch
        w0, w1, w2, w3 = at(weights, k), at(weights, k + 1), at(weights, k + 2), at(weights, k + 3)
        for later in range(k + 4, k + 8):
            for t in range(begin, begin + 64, 16):
                prefetch(stored, at(moved, later) * pitch + t)
        for t in range(begin, end, lanes(stored)):
            total = load(stored, r0 + t, 1) * w0 + load(stored, r1 + t, 1) * w1
            total = total + load(stored, r2 + t, 1) * w2 + load(stored, r3 + t, 1) * w3
            store(sums, t, total + (load(sums, t, 1) if k % 64 else zeros(sums, 1)))
        if k % 64 == 60 or k + 4 >= count:
            for t in range(begin, end):
                put(out, t, at(out, t) + at(sums, t))


@subroutine
def gather(run: Run, memory: Store, pitch: int, count: int) -> None:
    """Copy the block among that many of the `chosen` into `gram`."""
    for k in range(count, count + 4):  # Entries are copied four at a time.
        put(run.space.chosen, k, 0)
    bound, work = (
        job(_gather_part, memory, pitch, run.space.chosen[:count]),
        1.0 * count * count * _GATHER_COST,
    )
    share(run.board, bound, (count + _BAND - 1) // _BAND, work)
    run.effort += work


@subroutine
def _gather_part(task: int, seat: int, memory: Store, pitch: int, chosen: Array) -> None:
    stored, gram, count = memory.rows, memory.gram, len(chosen)
    for line in range(task * _BAND, min((task + 1) * _BAND, count)):
        source, later, target = (
            at(chosen, line) * pitch,
            at(chosen, line + 1) * pitch,
            line * pitch_for(count),
        )
        for k in range(0, count, 4):
            prefetch(stored, later + at(chosen, k))
            for t in range(k, k + 4):
                put(gram, target + t, at(stored, source + at(chosen, t)))
        store(gram, target + count, zeros(gram, SPAN))


@subroutine
def follow_swaps(run: Run, stored: Array, pitch: int, filled: int, new: int) -> None:
    """Do to the columns what `bring_forward` did, and begin the new rows by symmetry."""
    bound, work = (
        job(_swap_part, stored, pitch, filled, run.space.chosen[:new]),
        1.0 * filled * new * _GATHER_COST,
    )
    share(run.board, bound, (filled + _BAND - 1) // _BAND, work)
    run.effort += work


@subroutine
def _swap_part(task: int, seat: int, stored: Array, pitch: int, filled: int, chosen: Array) -> None:
    begin = task * _BAND
    end = min(begin + _BAND, filled)
    for row in range(begin, end):
        for k in range(len(chosen)):
            near, far = row * pitch + filled + k, row * pitch + at(chosen, k)
            prefetch(stored, far + pitch)
            value = at(stored, far)
            put(stored, far, at(stored, near))
            put(stored, near, value)
    for new in range(filled, filled + len(chosen)):
        for row in range(begin, end + 15, 16):
            prefetch(stored, (new + 6) * pitch + row)
        for row in range(begin, end):
            put(stored, new * pitch + row, at(stored, row * pitch + new))

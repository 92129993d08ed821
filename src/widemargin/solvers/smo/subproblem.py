"""Solve an active set whose kernel rows fit in memory, computing only the rows that matter.

Variables whose rows are stored come first, in the order of those rows, and only they move. When
the worst violators lie outside, a batch of them is brought forward.
"""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.jit.simd import store, zeros
from widemargin.jit.structs import as_lines
from widemargin.matrix.protocol import fill
from widemargin.solvers.kkt import count_free, kkt_gap
from widemargin.solvers.smo.audit import prepare
from widemargin.solvers.smo.moves import bring_forward, list_moved, remember
from widemargin.solvers.smo.pairs import SPAN
from widemargin.solvers.smo.run import Goal, Run, may_stop, note, up_to
from widemargin.solvers.smo.selection import choose, rank
from widemargin.solvers.smo.stored_rows import add_rows, follow_swaps, pitch_for
from widemargin.solvers.smo.working_sets import optimise_stored
from widemargin.solvers.smo.workspace import Store

_SLIGHT = 2e6  # multiply-adds, for which all the rows are computed at once


@subroutine
def solve_stored(run: Run, memory: Store, size: float, count: int, depth: int, goal: Goal) -> bool:
    """Optimise with `size` bytes of stored rows. Tell whether they were enough for the goal."""
    space, pitch, filled = run.space, pitch_for(count), run.filled
    height = min(count, min(int(size) // memory.rows.itemsize, len(memory.rows)) // pitch)
    run.progress.last_newton, run.filled = run.progress.steps, 0
    unprepared, stride = goal.last and run.matrix.single, 8.0
    while True:
        gap = kkt_gap(space.state, count, space.summary, 0.0)
        note(run, gap)
        if unprepared and gap <= run.limits.tol:
            goal, unprepared = up_to(prepare(run, count)), False
            continue
        if may_stop(run, gap, goal):
            run.filled = 0 if depth else filled
            return True
        target = max(goal.final, goal.interim if gap > goal.interim else gap / 2)
        stored_gap = kkt_gap(space.state, filled, space.summary, 0.0)
        if stored_gap > max(target, gap / 2):
            # The residuals outside wait for the net change.
            aim = max(target, stored_gap / stride) if filled < count else target
            remember(space.state, filled, depth)
            optimise_stored(run, memory, pitch, filled, depth + 1, aim, target)
            add_rows(run, memory, pitch, list_moved(space, filled, depth), filled, count)
            stride = min(4 * stride, 64.0)  # Nothing outside has interfered for a while.
        elif filled == height:
            return False
        else:
            whole = not filled and count * count * run.matrix.cost < _SLIGHT and height == count
            new = count if whole else _admit(run, filled, height - filled, count, depth)
            _store_rows(run, memory.rows, filled, new, count)
            filled, stride = filled + new, 4.0


@subroutine
def _admit(run: Run, filled: int, room: int, count: int, depth: int) -> int:
    """Bring the worst violators outside to the places from `filled` on, and count them."""
    space, least = run.space, run.matrix.batch
    # Each batch disturbs all the stored rows, and in an inner set most variables will be needed.
    state, quotas = space.state, space.quotas
    most = 128 if run.matrix.cost > 200 else 768 if depth else 256
    batch = min(filled // 2, most) if filled else count_free(state, count)
    rank(
        state,
        filled,
        count,
        space.summary,
        kkt_gap(state, count, space.summary, 0.0),
        space.bins,
        quotas,
    )
    _share_out(quotas, least, min(max(batch // least, 1) * least, room))
    new = min(choose(space.bins, filled, count, quotas, space.tally, space.chosen), room)
    bring_forward(space, filled, new, depth)
    return new


@subroutine
def _share_out(quotas: Array, unit: int, total: int) -> None:
    """Cut the sides' demands as evenly as they allow to `total`, and round up to a `unit`."""
    ceiling, least, spare, hungry, wanted = max(total // len(quotas), 1), unit // 4, 0, 0, 0
    for side in range(len(quotas)):
        spare += max(ceiling - max(quotas[side], least), 0)
        hungry += quotas[side] > ceiling
    for side in range(len(quotas)):
        quotas[side] = min(max(quotas[side], least), ceiling + spare // max(hungry, 1))
        wanted += quotas[side]
    for k in range(-wanted % unit):
        quotas[k % len(quotas)] += 1


@subroutine
def _store_rows(run: Run, stored: Array, filled: int, new: int, count: int) -> None:
    pitch, rows = pitch_for(count), run.space.rows[filled:count]
    if filled:
        follow_swaps(run, stored, pitch, filled, new)
    block = as_lines(stored[filled * pitch :], new, pitch)
    fill(run.matrix, rows[:new], rows, block, filled)
    for row in range(new):
        store(block, row * pitch + count, zeros(block, SPAN))
    run.progress.effort += (new + 25) * len(rows) * (run.matrix.cost + 25)

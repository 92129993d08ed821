"""Optimise the variables whose rows are stored, a working set or a Newton step at a time."""

from widemargin.jit.decorators import subroutine
from widemargin.jit.linking import call_python
from widemargin.jit.simd import at, put
from widemargin.jit.structs import as_lines
from widemargin.solvers.kkt import RESIDUAL, count_free, kkt_gap
from widemargin.solvers.smo.moves import keep_busiest, list_moved, remember
from widemargin.solvers.smo.newton import MOST_FREE, steps_worth
from widemargin.solvers.smo.pairs import LARGEST, optimise_pairs
from widemargin.solvers.smo.run import Run, may_stop, note, up_to
from widemargin.solvers.smo.selection import KEPT, choose, rank
from widemargin.solvers.smo.stored_rows import add_rows, gather, pitch_for
from widemargin.solvers.smo.workspace import Store

_WORKING_SET = 640
_STEP_COST, _VARIABLE_COST = 29_000, 700  # multiply-adds: a pair update, and a look at a variable
_MOST_STEPS = 10_000  # on one working set


@subroutine
def optimise_stored(
    run: Run, memory: Store, pitch: int, filled: int, depth: int, aim: float, target: float
) -> None:
    """Take the first `filled` variables to a gap of `aim`, which is on the way to `target`."""
    progress = run.progress
    space, keeping = run.space, 0
    gap = kkt_gap(space.state, filled, space.summary, 0.0)
    while True:
        remember(space.state, filled, depth)
        free = count_free(space.state, filled)
        allowed = min(run.limits.next_pause - progress.steps, _MOST_STEPS)
        if len(space.summary) + 1 < free <= MOST_FREE:
            # A Newton step is due once pair updates have cost as much, unless they are nearly done.
            due = progress.last_newton + steps_worth(free) * (2 if gap < 10 * target else 1)
            allowed = min(allowed, due - progress.steps)
        if allowed > 0:
            steps = _pair_steps(run, memory, pitch, filled, keeping, gap, target, allowed)
            progress.steps += steps
        else:
            stored = as_lines(memory.rows, filled, pitch)
            groups = len(space.summary)
            steps = steps_worth(free)
            call_python(run.newton, space.state, stored, groups, run.matrix.noise)
            progress.last_newton = progress.steps
        progress.effort += steps * _STEP_COST + filled * _VARIABLE_COST
        moved = list_moved(space, filled, depth)
        if filled > LARGEST:
            keeping = keep_busiest(space, moved, _WORKING_SET // 2)
        _follow(run, memory, pitch, filled, moved)
        gap = kkt_gap(space.state, filled, space.summary, 0.0)
        if may_stop(run, gap, up_to(aim)):
            return
        note(run, gap)


@subroutine
def _pair_steps(
    run: Run,
    memory: Store,
    pitch: int,
    filled: int,
    keeping: int,
    gap: float,
    target: float,
    allowed: int,
) -> int:
    space, gram, taken, chosen = run.space, memory.rows, filled, run.space.chosen
    if filled <= LARGEST:  # The stored rows serve as they are.
        for i in range(filled):
            put(chosen, i, i)
    else:
        taken, gram = _working_set(run, filled, keeping, gap), memory.gram
        gather(run, memory, pitch, taken)
        pitch = pitch_for(taken)
    aim = max(0.9 * target, 0.15 * gap)
    state, summary, work = space.state, space.summary, memory.work
    return max(
        optimise_pairs(gram, pitch, state, chosen[:taken], summary, gap, aim, allowed, work), 1
    )


@subroutine
def _working_set(run: Run, filled: int, keeping: int, gap: float) -> int:
    """Choose the worst violators, and the free variables `kept` from the last set."""
    space = run.space
    bins, quotas, kept = space.bins, space.quotas, space.kept
    rank(space.state, 0, filled, space.summary, gap, bins, quotas)
    for k in range(keeping):
        put(bins, at(kept, k), KEPT)
    for side in range(len(quotas)):
        put(quotas, side, (_WORKING_SET - keeping) // len(quotas))
    return choose(bins, 0, filled, quotas, space.tally, space.chosen)


@subroutine
def _follow(run: Run, memory: Store, pitch: int, filled: int, moved: int) -> None:
    """Update the residuals and the running totals for the variables that have moved."""
    residuals, chosen, change = run.space.state[RESIDUAL], run.space.chosen, run.space.change
    slopes = travel = 0.0
    for k in range(moved):
        slopes += at(change, k) * at(residuals, at(chosen, k))
        travel += at(change, k) * at(change, k)
    add_rows(run, memory, pitch, moved, 0, filled)
    for k in range(moved):
        slopes += at(change, k) * at(residuals, at(chosen, k))
    run.progress.gain, run.rounding.travel = (
        run.progress.gain - slopes / 2,
        run.rounding.travel + travel,
    )

"""Hold rows out of a solved problem by closing their bounds.

The fold keeps the problem's residuals and stored rows, and the residuals of the rows that it holds
out become their decision values.
"""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.problems import balance
from widemargin.solvers.conditions import INTERCEPT, MARGIN
from widemargin.solvers.selection import (
    BETA,
    ERROR,
    KEPT,
    LOWER,
    RESIDUAL,
    TARGET,
    UPPER,
    choose,
    is_free,
    rank,
    survey,
)
from widemargin.solvers.smo.active_set import catch_up, descend
from widemargin.solvers.smo.audit import recompute
from widemargin.solvers.smo.moves import bring_forward, list_moved, remember
from widemargin.solvers.smo.run import Run, exact, just
from widemargin.solvers.smo.stored_rows import add_rows, pitch_for
from widemargin.solvers.smo.workspace import Workspace

_ROUGH = 0.25  # the gap at which the other rows are first consulted
_BLURRED = 0.5  # A decision value is recomputed if in the worst case it is off by more.


@subroutine
def hold_out(run: Run, bounds: Array, unit: float) -> None:
    """Move from the solution to a point within these `bounds`, which are in the problem's order."""
    space, count = run.space, len(bounds)
    inner = count if run.filled else _narrow(run, bounds, unit)
    remember(space.state, count, 0)
    _close_bounds(space, bounds)
    moved = list_moved(space, count, 0)
    reach = space.chosen[moved - 1] + 1 if moved else 0
    if reach <= run.filled:
        if run.matrix.single:
            add_rows(run, run.single, pitch_for(count), moved, 0, count)
        else:
            add_rows(run, run.double, pitch_for(count), moved, 0, count)
    elif reach > inner or inner == count:
        catch_up(run, reach, 0, count, 0)
    else:  # Rows far from the margin need not see the upheaval, but only its outcome.
        catch_up(run, inner, 0, inner, 0)
        descend(run, inner, 1, just(_ROUGH * unit))
        catch_up(run, inner, inner, count, 0)


@subroutine
def _narrow(run: Run, bounds: Array, unit: float) -> int:
    """Bring forward the variables that must move, and those near the margin. Count them."""
    space, count = run.space, len(bounds)
    state, quotas = space.state, space.quotas
    survey(state, count, space.summary, 0.0)
    rank(state, 0, count, space.summary, unit, space.bins, quotas)
    for i in range(count):
        if abs(state[BETA, i]) > abs(bounds[space.order[i]]) or is_free(state, i):
            space.bins[i] = KEPT
    for side in range(len(quotas)):
        quotas[side] = max(quotas[side], count // 7 // len(quotas))
    inner = choose(space.bins, 0, count, quotas, space.tally, space.chosen)
    bring_forward(space, 0, inner, 0)
    return inner


@subroutine
def _close_bounds(space: Workspace, bounds: Array) -> None:
    state, count, positive, negative, whole, mass = space.state, len(bounds), 0.0, 0.0, 0.0, 0.0
    for i in range(count):
        whole, mass = whole + state[UPPER, i] - state[LOWER, i], mass + abs(state[BETA, i])
        lower, upper = min(bounds[space.order[i]], 0.0), max(bounds[space.order[i]], 0.0)
        state[LOWER, i], state[UPPER, i] = lower, upper
        state[BETA, i] = min(max(state[BETA, i], lower), upper)
        positive, negative = positive + upper, negative - lower
    lines = state[BETA, :count], state[LOWER, :count], state[UPPER, :count]
    if len(space.summary) == 1:
        balance(*lines, 0.0, 0.0)
    else:  # The same ν, or the largest that is feasible.
        half = min(mass / whole * (positive + negative) / 2, min(positive, negative))
        balance(*lines, 1.0, half)
        balance(*lines, -1.0, -half)


@subroutine
def decide(run: Run, figures: Array, scale: float, values: Array) -> None:
    """Write the decision values. A ν classifier with no margin has learnt nothing, and gives 0."""
    space, blurred = run.space, 0
    state, unit = space.state, 1.0 if scale > 0 else figures[MARGIN]
    for i in range(run.count):
        space.chosen[blurred] = i
        blurred += state[ERROR, i] > _BLURRED * abs(unit) and state[LOWER, i] == state[UPPER, i]
    if blurred:
        recompute(run, exact(run), blurred)
    for i in range(run.count):
        value = state[TARGET, i] - state[RESIDUAL, i] + figures[INTERCEPT]
        values[space.order[i]] = value / unit if unit > -scale else 0.0

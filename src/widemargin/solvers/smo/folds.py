"""Hold rows out of a solved problem by closing their bounds.

The fold keeps the problem's residuals and stored rows, and the residuals of the rows that it holds
out become their decision values.
"""

from widemargin.arrays import Array
from widemargin.jit.decorators import subroutine
from widemargin.problems import close_bounds
from widemargin.solvers.kkt import (
    BETA,
    ERROR,
    INTERCEPT,
    LOWER,
    MARGIN,
    RESIDUAL,
    TARGET,
    UPPER,
    is_free,
    kkt_gap,
)
from widemargin.solvers.smo.active_set import descend, update_residuals
from widemargin.solvers.smo.audit import recompute
from widemargin.solvers.smo.moves import bring_forward, list_moved, remember
from widemargin.solvers.smo.run import Run, exact, up_to
from widemargin.solvers.smo.selection import KEPT, choose, rank
from widemargin.solvers.smo.stored_rows import add_rows, pitch_for

_ROUGH = 0.25  # the gap at which the other rows are first consulted
_BLURRED = 0.5  # A decision value is recomputed if in the worst case it is off by more.


@subroutine
def hold_out(run: Run, bounds: Array, unit: float) -> None:
    """Move from the solution to a feasible point of the fold with those `bounds`."""
    space, count = run.space, len(bounds)
    inner = count if run.filled else _narrow(run, bounds, unit)
    remember(space.state, count, 0)
    lines = space.state[BETA, :count], space.state[LOWER, :count], space.state[UPPER, :count]
    close_bounds(*lines, bounds, space.order, len(space.summary) == 2)
    moved = list_moved(space, count, 0)
    reach = space.chosen[moved - 1] + 1 if moved else 0
    if reach <= run.filled:
        if run.matrix.single:
            add_rows(run, run.single, pitch_for(count), moved, 0, count)
        else:
            add_rows(run, run.double, pitch_for(count), moved, 0, count)
    elif reach > inner or inner == count:
        update_residuals(run, reach, 0, count, 0)
    else:  # Rows far from the margin need only the net change.
        update_residuals(run, inner, 0, inner, 0)
        descend(run, inner, 1, up_to(_ROUGH * unit))
        update_residuals(run, inner, inner, count, 0)


@subroutine
def _narrow(run: Run, bounds: Array, unit: float) -> int:
    """Bring forward the variables that must move, and those near the margin. Count them."""
    space, count = run.space, len(bounds)
    state, quotas = space.state, space.quotas
    kkt_gap(state, count, space.summary, 0.0)
    rank(state, 0, count, space.summary, unit, space.bins, quotas)
    for i in range(count):
        if abs(state[BETA, i]) > bounds[space.order[i]] or is_free(state, i):
            space.bins[i] = KEPT
    for side in range(len(quotas)):
        quotas[side] = max(quotas[side], count // 7 // len(quotas))
    inner = choose(space.bins, 0, count, quotas, space.tally, space.chosen)
    bring_forward(space, 0, inner, 0)
    return inner


@subroutine
def write_values(run: Run, figures: Array, scale: float, values: Array) -> None:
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

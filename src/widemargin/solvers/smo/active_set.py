"""The outer loop of SMO: narrow the problem, by nested active sets, until its rows can be stored.

Each set picks the variables that still matter, has the next set optimise them, and then updates
the other residuals once for the net change. So a support vector that moves a thousand times meets
most rows only a few times.
"""

import math

from widemargin.arrays import Array
from widemargin.jit.decorators import inlined, subroutine
from widemargin.jit.simd import at, put
from widemargin.matrix.protocol import COSTLY, apply
from widemargin.matrix.rounding import U64
from widemargin.solvers.kkt import ERROR, RESIDUAL, count_free, kkt_gap
from widemargin.solvers.smo.moves import bring_forward, keep_busiest, list_moved, remember
from widemargin.solvers.smo.pairs import PADDING
from widemargin.solvers.smo.run import Goal, Run, may_stop
from widemargin.solvers.smo.selection import KEPT, choose, rank
from widemargin.solvers.smo.subproblem import solve_stored
from widemargin.solvers.smo.workspace import DEEPEST, KEPT_BYTES

_FEWEST_STORED = 256  # whatever the cache size


@subroutine
def descend(run: Run, count: int, depth: int, goal: Goal) -> None:
    """Optimise the first `count` variables."""
    fits, done = count <= _most_stored(run), False
    size = 1.0 * KEPT_BYTES if fits else run.budget
    if (fits or run.matrix.cost > COSTLY) and run.matrix.single:
        done = solve_stored(run, run.single, size, count, depth, goal)
    elif fits or run.matrix.cost > COSTLY:
        done = solve_stored(run, run.double, size, count, depth, goal)
    if not done:
        _descend_by_parts(run, count, depth, goal)


@subroutine
def _most_stored(run: Run) -> int:
    entries = min(run.budget, 1.0 * KEPT_BYTES) / (4 if run.matrix.single else 8)
    return min(max(int(math.sqrt(entries)) - 2 * PADDING, _FEWEST_STORED), run.matrix.most_stored)


@subroutine
def _descend_by_parts(run: Run, count: int, depth: int, goal: Goal) -> None:
    space, keeping, enough = run.space, 0, goal.final
    while True:
        gap = kkt_gap(space.state, count, space.summary, 0.0)
        if gap <= enough or may_stop(run, gap, goal):
            return
        # Coming back costs a product over the other rows, so first do as much work inside.
        moving, final, last = max(count_free(space.state, count), 50), goal.final, goal.last
        rank(space.state, 0, count, space.summary, gap, space.bins, space.quotas)
        if depth < DEEPEST and _untouched(space.state, count):
            moving = 0  # A sample gives a fair first model for little work.
            _set_quotas(space.quotas, 0.0, count // 4)
        elif depth < DEEPEST and _total(space.quotas) < 0.75 * count:
            # All the unsettled, and those nearest to being so.
            _set_quotas(space.quotas, 1.15, min(max(count // 6, 2048), count // 5))
        else:  # The worst violators, and those that moved most last time.
            final, last = max(final, gap / 5), False
            for k in range(keeping):
                put(space.bins, at(space.kept, k), KEPT)
            _set_quotas(space.quotas, 0.0, _most_stored(run) - keeping)
        inner = choose(space.bins, 0, count, space.quotas, space.tally, space.chosen)
        bring_forward(space, 0, inner, depth)
        remember(space.state, inner, depth)
        effort = run.progress.effort + (count - inner) * min(moving, inner) * run.matrix.cost
        descend(run, inner, depth + 1, Goal(final, gap / 4, effort, last))
        keeping = keep_busiest(
            space, update_residuals(run, inner, inner, count, depth), _most_stored(run) // 2
        )
        enough = 1.25 * goal.final  # One more visit would move all the free variables again.


@inlined
def _untouched(state: Array, count: int) -> bool:
    i = 0
    while i < count and at(state, i) == 0:
        i += 1
    return i == count


@inlined
def _total(quotas: Array) -> int:
    return at(quotas, 0) + at(quotas, 1) + (at(quotas, 2) + at(quotas, 3) if len(quotas) > 2 else 0)


@subroutine
def _set_quotas(quotas: Array, growth: float, least: int) -> None:
    """Let each side's quota grow, and make them add up to at least `least`."""
    for side in range(len(quotas)):
        put(quotas, side, max(int(growth * at(quotas, side)), least // len(quotas)))


@subroutine
def update_residuals(run: Run, inner: int, begin: int, end: int, depth: int) -> int:
    """Update some residuals for how the first `inner` variables have moved, and count those."""
    space = run.space
    moved, size = list_moved(space, inner, depth), 0.0
    for k in range(moved):
        put(space.terms, k, at(space.rows, at(space.chosen, k)))
        size += abs(at(space.change, k))
    residuals, errors = space.state[RESIDUAL, begin:end], space.state[ERROR, begin:end]
    terms, changes = space.terms[:moved], space.change[:moved]
    apply(run.matrix, space.rows[begin:end], terms, changes, residuals, errors)
    rounded = U64 * size * run.matrix.magnitude  # Each change is a difference, which was rounded.
    for k in range(end - begin):
        put(errors, k, at(errors, k) + rounded)
    run.progress.effort += (end - begin) * (moved + 25) * run.matrix.cost + 600 * end
    return moved

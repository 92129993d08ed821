"""Descend in float32, and stop only on a gap that holds in float64."""

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, subroutine
from widemargin.jit.simd import at, put
from widemargin.solvers.conditions import GAP, OBJECTIVE, UNIT, WORST, assess, length, snap
from widemargin.solvers.selection import (
    BETA,
    ERROR,
    FAR,
    LOWER,
    RESIDUAL,
    TARGET,
    UPPER,
    survey,
)
from widemargin.solvers.smo.active_set import catch_up, descend
from widemargin.solvers.smo.audit import AIM, recompute_all, settle
from widemargin.solvers.smo.batch import NOTES, STEPS, STOP, Batch
from widemargin.solvers.smo.folds import decide, hold_out
from widemargin.solvers.smo.moves import remember
from widemargin.solvers.smo.run import (
    MAX_ITER,
    ROUNDING,
    RUNNING,
    STALLED,
    TIME_LIMIT,
    Goal,
    Run,
    exact,
    just,
    note,
)
from widemargin.solvers.smo.workspace import Workspace

_SETBACKS = 3  # times that recomputed residuals may undo the progress, in one precision
_BLUR = 100  # Within this many typical errors of zero, rounding may be what holds a gap open.
_LEAST_ROOM = 0.05  # of tol: no descent is tried for a smaller gap
_CHEAP = 512  # variables, for which an objective that a large C has blurred is recomputed


@compiled
def solve_all(run: Run, batch: Batch, tol: float, results: Array) -> None:
    """Give each problem a line of `results`, and then one for each fold."""
    matrix, space = run.matrix, run.space
    for problem in range(len(results)):
        begin, end = batch.ends[problem], batch.ends[problem + 1]
        rows, lines, run.matrix, run.filled = batch.rows[begin:end], results[problem], matrix, 0
        for i in range(end - begin):
            put(space.order, i, i)
            put(space.rows, i, at(rows, i))
        if not batch.solved:
            first_note = run.notes
            _begin(run, batch, begin, end - begin, False)
            recompute_all(run, matrix)
            _solve(run, batch.scale, tol, lines[0])
            _save(space, batch.point, begin, end)
            _close_notes(run, first_note, len(results) - problem, lines[0])
        for fold in range(len(batch.folds)):
            _solve_fold(run, batch, begin, batch.folds[fold, begin:end], tol, lines[1 + fold])


@subroutine
def _solve_fold(
    run: Run, batch: Batch, begin: int, line: Array, tol: float, figures: Array
) -> None:
    _begin(run, batch, begin, len(line), True)
    assess(run.space.state, run.count, run.space.summary, batch.scale, figures)
    hold_out(run, line, figures[UNIT])
    _solve(run, batch.scale, tol, figures)
    decide(run, figures, batch.scale, line)


@subroutine
def _begin(run: Run, batch: Batch, begin: int, count: int, folding: bool) -> None:
    """Start a run from the batch's point, which for a fold has been audited already."""
    run.limit = max(20_000_000, 20_000 * count) if run.max_iter < 0 else run.max_iter
    run.next_poll -= run.effort
    run.next_note = FAR if folding else 0.0  # A fold leaves no history.
    run.count, run.stop, run.steps = count, RUNNING, 0
    run.effort = run.gain = run.travel = run.tol = 0.0
    _set_pauses(run, count, 1.0)
    state, order = run.space.state, run.space.order
    point, bounds, targets = batch.point, batch.bounds, batch.targets
    for i in range(count):
        k, pitch = begin + at(order, i), state.shape[1]
        put(state, BETA * pitch + i, at(point, k))
        put(state, RESIDUAL * pitch + i, at(point, point.shape[1] + k))
        put(state, ERROR * pitch + i, at(point, 2 * point.shape[1] + k))
        put(state, TARGET * pitch + i, at(targets, k))
        put(state, LOWER * pitch + i, min(at(bounds, k), 0.0))
        put(state, UPPER * pitch + i, max(at(bounds, k), 0.0))


@subroutine
def _save(space: Workspace, point: Array, begin: int, end: int) -> None:
    state = space.state
    for i in range(end - begin):
        k, pitch = begin + at(space.order, i), state.shape[1]
        put(point, k, at(state, BETA * pitch + i))
        put(point, point.shape[1] + k, at(state, RESIDUAL * pitch + i))
        put(point, 2 * point.shape[1] + k, at(state, ERROR * pitch + i))


@subroutine
def _close_notes(run: Run, first: int, problems_left: int, figures: Array) -> None:
    """Put the result in the last note's place, keeping room for those of the problems to come."""
    notes = run.space.notes
    run.notes, run.next_note = max(first, min(run.notes - 1, len(notes) - problems_left)), 0.0
    note(run, figures[GAP])
    for k in range(first, run.notes):
        notes[k, 0] = figures[OBJECTIVE] + (run.gain - notes[k, 0])
        notes[k, 1] /= figures[UNIT]
    figures[NOTES] = run.notes


@subroutine
def _set_pauses(run: Run, count: int, reach: float) -> None:
    """A descent that chases rounding errors never ends, so a long one pauses for a check."""
    run.max_steps = min(run.limit, run.steps + 20_000 + count * min(count // 10, 1000))
    # Past this much movement, rounding would swamp residuals of that `reach`.
    distance = min(reach / max(run.matrix.noise, 1e-150), 1e150)
    run.max_travel = distance * distance


@subroutine
def _solve(run: Run, scale: float, tol: float, figures: Array) -> None:
    """Descend and audit in turn. If audits keep undoing the progress, go on in float64."""
    state, summary, count = run.space.state, run.space.summary, run.count
    reach, best, setbacks, room = _largest_residual(state, count), FAR, 0, 1.0
    while True:
        _set_pauses(run, count, max(reach, scale))
        run.tol = room * tol * (scale if scale > 0 else _learn_unit(run, scale, tol, figures))
        descend(run, count, 0, Goal(max(AIM * run.tol, 1e-15 * reach), 0.0, 0.0, True))
        if scale < 0:
            assess(state, count, summary, scale, figures)
        run.tol = tol * (scale if scale > 0 else at(figures, UNIT))
        remember(state, count, 0)
        if snap(state, count, run.matrix.magnitude, run.tol):
            catch_up(run, count, 0, count, 0)
        blur = _BLUR * run.matrix.noise * length(state, count)
        # When time is up and the gap is plainly open, an audit would only overrun the limit.
        if run.stop != TIME_LIMIT or survey(state, count, summary, 0.0) < blur + 2 * run.tol:
            settle(run)
        assess(state, count, summary, scale, figures)
        gap, worst, allowed = at(figures, GAP), at(figures, WORST), tol * at(figures, UNIT)
        paused = run.stop == MAX_ITER and run.max_steps < run.limit
        run.stop = RUNNING if paused else run.stop
        if worst <= allowed or run.stop == MAX_ITER or run.stop == TIME_LIMIT:
            break
        if paused and gap > blur:
            continue
        if gap <= allowed:  # Only the errors of float64 stand in the way, so leave them room.
            room = 1 - (worst - gap) / allowed
            if room < _LEAST_ROOM:
                break
        setbacks, best = setbacks + (gap > best / 2), min(gap, best)
        if run.stop == STALLED or setbacks > _SETBACKS:
            if not run.matrix.single:
                break
            run.matrix, run.filled, run.stop, best, setbacks = exact(run), 0, RUNNING, FAR, 0
            recompute_all(run, exact(run))
            reach = reach if reach else _largest_residual(state, count)
    _conclude(run, scale, tol, figures)


@subroutine
def _conclude(run: Run, scale: float, tol: float, figures: Array) -> None:
    state, summary, count = run.space.state, run.space.summary, run.count
    if count <= _CHEAP and run.matrix.noise * run.travel > 1e-5 * abs(at(figures, OBJECTIVE)):
        recompute_all(run, exact(run))
        assess(state, count, summary, scale, figures)
    stop, allowed = run.stop if run.stop else STALLED, tol * at(figures, UNIT)
    if at(figures, WORST) <= allowed:
        stop = RUNNING
    elif at(figures, GAP) <= allowed:
        stop = ROUNDING
        put(figures, GAP, at(figures, WORST))
    put(figures, STEPS, run.steps)
    put(figures, STOP, stop)


@subroutine
def _learn_unit(run: Run, scale: float, tol: float, figures: Array) -> float:
    """Descend in stages until the margin, which is the ν classifier's unit, is nearly known."""
    run.tol, steps = 0.0, -1
    while True:
        assess(run.space.state, run.count, run.space.summary, scale, figures)
        if figures[GAP] < 200 * tol * figures[UNIT] or run.stop != RUNNING or run.steps == steps:
            return figures[UNIT]
        steps = run.steps
        descend(run, run.count, 0, just(figures[GAP] / 30))


@subroutine
def _largest_residual(state: Array, count: int) -> float:
    largest = 0.0
    for i in range(count):
        largest = max(largest, abs(at(state, RESIDUAL * state.shape[1] + i)))
    return largest

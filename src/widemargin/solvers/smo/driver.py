"""Descend in float32, and stop only on a gap that holds in float64."""

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, subroutine
from widemargin.jit.simd import at, put
from widemargin.solvers.kkt import (
    BETA,
    ERROR,
    FAR,
    GAP,
    LOWER,
    OBJECTIVE,
    RESIDUAL,
    TARGET,
    UNIT,
    UPPER,
    WORST,
    assess,
    kkt_gap,
    length,
    snap,
)
from widemargin.solvers.smo.active_set import descend, update_residuals
from widemargin.solvers.smo.audit import AIM, audit, recompute_all
from widemargin.solvers.smo.batch import NOTES, STEPS, STOP, Packed
from widemargin.solvers.smo.folds import hold_out, write_values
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
    note,
    up_to,
)

_SETBACKS = 3  # times that recomputed residuals may undo the progress, in one precision
_BLUR = 100  # Within this many typical errors of zero, rounding may be what holds a gap open.
_LEAST_ROOM = 0.05  # of tol: no descent is tried for a smaller gap
_CHEAP = 512  # variables, for which an objective that a large C has blurred is recomputed


@compiled
def solve_all(run: Run, packed: Packed, tol: float) -> None:
    """Solve each problem, and then its folds."""
    matrix, space, problems = run.matrix, run.space, len(packed.scales)
    for problem in range(problems):
        begin, results = packed.ends[problem], packed.results[problem]
        run.matrix, run.count, run.filled = matrix, packed.ends[problem + 1] - begin, 0
        for i in range(run.count):
            put(space.order, i, i)
            put(space.rows, i, at(packed.rows, begin + i))
        if not packed.solved:
            first_note = run.progress.notes
            _begin(run, packed, begin, 0.0)
            recompute_all(run, matrix)
            _solve(run, packed.scales[problem], tol, results[0])
            _save(run, packed, begin)
            _close_notes(run, first_note, problems - problem, results[0])
        for fold in range(len(packed.folds)):
            _solve_fold(run, packed, problem, fold, tol, results[1 + fold])


@subroutine
def _solve_fold(
    run: Run, packed: Packed, problem: int, fold: int, tol: float, figures: Array
) -> None:
    begin, end, scale = packed.ends[problem], packed.ends[problem + 1], packed.scales[problem]
    _begin(run, packed, begin, FAR)  # A fold leaves no history.
    assess(run.space.state, run.count, run.space.summary, scale, figures)
    hold_out(run, packed.folds[fold, begin:end], figures[UNIT])
    _solve(run, scale, tol, figures)
    write_values(run, figures, scale, packed.folds[fold, begin:end])


@subroutine
def _begin(run: Run, packed: Packed, begin: int, first_note: float) -> None:
    """Load a problem with its α and residuals, which for a fold are the audited solution's."""
    progress, limits, count = run.progress, run.limits, run.count
    limits.steps = max(20_000_000, 20_000 * count) if limits.max_iter < 0 else limits.max_iter
    limits.next_poll -= progress.effort
    progress.stop, progress.steps, progress.next_note = RUNNING, 0, first_note
    progress.effort = progress.gain = run.rounding.travel = limits.tol = 0.0
    _set_pauses(run, count, 1.0)
    state, order, residuals = run.space.state, run.space.order, packed.residuals
    signs, linear, upper, alpha = packed.signs, packed.linear, packed.upper, packed.alpha
    for i in range(count):
        k, pitch = begin + at(order, i), state.shape[1]
        put(state, BETA * pitch + i, at(signs, k) * at(alpha, k))
        put(state, RESIDUAL * pitch + i, at(residuals, k))
        put(state, ERROR * pitch + i, at(residuals, len(signs) + k))
        put(state, TARGET * pitch + i, -at(signs, k) * at(linear, k))
        put(state, LOWER * pitch + i, min(at(signs, k) * at(upper, k), 0.0))
        put(state, UPPER * pitch + i, max(at(signs, k) * at(upper, k), 0.0))


@subroutine
def _save(run: Run, packed: Packed, begin: int) -> None:
    state = run.space.state
    order = run.space.order
    alpha = packed.alpha
    residuals = packed.residuals
    for i in range(run.count):
        k, pitch = begin + at(order, i), state.shape[1]
        put(alpha, k, abs(at(state, BETA * pitch + i)))
        put(residuals, k, at(state, RESIDUAL * pitch + i))
        put(residuals, residuals.shape[1] + k, at(state, ERROR * pitch + i))


@subroutine
def _close_notes(run: Run, first: int, problems_left: int, figures: Array) -> None:
    """Put the result in the last note's place, keeping room for those of the problems to come."""
    progress = run.progress
    notes = run.space.notes
    progress.notes = max(first, min(progress.notes - 1, len(notes) - problems_left))
    progress.next_note = 0.0
    note(run, figures[GAP])
    for k in range(first, progress.notes):
        notes[k, 0] = figures[OBJECTIVE] + (progress.gain - notes[k, 0])
        notes[k, 1] /= figures[UNIT]
    figures[NOTES] = progress.notes


@subroutine
def _set_pauses(run: Run, count: int, reach: float) -> None:
    """A descent that chases rounding errors never ends, so a long one pauses for a check."""
    run.limits.next_pause = min(
        run.limits.steps, run.progress.steps + 20_000 + count * min(count // 10, 1000)
    )
    # Past this much movement, rounding would swamp residuals of that `reach`.
    distance = min(reach / max(run.matrix.noise, 1e-150), 1e150)
    run.rounding.max_travel = distance * distance


@subroutine
def _solve(run: Run, scale: float, tol: float, figures: Array) -> None:
    """Descend and audit in turn. If audits keep undoing the progress, go on in float64."""
    progress, limits = run.progress, run.limits
    state, summary, count = run.space.state, run.space.summary, run.count
    reach, best, setbacks, room = _largest_residual(state, count), FAR, 0, 1.0
    while True:
        _set_pauses(run, count, max(reach, scale))
        limits.tol = room * tol * (scale if scale > 0 else _learn_unit(run, scale, tol, figures))
        descend(run, count, 0, Goal(max(AIM * limits.tol, 1e-15 * reach), 0.0, 0.0, True))
        if scale < 0:
            assess(state, count, summary, scale, figures)
        limits.tol = tol * (scale if scale > 0 else at(figures, UNIT))
        remember(state, count, 0)
        if snap(state, count, run.matrix.magnitude, limits.tol):
            update_residuals(run, count, 0, count, 0)
        blur = _BLUR * run.matrix.noise * length(state, count)
        # When time is up and the gap is plainly open, an audit would only overrun the limit.
        if (
            progress.stop != TIME_LIMIT
            or kkt_gap(state, count, summary, 0.0) < blur + 2 * limits.tol
        ):
            audit(run)
        assess(state, count, summary, scale, figures)
        gap, worst, allowed = at(figures, GAP), at(figures, WORST), tol * at(figures, UNIT)
        paused = progress.stop == MAX_ITER and limits.next_pause < limits.steps
        progress.stop = RUNNING if paused else progress.stop
        if worst <= allowed or progress.stop == MAX_ITER or progress.stop == TIME_LIMIT:
            break
        if paused and gap > blur:
            continue
        if gap <= allowed:  # Only the errors of float64 stand in the way, so leave them room.
            room = 1 - (worst - gap) / allowed
            if room < _LEAST_ROOM:
                break
        setbacks, best = setbacks + (gap > best / 2), min(gap, best)
        if progress.stop == STALLED or setbacks > _SETBACKS:
            if not run.matrix.single:
                break
            run.matrix, run.filled, progress.stop, best, setbacks = exact(run), 0, RUNNING, FAR, 0
            recompute_all(run, exact(run))
            reach = reach if reach else _largest_residual(state, count)
    _conclude(run, scale, tol, figures)


@subroutine
def _conclude(run: Run, scale: float, tol: float, figures: Array) -> None:
    state, summary, count = run.space.state, run.space.summary, run.count
    if count <= _CHEAP and run.matrix.noise * run.rounding.travel > 1e-5 * abs(
        at(figures, OBJECTIVE)
    ):
        recompute_all(run, exact(run))
        assess(state, count, summary, scale, figures)
    stop, allowed = run.progress.stop if run.progress.stop else STALLED, tol * at(figures, UNIT)
    if at(figures, WORST) <= allowed:
        stop = RUNNING
    elif at(figures, GAP) <= allowed:
        stop = ROUNDING
        put(figures, GAP, at(figures, WORST))
    put(figures, STEPS, run.progress.steps)
    put(figures, STOP, stop)


@subroutine
def _learn_unit(run: Run, scale: float, tol: float, figures: Array) -> float:
    """Descend in stages until the margin, which is the ν classifier's unit, is nearly known."""
    progress = run.progress
    run.limits.tol, steps = 0.0, -1
    while True:
        assess(run.space.state, run.count, run.space.summary, scale, figures)
        if (
            figures[GAP] < 200 * tol * figures[UNIT]
            or progress.stop != RUNNING
            or progress.steps == steps
        ):
            return figures[UNIT]
        steps = progress.steps
        descend(run, run.count, 0, up_to(figures[GAP] / 30))


@subroutine
def _largest_residual(state: Array, count: int) -> float:
    largest = 0.0
    for i in range(count):
        largest = max(largest, abs(at(state, RESIDUAL * state.shape[1] + i)))
    return largest

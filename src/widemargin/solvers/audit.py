"""Track each residual's typical rounding error, and recompute those that could mislead.

Errors in kernel values act like independent noise, so a product with weights w is off by about
`rounding` · ‖w‖₂. Every recomputation tests that estimate, and raises it if it was low.
"""

import math

from widemargin.matrix.handles import Handle, apply
from widemargin.runtime.jit import subroutine, subroutine_of_sums
from widemargin.runtime.simd import at, put
from widemargin.solvers.run import Run, exact
from widemargin.solvers.selection import (
    AUDITED,
    BOTTOM,
    LOWER,
    NOISE,
    RESIDUAL,
    TARGET,
    TOP,
    UPPER,
    survey,
)
from widemargin.solvers.workspace import Workspace

AIM = 0.75  # of tol, which leaves room for rounding
_DEEPEST_AIM = 0.3
_TRUST = 1.5  # Errors stay within this many times their estimate, or the worst yet seen.
_DOUBT = 16.0  # A residual within this many typical errors of a violation is recomputed.
_WIDEST = 4.0  # typical errors: a larger one raises the estimate for all
_LOUD = 0.04  # of tol: residuals with more noise are recomputed first, as others may then pass
_PROBE = 64  # residuals that stand for the others, where rounding is far too small to matter


@subroutine
def prepare(run: Run, count: int) -> float:
    """Ready the first `count` variables for the last steps, and give the gap at which to end them.

    Where going a little further cannot outweigh the noise, it is removed now, while the rows that
    would correct its effect are still stored.
    """
    _add_noise(run)
    state, worst = run.space.state, 0.0
    for i in range(count):
        worst = max(worst, state[NOISE, i])
    if 2.2 * _TRUST * worst < (1 - _DEEPEST_AIM) * run.tol:
        return max(min(run.tol - 5 * worst, AIM * run.tol), _DEEPEST_AIM * run.tol)
    _sharpen(run, _suspects(run.space, count, _TRUST, run.tol / 2, _LOUD * run.tol))
    return AIM * run.tol


@subroutine
def settle(run: Run) -> None:
    """Recompute residuals until rounding cannot hide a gap above `run.tol`."""
    _add_noise(run)
    space, count, tol = run.space, run.count, run.tol
    suspects = _suspects(space, count, _DOUBT, tol, 0.0)
    if suspects > 4 * _PROBE and survey(space.state, count, space.summary, _TRUST) > tol:
        _sharpen(run, _suspects(space, count, 2 * _TRUST, tol, _LOUD * tol))
        suspects = _suspects(space, count, _DOUBT, tol, 0.0)
    if suspects > 4 * _PROBE:
        for k in range(_PROBE):
            space.chosen[k] = space.chosen[k * suspects // _PROBE]
        factor = max(3 * recompute(run, exact(run), _PROBE), _TRUST * max(run.worst, 1.0))
        if survey(space.state, count, space.summary, factor) <= tol:
            return
        suspects = _suspects(space, count, _DOUBT, tol, 0.0)
    while suspects:
        _sharpen(run, suspects)
        suspects = _suspects(space, count, _DOUBT, tol, 0.0)


@subroutine
def _sharpen(run: Run, number: int) -> None:
    if number:
        run.worst = max(run.worst, min(recompute(run, exact(run), number), _WIDEST))


@subroutine_of_sums
def _add_noise(run: Run) -> None:
    """Allow for the moves since the last time."""
    state, pitch, moved = run.space.state, run.space.state.shape[1], run.passed_on
    for i in range(run.count):
        change = at(state, i) - at(state, AUDITED * pitch + i)
        moved += change * change
        put(state, AUDITED * pitch + i, at(state, i))
    # A stored entry's error cancels when its variable moves back. That of the sums does not.
    rounding, summation, travel = (
        run.matrix.rounding,
        run.matrix.summation,
        run.travel - run.audited_travel,
    )
    noise = math.sqrt(rounding * rounding * moved + summation * summation * travel)
    for i in range(NOISE * pitch, NOISE * pitch + run.count):
        put(state, i, at(state, i) + noise)
    run.audited_travel, run.passed_on = run.travel, 0.0
    run.blur += rounding * (moved + travel)


@subroutine
def recompute_all(run: Run, matrix: Handle) -> None:
    chosen = run.space.chosen
    for i in range(run.count):
        put(chosen, i, i)
    recompute(run, matrix, run.count)


@subroutine
def recompute(run: Run, matrix: Handle, number: int) -> float:
    """Work out that many `chosen` residuals anew. Give their worst error, in units of NOISE."""
    space, count = run.space, run.count
    state, terms, weights, values, chosen = (
        space.state,
        space.terms,
        space.change,
        space.values,
        space.chosen,
    )
    order, rows, half, used, worst = space.order, space.rows, count // 2, 0, 0.0
    for i in range(count):
        put(terms, at(order, i), at(rows, i))
        put(weights, at(order, i), -at(state, i))
    for k in range(count):
        row, weight = at(terms, k), at(weights, k)
        if k < half and row == at(
            terms, half + k
        ):  # Regression lists a row twice. They may cancel.
            weight += at(weights, half + k)
            put(weights, half + k, 0.0)
        put(terms, used, row)
        put(weights, used, weight)
        used += weight != 0
    for k in range(number):
        put(space.kept, k, at(space.rows, at(chosen, k)))
        put(values, k, state[TARGET, at(chosen, k)])
    apply(matrix, space.kept[:number], terms[:used], weights[:used], values[:number])
    for k in range(number):
        i, value = at(chosen, k), at(values, k)
        error = abs(state[RESIDUAL, i] - value) / (state[NOISE, i] + 1e-15 * (1 + abs(value)))
        state[RESIDUAL, i], state[NOISE, i], worst = value, 0.0, max(worst, error)
    for i in range(count if worst > _WIDEST else 0):
        state[NOISE, i] *= worst / _WIDEST
    return worst


@subroutine
def _suspects(space: Workspace, count: int, factor: float, tol: float, least: float) -> int:
    """Choose those of NOISE above `least` that, if off by `factor` times it, exceed `tol`."""
    state, summary, chosen, found = space.state, space.summary, space.chosen, 0
    pitch = state.shape[1]
    for i in range(count if survey(state, count, summary, factor) > tol else 0):
        beta, lower, upper = (
            at(state, i),
            at(state, LOWER * pitch + i),
            at(state, UPPER * pitch + i),
        )
        residual, error = at(state, RESIDUAL * pitch + i), factor * at(state, NOISE * pitch + i)
        group = summary.shape[1] * ((len(summary) == 2) & (lower < 0))
        high = (beta < upper) & (residual + error > at(summary, group + BOTTOM) + tol)
        low = (beta > lower) & (residual - error < at(summary, group + TOP) - tol)
        put(chosen, found, i)
        found += (high | low) & (error > factor * least)
    return found

"""Recompute in float64 each residual whose error could hide a gap.

Every update of a residual adds its worst case to that residual's ERROR: see `matrix.rounding`.
"""

from widemargin.jit.decorators import subroutine, subroutine_of_sums
from widemargin.jit.simd import at, put
from widemargin.matrix.protocol import Handle, apply
from widemargin.matrix.rounding import U64
from widemargin.solvers.kkt import (
    BOTTOM,
    ERROR,
    LOWER,
    RESIDUAL,
    TARGET,
    TOP,
    UPPER,
    is_free,
    kkt_gap,
)
from widemargin.solvers.smo.run import Run, exact
from widemargin.solvers.smo.workspace import Workspace

AIM = 0.75  # of tol, which leaves room for rounding
_DEEPEST_AIM = 0.3
_FELT = 50  # times tol: from such a bound on, the errors that really occur may move the optimum


@subroutine_of_sums
def prepare(run: Run, count: int) -> float:
    """Ready the first `count` variables for the last steps, and give the gap at which to end them.

    Going a little further may leave room for the errors, so that nothing need be recomputed. Large
    errors are removed now, while the rows that would correct their effect are still stored.
    """
    state, free, total = run.space.state, 0, 0.0
    for i in range(count):
        free += is_free(state, i)
        total += is_free(state, i) * at(state, ERROR * state.shape[1] + i)
    usual = total / max(free, 1)
    if 2 * usual < (1 - _DEEPEST_AIM) * run.limits.tol:
        return max(
            min(run.limits.tol - 3 * usual, AIM * run.limits.tol), _DEEPEST_AIM * run.limits.tol
        )
    if usual > _FELT * run.limits.tol:
        _forget_audits(run.space, count)
        recompute(run, exact(run), _suspects(run.space, count, 0.0))
    return AIM * run.limits.tol


@subroutine
def audit(run: Run) -> None:
    """Recompute residuals until the gap is within `tol` in the worst case, if that can help."""
    space, count = run.space, run.count
    _forget_audits(space, count)
    while kkt_gap(space.state, count, space.summary, 1.0) > run.limits.tol:
        suspects = _suspects(space, count, run.limits.tol)
        if not suspects:
            return
        recompute(run, exact(run), suspects)


@subroutine
def recompute_all(run: Run, matrix: Handle) -> None:
    chosen = run.space.chosen
    for i in range(run.count):
        put(chosen, i, i)
    recompute(run, matrix, run.count)


@subroutine
def recompute(run: Run, matrix: Handle, number: int) -> None:
    """Work out that many `chosen` residuals anew.

    In float64 the error counts twice, since the model will round as much when it adds the terms.
    """
    space, used = run.space, _list_terms(run.space, run.count, number)
    state = space.state
    terms = space.terms
    weights = space.change
    chosen = space.chosen
    rows = space.rows
    values, errors = space.values[0, :number], space.values[1, :number]
    for k in range(number):
        put(space.kept, k, at(rows, at(chosen, k)))
        put(values, k, state[TARGET, at(chosen, k)])
        put(errors, k, U64 * abs(at(values, k)))
    apply(matrix, space.kept[:number], terms[:used], weights[:used], values, errors)
    for k in range(number):
        i = at(chosen, k)
        state[RESIDUAL, i], state[ERROR, i] = at(values, k), at(errors, k) * (2 - matrix.single)


@subroutine
def _list_terms(space: Workspace, count: int, number: int) -> int:
    """Write −Kβ as `terms` with weights in `change`, and count them.

    Those among that `number` of `chosen` come first in both lists, so that symmetry may serve.
    """
    terms, weights, chosen, rows = space.terms, space.change, space.chosen, space.rows
    net, order, state, half, used = space.values[0], space.order, space.state, count // 2, 0
    for i in range(count):
        put(terms, at(order, i), i)
        put(net, i, -at(state, i))
    for k in range(half):
        above, below = at(terms, k), at(terms, half + k)
        if at(rows, above) == at(rows, below):  # Regression lists a row twice. They may cancel.
            put(net, above, at(net, above) + at(net, below))
            put(net, below, 0.0)
    for k in range(number + count):
        i = at(chosen, k) if k < number else k - number
        put(terms, used, at(rows, i))
        put(weights, used, at(net, i))
        if at(net, i) and k < number:
            put(chosen, k, at(chosen, used))
            put(chosen, used, i)
        used += at(net, i) != 0
        put(net, i, 0.0)
    return used


@subroutine
def _forget_audits(space: Workspace, count: int) -> None:
    bins = space.bins
    for i in range(count):
        put(bins, i, 0)


@subroutine
def _suspects(space: Workspace, count: int, width: float) -> int:
    """Choose the residuals that could lie outside a gap of this `width`, or of the present one.

    `bins` marks those that have been chosen before, which are passed over.
    """
    state, summary, chosen, audited, found = space.state, space.summary, space.chosen, space.bins, 0
    pitch = state.shape[1]
    kkt_gap(state, count, summary, 0.0)
    for group in range(len(summary)):
        spare = max(width - (summary[group, TOP] - summary[group, BOTTOM]), 0.0) / 2
        summary[group, TOP] += spare
        summary[group, BOTTOM] -= spare
    for i in range(count):
        beta, lower = at(state, i), at(state, LOWER * pitch + i)
        residual, error = at(state, RESIDUAL * pitch + i), at(state, ERROR * pitch + i)
        limits = summary.shape[1] * ((len(summary) == 2) & (lower < 0))
        high = (beta < at(state, UPPER * pitch + i)) & (
            residual + error > at(summary, limits + TOP)
        )
        low = (beta > lower) & (residual - error < at(summary, limits + BOTTOM))
        suspect = (high | low) & (at(audited, i) == 0)
        put(audited, i, at(audited, i) | suspect)
        put(chosen, found, i)
        found += suspect
    return found

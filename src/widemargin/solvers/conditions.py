"""The optimality conditions, which every solver reports in the same way."""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, subroutine_of_sums
from widemargin.jit.simd import at, put
from widemargin.matrix.rounding import U64
from widemargin.problems import FAINTEST_MARGIN, Problem
from widemargin.solvers.selection import BETA, ERROR, LEVEL, LOWER, RESIDUAL, TARGET, UPPER, survey
from widemargin.solvers.solution import Solution, Stop

# WORST is the largest that the gap can be, given the errors in the residuals.
OBJECTIVE, GAP, UNIT, INTERCEPT, MARGIN, WORST = FIGURES = range(6)


def state_of(problem: Problem, alpha: Array, gradient: Array) -> Array:
    """Restate a point in the terms of `selection`, with no errors."""
    signs, bound = problem.signs, problem.signs * problem.upper
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    targets, errors = signs * -problem.linear, np.zeros(len(signs))
    return np.array([signs * alpha, signs * -gradient, lower, upper, targets, errors])


def scale_of(problem: Problem) -> float:
    """Give the problem's unit, or if the margin sets it, minus the least that it can be."""
    return -problem.least_margin if problem.unit is None else float(problem.unit)


def measure(problem: Problem, state: Array) -> list[float]:
    """Give the FIGURES. The gaps are not yet divided by their unit."""
    figures, summary = np.empty(len(FIGURES)), np.empty((1 + problem.per_sign, 3))
    _measure(state, summary, scale_of(problem), figures)
    return figures.tolist()


def conclude(
    problem: Problem,
    alpha: Array,
    tol: float,
    n_iter: int,
    history: list[tuple[float, float, float]],
    otherwise: Stop,
) -> Solution:
    """Describe where a solver ended. It stopped for the reason `otherwise` unless within `tol`."""
    state, rows, matrix = state_of(problem, alpha, problem.linear), problem.rows, problem.matrix
    _snap(state, float(matrix.magnitude), tol * abs(scale_of(problem)))
    if len(used := np.flatnonzero(state[BETA])):
        product, errors = matrix.exact.apply_with_errors(rows, rows[used], state[BETA, used])
        state[RESIDUAL] -= product
        state[ERROR] = 2 * errors  # as in `audit.recompute`
    state[ERROR] += U64 * (abs(state[TARGET]) + abs(state[RESIDUAL]))
    objective, gap, unit, intercept, margin, worst = measure(problem, state)
    stop: Stop = "converged" if worst <= tol * unit else otherwise
    if gap <= tol * unit < worst:
        gap, stop = worst, "rounding"
    history = [*history[:-1], (objective, gap / unit, problem.watch.elapsed())]
    problem.watch.report(problem, 0.0)
    figures = intercept, margin, gap / unit, objective, n_iter
    return Solution(abs(state[BETA]), *figures, history, stop, (worst - gap) / unit)


@compiled
def _measure(state: Array, summary: Array, scale: float, figures: Array) -> None:
    assess(state, state.shape[1], summary, scale, figures)


@subroutine_of_sums
def assess(state: Array, count: int, summary: Array, scale: float, figures: Array) -> None:
    """Write the FIGURES. `scale` is as `scale_of` gives it."""
    # Dividing by the margin will round each coefficient, which moves two residuals apart by this.
    rescaling = max(-scale, 0.0) * (2 * U64 / FAINTEST_MARGIN)
    figures[WORST] = survey(state, count, summary, 1.0) + rescaling
    figures[GAP], total, pitch = survey(state, count, summary, 0.0), 0.0, state.shape[1]
    for i in range(count):
        total += at(state, i) * (at(state, TARGET * pitch + i) + at(state, RESIDUAL * pitch + i))
    positive, negative = summary[0, LEVEL], summary[len(summary) - 1, LEVEL]
    figures[OBJECTIVE], figures[INTERCEPT] = -total / 2, (positive + negative) / 2
    figures[MARGIN] = (negative - positive) / 2
    figures[UNIT] = scale if scale > 0 else max(abs(figures[MARGIN]), -scale)


@compiled
def _snap(state: Array, magnitude: float, tol: float) -> None:
    snap(state, state.shape[1], magnitude, tol)


@subroutine_of_sums
def snap(state: Array, count: int, magnitude: float, tol: float) -> bool:
    """Put on its bound each β that only rounding keeps off it, and tell whether there was any.

    Such a variable would pass for free, and pin the intercept to one end. The residuals are left
    as they were, though each move changes them by up to a thousandth of `tol`.
    """
    pitch, whole, snapped = state.shape[1], length(state, count), False
    for i in range(count):
        bound, size = at(state, LOWER * pitch + i) + at(state, UPPER * pitch + i), abs(at(state, i))
        beta = bound if size >= abs(bound) * (1 - 1e-13) else at(state, i)
        beta = 0.0 if size <= 1e-14 * min(abs(bound), whole) else beta
        if beta != at(state, i) and abs(beta - at(state, i)) * magnitude <= 1e-3 * tol:
            put(state, i, beta)
            snapped = True
    return snapped


@subroutine_of_sums
def length(state: Array, count: int) -> float:
    """Give the Euclidean length of β."""
    squares = 0.0
    for i in range(count):
        squares += at(state, i) * at(state, i)
    return math.sqrt(squares)

"""The optimality conditions, which every solver reports in the same way."""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem
from widemargin.runtime.jit import compiled, subroutine, subroutine_of_sums
from widemargin.runtime.simd import at, put
from widemargin.solvers.selection import BETA, LEVEL, LOWER, RESIDUAL, TARGET, UPPER, survey
from widemargin.solvers.solution import Solution, Stop

OBJECTIVE, GAP, UNIT, INTERCEPT, MARGIN = FIGURES = range(5)


def state_of(problem: Problem, alpha: Array, gradient: Array) -> Array:
    """Restate a point in the terms of `selection`."""
    signs, bound = problem.signs, problem.signs * problem.upper
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    return np.array([signs * alpha, signs * -gradient, lower, upper, signs * -problem.linear])


def scale_of(problem: Problem) -> float:
    """Give the problem's unit, or if the margin sets it, minus the least that it can be."""
    return -problem.least_margin if problem.unit is None else float(problem.unit)


def measure(problem: Problem, state: Array, final: bool = False) -> list[float]:
    """Give the FIGURES. The gap is not yet divided by its unit."""
    figures, summary = np.empty(len(FIGURES)), np.empty((1 + problem.per_sign, 3))
    rounding = problem.matrix.exact.rounding if final else -1.0
    _measure(state, summary, scale_of(problem), float(rounding), figures)
    return figures.tolist()


def conclude(
    problem: Problem,
    state: Array,
    tol: float,
    n_iter: int,
    history: list[tuple[float, float, float]],
    otherwise: Stop,
) -> Solution:
    """Describe where a solver ended. It stopped for the reason `otherwise` unless within `tol`."""
    objective, gap, unit, intercept, margin = measure(problem, state, final=True)
    history = [*history[:-1], (objective, gap / unit, problem.watch.elapsed())]
    problem.watch.report(problem, 0.0)
    stop: Stop = "converged" if gap <= tol * unit else otherwise
    return Solution(
        abs(state[BETA]), intercept, margin, gap / unit, objective, n_iter, history, stop
    )


@compiled
def _measure(state: Array, summary: Array, scale: float, rounding: float, figures: Array) -> None:
    if rounding < 0:
        assess(state, state.shape[1], summary, scale, figures)
    else:
        finish(state, state.shape[1], summary, scale, rounding, figures)


@subroutine_of_sums
def assess(state: Array, count: int, summary: Array, scale: float, figures: Array) -> None:
    """Write the FIGURES. `scale` is as `scale_of` gives it."""
    figures[GAP], total, pitch = survey(state, count, summary, 0.0), 0.0, state.shape[1]
    for i in range(count):
        total += at(state, i) * (at(state, TARGET * pitch + i) + at(state, RESIDUAL * pitch + i))
    positive, negative = summary[0, LEVEL], summary[len(summary) - 1, LEVEL]
    figures[OBJECTIVE], figures[INTERCEPT] = -total / 2, (positive + negative) / 2
    figures[MARGIN] = (negative - positive) / 2
    figures[UNIT] = scale if scale > 0 else max(abs(figures[MARGIN]), -scale)


@subroutine
def finish(
    state: Array, count: int, summary: Array, scale: float, rounding: float, figures: Array
) -> None:
    """Assess a final point. `rounding` is that of the kernel in float64."""
    # A variable that rounding left just short of its bound would pin the intercept to one end.
    whole, pitch = length(state, count), state.shape[1]
    for i in range(count):
        bound, size = at(state, LOWER * pitch + i) + at(state, UPPER * pitch + i), abs(at(state, i))
        beta = bound if size >= abs(bound) * (1 - 1e-13) else at(state, i)
        put(state, i, 0.0 if size <= 1e-14 * min(abs(bound), whole) else beta)
    assess(state, count, summary, scale, figures)
    # No gap can be shown to be smaller than the rounding of float64 itself.
    figures[GAP] = max(figures[GAP], rounding * whole / 10)


@subroutine_of_sums
def length(state: Array, count: int) -> float:
    """Give the Euclidean length of β."""
    squares = 0.0
    for i in range(count):
        squares += at(state, i) * at(state, i)
    return math.sqrt(squares)

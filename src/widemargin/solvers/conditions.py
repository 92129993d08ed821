"""The optimality conditions, which every solver reports in the same way."""

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem
from widemargin.solvers.selection import BETA, LEVEL, LOWER, RESIDUAL, UPPER, survey
from widemargin.solvers.solution import Solution, Stop


def state_of(problem: Problem, alpha: Array, gradient: Array) -> Array:
    """Restate a point in the terms of `selection`."""
    state, signs = np.empty((4, len(alpha))), problem.signs
    np.multiply(signs, alpha, out=state[BETA])
    np.multiply(signs, -gradient, out=state[RESIDUAL])
    bound = signs * problem.upper
    np.minimum(bound, 0, out=state[LOWER])
    np.maximum(bound, 0, out=state[UPPER])
    return state


def measure(problem: Problem, state: Array) -> tuple[float, float, float, float]:
    """Give the gap, its unit, the intercept and the margin."""
    summary = np.empty((1 + problem.per_sign, 3))
    gap = survey(state, state.shape[1], summary)
    positive, negative = float(summary[0, LEVEL]), float(summary[-1, LEVEL])
    margin = (negative - positive) / 2
    unit = problem.unit or max(abs(margin), problem.least_margin)
    return gap, unit, (positive + negative) / 2, margin


def objective_of(problem: Problem, state: Array) -> float:
    return float((state[BETA] * (problem.signs * problem.linear - state[RESIDUAL])).sum()) / 2


def conclude(
    problem: Problem,
    state: Array,
    tol: float,
    n_iter: int,
    history: list[tuple[float, float, float]],
    otherwise: Stop,
) -> Solution:
    """Describe where a solver ended. It stopped for the reason `otherwise` unless within `tol`."""
    # A variable that rounding left just short of its bound would pin the intercept to one end.
    alpha = abs(state[BETA])
    largest, used = float(alpha.max()), alpha.nonzero()[0]
    values, upper = alpha[used], problem.upper[used]
    values[values <= 1e-14 * np.minimum(upper, largest)] = 0
    np.copyto(values, upper, where=values >= upper * (1 - 1e-13))
    alpha[used], state[BETA][used] = values, values * problem.signs[used]
    gap, unit, intercept, margin = measure(problem, state)
    coarse = float(problem.matrix.rounding) * largest > 1e5 * tol * unit
    if coarse or problem.matrix.dtype == np.float64:
        # No gap can be shown to be smaller than the rounding of float64 itself.
        gap = max(gap, problem.matrix.exact.rounding * float(np.sqrt(np.square(values).sum())) / 10)
    objective = objective_of(problem, state)
    history = [*history[:-1], (objective, gap / unit, problem.watch.elapsed())]
    problem.watch.report(problem, 0.0)
    stop: Stop = "converged" if gap <= tol * unit else otherwise
    return Solution(alpha, intercept, margin, gap / unit, objective, n_iter, history, stop)

"""Solve `SVC`'s own problem for the linear kernel by coordinate descent, with no kernel values.

It is the hinge loss's problem with no penalty on the intercept. Its measure is still the KKT gap.
"""

from dataclasses import replace

import numpy as np

from widemargin.arrays import is_sparse
from widemargin.linear_problems import LinearProblem, LinearStart
from widemargin.matrix.linear import LinearMatrix
from widemargin.problems import Problem
from widemargin.solvers.journal import Journal
from widemargin.solvers.linear.coordinate import PATIENCE, CoordinateDescent, Pace
from widemargin.solvers.linear.iterate import Iterate
from widemargin.solvers.solution import Solution, Solver

_FEWEST_ROWS = 1000  # With fewer, the kernel values cost little.


def suits_descent(problem: Problem) -> bool:
    """Tell whether this is a soft-margin classifier's problem, on many sparse rows."""
    matrix = problem.matrix
    return (
        isinstance(matrix, LinearMatrix)
        and is_sparse(matrix.down)
        and len(problem.rows) >= _FEWEST_ROWS
        and not problem.per_sign
        and bool((problem.linear == -1).all() and np.isfinite(problem.upper).all())
        and np.bincount(problem.rows).max() == 1
    )


def solve_by_descent(problem: Problem, tol: float, fallback: Solver) -> Solution:
    """Sweep while that is quick. Otherwise `fallback` goes on from where the sweeps ended."""
    state, rows, watch = _restated(problem), problem.rows, problem.watch
    descent, pace, journal = CoordinateDescent(state, 0.0), Pace(PATIENCE), Journal(problem, tol)
    aim = tol / 2  # The gap is between the worst violations on either side.
    while True:
        _, violation = descent.sweep()
        watch.report(problem, max(2 * violation, tol))
        slow = pace.is_slow(violation, descent.work)
        if violation <= aim or slow or watch.expired():
            alpha = problem.feasible_near(abs(state.multipliers()[0, rows]))
            multipliers = np.zeros(state.duals.shape)
            multipliers[0, rows] = problem.signs * alpha
            outputs = state.matrix.products(state.matrix.sums(multipliers), state.loss.costs)
            if journal.record(alpha, problem.signs * outputs[0, rows] - 1):
                return journal.solution(alpha, state.n_iter, "rounding")
            if slow:
                return fallback.solve(replace(problem, start=alpha))
            aim *= 0.8
            descent.restore()


def _restated(problem: Problem) -> Iterate:
    assert isinstance(problem.matrix, LinearMatrix)
    matrix, rows = problem.matrix.design, problem.rows
    signs, bounds, multipliers = np.zeros((3, matrix.count))
    signs[rows], bounds[rows] = problem.signs, problem.upper
    multipliers[rows] = problem.signs * problem.start
    warm = (
        LinearStart(np.zeros((1, matrix.width)), multipliers[None]) if multipliers.any() else None
    )
    return Iterate(LinearProblem(matrix, signs, bounds, 1.0, "hinge", start=warm), 0.0, np.inf)

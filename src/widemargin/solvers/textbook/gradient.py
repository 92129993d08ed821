"""Projected gradient descent on the dual, through the generic optimisers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.threads import single_threaded_blas
from widemargin.matrix.cache import CachedMatrix, cache_bytes
from widemargin.matrix.linear import LinearMatrix
from widemargin.optimize.descent import GradientDescent, StochasticGradientDescent
from widemargin.optimize.search import require_count
from widemargin.problems import Problem
from widemargin.solvers.journal import Journal, unsettled
from widemargin.solvers.solution import Solution, Solver
from widemargin.solvers.textbook.projection import projected

_MOST_STEPS = 20_000
_MOST_STORED = 2**28  # bytes: more would take too long to fill between two looks at the clock
_MOMENTUM = 0.999  # Nearly all of it: the descent drops it when it stops helping.
_POWER_STEPS = 20
_ROUND = 20  # the fewest steps between two measurements of the gap


@dataclass(frozen=True)
class ProjectedGradient(Solver):
    """Move every α against the gradient, then to the nearest feasible point.

    The rate is 1 over the greatest curvature, which it measures first.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most steps, 20,000 by default.
    cache_size : float, optional
        The most stored kernel values, in MB.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(solver=ProjectedGradient()).fit([[0], [1], [3]], [0, 0, 1]).gap_ <= 1e-3
    True
    """

    tol: float = 1e-3
    max_iter: int | None = None
    cache_size: float | None = None

    def solve(self, problem: Problem) -> Solution:
        problem = _with_stored_rows(problem, self.cache_size)
        journal, everything = Journal(problem, self.tol), np.arange(len(problem.rows))
        rate = _rate(problem, _greatest_curvature(problem))
        if problem.watch.expired():  # The curvature may be half measured, and the rate unsafe.
            return journal.solution(problem.start, 0)
        steps = _MOST_STEPS if self.max_iter is None else self.max_iter
        descent = GradientDescent(rate, steps, _MOMENTUM).minimize(
            lambda alpha, _: problem.gradient(alpha),
            problem.start,
            project=lambda alpha, _: projected(problem, alpha, problem.start, everything),
            until=journal.record,
        )
        return journal.solution(descent.x, len(descent.history))


@dataclass(frozen=True)
class StochasticGradient(ProjectedGradient):
    """Move the α of a random batch of rows at each step, keeping their share of signs'α.

    Between rounds of steps it measures the gap, and sets aside the rows that are pressed against
    a bound, since a step on those is wasted.

    Parameters
    ----------
    tol, max_iter, cache_size
        As for `ProjectedGradient`.
    batch_size : int, default=64
        The variables that move at each step.
    random_state : int or Generator, optional
        Decides the batches.

    Examples
    --------
    >>> from widemargin import SVC
    >>> solver = StochasticGradient(batch_size=3, random_state=0)
    >>> SVC(solver=solver).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).gap_ <= 1e-3
    True
    """

    batch_size: int = 64
    random_state: Any = None

    def solve(self, problem: Problem) -> Solution:
        require_count("batch_size", self.batch_size, least=3)  # so that two rows share a sign
        problem = _with_stored_rows(problem, self.cache_size)
        journal, random = Journal(problem, self.tol), np.random.default_rng(self.random_state)
        limit = _MOST_STEPS if self.max_iter is None else self.max_iter
        walk, steps = _Walk(problem), 0
        while steps < limit:
            variables = unsettled(problem, walk.alpha, journal.gradient(walk.alpha))
            length = min(max(_ROUND, len(variables) // self.batch_size), limit - steps)
            optimizer = StochasticGradientDescent(1.0, length, _MOMENTUM, self.batch_size, random)
            with single_threaded_blas():
                descent = optimizer.minimize(
                    walk.slope,
                    walk.alpha,
                    variables,
                    project=walk.move,
                    until=lambda _: problem.watch.expired(),
                )
            steps += len(descent.history)
            if journal.record(walk.alpha):
                break
        return journal.solution(walk.alpha, steps)


class _Walk:
    """The α of a stochastic descent. A step sees and changes only the variables in its batch."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.alpha = problem, problem.start

    def slope(self, ahead: Array, batch: Array) -> Array:
        """Give the batch's gradient over its own curvature, so that a rate of 1 suits any batch."""
        problem = self.problem
        # Momentum from the last batch has moved other variables too, and those must go back.
        alpha = projected(problem, ahead, self.alpha, batch)
        rows, used = problem.rows[batch], np.flatnonzero(alpha)
        values = problem.matrix.apply(rows, problem.rows[used], (problem.signs * alpha)[used])
        rate = _rate(problem, _curvature_bound(problem.matrix.block(rows, rows)))
        slope = np.zeros(len(alpha))
        slope[batch] = rate * (problem.signs[batch] * values + problem.linear[batch])
        return slope

    def move(self, point: Array, batch: Array) -> Array:
        self.alpha = projected(self.problem, point, self.alpha, batch)
        return self.alpha


def _with_stored_rows(problem: Problem, cache_size: float | None) -> Problem:
    """Pose the problem in float64, on a matrix that keeps the rows it has computed."""
    matrix = problem.matrix.exact
    if not isinstance(matrix, LinearMatrix):
        budget = min(cache_bytes(cache_size), _MOST_STORED)
        matrix = CachedMatrix(matrix, np.unique(problem.rows), budget)
    return replace(problem, matrix=matrix)


def _greatest_curvature(problem: Problem) -> float:
    """Find K's largest eigenvalue by power iteration, among directions that keep signs'α."""
    rows, curvature = problem.rows, 0.0
    vector = np.random.default_rng(0).normal(size=len(rows))
    for _ in range(_POWER_STEPS):
        vector -= vector.mean()
        if not (length := np.linalg.norm(vector)) or problem.watch.expired():
            break
        vector = problem.matrix.apply(rows, rows, vector / length)
        curvature = float(np.linalg.norm(vector - vector.mean()))
    return curvature


def _curvature_bound(block: Array) -> float:
    """Bound the same for a small block, by the fourth root of its eigenvalues' fourth powers."""
    block -= block.sum(axis=0) / len(block)
    block -= block.sum(axis=1, keepdims=True) / len(block)
    square = block @ block
    return float(np.vdot(square, square)) ** 0.25


def _rate(problem: Problem, curvature: float) -> float:
    """Give 1 / curvature, but no rate at which a step would drown α in rounding."""
    return 1 / max(curvature, 1e-4 / min(problem.upper.max(), 1e6))

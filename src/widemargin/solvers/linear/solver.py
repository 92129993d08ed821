"""Choose a method for each linear problem, and share the threads among the problems."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin.jit.threads import Team, single_threaded_blas
from widemargin.linear_problems import LinearProblem, LinearStart
from widemargin.matrix.design import is_small_system
from widemargin.solvers.linear.coordinate import PATIENCE, descend
from widemargin.solvers.linear.iterate import Iterate
from widemargin.solvers.linear.newton import Newton
from widemargin.solvers.solution import Stop
from widemargin.watch import Watch

_WORTH_THREADS = 100_000  # values in the data: below this, Python's share of the time dominates
_COSTLY_GRAM = 40  # passes over the rows
_FIRST_STEPS = 3
_FINEST, _POLISHING_STEPS = 1e-13, 50


@dataclass(frozen=True, eq=False)
class LinearSolution(LinearStart):
    objective: float
    gap: float
    """The duality gap, as a share of the objective."""
    n_iter: int
    stop: Stop


@dataclass(frozen=True)
class LinearSolver:
    """Newton's method. Where its steps are costly, coordinate descent goes first while it is quick.

    `max_iter` bounds the steps of the one and the sweeps of the other together.
    """

    tol: float = 1e-4
    max_iter: int | None = None
    polish: bool = False
    """Whether to go on to a gap of 1e-13, where fifty iterations reach it."""
    keep_multipliers: bool = True
    """They make a solution a better start, but they grow with the rows."""

    def solve(self, problem: LinearProblem) -> LinearSolution:
        return self.solve_many([problem])[0]

    def solve_many(self, problems: Sequence[LinearProblem]) -> list[LinearSolution]:
        """Solve problems of one matrix side by side."""
        matrix, watch = problems[0].matrix, problems[0].watch
        team = matrix.team if matrix.stored > _WORTH_THREADS else Team(1)
        with single_threaded_blas():
            if watch.deadline == math.inf or len(problems) == 1 or self.max_iter is not None:
                return team.map(self._solve, problems)
            # A few steps on every problem come first, so that time leaves no class untrained.
            rough, quiet = replace(self, max_iter=_FIRST_STEPS), Watch(parent=watch)
            firsts = team.map(rough._solve, [replace(one, watch=quiet) for one in problems])
            return [*map(_better, team.map(self._solve, problems), firsts)]

    def _solve(self, problem: LinearProblem) -> LinearSolution:
        most = math.inf if self.max_iter is None else self.max_iter
        stop: Stop | None = None
        with np.errstate(over="ignore", invalid="ignore"):
            if self.polish and self.tol > _FINEST and most > _POLISHING_STEPS:
                _run(state := Iterate(problem, _FINEST, _POLISHING_STEPS))
                stop = "converged" if state.gap <= self.tol else None
            stop = stop or _run(state := Iterate(problem, self.tol, most))
            kept = state.multipliers() if self.keep_multipliers else None
        problem.watch.report(problem, 0)
        return LinearSolution(state.weights, kept, state.objective, state.gap, state.n_iter, stop)


def _better(solution: LinearSolution, rough: LinearSolution) -> LinearSolution:
    if solution.stop == "converged" or solution.objective <= rough.objective:
        return solution
    return rough if rough.stop == "converged" else replace(rough, stop=solution.stop)


def _run(state: Iterate) -> Stop:
    matrix, warm = state.matrix, state.problem.start is not None
    small = matrix.narrow and (
        len(state.weights) == 1 or is_small_system(state.weights.size, matrix.stored)
    )
    costly = not small or matrix.gram_passes > _COSTLY_GRAM
    if state.problem.penalty == "l2" and costly and matrix.origin is None and state.max_iter:
        patience = matrix.gram_passes / 8 if small else PATIENCE
        if stop := "converged" if descend(state, patience) else state.limit():
            return stop
        warm = False  # Where descent is slow, it may be far from the optimum.
    return Newton(state, warm).run()

"""What every solver does, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem

Stop = Literal["converged", "max_iter", "time_limit", "stalled", "rounding"]


@dataclass(slots=True)
class Solution:
    """Where a solver ended. The decision value is Σ signs_i alpha_i K(rows_i, x) + intercept.

    Parameters
    ----------
    alpha : ndarray
        The variables.
    intercept : float
        The multiplier of the constraint on signs'α.
    margin : float
        The multiplier of the second constraint in the ν forms, and otherwise 0.
    gap : float
        The largest violation of the KKT conditions, in the problem's unit.
    objective : float
        ½ α'Qα + linear'α.
    n_iter : int
        The number of iterations.
    history : ndarray of shape (n_notes, 3)
        The objective, the gap and the seconds gone, from time to time.
    stop : {"converged", "max_iter", "time_limit", "stalled", "rounding"}
        Why it ended.
    error : float, default=0.0
        The most by which rounding can have made `gap` too small.
    fold_values : ndarray of shape (n_folds, n_variables), optional
        Each fold's decision values, on the scale of its answer.
    unfinished_folds : list of (gap, stop), optional
        The folds that did not converge, each with its gap in the worst case.

    Examples
    --------
    >>> from widemargin.matrix.stored import PrecomputedMatrix
    >>> from widemargin.problems import c_svc
    >>> from widemargin.solvers import SMO
    >>> matrix = PrecomputedMatrix.given(np.eye(2))
    >>> problem = c_svc(matrix, np.arange(2), np.array([1.0, -1.0]), np.ones(2), C=10)
    >>> solution = SMO().solve(problem)
    >>> solution.alpha.tolist(), solution.stop
    ([1.0, 1.0], 'converged')
    """

    alpha: Array
    intercept: float
    margin: float
    gap: float
    objective: float
    n_iter: int
    history: Array
    stop: Stop
    error: float = 0.0
    fold_values: Array | None = None
    unfinished_folds: Sequence[tuple[float, Stop]] = ()


class Solver(ABC):
    """A solver holds only settings, so that one may serve many fits at once.

    It needs only `solve`, and need not inherit from this class. It has a `solve_many` of its own
    only if it can share work among the problems.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.solvers import SMO
    >>> class Loud(Solver):
    ...     def solve(self, problem):
    ...         print(len(problem.rows), "variables")
    ...         return SMO().solve(problem)
    >>> model = SVC(solver=Loud()).fit([[0], [1], [2]], [0, 0, 1])
    3 variables
    """

    @abstractmethod
    def solve(self, problem: Problem) -> Solution:
        """Solve one problem."""

    def solve_many(self, problems: Sequence[Problem]) -> list[Solution]:
        """Solve each problem, and its folds if it has any."""
        return [solve_with_folds(self.solve, problem) for problem in problems]


def solve_with_folds(solve: Callable[[Problem], Solution], problem: Problem) -> Solution:
    """Solve a problem, and then each of its folds as a problem of its own."""
    if (folds := problem.folds) is None:
        return solve(problem)
    whole = solve(replace(problem, folds=None))

    def solve_fold(bounds: Array) -> tuple[Solution, Array]:
        fold, alpha = problem.fold(np.array(bounds), whole.alpha), np.zeros(len(bounds))
        solution = whole if bounds.all() else solve(fold)
        alpha[bounds > 0] = solution.alpha
        return solution, (problem.product(alpha) + solution.intercept) * scale_of_answer(
            fold, solution
        )

    runs, values = zip(*problem.team.map(solve_fold, [*folds]), strict=True)
    unfinished = [(run.gap + run.error, run.stop) for run in runs if run.stop != "converged"]
    return replace(whole, fold_values=np.array(values), unfinished_folds=unfinished)


def scale_of_answer(problem: Problem, solution: Solution) -> float:
    """Give what α is multiplied by: 1, or for the ν classifier 1 / margin, or 0 if it has none."""
    if problem.unit is not None:
        return 1.0
    if solution.margin <= problem.least_margin and solution.stop not in ("max_iter", "time_limit"):
        return 0.0
    return 1 / max(abs(solution.margin), problem.least_margin)

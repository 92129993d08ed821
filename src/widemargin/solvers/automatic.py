"""Choose among SMO, the interior-point method and coordinate descent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from widemargin.matrix.linear import LinearMatrix
from widemargin.problems import Problem
from widemargin.solvers.interior_point import InteriorPoint
from widemargin.solvers.linear.kernel import solve_by_descent, suits_descent
from widemargin.solvers.smo.solver import SMO
from widemargin.solvers.solution import Solution, solve_with_folds

_WIDEST, _LARGEST = 1000, 2**25  # columns, and numbers in the dense copy that it works on
_TINY, _FINEST, _POLISHING_STEPS = 128, 1e-10, 1000  # variables, their tol, and pair updates


@dataclass(frozen=True)
class Automatic(SMO):
    """SMO, except for the linear kernel.

    On narrow data, where SMO's time depends on C and scaling, that gets the interior-point method.
    On wide sparse data, a soft-margin classifier gets the coordinate descent of `LinearSVC`.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most pair updates. With it, SMO solves every problem.
    cache_size : float, optional
        The most stored kernel values, in MB. The default is a quarter of the memory.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(kernel="linear", solver=Automatic()).fit([[-1], [1]], [0, 1]).coef_.tolist()
    [[1.0]]
    """

    def _solve_together(self, problems: Sequence[Problem]) -> list[Solution]:
        solutions: list[Solution] = []
        for has_choice, run in groupby(problems, self._has_choice):
            if has_choice:
                solutions += [solve_with_folds(self._solve_alone, problem) for problem in run]
            else:
                solutions += super()._solve_together([*run])
        return solutions

    def _has_choice(self, problem: Problem) -> bool:
        special = _is_tiny(problem) or _narrow_width(problem) > 0 or suits_descent(problem)
        return self.max_iter is None and special

    def _solve_alone(self, problem: Problem) -> Solution:
        if _is_tiny(problem):
            finest = SMO(min(self.tol, _FINEST), _POLISHING_STEPS, self.cache_size)
            solution = finest.solve(replace(problem, matrix=problem.matrix.exact))
            if solution.gap + solution.error <= self.tol:
                return replace(solution, stop="converged")
        count, width = len(problem.rows), _narrow_width(problem)
        if not width or count * width > _LARGEST or not np.isfinite(problem.upper).all():
            smo = SMO(self.tol, None, self.cache_size)
            if suits_descent(problem):
                return solve_by_descent(problem, self.tol, smo)
            return smo.solve(problem)
        if count < 2000 or width > 64:
            # Either could win, so SMO gets about a third of the time that the other would take.
            steps = 4000 + count * (width * width + 100 * width) // 4000
            solution = SMO(self.tol, steps, self.cache_size).solve(problem)
            if solution.stop != "max_iter":
                return solution
        return InteriorPoint(self.tol).solve(problem)


def _is_tiny(problem: Problem) -> bool:
    """Tell whether a problem is one whose digits a user is likely to read, and can have cheaply.

    People check a linear model's weights against a textbook's, and a kernel of their own against
    the linear one. With other kernels the extra steps would only slow a small fit.
    """
    matrix = problem.matrix
    return len(problem.rows) <= _TINY and (matrix.from_user or isinstance(matrix, LinearMatrix))


def _narrow_width(problem: Problem) -> int:
    """Count the columns of a linear kernel's data if they are few, and otherwise give 0."""
    width = problem.matrix.across.shape[1] if isinstance(problem.matrix, LinearMatrix) else 0
    return width if width <= _WIDEST else 0

"""Choose between SMO and the interior-point method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from widemargin.matrix.linear import LinearMatrix
from widemargin.problems import Problem
from widemargin.solvers.interior_point import InteriorPoint
from widemargin.solvers.smo.solver import SMO
from widemargin.solvers.solution import Solution, solve_with_folds

_WIDEST, _LARGEST = 1000, 2**25  # columns, and numbers in the dense copy that it works on
_FINEST, _POLISHING_STEPS = 1e-10, 1000


@dataclass(frozen=True)
class Automatic(SMO):
    """SMO, except for the linear kernel on narrow data, where its time depends on C and scaling.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most pair updates. With it, SMO solves every problem.
    cache_size : float, optional
        The most stored kernel values, in MB. The default is a quarter of the memory.
    polish : bool, default=False
        Whether to go on to a gap of 1e-10, where a thousand pair updates reach it. `solver="auto"`
        does so for up to 200 rows, where that takes under a millisecond. A textbook example then
        comes out exactly, and a kernel gives one model whether named, precomputed or a function.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(kernel="linear", solver=Automatic()).fit([[-1], [1]], [0, 1]).coef_.tolist()
    [[1.0]]
    """

    polish: bool = False

    def _solve_together(self, problems: Sequence[Problem]) -> list[Solution]:
        if not self.polish or (self.max_iter is not None and self.max_iter <= _POLISHING_STEPS):
            return self._solve_to_tol(problems)
        finest = SMO(min(self.tol, _FINEST), _POLISHING_STEPS, self.cache_size)
        solutions = finest.solve_many([replace(p, matrix=p.matrix.exact) for p in problems])
        for k, found in enumerate(solutions):
            if (
                max([found.gap + found.error, *(gap for gap, _ in found.unfinished_folds)])
                > self.tol
            ):
                (solutions[k],) = self._solve_to_tol([problems[k]])
            else:
                found.stop, found.unfinished_folds = "converged", ()
        return solutions

    def _solve_to_tol(self, problems: Sequence[Problem]) -> list[Solution]:
        if self.max_iter is None and any(map(_narrow_width, problems)):
            return [solve_with_folds(self._solve_linear, problem) for problem in problems]
        return super()._solve_together(problems)

    def _solve_linear(self, problem: Problem) -> Solution:
        count, width = len(problem.rows), _narrow_width(problem)
        if not width or count * width > _LARGEST or not np.isfinite(problem.upper).all():
            return SMO(self.tol, None, self.cache_size).solve(problem)
        if count < 2000 or width > 64:
            # Either could win, so SMO gets about a third of the time that the other would take.
            steps = 4000 + count * (width * width + 100 * width) // 4000
            solution = SMO(self.tol, steps, self.cache_size).solve(problem)
            if solution.stop != "max_iter":
                return solution
        return InteriorPoint(self.tol).solve(problem)


def _narrow_width(problem: Problem) -> int:
    """Count the columns of a linear kernel's data if they are few, and otherwise give 0."""
    width = problem.matrix.across.shape[1] if isinstance(problem.matrix, LinearMatrix) else 0
    return width if width <= _WIDEST else 0

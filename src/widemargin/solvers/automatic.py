"""Choose between SMO and the interior-point method."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.matrix.linear import LinearMatrix
from widemargin.matrix.protocol import KernelMatrix
from widemargin.matrix.stored import PrecomputedMatrix
from widemargin.problems import Problem
from widemargin.solvers.interior_point import InteriorPoint
from widemargin.solvers.smo.solver import SMO
from widemargin.solvers.solution import Solution

_WIDEST, _LARGEST = 1000, 2**25  # columns, and numbers in the dense copy that it works on
_TINY, _FINEST, _SPARE_STEPS = 128, 1e-10, 1000  # variables, their tol, and pair updates for it


@dataclass(frozen=True)
class Automatic(SMO):
    """SMO, except for the linear kernel on narrow data, where its time depends on C and scaling."""

    def is_plain(self, matrix: KernelMatrix, fewest: int) -> bool:
        return type(self).solve is Automatic.solve and not self._has_choice(matrix, fewest)

    def _has_choice(self, matrix: KernelMatrix, count: int) -> bool:
        given = matrix.dtype == np.float64 or type(matrix) is PrecomputedMatrix
        return self.max_iter is None and (
            isinstance(matrix, LinearMatrix) or (given and count <= _TINY)
        )

    def solve(self, problem: Problem) -> Solution:
        matrix, count = problem.matrix, len(problem.rows)
        if not self._has_choice(matrix, count):
            return super().solve(problem)
        if count <= _TINY:
            # All the digits cost little here. Then a textbook example comes out exactly, and a
            # linear kernel gives one model, whether it is named, precomputed or a function.
            finest = SMO(min(self.tol, _FINEST), _SPARE_STEPS, self.cache_size)
            solution = finest.solve(replace(problem, matrix=matrix.exact))
            if solution.gap + solution.error <= self.tol:
                return replace(solution, stop="converged")
        if not isinstance(matrix, LinearMatrix):
            return super().solve(problem)
        width = matrix.across.shape[1]
        if width > _WIDEST or count * width > _LARGEST or not np.isfinite(problem.upper).all():
            return super().solve(problem)
        if count < 2000 or width > 64:
            # Either could win, so SMO gets about a third of the time that the other would take.
            steps = 4000 + count * (width * width + 100 * width) // 4000
            solution = SMO.solve(replace(self, max_iter=steps), problem)
            if solution.stop != "max_iter":
                return solution
        return InteriorPoint(self.tol).solve(problem)

"""The fast solver. Its compiled part begins in `driver`."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.protocol import COSTLY, KernelMatrix
from widemargin.problems import Problem
from widemargin.solvers.smo.batch import Batch, Result
from widemargin.solvers.smo.duplicates import Twins
from widemargin.solvers.smo.launch import launch
from widemargin.solvers.smo.workspace import default_cache_size
from widemargin.solvers.solution import Solution
from widemargin.watch import Watch


@dataclass(frozen=True)
class SMO:
    """Sequential minimal optimisation on nested working sets.

    `max_iter` bounds the pair updates; its default grows with the problem. `cache_size` bounds
    the stored kernel values, in MB.
    """

    tol: float = 1e-3
    max_iter: int | None = None
    cache_size: float | None = None

    def is_plain(self, matrix: KernelMatrix, fewest: int) -> bool:
        """Tell whether the methods below do as `solve` would, from that many variables on."""
        return type(self).solve is SMO.solve

    def solve(self, problem: Problem) -> Solution:
        return self.solve_with_folds(problem, np.empty((0, len(problem.rows)), bool))[0]

    def solve_with_folds(
        self, problem: Problem, kept: Array
    ) -> tuple[Solution, list[Result], Array]:
        """Solve a classifier's problem, and then a fold of it for each line of rows `kept`.

        Give the solution, the folds' results, and a line of decision values for each fold.
        """
        matrix, watch, twins = problem.matrix, problem.watch, Twins.among(problem)
        folds = np.where(kept, problem.signs * problem.upper if len(kept) else 0.0, 0.0)
        if twins:
            folds = np.array([*map(twins.summed, folds)]).reshape(len(kept), len(twins.kept))
        batch = Batch.of(twins.merged(problem) if twins else problem, folds)

        def solve_fold(k: int) -> Result:
            part = replace(batch, folds=folds[k : k + 1], solved=True)
            return self.solve_batch(matrix, part, watch)[0][0][0]

        # Folds that cannot use the problem's stored rows are best run side by side.
        if len(kept) and len(batch.rows) > matrix.core_size and matrix.cost <= COSTLY:
            ((own,),), (notes,) = self.solve_batch(matrix, replace(batch, folds=folds[:0]), watch)
            others = matrix.team.map(solve_fold, range(len(kept)))
        else:
            ((own, *others),), (notes,) = self.solve_batch(matrix, batch, watch)
        alpha = totals = abs(batch.point[0])
        if twins:
            alpha, folds = twins.shared_out(totals, problem.upper), folds[:, twins.group]
            unit = problem.unit or max(abs(own.margin), problem.least_margin)
            error = own.error + 2 * matrix.magnitude * twins.drift(totals, alpha) / unit
            own = own._replace(error=error)
            if own.stop == "converged" and own.gap + error > self.tol:  # Audit the twins apart.
                batch, steps = Batch.of(replace(problem, start=alpha), folds[:0]), own.n_iter
                ((own,),), _ = self.solve_batch(matrix, batch, watch)
                alpha, own = abs(batch.point[0]), own._replace(n_iter=steps + own.n_iter)
        history = [*map(tuple, notes.tolist())]
        figures = own.intercept, own.margin, own.gap, own.objective, own.n_iter
        return Solution(alpha, *figures, history, own.stop, own.error), others, folds

    def solve_batch(
        self, matrix: KernelMatrix, batch: Batch, watch: Watch
    ) -> tuple[list[list[Result]], list[Array]]:
        """Solve many problems in one compiled call: see `launch`."""
        limit = -1 if self.max_iter is None else int(min(self.max_iter, 2**62))
        budget = min(self.cache_size or default_cache_size(), 2**30) * 2**20
        return launch(matrix, batch, watch, float(self.tol), limit, budget)

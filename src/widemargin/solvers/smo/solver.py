"""The fast solver: it decides what a list of problems shares, and runs the compiled code on it."""

import math
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from widemargin.jit.parallel import Workers
from widemargin.matrix.cache import cache_bytes
from widemargin.matrix.protocol import COSTLY, Handle
from widemargin.problems import Problem
from widemargin.solvers.smo.batch import Packed
from widemargin.solvers.smo.driver import solve_all
from widemargin.solvers.smo.duplicates import Duplicates
from widemargin.solvers.smo.newton import newton_step
from widemargin.solvers.smo.run import Limits, Progress, Rounding, Run
from widemargin.solvers.smo.workspace import stores, workspace
from widemargin.solvers.solution import Solution, Solver

_LARGE = 4096  # variables: with no more, the search for duplicates costs more than it saves
_HEAVIEST = 1e25  # term at the start, for float32 to hold the sums
_SELDOM, _OFTEN = 2e9, 1e7  # multiply-adds between polls, without a time limit and with one


@dataclass(frozen=True)
class SMO(Solver):
    """Sequential minimal optimisation on nested active sets.

    Parameters
    ----------
    tol : float, default=1e-3
        The KKT gap at which to stop.
    max_iter : int, optional
        The most pair updates. The default grows with the problem.
    cache_size : float, optional
        The most stored kernel values, in MB. The default is a quarter of the memory.

    Examples
    --------
    >>> from widemargin import SVC
    >>> SVC(solver=SMO(tol=1e-6)).fit([[0], [1], [3]], [0, 0, 1]).gap_ <= 1e-6
    True
    """

    tol: float = 1e-3
    max_iter: int | None = None
    cache_size: float | None = None

    def solve(self, problem: Problem) -> Solution:
        return self._solve_together([problem])[0]

    def solve_many(self, problems: Sequence[Problem]) -> list[Solution]:
        if type(self).solve is not SMO.solve:  # A subclass expects to see every problem.
            return super().solve_many(problems)
        return self._solve_together(problems)

    def _solve_together(self, problems: Sequence[Problem]) -> list[Solution]:
        """Small problems share a compiled call, since each takes less time than the call does."""
        solutions: list[Solution] = []
        for (large, *_), run in groupby(problems, _kind_of_call):
            if large:
                solutions += map(self._solve_merged, run)
            else:
                alike = [*run]
                solutions += self._run(alike[0], Packed.of(alike))
        return solutions

    def _solve_merged(self, problem: Problem) -> Solution:
        """Solve for identical variables as one."""
        if (duplicates := Duplicates.among(problem)) is None:
            return self._solve_large(problem)
        found = duplicates.parted(problem, self._solve_large(duplicates.merged(problem)))
        if found.stop == "converged" and found.gap + found.error > self.tol:  # Audit them apart.
            audited = self._solve_large(replace(problem, start=found.alpha, folds=None))
            kept = {name: getattr(found, name) for name in ("fold_values", "unfinished_folds")}
            return replace(audited, n_iter=found.n_iter + audited.n_iter, **kept)
        return found

    def _solve_large(self, problem: Problem) -> Solution:
        """Folds that cannot use their problem's stored rows are best run side by side."""
        packed, matrix = Packed.of([problem]), problem.matrix
        if problem.folds is None or packed.most <= matrix.most_stored or matrix.cost > COSTLY:
            return self._run(problem, packed)[0]
        (whole,) = self._run(problem, packed.with_folds(slice(0), solved=False))

        def solve_fold(k: int) -> Solution:
            return self._run(problem, packed.with_folds(slice(k, k + 1), solved=True))[0]

        runs = problem.team.map(solve_fold, range(len(problem.folds)))
        unfinished = [fold for run in runs for fold in run.unfinished_folds]
        return replace(whole, fold_values=packed.folds, unfinished_folds=unfinished)

    def _run(self, problem: Problem, packed: Packed) -> list[Solution]:
        """Make one compiled call, with the matrix and the watch of this `problem`."""
        matrix, watch, most = problem.matrix, problem.watch, packed.most
        heavy = max(packed.alpha.max() * max(matrix.magnitude, 1), packed.linear.max()) > _HEAVIEST
        matrix = matrix.exact if heavy else matrix.quick
        budget, handles = cache_bytes(self.cache_size), list[Handle]()
        size = min(budget, 8 * most * (most + 64)) if matrix.cost > COSTLY else 0

        def poll(gap: float) -> bool:
            watch.report(packed, gap)
            return watch.expired()

        def find_exact() -> int:
            handles.append(matrix.exact.handle(workers))
            return handles[0].address

        max_iter = -1 if self.max_iter is None else int(min(self.max_iter, 2**62))
        hurried = watch.deadline < math.inf or watch.cancelled
        between_polls, first_poll = (_OFTEN, 0) if hurried else (_SELDOM, _SELDOM)
        limits = Limits(max_iter, poll, between_polls, first_poll)
        with Workers(matrix.team, most * most * matrix.cost) as workers:
            space = workspace(workers, 1 + packed.per_sign, most)
            memory = space, *stores(workers, most, size), budget
            state = Progress(), limits, Rounding(find_exact)
            run = Run(matrix.handle(workers), workers.queue, newton_step, *memory, *state)
            solve_all(run, packed, float(self.tol))
            solutions = packed.solutions(space.notes, time.time() - watch.elapsed())
        for _ in range(
            len(solutions) * (len(packed.folds) + 1 - packed.solved) if watch.listener else 0
        ):
            watch.report(packed, 0.0)
        return solutions


def _kind_of_call(problem: Problem) -> tuple[Hashable, ...]:
    folds = 0 if problem.folds is None else len(problem.folds)
    return len(problem.rows) > _LARGE, problem.matrix, problem.watch, problem.per_sign, folds

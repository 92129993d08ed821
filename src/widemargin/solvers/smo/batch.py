"""Problems as the compiled solver is given them, and their solutions as it leaves them."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import get_args

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.structs import Struct
from widemargin.problems import Problem
from widemargin.solvers.kkt import FIGURES, UNIT, WORST, scale_of
from widemargin.solvers.solution import Solution, Stop

STEPS, STOP, NOTES, _COLUMNS = range(len(FIGURES), len(FIGURES) + 4)  # of a result, after FIGURES
_STOPS = get_args(Stop)


@dataclass(eq=False)
class Packed(Struct):
    """Problems end to end, each with the same number of folds."""

    rows: Array
    signs: Array
    linear: Array
    upper: Array
    alpha: Array  # the starts, which the solutions replace
    folds: Array  # a line of bounds for each fold, which its decision values replace
    residuals: Array  # a line of the solutions' residuals, and one of their errors
    ends: Array  # Problem k has the variables from `ends[k]` to `ends[k + 1]`.
    scales: Array  # See `kkt.scale_of`.
    results: Array  # for each problem, a line of FIGURES and so on, and then one for each fold
    most: int  # variables in one problem
    per_sign: bool
    solved: bool = False  # whether only the folds are left

    @classmethod
    def of(cls, problems: list[Problem]) -> "Packed":
        sizes = [len(problem.rows) for problem in problems]
        tables = [problem.folds for problem in problems if problem.folds is not None]
        folds = np.concatenate(tables, axis=1, dtype=float) if tables else np.empty((0, sum(sizes)))
        return cls(
            rows=np.concatenate([problem.rows for problem in problems], dtype=np.int64),
            signs=np.concatenate([problem.signs for problem in problems], dtype=float),
            linear=np.concatenate([problem.linear for problem in problems], dtype=float),
            upper=np.concatenate([problem.upper for problem in problems], dtype=float),
            alpha=np.concatenate([problem.start for problem in problems], dtype=float),
            folds=np.ascontiguousarray(folds),
            residuals=np.zeros((2, sum(sizes))),
            ends=np.array([0, *accumulate(sizes)]),
            scales=np.array([*map(scale_of, problems)]),
            results=np.zeros((len(problems), 1 + len(folds), _COLUMNS)),
            most=max(sizes),
            per_sign=problems[0].per_sign,
        )

    def with_folds(self, some: slice, solved: bool) -> "Packed":
        """Share these arrays with a call that has only some of the folds."""
        results = self.results[:, : 1 + len(self.folds[some])].copy()
        results[..., UNIT] = 1
        return replace(self, folds=self.folds[some], results=results, solved=solved)

    def solutions(self, notes: Array, began: float) -> list[Solution]:
        """Read the solutions. The clock of the `notes` stood at `began`."""
        found, results, first = [], self.results[:, 0].tolist(), 0
        notes, folded = notes[: int(results[-1][NOTES])] - (0, 0, began), len(self.folds) > 0
        for (begin, end), line in zip(pairwise(self.ends.tolist()), results, strict=True):
            objective, gap, unit, intercept, margin, worst, steps, stop, last = line
            figures = intercept, margin, gap / unit, objective, int(steps), notes[first : int(last)]
            ending, first = (_STOPS[int(stop)], (worst - gap) / unit), int(last)
            values = self.folds[:, begin:end] if folded else None
            found.append(Solution(self.alpha[begin:end], *figures, *ending, values))
        for problem, fold in np.argwhere(self.results[:, 1:, STOP]) if folded else ():
            line = self.results[problem, 1 + fold].tolist()
            unfinished = line[WORST] / line[UNIT], _STOPS[int(line[STOP])]
            found[problem].unfinished_folds = [*found[problem].unfinished_folds, unfinished]
        return found

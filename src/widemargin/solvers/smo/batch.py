"""What the compiled solver is given, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.structs import Struct
from widemargin.problems import Problem
from widemargin.solvers.conditions import FIGURES, scale_of
from widemargin.solvers.solution import Stop

STEPS, STOP, NOTES, COLUMNS = range(len(FIGURES), len(FIGURES) + 4)  # of a result, after FIGURES
_STOPS = get_args(Stop)


@dataclass(eq=False)
class Batch(Struct):
    """Problems end to end, in the terms of `selection`. A variable lies between 0 and its bound."""

    rows: Array
    bounds: Array
    targets: Array
    ends: Array
    """Problem k has the variables from `ends[k]` to `ends[k + 1]`."""
    scale: float
    """See `conditions.scale_of`."""
    point: Array
    """Lines of β, which is improved in place, and of its residuals and their errors."""
    folds: Array
    """A line of smaller bounds for each fold, which starts from its problem's solution. The solver
    puts the fold's decision values in their place."""
    per_sign: bool = False
    solved: bool = False
    """Whether `point` is a solution already, so that only the folds are left."""

    @classmethod
    def of(cls, problem: Problem, folds: Array) -> "Batch":
        signs, ends = problem.signs, np.array([0, len(problem.rows)])
        point = np.zeros((3, len(signs)))
        point[0] = signs * problem.start
        bounds, targets = signs * problem.upper, signs * -problem.linear
        rows = np.ascontiguousarray(problem.rows, np.int64)
        return cls(rows, bounds, targets, ends, scale_of(problem), point, folds, problem.per_sign)


class Result(NamedTuple):
    """The figures of a `Solution`."""

    objective: float
    gap: float
    intercept: float
    margin: float
    n_iter: int
    stop: Stop
    error: float

    @classmethod
    def of(cls, line: list[float]) -> "Result":
        objective, gap, unit, intercept, margin, worst, steps, stop, _ = line
        figures = objective, gap / unit, intercept, margin, int(steps)
        return cls(*figures, _STOPS[int(stop)], (worst - gap) / unit)

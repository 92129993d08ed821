"""What a fit leaves behind: the model, and an account of how it was reached."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widemargin.arrays import Array
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.problems import Problem
from widemargin.solvers import Solution
from widemargin.solvers.smo.batch import Result
from widemargin.solvers.solution import Stop

HISTORY = np.dtype([("pair", np.int32), ("objective", float), ("gap", float), ("time", float)])

_REMEDIES = {
    "max_iter": "it reached max_iter. Raise max_iter, lower C, or scale the data",
    "time_limit": "it reached time_limit. Raise time_limit, lower C, or scale the data",
    "stalled": "it could make no more progress. Scale the data, lower C, or raise tol",
    "rounding": "float64 cannot vouch for a smaller one. Scale the data, lower C, or raise tol",
}


@dataclass(frozen=True, eq=False)
class Machine:
    """One solved problem, cut down to its support vectors and put on the scale of the answer."""

    rows: Array
    coefficients: Array
    intercept: float
    margin: float
    scale: float
    """What α was multiplied by. It is 0 where the ν classifier has no margin."""
    gap: float
    n_iter: int
    history: Array
    stop: Stop

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> "Machine":
        rows, beta = problem.rows, problem.signs * solution.alpha
        if (half := len(rows) // 2) and rows[0] == rows[half]:  # Regression lists each row twice.
            rows, beta = rows[:half], beta[:half] + beta[half:]
        history = np.array(solution.history if len(solution.history) else [(0, 0, 0)], float)
        history[-1, :2] = solution.objective, solution.gap
        scale = 1.0
        if problem.unit is None:
            ended = solution.stop not in ("max_iter", "time_limit")
            if ended and solution.margin <= problem.least_margin:
                # The optimum is the zero function, which meets the conditions exactly.
                history[:, 0], history[-1, 1] = 0, 0
                return cls(rows[:0], beta[:0], 0, 0, 0, 0, solution.n_iter, history, "converged")
            scale = 1 / max(abs(solution.margin), problem.least_margin)
            # The objective of the C form that has the same answer.
            history[:, 0] = history[:, 0] * scale**2 - solution.alpha.sum() * scale
        used = np.flatnonzero(beta)
        return cls(
            rows=rows[used],
            coefficients=beta[used] * scale,
            intercept=_intercept(problem, solution) * scale,
            margin=solution.margin,
            scale=scale,
            gap=solution.gap,
            n_iter=solution.n_iter,
            history=history,
            stop=solution.stop,
        )

    @property
    def objective(self) -> float:
        return float(self.history[-1, 0])

    def seed(self, problem: Problem, factor: float = 1.0) -> Problem:
        """Start a like problem from this solution times `factor`."""
        if not self.scale:
            return problem
        by_row = np.zeros(max(problem.rows.max(), self.rows.max(initial=0)) + 1)
        by_row[self.rows] = self.coefficients * (factor / self.scale)
        return problem.starting_near(by_row[problem.rows] * problem.signs)


def _intercept(problem: Problem, solution: Solution) -> float:
    """For one class, move within the gap so that rounding never decides a training row's side."""
    intercept, alpha = solution.intercept, solution.alpha
    if problem.signs.min() < 0:
        return intercept
    if (alpha == problem.upper).all():  # With nu = 1, every row is an outlier.
        sums, errors = problem.matrix.exact.apply_with_errors(problem.rows, problem.rows, alpha)
        return -(sums + 2 * errors).max()
    return (
        intercept + (solution.gap + solution.error) * (problem.unit or 1) + 1e-13 * abs(intercept)
    )


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    machines: list[Machine]
    """One for each pair of classes, or just one."""
    C: float
    tol: float
    unfinished: Machine | Solution | Result | None
    """The worst run that stopped above `tol`, those of the calibration included."""

    @property
    def gap(self) -> float:
        return max(machine.gap for machine in self.machines)

    @property
    def objective(self) -> float:
        return sum(machine.objective for machine in self.machines)

    @cached_property
    def history(self) -> Array:
        lengths = [len(machine.history) for machine in self.machines]
        history = np.empty(sum(lengths), HISTORY)
        history["pair"] = np.repeat(np.arange(len(lengths)), lengths)
        columns = np.concatenate([machine.history for machine in self.machines]).T
        history["objective"], history["gap"], history["time"] = columns
        return history

    @property
    def warning(self) -> str | None:
        if self.unfinished is None:
            return self._without_margin()
        return (
            f"The solver stopped with a gap of {self.unfinished.gap:.3g}, above tol={self.tol:g}, "
            f"because {_REMEDIES.get(self.unfinished.stop, self.unfinished.stop)}."
        )

    def _without_margin(self) -> str | None:
        empty = [k for k, machine in enumerate(self.machines) if not machine.scale]
        if not empty or self.model.classes is None:
            return None
        first, second = self.model.classes[
            [*class_pairs(len(self.model.classes))[empty[0]]]
        ].tolist()
        others = f", as do {len(empty) - 1} more pairs" if len(empty) > 1 else ""
        return (
            f"The classes {first!r} and {second!r} overlap so much that their margin is 0{others}. "
            "The model does not tell them apart. Raise nu, scale the data, or use SVC."
        )

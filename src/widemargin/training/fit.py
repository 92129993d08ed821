"""What a fit leaves behind: the model, and an account of how it was reached."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from widemargin.arrays import Array, Data, take_rows
from widemargin.kernels import Precomputed
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.problems import Problem
from widemargin.solvers import Solution
from widemargin.solvers.solution import Stop, scale_of_answer

HISTORY = np.dtype([("pair", np.int32), ("objective", float), ("gap", float), ("time", float)])

_REMEDIES = {
    "max_iter": "it reached max_iter. Raise max_iter, lower C, or scale the data",
    "time_limit": "it reached time_limit. Raise time_limit, lower C, or scale the data",
    "stalled": "it could make no more progress. Scale the data, lower C, or raise tol",
    "rounding": "float64 cannot vouch for a smaller one. Scale the data, lower C, or raise tol",
}


def unfinished_warning(gap: float, stop: Stop, tol: float) -> str:
    return (
        f"The solver stopped with a gap of {gap:.3g}, above tol={tol:g}, "
        f"because {_REMEDIES.get(stop, stop)}."
    )


@dataclass(slots=True)
class Output:
    """How one of a model's outputs was solved, on the scale of the answer."""

    intercept: float
    margin: float
    scale: float
    """What α is multiplied by. It is 0 where the ν classifier has no margin."""
    gap: float
    objective: float
    n_iter: int
    history: Array
    stop: Stop

    @classmethod
    def of(cls, problem: Problem, solution: Solution) -> "Output":
        scale = scale_of_answer(problem, solution)
        objective = solution.objective
        history = solution.history
        if not scale:  # The optimum is the zero function, which meets the conditions exactly.
            return cls(0.0, 0.0, 0.0, 0.0, 0.0, solution.n_iter, np.zeros((1, 3)), "converged")
        if problem.unit is None:
            # The objective of the C form that has the same answer.
            linear_term = float(solution.alpha.sum()) * scale
            objective = objective * scale**2 - linear_term
            history = np.reshape(history, (-1, 3)) * (scale**2, 1, 1) - (linear_term, 0, 0)
        figures = solution.intercept * scale, solution.margin, scale, solution.gap, objective
        return cls(*figures, solution.n_iter, history, solution.stop)


def novelty_intercept(problem: Problem, solution: Solution) -> float:
    """Move within the gap, so that rounding never decides a training row's side."""
    intercept, alpha = solution.intercept, solution.alpha
    if (alpha == problem.upper).all():  # With nu = 1, every row is an outlier.
        sums, errors = problem.matrix.exact.apply_with_errors(problem.rows, problem.rows, alpha)
        return -(sums + 2 * errors).max()
    slack = (solution.gap + solution.error) * (problem.unit or 1)
    return intercept + slack + 1e-13 * abs(intercept)


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    """It lacks its vectors, which a search seldom needs: see `model_with_vectors`."""
    outputs: list[Output]
    """One for each pair of classes, or just one."""
    C: float
    tol: float
    unfinished: tuple[float, Stop] | None
    """The gap and the end of the worst run that stopped above `tol`, folds included."""

    def model_with_vectors(self, data: Data) -> Model:
        """Give the model that predicts new rows, from the training `data`."""
        model, width = self.model, data.shape[1] if getattr(data, "ndim", 0) == 2 else 1
        if isinstance(model.kernel, Precomputed):
            return replace(model, n_features=width)
        model = replace(model, n_features=width, vectors=take_rows(data, model.support))
        if model.origin is None or not len(model.origin):
            return model
        return replace(model, intercepts=model.intercepts - model.normals @ model.origin)

    @property
    def gap(self) -> float:
        return max(output.gap for output in self.outputs)

    @property
    def objective(self) -> float:
        return sum(output.objective for output in self.outputs)

    @cached_property
    def history(self) -> Array:
        parts = [np.reshape(output.history, (-1, 3)) for output in self.outputs]
        history = np.empty(sum(map(len, parts)), HISTORY)
        history["pair"] = np.repeat(np.arange(len(parts)), [*map(len, parts)])
        history["objective"], history["gap"], history["time"] = np.concatenate(parts).T
        return history

    @property
    def warning(self) -> str | None:
        if self.unfinished is None:
            return self._without_margin()
        return unfinished_warning(*self.unfinished, self.tol)

    def _without_margin(self) -> str | None:
        empty = [k for k, output in enumerate(self.outputs) if not output.scale]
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

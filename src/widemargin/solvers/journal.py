"""Follow a solver that keeps α itself, and report on it as every solver does."""

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem
from widemargin.solvers.conditions import conclude, measure, state_of
from widemargin.solvers.solution import Solution, Stop


class Journal:
    """The history of one run. Call `record` after each iteration, and `solution` at the end."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        self.history: list[tuple[float, float, float]] = []
        self._known: tuple[Array, Array] | None = None

    def gradient(self, alpha: Array) -> Array:
        """Give the gradient in float64. Asking again at the same point costs nothing."""
        if self._known is None or not np.array_equal(alpha, self._known[0]):
            self._known = alpha.copy(), self.problem.gradient(alpha)
        return self._known[1]

    def record(self, alpha: Array, gradient: Array | None = None) -> bool:
        """Note a point, and tell whether it is within `tol` or time is up."""
        problem, watch = self.problem, self.problem.watch
        state = state_of(problem, alpha, self.gradient(alpha) if gradient is None else gradient)
        objective, gap, unit, *_ = measure(problem, state)
        self.history.append((objective, gap / unit, watch.elapsed()))
        watch.report(problem, gap / unit)
        return watch.expired() or gap <= self.tol * unit

    def solution(self, alpha: Array, n_iter: int, otherwise: Stop = "max_iter") -> Solution:
        """Describe the end, from the true gradient and not from one that the solver kept."""
        problem = self.problem
        stop = "time_limit" if problem.watch.expired() else otherwise
        return conclude(problem, alpha, self.tol, n_iter, self.history, stop)


def unsettled(problem: Problem, alpha: Array, gradient: Array) -> Array:
    """List the variables that are free, or that would leave their bound."""
    *_, intercept, margin, _ = measure(problem, state_of(problem, alpha, gradient))
    push = margin - problem.signs * intercept - gradient
    pressed = ((alpha <= 0) & (push < 0)) | ((alpha >= problem.upper) & (push > 0))
    return np.arange(len(alpha)) if pressed.all() else np.flatnonzero(~pressed)

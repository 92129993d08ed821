"""Follow a solver that keeps α itself, and report on it as every solver does."""

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled
from widemargin.matrix.rounding import U64
from widemargin.problems import Problem
from widemargin.solvers.kkt import BETA, ERROR, FIGURES, RESIDUAL, TARGET, assess, scale_of, snap
from widemargin.solvers.solution import Solution, Stop


class Journal:
    """The history of one run. Call `record` after each iteration, and `solution` at the end.

    Parameters
    ----------
    problem : Problem
        What is being solved.
    tol : float
        The gap at which it counts as solved.

    Examples
    --------
    >>> from widemargin import SVC
    >>> class OneStep:
    ...     def solve(self, problem):
    ...         journal, alpha = Journal(problem, tol=1e-3), np.full(2, 0.5)
    ...         journal.record(alpha)
    ...         return journal.solution(alpha, n_iter=1)
    >>> SVC(kernel="linear", solver=OneStep()).fit([[-1], [1]], [0, 1]).coef_.tolist()
    [[1.0]]
    """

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


def state_of(problem: Problem, alpha: Array, gradient: Array) -> Array:
    """Restate a point in the terms of `kkt`, with no errors."""
    signs, bound = problem.signs, problem.signs * problem.upper
    lower, upper = np.minimum(bound, 0), np.maximum(bound, 0)
    targets, errors = signs * -problem.linear, np.zeros(len(signs))
    return np.array([signs * alpha, signs * -gradient, lower, upper, targets, errors])


def measure(problem: Problem, state: Array) -> list[float]:
    """Give the FIGURES. The gaps are not yet divided by their unit."""
    figures, summary = np.empty(len(FIGURES)), np.empty((1 + problem.per_sign, 3))
    _measure(state, summary, scale_of(problem), figures)
    return figures.tolist()


def conclude(
    problem: Problem,
    alpha: Array,
    tol: float,
    n_iter: int,
    history: list[tuple[float, float, float]],
    otherwise: Stop,
) -> Solution:
    """Describe where a solver ended. It stopped for the reason `otherwise` unless within `tol`."""
    state, rows, matrix = state_of(problem, alpha, problem.linear), problem.rows, problem.matrix
    _snap(state, float(matrix.magnitude), tol * abs(scale_of(problem)))
    if len(used := np.flatnonzero(state[BETA])):
        product, errors = matrix.exact.apply_with_errors(rows, rows[used], state[BETA, used])
        state[RESIDUAL] -= product
        state[ERROR] = 2 * errors  # as in `audit.recompute`
    state[ERROR] += U64 * (abs(state[TARGET]) + abs(state[RESIDUAL]))
    objective, gap, unit, intercept, margin, worst = measure(problem, state)
    stop: Stop = "converged" if worst <= tol * unit else otherwise
    if gap <= tol * unit < worst:
        gap, stop = worst, "rounding"
    notes = np.array([*history[:-1], (objective, gap / unit, problem.watch.elapsed())])
    problem.watch.report(problem, 0.0)
    figures = intercept, margin, gap / unit, objective, n_iter
    return Solution(abs(state[BETA]), *figures, notes, stop, (worst - gap) / unit)


@compiled
def _measure(state: Array, summary: Array, scale: float, figures: Array) -> None:
    assess(state, state.shape[1], summary, scale, figures)


@compiled
def _snap(state: Array, magnitude: float, tol: float) -> None:
    snap(state, state.shape[1], magnitude, tol)

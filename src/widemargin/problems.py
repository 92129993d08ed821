"""The one quadratic programme, and the formulations that pose it.

The formulations are those of Chang and Lin, "LIBSVM: a library for support vector machines"
(2011), with a bound for each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import getfullargspec
from typing import Literal, NamedTuple

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, subroutine
from widemargin.jit.threads import Team
from widemargin.matrix.protocol import KernelMatrix
from widemargin.watch import Watch

FAINTEST_MARGIN = 1e-12
"""The least margin that float64 can tell from zero, as a share of the largest possible output."""


@dataclass(eq=False)
class Problem:
    """Minimise ½ α'Qα + linear'α, where Q_ij = signs_i signs_j K(rows_i, rows_j).

    Parameters
    ----------
    matrix : KernelMatrix
        K, the kernel bound to the training data.
    rows : ndarray of int
        Each variable's row of K. Regression lists every row twice.
    signs : ndarray
        1.0 or −1.0 for each variable.
    linear : ndarray
        The linear term.
    upper : ndarray
        The bounds: 0 ≤ α ≤ upper. Each is above 0: a row of no weight is left out.
    start : ndarray
        A feasible point. signs'α must keep the value that it has here.
    per_sign : bool, default=False
        Whether the sum of α within each sign keeps its value too.
    unit : float or None, default=1.0
        The scale of the answer, by which the gap is divided. None means the fitted margin.
    folds : ndarray of shape (n_folds, n_variables), optional
        To calibrate a classifier: each fold's bounds, with 0 for the variables that it holds out.
        `Solver.solve_many` solves the folds too, starting from this problem's solution.
    watch : Watch, optional
        The deadline, and the listener for progress.
    team : Team, optional
        The threads on which folds may run side by side.

    Examples
    --------
    >>> from widemargin.matrix.stored import PrecomputedMatrix
    >>> matrix = PrecomputedMatrix.given(np.eye(2))
    >>> problem = c_svc(matrix, np.arange(2), np.array([1.0, -1.0]), np.ones(2), C=10)
    >>> problem.gradient(np.array([0.5, 0.5])).tolist()
    [-0.5, -0.5]
    """

    matrix: KernelMatrix
    rows: Array
    signs: Array
    linear: Array
    upper: Array
    start: Array
    per_sign: bool = False
    unit: float | None = 1.0
    folds: Array | None = None
    watch: Watch = field(default_factory=Watch)
    team: Team = KernelMatrix.team

    @cached_property
    def least_margin(self) -> float:
        """The margin below which float64 cannot tell the ν classifier's answer from zero."""
        return max(FAINTEST_MARGIN * float(self.matrix.magnitude * self.start.sum()), 1e-150)

    def product(self, alpha: Array) -> Array:
        """Give each variable's decision value without the intercept, in float64."""
        if not len(used := np.flatnonzero(alpha)):
            return np.zeros(len(alpha))
        return self.matrix.exact.apply(self.rows, self.rows[used], (self.signs * alpha)[used])

    def gradient(self, alpha: Array) -> Array:
        """Give Qα + linear, in float64."""
        return self.signs * self.product(alpha) + self.linear

    def restricted(self, kept: Array) -> "Problem":
        """Give a problem of only some of the variables, with no folds."""
        names = "rows", "signs", "linear", "upper", "start"
        return replace(self, folds=None, **{name: getattr(self, name)[kept] for name in names})

    def feasible_near(self, guess: Array, growth: float = 1.0) -> Array:
        """Give a feasible α near `guess`, the solution for bounds `growth` times smaller.

        A solution grows with its bounds only while some variable is held at one.
        """
        work = np.empty((3, len(guess)))
        _move_near(guess, growth, self.signs, self.upper, self.start, self.per_sign, work)
        return work[0]

    def fold(self, bounds: Array, alpha: Array) -> "Problem":
        """Pose a line of `folds` as a problem of its own, starting near the solution `alpha`."""
        beta, signed = self.signs * alpha, self.signs * self.upper
        lower, upper = np.minimum(signed, 0), np.maximum(signed, 0)
        _close_bounds(beta, lower, upper, bounds, np.arange(len(beta)), self.per_sign)
        return replace(self, upper=bounds, start=abs(beta)).restricted(bounds > 0)


@compiled
def _move_near(
    guess: Array,
    growth: float,
    signs: Array,
    bounds: Array,
    start: Array,
    per_sign: bool,
    out: Array,
) -> None:
    beta, lower, upper, held, positive, negative = out[0], out[1], out[2], False, 0.0, 0.0
    for i in range(len(guess)):
        held |= guess[i] * max(growth, 1.0) >= bounds[i] * (1 - 1e-9)
        positive += start[i] * (signs[i] > 0)
        negative += start[i] * (signs[i] < 0)
    for i in range(len(guess)):
        alpha = max(guess[i], 0.0) * (growth if held else 1.0)
        beta[i] = signs[i] * (bounds[i] if alpha >= bounds[i] * (1 - 1e-13) else alpha)
        lower[i], upper[i] = min(signs[i] * bounds[i], 0.0), max(signs[i] * bounds[i], 0.0)
    _restore_sums(beta, lower, upper, per_sign, positive, negative)
    for i in range(len(guess)):
        beta[i] = abs(beta[i])


@compiled
def _close_bounds(
    beta: Array, lower: Array, upper: Array, bounds: Array, order: Array, per_sign: bool
) -> None:
    close_bounds(beta, lower, upper, bounds, order, per_sign)


@subroutine
def close_bounds(
    beta: Array, lower: Array, upper: Array, bounds: Array, order: Array, per_sign: bool
) -> None:
    """Move a classifier's β within a fold's `bounds[order]`, which replace its own."""
    positive = negative = whole = mass = 0.0
    for i in range(len(beta)):
        whole, mass = whole + upper[i] - lower[i], mass + abs(beta[i])
        bound = -bounds[order[i]] if lower[i] < 0 else bounds[order[i]]
        lower[i], upper[i] = min(bound, 0.0), max(bound, 0.0)
        beta[i] = min(max(beta[i], lower[i]), upper[i])
        positive, negative = positive + upper[i], negative - lower[i]
    # Each sign keeps its share of the bounds, which is ν, or as much as is feasible.
    half = min(mass / whole * (positive + negative) / 2, min(positive, negative)) if per_sign else 0
    _restore_sums(beta, lower, upper, per_sign, 1.0 * half, 1.0 * half)


@subroutine
def _restore_sums(
    beta: Array, lower: Array, upper: Array, per_sign: bool, positive: float, negative: float
) -> None:
    """Make β = signs · α meet the equality constraints, given the start's Σα within each sign."""
    if per_sign:
        _balance(beta, lower, upper, 1.0, positive)
        _balance(beta, lower, upper, -1.0, -negative)
    else:
        _balance(beta, lower, upper, 0.0, positive - negative)


@subroutine
def _balance(beta: Array, lower: Array, upper: Array, sign: float, total: float) -> None:
    """Make β add up to `total`, within one sign unless that is 0.

    The free variables move for preference, and then those that are not zero.
    """
    excess = -total
    for i in range(len(beta)):
        excess += beta[i] if sign == 0 or (lower[i] < 0) == (sign < 0) else 0.0
    for tier in range(3):
        room = share = 0.0
        for moving in range(2):
            for i in range(len(beta)):
                allowed = tier == 2 or (
                    beta[i] != 0 and (tier == 1 or lower[i] < beta[i] < upper[i])
                )
                if allowed and (sign == 0 or (lower[i] < 0) == (sign < 0)):
                    reached = min(max(beta[i] - excess, lower[i]), upper[i])
                    room += abs(reached - beta[i])
                    if moving:
                        beta[i] = reached if share >= 1 else beta[i] + share * (reached - beta[i])
            if not moving:
                share = abs(excess) / max(room, 1e-300)
        if share <= 1:
            return
        excess -= excess / share


type Purpose = Literal["classification", "regression", "novelty"]


class Formulation(NamedTuple):
    pose: Callable[..., Problem]
    purpose: Purpose
    parameters: list[str]


FORMULATIONS: dict[str, Formulation] = {}


def formulation[F: Callable[..., Problem]](purpose: Purpose) -> Callable[[F], F]:
    """Register a function of (matrix, rows, y, weights) under its name.

    Its keyword-only arguments are read from the estimator's parameters of the same names. A
    classifier's is called for each pair of classes, with `y` +1 for the first and −1 for the
    second. Unless the purpose is novelty, signs'start must be 0, as calibration and the centring of
    a linear kernel's data rely on that.
    """

    def register(pose: F) -> F:
        FORMULATIONS[pose.__name__] = Formulation(pose, purpose, getfullargspec(pose).kwonlyargs)
        return pose

    return register


def classifies(name: str) -> bool:
    return FORMULATIONS[name].purpose == "classification"


@formulation("classification")
def c_svc(matrix: KernelMatrix, rows: Array, y: Array, weights: Array, *, C: float) -> Problem:
    """The soft-margin dual (Cortes and Vapnik, 1995)."""
    return Problem(matrix, rows, y, np.full(len(rows), -1.0), C * weights, np.zeros(len(rows)))


@formulation("classification")
def nu_svc(matrix: KernelMatrix, rows: Array, y: Array, weights: Array, *, nu: float) -> Problem:
    """The ν classifier (Schölkopf et al., 2000). Its answer is α divided by the margin."""
    positive, negative = weights * (y > 0), weights * (y < 0)
    limit = largest_nu(positive.sum(), negative.sum())
    if nu > limit * (1 + 1e-12):
        raise ValueError(
            f"The specified nu is infeasible: nu={nu} is too large for classes of weight "
            f"{positive.sum():g} and {negative.sum():g}. Set nu below {limit:.4g}, or use SVC."
        )
    half = nu * weights.sum() / 2
    start = filled(positive, half) + filled(negative, half)
    return Problem(matrix, rows, y, np.zeros(len(rows)), weights, start, per_sign=True, unit=None)


@formulation("novelty")
def one_class(matrix: KernelMatrix, rows: Array, y: Array, weights: Array, *, nu: float) -> Problem:
    """The dual that separates the data from the origin (Schölkopf et al., 2001)."""
    total, signs = nu * weights.sum(), np.ones(len(rows))
    start = filled(weights, total)
    return Problem(matrix, rows, signs, np.zeros(len(rows)), weights, start, unit=min(total, 1))


@formulation("regression")
def epsilon_svr(
    matrix: KernelMatrix, rows: Array, y: Array, weights: Array, *, C: float, epsilon: float
) -> Problem:
    """ε-insensitive regression: each row has a variable above the tube and one below it."""
    signs = np.repeat([1.0, -1.0], len(rows))
    linear, upper = epsilon - signs * np.tile(y, 2), np.tile(C * weights, 2)
    return Problem(matrix, np.tile(rows, 2), signs, linear, upper, np.zeros(len(signs)))


@formulation("regression")
def nu_svr(
    matrix: KernelMatrix, rows: Array, y: Array, weights: Array, *, C: float, nu: float
) -> Problem:
    """Regression that fits the width of its own tube, which comes out as minus the margin."""
    if not np.isfinite(upper := C * weights).all():
        raise ValueError("NuSVR needs a finite C.")
    without_tube = epsilon_svr(matrix, rows, y, weights, C=C, epsilon=0.0)
    start = np.tile(filled(upper, nu * upper.sum() / 2), 2)
    return replace(without_tube, start=start, per_sign=True)


def largest_nu(first: float, second: float) -> float:
    """Classes of these weights must each supply half of Σα = ν Σweights, within their weights."""
    return float(2 * min(first, second) / (first + second))


def filled(upper: Array, total: float) -> Array:
    """Share out `total` by filling variables to their bounds, in an order that looks random."""
    order = np.argsort(np.arange(len(upper)) * 0.6180339887498949 % 1)
    bounds, start = upper[order], np.empty(len(upper))
    start[order] = np.clip(total - (np.cumsum(bounds) - bounds), 0, bounds)
    return np.where(start > upper * (1 - 1e-9), upper, start)

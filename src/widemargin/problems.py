"""The one quadratic programme, and the five formulations that build it.

The formulations are those of Chang and Lin, "LIBSVM: a library for support vector machines"
(2011), with a bound for each row.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, subroutine
from widemargin.matrix.protocol import KernelMatrix
from widemargin.watch import Watch

FAINTEST_MARGIN = 1e-12
"""The least margin that float64 can tell from zero, as a share of the largest possible output."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ½ α'Qα + linear'α, where Q_ij = signs_i signs_j K(rows_i, rows_j).

    The constraints are 0 ≤ α ≤ upper, and that signs'α keeps its value at `start`. With
    `per_sign`, the sum of α within each sign keeps its value too. Every bound is above 0: a row
    of no weight is left out of `rows`.
    """

    matrix: KernelMatrix
    rows: Array
    signs: Array
    linear: Array
    upper: Array
    start: Array
    per_sign: bool = False
    unit: float | None = 1.0
    """The scale of the answer, by which the gap is divided. None means the fitted margin."""
    watch: Watch = field(default_factory=Watch)

    @cached_property
    def least_margin(self) -> float:
        """The margin below which float64 cannot tell the ν classifier's answer from zero."""
        return max(FAINTEST_MARGIN * float(self.matrix.magnitude * self.start.sum()), 1e-150)

    def gradient(self, alpha: Array) -> Array:
        """Give Qα + linear, in float64."""
        if not len(used := np.flatnonzero(alpha)):
            return self.linear.copy()
        weights = (self.signs * alpha)[used]
        product = self.matrix.exact.apply(self.rows, self.rows[used], weights)
        return self.signs * product + self.linear

    def starting_near(self, guess: Array) -> "Problem":
        """Start from a feasible point near `guess`, moving its free variables for preference."""
        bounds, start = self.signs * self.upper, self.signs * self.start
        beta = self.signs * np.clip(guess, 0, self.upper)
        lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
        for sign in (1.0, -1.0) if self.per_sign else (0.0,):
            _balance(beta, lower, upper, sign, start[self.signs != -sign].sum())
        return replace(self, start=abs(beta))


@compiled
def _balance(beta: Array, lower: Array, upper: Array, sign: float, total: float) -> None:
    balance(beta, lower, upper, sign, total)


@subroutine
def balance(beta: Array, lower: Array, upper: Array, sign: float, total: float) -> None:
    """Make β = signs · α add up to `total`, within one sign unless that is 0.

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


def c_svc(matrix: KernelMatrix, rows: Array, signs: Array, cost: Array) -> Problem:
    """Build the soft-margin dual (Cortes and Vapnik, 1995)."""
    count = len(rows)
    return Problem(matrix, rows, signs, np.full(count, -1.0), cost, np.zeros(count))


def nu_svc(matrix: KernelMatrix, rows: Array, signs: Array, weights: Array, nu: float) -> Problem:
    """Build the ν classifier (Schölkopf et al., 2000). Its answer is α divided by the margin."""
    positive, negative = weights * (signs > 0), weights * (signs < 0)
    limit = largest_nu(signs, weights)
    if nu > limit * (1 + 1e-12):
        raise ValueError(
            f"The specified nu is infeasible: nu={nu} is too large for classes of weight "
            f"{positive.sum():g} and {negative.sum():g}. Set nu below {limit:.4g}, or use SVC."
        )
    half = nu * weights.sum() / 2
    start = _filled(positive, half) + _filled(negative, half)
    return Problem(matrix, rows, signs, np.zeros(len(rows)), weights, start, True, None)


def largest_nu(signs: Array, weights: Array) -> float:
    """Each class must supply half of Σα = ν Σweights, and no α exceeds its weight."""
    return float(2 * min(weights[signs > 0].sum(), weights[signs < 0].sum()) / weights.sum())


def one_class(matrix: KernelMatrix, rows: Array, weights: Array, nu: float) -> Problem:
    """Build the dual that separates the data from the origin (Schölkopf et al., 2001)."""
    count, total = len(rows), nu * weights.sum()
    start = _filled(weights, total)
    return Problem(
        matrix, rows, np.ones(count), np.zeros(count), weights, start, unit=min(total, 1)
    )


def epsilon_svr(
    matrix: KernelMatrix, rows: Array, targets: Array, cost: Array, epsilon: float
) -> Problem:
    """Build ε-insensitive regression: each row has a variable above the tube and one below it."""
    signs = np.repeat([1.0, -1.0], len(rows))
    linear = epsilon - signs * np.tile(targets, 2)
    return Problem(matrix, np.tile(rows, 2), signs, linear, np.tile(cost, 2), np.zeros(len(signs)))


def nu_svr(matrix: KernelMatrix, rows: Array, targets: Array, cost: Array, nu: float) -> Problem:
    """Build regression that fits the width of its own tube, which comes out as minus the margin."""
    if not np.isfinite(cost).all():
        raise ValueError("NuSVR needs a finite C.")
    start = np.tile(_filled(cost, nu * cost.sum() / 2), 2)
    return replace(epsilon_svr(matrix, rows, targets, cost, 0.0), start=start, per_sign=True)


def _filled(upper: Array, total: float) -> Array:
    """Share out `total` by filling variables to their bounds, in an order that looks random."""
    order = np.argsort(np.arange(len(upper)) * 0.6180339887498949 % 1)
    bounds, start = upper[order], np.empty(len(upper))
    start[order] = np.clip(total - (np.cumsum(bounds) - bounds), 0, bounds)
    return np.where(start > upper * (1 - 1e-9), upper, start)

"""Dual coordinate descent with shrinking (Hsieh et al., 2008), for wide data and the L2 penalty.

A constant column makes all rows alike, which shortens every step. So the intercept is treated as
the multiplier of a constraint instead: within a sweep it follows the sum of the dual variables only
weakly, and between sweeps it catches up, as in an augmented Lagrangian.
"""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled
from widemargin.solvers.linear.iterate import Iterate
from widemargin.solvers.linear.losses import SweepState

PATIENCE = 30  # passes over the rows, for each tenfold fall of the gap
_COUPLING = 0.05  # as a share of a row's mean squared norm
_UNMOVED = 0.02  # of the surplus, from one sweep to the next
_SLACK = 0.5  # of the worst violation: a row that is held at a bound by more is dropped
_RECHECK = 0.03  # of the worst violation in the last sweep of all rows: below it, they come back
_AMONG_WORST, _EXTRA = 0.15, 0.5  # of the worst violation, and of a sweep's rows: see `_revisit`
_LEAST_WORK = 0.02  # that a sweep is counted as, in passes over all rows


class CoordinateDescent:
    """`prior` is the weight of the intercept's penalty, which is prior · intercept² / 2."""

    def __init__(self, state: Iterate, prior: float) -> None:
        self._state, self._prior, matrix = state, prior, state.matrix
        self._coupling = 1 / (prior + 1 / (_COUPLING * state.mean_norm or 1.0))
        self.intercepts = state.weights[:, -1] * matrix.constant
        if state.problem.start:
            state.weights[:, :-1] = matrix.sums(state.multipliers())[:, :-1]
        arrays = matrix.norms, state.weights, state.duals, self.intercepts, np.zeros(matrix.count)
        self._sweep, self._seed = SweepState(matrix.rows, *arrays, self._coupling), 1
        self._boost, self._surplus = 1.0, 0.0
        self.work = 0.0
        """The sweeps so far, counted as passes over all rows."""
        self.restore()

    def restore(self) -> None:
        """Bring back the rows that have been dropped."""
        self._order, self._worst = np.flatnonzero(self._state.loss.costs > 0), math.inf
        self._count, self._worst_of_all = len(self._order), math.inf

    def sweep(self) -> tuple[float, float]:
        """Give the sum of the rows' parts of the gap as they were met, and the worst violation."""
        state, order = self._state, self._order
        if self._coupling:
            surplus = state.duals @ state.loss.costs - self._prior * self.intercepts
            self.intercepts += self._coupling * self._stride(surplus) * surplus
        self._seed = _shuffle(order, self._seed)
        gap = self._visit(order, _SLACK * self._worst)
        violations = self._sweep.violations[order]
        worst = float(violations.max(initial=0))
        if worst > self._worst / 2:
            self._revisit(order[violations > _AMONG_WORST * worst], _EXTRA * len(order))
        if self._worst == math.inf:
            self._worst_of_all = worst
        self._order, self._worst = order[violations >= -_SLACK * worst], worst
        if worst < _RECHECK * self._worst_of_all:
            self.restore()
        state.n_iter += 1
        return max(gap, 0.0), worst

    def _stride(self, surplus: Array) -> float:
        """A free intercept takes ever longer steps while they leave the surplus as it was.

        That happens at a small C, where nearly every multiplier stays at its bound.
        """
        if not self._prior:
            unmoved = abs(surplus[0] - self._surplus) < _UNMOVED * abs(surplus[0])
            self._boost, self._surplus = 2 * self._boost if unmoved else 1.0, surplus[0]
        return self._boost

    def _revisit(self, rows: Array, visits: float) -> None:
        """Rows that are nearly alike trade their multipliers in tiny steps, so they need many."""
        if (repeats := int(visits / max(len(rows), 1))) > 1:
            self._visit(np.tile(rows, repeats), _SLACK * self._worst)

    def _visit(self, rows: Array, slack: float) -> float:
        self.work += max(len(rows) / self._count, _LEAST_WORK)
        return self._state.loss.sweep(self._sweep, rows, slack)


class Pace:
    """Tells when a figure has not fallen tenfold within `patience` units of work."""

    def __init__(self, patience: float) -> None:
        self._patience, self._mark, self._marked = patience, math.inf, 0.0

    def is_slow(self, figure: float, work: float) -> bool:
        if figure < self._mark / 10:
            self._mark, self._marked = figure, work
        return work > self._marked + self._patience


def descend(state: Iterate, patience: float) -> bool:
    """Sweep until the gap is within `tol`, and tell whether it is.

    Give up when it takes more than `patience` passes over the rows to fall tenfold.
    """
    constant, pace = state.matrix.constant, Pace(patience)
    descent = CoordinateDescent(state, 1 / max(constant**2, 1e-300) if constant else math.inf)
    last, size, trust = 0.0, math.inf, 1.0
    while True:
        estimate, _ = descent.sweep()
        ending = state.limit() is not None or pace.is_slow(estimate, descent.work)
        if state.n_iter.bit_count() == 1:  # The dual objective soon has its order of size.
            _, linear, quadratic, _ = state.loss.totals(state.outputs, state.duals)
            size = abs(linear - (quadratic + float(np.vdot(state.weights, state.weights))) / 2)
        # The estimate is about half a sweep old.
        expected, last = estimate * math.sqrt(min(estimate / last, 1) if last else 1), estimate
        state.report(expected / (size or 1))
        if ending or expected <= trust * state.tol * size:
            sums = state.matrix.sums(state.multipliers())
            state.weights[:, :-1] = sums[:, :-1]
            state.weights[:, -1] = descent.intercepts / constant if constant else 0
            if state.certify(sums) or ending:
                return state.gap <= state.tol
            trust *= 0.7
            descent.restore()


@compiled
def _shuffle(order: Array, seed: int) -> int:
    """Fisher and Yates's shuffle, by a linear congruential generator. Give its next seed."""
    state = np.uint64(seed)
    for k in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(state >> np.uint64(33)) * (k + 1) >> 31
        order[k], order[other] = order[other], order[k]
    return int(np.int64(state))

"""The fast solver: descend in float32, and stop only on a gap that holds in float64."""

import math
from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem
from widemargin.solvers.conditions import conclude, measure, objective_of, state_of
from widemargin.solvers.core import GAIN, STEPS, TRAVEL
from widemargin.solvers.descent import Descent, Goal
from widemargin.solvers.merging import solve_merged
from widemargin.solvers.selection import BETA, FAR, RESIDUAL
from widemargin.solvers.solution import Solution
from widemargin.solvers.workspace import default_cache_size

_AIM = 0.75  # of tol, which leaves room for rounding
_COARSEST_ROUNDING = 1e-3  # in a kernel value, for float32 to be tried at all
_FAINTEST = 1e-20  # kernel values, for float32 to hold their differences
_SETBACKS = 3  # times that recomputed residuals may undo the progress, in one precision
_BLUR = 100  # Within this many typical errors of zero, rounding may be what holds a gap open.
_DOUBT = 16  # A residual within this many typical errors of a violation is recomputed.
_CHEAP = 512  # variables, for which an objective that a large C has blurred is recomputed
_PROBE = 64  # residuals that stand for the others, where rounding is far too small to matter


@dataclass(frozen=True)
class SMO:
    """Sequential minimal optimisation on nested working sets.

    `max_iter` bounds the pair updates; its default grows with the problem. `cache_size` bounds
    the stored kernel values, in MB.
    """

    tol: float = 1e-3
    max_iter: int | None = None
    cache_size: float | None = None

    def solve(self, problem: Problem) -> Solution:
        return solve_merged(problem, self._solve)

    def _solve(self, problem: Problem) -> Solution:
        matrix = problem.matrix
        if not matrix.rounding < _COARSEST_ROUNDING or matrix.magnitude < _FAINTEST:
            matrix = matrix.exact
        count, unit = len(problem.rows), problem.unit
        limit = max(20_000_000, 20_000 * count) if self.max_iter is None else self.max_iter
        descent = Descent(problem, matrix, limit, (self.cache_size or default_cache_size()) * 2**20)
        state = state_of(problem, problem.start, problem.gradient(problem.start, matrix))
        audit, scale = _Audit(problem, state, descent), float(abs(state[RESIDUAL]).max())
        best, setbacks = math.inf, 0
        while True:
            # A descent that chases rounding errors never ends, so a long one pauses for a check.
            patience = 20_000 + count * min(count // 10, 1000)
            descent.max_steps = min(limit, int(descent.progress[STEPS]) + patience)
            # Past this much movement, rounding would swamp the residuals.
            descent.travel_limit = (
                min(max(scale, unit or 0) / max(descent.matrix.rounding, 1e-150), 1e150) ** 2
            )
            while problem.unit is None:  # The unit is learnt on the way, so go in stages.
                gap, unit, *_ = measure(problem, state)
                if gap < 200 * self.tol * unit or descent.stop:
                    break
                descent.descend(state, problem.rows, Goal(gap / 30))
            descent.descend(
                state, problem.rows, Goal(max(_AIM * self.tol * (unit or 0), 1e-15 * scale))
            )

            audit.settle(self.tol * (problem.unit or measure(problem, state)[1]))
            gap, unit, *_ = measure(problem, state)
            paused = descent.stop == "max_iter" and descent.max_steps < limit
            if paused:
                descent.stop = None
            if gap <= self.tol * unit or descent.stop in ("max_iter", "time_limit"):
                break
            if paused and gap > _BLUR * descent.matrix.rounding * _length(state[BETA]):
                continue
            setbacks, best = setbacks + (gap > best / 2), min(gap, best)
            if descent.stop or setbacks > _SETBACKS:
                if descent.matrix is matrix.exact:
                    break
                descent.use(matrix.exact)
                descent.stop, best, setbacks = None, math.inf, 0
                audit.refresh(np.arange(count))
                scale = scale or float(abs(state[RESIDUAL]).max())

        first = objective_of(problem, state) + descent.progress[GAIN]
        history = [(first - gain, gap / unit, time) for gain, gap, time in descent.history]
        steps, stop = int(descent.progress[STEPS]), descent.stop or "stalled"
        solution = conclude(problem, state, self.tol, steps, history, stop)
        if count <= _CHEAP and audit.objective_noise > 1e-5 * abs(solution.objective):
            gradient = problem.gradient(solution.alpha)
            exact = objective_of(problem, state_of(problem, solution.alpha, gradient))
            return replace(solution, objective=exact)
        return solution


class _Audit:
    """Tracks each residual's typical rounding error, and recomputes those that could mislead.

    Errors in kernel values act like independent noise, so a product with weights w is off by about
    `rounding` · ‖w‖₂. Every recomputation tests that estimate, and raises it if it was low.
    """

    def __init__(self, problem: Problem, state: Array, descent: Descent) -> None:
        self.problem, self.state, self.descent = problem, state, descent
        self.noise = np.zeros(state.shape[1])
        self._beta: Array | float = 0.0
        self._travel = self.objective_noise = 0.0

    def settle(self, tol: float) -> None:
        """Recompute residuals until rounding cannot hide a gap above `tol`."""
        beta, travel = self.state[BETA], self.descent.progress[TRAVEL]
        moved = math.sqrt(_length(beta - self._beta) ** 2 + travel - self._travel)
        self.noise += self.descent.matrix.rounding * moved
        self.objective_noise += self.descent.matrix.rounding * moved * moved
        self._beta, self._travel = beta.copy(), travel

        suspects = self._suspects(_DOUBT, tol)
        if len(suspects) > 4 * _PROBE and not len(self._suspects(1.5, tol)):
            if self.refresh(suspects[:: len(suspects) // _PROBE]) < 0.5:
                return
            suspects = self._suspects(_DOUBT, tol)
        while len(suspects):
            self.refresh(suspects)
            suspects = self._suspects(_DOUBT, tol)

    def refresh(self, variables: Array) -> float:
        """Recompute some residuals in float64. Give their worst error, as a multiple of `noise`."""
        problem, state = self.problem, self.state
        rows, beta = problem.rows, state[BETA]
        if problem.per_sign:  # A row's two variables may be large, and cancel.
            beta = np.bincount(rows, beta)
            rows = np.arange(len(beta))
        used = beta.nonzero()[0]
        values = problem.matrix.exact.apply(problem.rows[variables], rows[used], beta[used])
        values += problem.signs[variables] * problem.linear[variables]
        errors, noise = abs(state[RESIDUAL, variables] + values), self.noise[variables]
        state[RESIDUAL, variables] = -values
        worst = float((errors / (noise + 1e-15 * (1 + abs(values)))).max())
        self.noise[variables] = 0
        if worst > 4:
            self.noise *= worst / 4
        return worst

    def _suspects(self, factor: float, tol: float) -> Array:
        """List the inexact variables that, if off by `factor` · `noise`, open a gap above `tol`."""
        beta, residual, lower, upper = self.state
        error = factor * self.noise
        high = np.where(beta < upper, residual + error, -FAR)
        low = np.where(beta > lower, residual - error, FAR)
        if self.problem.per_sign:
            sides = lower < 0, upper > 0
            top = np.where(sides[0], *(high[side].max() for side in sides))
            bottom = np.where(sides[0], *(low[side].min() for side in sides))
        else:
            top, bottom = high.max(), low.min()
        return (((high > bottom + tol) | (low < top - tol)) & (error > 0)).nonzero()[0]


def _length(vector: Array) -> float:
    return math.sqrt(np.square(vector).sum())

"""The state of one run, and the duality gap that says how far it is from the optimum."""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.linear_problems import LinearProblem
from widemargin.solvers.linear.crammer_singer import CrammerSingerLoss
from widemargin.solvers.linear.losses import MarginLoss
from widemargin.solvers.solution import Stop

_LEAST_GAP = 1e-15  # Rounding hides a smaller one.


class Iterate:
    """Weights w, and dual variables a. A row's multiplier is its cost times its a.

    Every matrix has a line for each output. `outputs` is w @ Xᵀ, and `sums` is multipliers @ X. A
    solver may keep these two up to date as it likes, for `certify` computes them afresh. It must
    make a feasible first, since a start need not be.
    """

    def __init__(self, problem: LinearProblem, tol: float, max_iter: float) -> None:
        self.problem, self.matrix, self.tol, self.max_iter = problem, problem.matrix, tol, max_iter
        self.loss: MarginLoss | CrammerSingerLoss = (
            CrammerSingerLoss if problem.loss == "crammer_singer" else MarginLoss
        ).of(problem)
        costs, shape = self.loss.costs, (problem.outputs, self.matrix.width)
        self.weights, self.sums = np.zeros(shape), np.zeros(shape)
        self.outputs, self.duals = (np.zeros((problem.outputs, len(costs))) for _ in range(2))
        self.mean_norm = float(self.matrix.norms @ problem.weights / problem.weights.sum())
        self.n_iter, self.objective, self.gap = 0, math.inf, math.inf
        self.row_gap = math.inf
        """The part of the gap, in the objective's units, that is due to a and `outputs` alone."""
        if start := problem.start:
            self.weights += start.coefficients
            if start.multipliers is not None:
                np.divide(start.multipliers, costs, out=self.duals, where=costs > 0)

    def multipliers(self) -> Array:
        return self.loss.costs * self.duals

    def certify(self, sums: Array) -> bool:
        """Tell whether the gap is within `tol`, trusting only w, a and these fresh `sums`."""
        self.sums = sums
        self.matrix.products(self.weights, self.loss.costs, self.outputs)
        return self.measure() <= self.tol

    def measure(self) -> float:
        """Find the duality gap, as a share of the objective.

        For any feasible a, no w has an objective below linear(a) − quadratic(a) / 2. With the L2
        penalty, the quadratic term includes |sums|². With L1, a is feasible only if no sum exceeds
        1 in size. Any smaller multiple of a is feasible too, and the best one is used.
        """
        value, linear, quadratic, self.row_gap = self.loss.totals(self.outputs, self.duals)
        if self.problem.penalty == "l2":
            value += float(np.vdot(self.weights, self.weights)) / 2
            quadratic, most = quadratic + float(np.vdot(self.sums, self.sums)), 1.0
        else:
            value += float(abs(self.weights).sum())
            most = 1 / max(float(abs(self.sums).max()), 1.0)
        if not math.isfinite(value):
            raise ValueError("The objective overflows. Lower C, or scale X and the targets.")
        scale = min(max(linear, 0.0) / quadratic, most) if quadratic else most
        bound = scale * (linear - scale * quadratic / 2) if scale > 0 else 0.0
        self.objective = value
        self.gap = max((value - bound) / value, _LEAST_GAP) if value else 0.0
        return self.gap

    def limit(self) -> Stop | None:
        """Name the limit that has been reached, if any."""
        if self.problem.watch.expired():
            return "time_limit"
        return "max_iter" if self.n_iter >= self.max_iter else None

    def report(self, gap: float) -> None:
        self.problem.watch.report(self.problem, max(gap, self.tol))

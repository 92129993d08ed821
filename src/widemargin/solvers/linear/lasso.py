"""Newton's step for the L1 penalty: the minimum of the loss's quadratic model plus Σ |w|.

That is a lasso, on the columns that are in use or most want to be (Yuan, Ho and Lin, 2012).
Coordinate descent finds which weights are not zero. A linear solve then moves all of those at once,
which correlated or unscaled columns need.
"""

import math

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled
from widemargin.matrix.design import DesignMatrix, dense_rows
from widemargin.matrix.design_loops import RowStore, add, dot
from widemargin.solvers.linear.hessian import (
    Hessian,
    cholesky,
    conjugate_gradients,
    solve_factored,
)
from widemargin.solvers.linear.iterate import Iterate
from widemargin.watch import Watch

_FEWEST_NEW = 500  # columns that may join in one step
_SWEEPS = 4
_ITERATIONS = 10, 20, 40, 80, 160, 320  # of conjugate gradients, in each round of sweeps
_BUDGET = 2.0  # for the linear solves of a round, as a multiple of that
_OVERHEAD = 30_000  # of one such iteration, in values read


def lasso_step(state: Iterate, hessian: Hessian, free: Array, give: float) -> Array:
    matrix, weights, sums = state.matrix, state.weights[0], state.sums[0]
    used = np.flatnonzero(weights)
    wanting = np.flatnonzero((abs(sums) > 1) & (weights == 0))
    if len(wanting) > (most := max(len(used), _FEWEST_NEW)):
        wanting = wanting[np.argpartition(-abs(sums[wanting]), most)[:most]]
    columns, step = np.union1d(used, wanting), np.zeros(state.weights.shape)
    if not len(columns):
        return step
    if matrix.narrow:
        factor = cholesky(give * hessian.gram(free)[np.ix_(columns, columns)])
        lines = DesignMatrix(dense_rows(factor), len(columns), matrix.team)
    else:
        lines = matrix.transposed(np.sqrt(give * state.loss.costs * free[0]), columns)
    lasso = _Lasso(lines, -sums[columns], weights[columns], state.problem.watch)
    lasso.solve(0 if matrix.narrow else 0.1, state.tol / 4)
    step[0, columns] = lasso.weights - weights[columns]
    return step


class _Lasso:
    """Minimise gradient · δ + ½ |δ @ lines|² + Σ |w + δ|. `moved` is δ @ lines."""

    def __init__(self, lines: DesignMatrix, gradient: Array, weights: Array, watch: Watch) -> None:
        self._lines, self._gradient, self.weights, self._watch = lines, gradient, weights, watch
        self._norms, self._moved = np.maximum(lines.norms, 1e-100), np.zeros(lines.width)

    def solve(self, reduction: float, enough: float) -> None:
        """Reduce the largest violation by that factor, or until it is small `enough`."""
        arguments = self._lines.rows, self._norms, self._gradient, self.weights, self._moved
        aim = max(reduction * _sweep(*arguments), enough)
        for iterations in _ITERATIONS:
            # Sweeps alone soon shrink the violations of correlated columns, far from the minimum.
            goal = enough if iterations == _ITERATIONS[0] else aim
            for _ in range(_SWEEPS):
                if (violation := _sweep(*arguments)) <= goal or self._watch.expired():
                    return
            accuracy, budget = min(max(aim / violation / 2, 0.01), 0.5), _BUDGET * iterations
            while budget > 0 and not self._watch.expired():
                budget -= self._move_together(accuracy, iterations)

    def _move_together(self, accuracy: float, iterations: int) -> float:
        """Head for the minimum with the present signs. A weight that reaches 0 stays there.

        If one does, the others have a new minimum: give the work done, in iterations. Otherwise
        give infinity.
        """
        lines, weights = self._lines, self.weights
        signs = np.sign(weights)
        slopes = (self._gradient + signs) * abs(signs)
        wanted = -slopes - lines.products(self._moved[None], signs)[0]
        if not (count := len(used := np.flatnonzero(signs))):
            return math.inf
        direct, iterative = count**2 * (count + lines.width) / 12, 2 * lines.stored + _OVERHEAD
        work = 1 + direct / iterative
        if work < iterations and count * lines.width < 4 * iterative:
            taken, direction = lines.take(used), np.zeros(len(signs))
            # Where columns depend on each other, rounding must not choose among equal optima.
            factor = cholesky(taken @ taken.T, damping=1e-8, least_pivot=1e-13)
            direction[used] = solve_factored(factor, wanted[used])
        else:
            work = iterations
            direction = conjugate_gradients(
                lambda vector: lines.products(lines.sums(vector[None]), signs)[0],
                self._norms,
                wanted,
                accuracy,
                iterations,
                self._watch,
            )
        crossing = np.flatnonzero((weights + direction) * signs < 0)
        times = -weights[crossing] / direction[crossing]
        order, velocity = np.argsort(times), lines.sums(direction[None])[0]
        time = _follow(
            lines.rows, crossing[order], times[order], direction, slopes, velocity, self._moved
        )
        weights += time * direction
        weights[stopped := crossing[times <= time]] = 0
        return work if len(stopped) else math.inf


@compiled
def _sweep(lines: RowStore, norms: Array, gradient: Array, weights: Array, moved: Array) -> float:
    """Minimise over each weight in turn, and give the largest violation that was met."""
    worst = 0.0
    for j in range(len(weights)):
        pull = norms[j] * weights[j] - gradient[j] - dot(lines, j, moved)
        new = math.copysign(max(abs(pull) - 1, 0.0), pull) / norms[j]
        if new != weights[j]:
            add(lines, j, new - weights[j], moved, 0)
            worst, weights[j] = max(worst, abs(new - weights[j]) * norms[j]), new
    return worst


@compiled
def _follow(
    lines: RowStore,
    crossing: Array,
    times: Array,
    direction: Array,
    slopes: Array,
    velocity: Array,
    moved: Array,
) -> float:
    """Give the time of the first minimum, up to 1, on a path where each `crossing` weight stops."""
    now = linear = 0.0
    for j in range(len(direction)):
        linear += slopes[j] * direction[j]
    for k in range(len(crossing) + 1):
        slope, bend = linear, 0.0
        for i in range(len(moved)):
            slope, bend = slope + moved[i] * velocity[i], bend + velocity[i] * velocity[i]
        if slope >= 0 or (k == len(crossing) and bend <= 0):
            break
        last = k == len(crossing) or -slope < bend * (times[k] - now)
        until = min(now - slope / bend, 1.0) if last else times[k]
        for i in range(len(moved)):
            moved[i] += (until - now) * velocity[i]
        now = until
        if last:
            break
        add(lines, crossing[k], -direction[crossing[k]], velocity, 0)
        linear -= slopes[crossing[k]] * direction[crossing[k]]
    return now

"""Newton's method within an augmented Lagrangian, for every loss and penalty.

A squared loss is piecewise quadratic, so Newton's method with a line search ends at its optimum
(Keerthi and DeCoste, 2005). A loss with a kink becomes such a one when its dual variables are tied
to an anchor with the strength `smoothing`. Each stage moves the anchor to the last stage's answer
and loosens the tie. This is the proximal point method on the dual (Rockafellar, 1976), and it
reaches the exact optimum while the smoothing is still above 0.

A strong tie also acts as a small C. So where C or the data is large, even a squared loss starts
with one, and its stages follow a path along C.
"""

import math

import numpy as np

from widemargin.solvers.linear.hessian import Hessian
from widemargin.solvers.linear.iterate import Iterate
from widemargin.solvers.linear.lasso import lasso_step
from widemargin.solvers.solution import Stop

_STIFFEST = 1e3  # the most that one row may bend the first stage's objective, beside the L2 penalty
_STIFFEST_L1 = 4.0  # the same for its slope, beside the L1 penalty
_LOOSENING = 4  # of the tie, from one stage to the next
_STAGE_ACCURACY = 0.3  # of the gap that the tie itself causes
_VIOLATION = 2.0  # by which a slope may exceed the L1 penalty's when a stage ends
_PATIENCE = 200  # steps in which the gap must fall by a hundredth
_REFRESH = 10  # steps between fresh computations of the sums
_SHORT, _FULL = 0.1, 0.9  # steps
_ROUNDING = 1e-14  # of the objective


class Newton:
    def __init__(self, state: Iterate, warm: bool) -> None:
        self._state, self._hessian = state, Hessian(state)
        self._lasso = state.problem.penalty == "l1"
        self._smoothing = self._first_smoothing(warm)
        self._anchor = state.duals.copy() if self._smoothing else np.zeros(state.duals.shape)
        self._free = np.zeros(state.duals.shape, np.float32)
        self._change = np.empty(state.duals.shape)  # of the outputs, or of the multipliers
        self._reach = 0.0
        """A step falls short when it frees many duals that the Hessian took to be fixed. Then the
        next one counts in part those whose outputs are within about this far of freeing them."""
        if state.weights.any():
            state.matrix.products(state.weights, state.loss.costs, state.outputs)

    def run(self) -> Stop:
        """Take steps until the gap is within `tol`, and say why they ended."""
        state, steps, gain, mark, idle = self._state, 0, math.inf, math.inf, 0
        least, best = math.inf, (state.weights.copy(), np.zeros(state.duals.shape))
        while True:
            tie = self._respond(afresh=steps % _REFRESH == 0)
            state.report(state.measure())
            if (gap := state.gap * state.objective) <= least:
                least, best[0][:], best[1][:] = gap, state.weights, state.duals
            if gap < 0.99 * mark:
                mark, idle = gap, 0
            idle += 1 if gain > _ROUNDING * state.objective else 20
            if stop := state.limit() or ("stalled" if idle > _PATIENCE else None):
                state.weights, state.duals = best  # Rounding can undo much that was reached.
                return "converged" if self._certify() else stop
            # A first step is always taken, lest a small optimum be mistaken for 0.
            if state.gap <= state.tol and steps and self._certify():
                return "converged"
            # The rows' part of the gap is due to the tie, and the rest to an unfinished stage.
            tied = (
                self._smoothing and state.row_gap > max(state.tol / 2, _ROUNDING) * state.objective
            )
            if tied and self._lasso and gain > 1e-12 * state.objective:
                tied = float(abs(state.sums).max()) < 1 + _VIOLATION
            if tied and min(gap - state.row_gap, gain) < _STAGE_ACCURACY * min(state.row_gap, tie):
                idle *= self._smoothing < 1e-9
                self._next_stage()
            gain, steps = self._step(), steps + 1
            state.n_iter += 1

    def _certify(self) -> bool:
        state = self._state
        multipliers = np.multiply(state.duals, state.loss.costs, out=self._change)
        return state.certify(state.matrix.sums(multipliers))

    def _first_smoothing(self, warm: bool) -> float:
        """Give a smoothing for which few steps are needed: wide, and not too stiff."""
        state, problem = self._state, self._state.problem
        cost = problem.C * problem.weights.sum() / np.count_nonzero(problem.weights > 0)
        if self._lasso:
            stiffness = cost * math.sqrt(state.mean_norm) / _STIFFEST_L1
        else:
            stiffness = cost * state.mean_norm / _STIFFEST
        if state.loss.softness:
            return stiffness if stiffness > state.loss.softness and not warm else 0.0
        size = 1.0
        if problem.loss == "epsilon_insensitive":
            size = float(abs(problem.targets) @ problem.weights / problem.weights.sum()) or 1.0
        return max(size, stiffness) / (_LOOSENING**2 if warm else 1)

    def _respond(self, afresh: bool) -> float:
        """Set the best duals for the present outputs, and give the tie's part of the objective."""
        state, smoothing, change = self._state, self._smoothing, self._change
        arguments = state.outputs, self._anchor, smoothing, self._reach, state.duals, self._free
        moved = state.loss.respond(*arguments, change)
        if afresh:
            state.sums = state.matrix.sums(np.multiply(state.duals, state.loss.costs, out=change))
        else:
            state.sums += state.matrix.sums(change)
        return smoothing * moved / 2

    def _next_stage(self) -> None:
        self._anchor[:] = self._state.duals
        self._smoothing /= _LOOSENING
        if self._smoothing < self._state.loss.softness / 10:
            self._smoothing = 0.0
        self._respond(afresh=False)

    def _step(self) -> float:
        """Move the weights, and give about how much that lowers the stage's objective."""
        state, weights = self._state, self._state.weights
        give = 1 / (state.loss.softness + self._smoothing)
        if self._lasso:  # The penalty is replaced by its chord.
            direction = lasso_step(state, self._hessian, self._free, give)
            slope, bend = float((abs(weights + direction) - abs(weights)).sum()), 0.0
        else:
            direction = self._hessian.step(self._free, give)
            slope, bend = float(np.vdot(weights, direction)), float(np.vdot(direction, direction))
        change = state.matrix.products(direction, state.loss.costs, self._change)
        descent = float(np.vdot(state.sums, direction)) - slope
        if not math.isfinite(descent + bend):
            return 0.0
        step = self._line_search(slope, bend, descent) if descent > 0 else 1.0
        weights += step * direction
        state.outputs += np.multiply(change, step, out=change)
        if step < _SHORT:
            moved = math.sqrt(step * descent / (give * state.problem.C))
            self._reach = max(2 * self._reach, moved / 10)
        elif step > _FULL:
            self._reach /= 2
        return max(step, 1) * descent / 2

    def _line_search(self, penalty_slope: float, penalty_bend: float, descent: float) -> float:
        """Find where the slope, which rises from −`descent`, is near 0. A chord ends at 1."""
        state, low, high, step = self._state, 0.0, math.inf, 1.0
        for _ in range(60):
            slope, bend = state.loss.slope(
                state.outputs, self._change, step, self._anchor, self._smoothing
            )
            slope, bend = slope + penalty_slope + step * penalty_bend, bend + penalty_bend
            if abs(slope) <= descent / 100 or (self._lasso and step == 1 and slope <= descent / 5):
                return step
            low, high = (step, high) if slope < 0 else (low, step)
            step -= slope / bend if bend > 0 else math.inf
            if not low < step < high:
                step = (low + high) / 2 if high < math.inf else 2 * low
        return low

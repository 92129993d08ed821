"""The loss of Crammer and Singer (2001), with the methods of `MarginLoss`.

A row of class y loses the largest Σ p_k ([k ≠ y] + z_k − z_y) over the simplex of p. Its dual
variables are a = e_y − p, and a move with smoothing is a projection onto the simplex.
"""

from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, inlined
from widemargin.jit.structs import Struct
from widemargin.linear_problems import LinearProblem
from widemargin.matrix.design_loops import add, dot, fetch
from widemargin.solvers.linear.losses import SweepState, nearness

_NEVER = -1e300  # the score of a class that takes no part


@dataclass(eq=False)
class CrammerSingerLoss(Struct):
    costs: Array
    targets: Array
    scores: Array
    best: Array
    """Room for one row's scores and its best a."""
    live: Array
    """For each row, the classes that a sweep has not dropped."""
    softness: float = 0.0

    @classmethod
    def of(cls, problem: LinearProblem) -> "CrammerSingerLoss":
        live = np.ones((len(problem.weights), problem.outputs), np.int8)
        targets = np.maximum(problem.targets, 0).astype(np.int64)
        scores, best = np.zeros((2, problem.outputs))
        return cls(problem.C * problem.weights, targets, scores, best, live)

    def totals(self, outputs: Array, duals: Array) -> tuple[float, float, float, float]:
        return _totals(self, outputs, duals)

    def respond(
        self,
        outputs: Array,
        anchor: Array,
        smoothing: float,
        reach: float,
        duals: Array,
        free: Array,
        change: Array,
    ) -> float:
        return _respond_all(self, outputs, anchor, smoothing, reach, duals, free, change)

    def slope(
        self, outputs: Array, change: Array, step: float, anchor: Array, smoothing: float
    ) -> tuple[float, float]:
        return _slope(self, outputs, change, step, anchor, smoothing)

    def sweep(self, sweep: SweepState, order: Array, slack: float) -> float:
        if slack == np.inf:
            self.live[:] = 1
        return _sweep(self, sweep, order, slack)


@inlined
def _score(own: bool, output: float, anchor: float, smoothing: float) -> float:
    return output + (0.0 if own else 1.0) - smoothing * anchor


@inlined
def _project(scores: Array, own: int, smoothing: float, duals: Array) -> tuple[float, int]:
    """Put in `duals` the feasible a that is nearest to −scores / smoothing (Michelot, 1986).

    Give the level below which another class's score leaves its p at 0, and count the p that are
    not 0. The row's own class reaches 0 at `smoothing` below that level. Adding `smoothing` to its
    score instead would lose the score's digits.
    """
    top = scores[0]
    for k in range(len(scores)):
        top = max(top, scores[k])
    level, count = -smoothing, len(scores) + 1
    while True:
        total, above = 0.0, 0
        for k in range(len(scores)):
            if scores[k] - top - level >= -smoothing * (k == own):
                total, above = total + (scores[k] - top), above + 1
            elif k == own:
                total -= smoothing
        if above >= count:
            break
        level, count = total / above, above
    rest = 0.0
    for k in range(len(scores)):
        duals[k] = 0.0 if k == own else -max(scores[k] - top - level, 0.0) / smoothing
        rest -= duals[k]
    duals[own] = rest
    return top + level, count


@compiled
def _totals(
    loss: CrammerSingerLoss, outputs: Array, duals: Array
) -> tuple[float, float, float, float]:
    values = linears = gaps = 0.0
    for i in range(len(loss.costs)):
        cost, own, value, paired = loss.costs[i], loss.targets[i], 0.0, 0.0
        for k in range(len(outputs)):
            excess = (k != own) + outputs[k, i] - outputs[own, i] if k != own else 0.0
            value, paired = max(value, excess), paired - duals[k, i] * excess
        values, linears = values + cost * value, linears + cost * duals[own, i]
        gaps += cost * (value - paired)
    return values, linears, 0.0, gaps


@compiled
def _respond_all(
    loss: CrammerSingerLoss,
    outputs: Array,
    anchor: Array,
    smoothing: float,
    reach: float,
    duals: Array,
    free: Array,
    change: Array,
) -> float:
    scores, best, moved = loss.scores, loss.best, 0.0
    for i in range(len(loss.costs)):
        own, cost = loss.targets[i], loss.costs[i]
        for k in range(len(scores)):
            scores[k] = _score(k == own, outputs[k, i], anchor[k, i], smoothing)
        level, count = _project(scores, own, smoothing, best)
        for k in range(len(scores)):
            short = level - scores[k] - smoothing * (k == own)
            near = nearness(reach * reach, short)
            free[k, i] = (count > 1 or reach > 0) if short <= 0 else near
            moved += cost * (best[k] - anchor[k, i]) * (best[k] - anchor[k, i])
            change[k, i], duals[k, i] = cost * (best[k] - duals[k, i]), best[k]
    return moved


@compiled
def _slope(
    loss: CrammerSingerLoss,
    outputs: Array,
    change: Array,
    step: float,
    anchor: Array,
    smoothing: float,
) -> tuple[float, float]:
    scores, best, slope, bend = loss.scores, loss.best, 0.0, 0.0
    for i in range(len(loss.costs)):
        own, total, squares = loss.targets[i], 0.0, 0.0
        for k in range(len(scores)):
            output = outputs[k, i] + step * change[k, i]
            scores[k] = _score(k == own, output, anchor[k, i], smoothing)
        _, count = _project(scores, own, smoothing, best)
        for k in range(len(scores)):
            if best[k] < 0:
                move = change[k, i] - change[own, i]
                slope -= loss.costs[i] * best[k] * move
                total, squares = total + move, squares + move * move
        bend += loss.costs[i] * (squares - total * total / count)
    return slope, bend / smoothing


@compiled
def _sweep(loss: CrammerSingerLoss, sweep: SweepState, order: Array, slack: float) -> float:
    rows, duals, scores, best, live = sweep.rows, sweep.duals, loss.scores, loss.best, loss.live
    gap = 0.0
    for place in range(len(order)):
        i = order[place]
        fetch(rows, order[min(place + 2, len(order) - 1)])
        cost, own, top, paired, left = loss.costs[i], loss.targets[i], _NEVER, 0.0, 0
        smoothing = cost * (sweep.norms[i] + sweep.coupling) + 1e-100
        for k in range(len(scores)):
            scores[k] = _NEVER
            if live[i, k]:
                output = dot(rows, i, sweep.weights[k]) + sweep.intercepts[k]
                scores[k] = _score(k == own, output, duals[k, i], smoothing)
                top = max(top, output + (k != own))
                paired += ((k == own) - duals[k, i]) * (output + (k != own))
        gap += cost * (top - paired)
        level, _ = _project(scores, own, smoothing, best)
        worst = 0.0
        for k in range(len(scores)):
            move = cost * (best[k] - duals[k, i])
            if move != 0:
                duals[k, i] = best[k]
                add(rows, i, move, sweep.weights[k], 0)
                sweep.intercepts[k] += sweep.coupling * move
                worst = max(worst, abs(move) * smoothing / cost)
            elif scores[k] + smoothing * (k == own) < level - slack:
                live[i, k] = 0
            left += live[i, k]
        sweep.violations[i] = worst if left > 1 else _NEVER
    return gap

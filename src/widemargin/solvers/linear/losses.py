"""The losses with one output, each as a maximum over a dual variable for the row.

With r = target − output, a row's loss is the largest a·r − ε|a| − softness·a²/2. The hinge losses
keep a on the side of their target, which is ±1. Plain losses have |a| ≤ 1 and no softness, and
squared ones have no such bound and a softness of ½.

Both solvers move a to the maximum of that less smoothing·(a − anchor)²/2: see `_respond`.
"""

from dataclasses import dataclass

from widemargin.arrays import Array
from widemargin.jit.decorators import compiled, compiled_sums, inlined
from widemargin.jit.simd import at, put
from widemargin.jit.structs import Struct
from widemargin.linear_problems import LinearProblem
from widemargin.matrix.design_loops import RowStore, add, dot, fetch

_UNBOUNDED, _LEAST_SHARE = 1e300, 0.01


@dataclass(eq=False)
class MarginLoss(Struct):
    """In its methods, an array with a number for each row is a matrix of one line."""

    costs: Array
    targets: Array
    epsilon: float
    softness: float
    bound: float
    """The largest |a|."""
    reverse: float
    """The largest |a| against the sign of the target."""

    @classmethod
    def of(cls, problem: LinearProblem) -> "MarginLoss":
        costs, squared = problem.C * problem.weights, problem.loss.startswith("squared")
        softness, bound = (0.5, _UNBOUNDED) if squared else (0.0, 1.0)
        if not problem.loss.endswith("hinge"):
            return cls(costs, problem.targets, problem.epsilon, softness, bound, bound)
        positive = problem.targets == problem.positive
        if problem.positive_weight != 1:
            costs[positive] *= problem.positive_weight
        return cls(costs, 2.0 * positive - 1, 0.0, softness, bound, 0.0)

    def totals(self, outputs: Array, duals: Array) -> tuple[float, float, float, float]:
        """Add up the loss, the dual's linear and quadratic terms, and the rows' gaps."""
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
        """Set the best `duals` for these outputs, and give Σ cost · (duals − anchor)².

        `change` is set to that of the multipliers. `free` is 1 for a dual that follows its output.
        For one that would if the output moved by s, it is reach² / (reach² + s²).
        """
        return _respond_all(self, outputs, anchor, smoothing, reach, duals, free, change)

    def slope(
        self, outputs: Array, change: Array, step: float, anchor: Array, smoothing: float
    ) -> tuple[float, float]:
        """Give two derivatives of the smoothed loss at outputs + step · change, by the step."""
        return _slope(self, outputs, change, step, anchor, smoothing)

    def sweep(self, sweep: "SweepState", order: Array, slack: float) -> float:
        """Maximise the dual over each row of `order` in turn. Add up their gaps as they were met.

        A loss with several dual variables in a row may skip those held at 0 by more than `slack`.
        """
        return _sweep(self, sweep, order)


@dataclass(eq=False)
class SweepState(Struct):
    """What coordinate descent reads and changes. Each matrix has a line for each output."""

    rows: RowStore
    norms: Array
    weights: Array
    duals: Array
    intercepts: Array
    violations: Array
    """Each row's latest slope of the dual. It is negative for one that is held at a bound."""
    coupling: float
    """How far an intercept moves with the sum of its multipliers."""


@inlined
def _respond(
    residual: float, target: float, epsilon: float, bound: float, reverse: float, give: float
) -> tuple[float, float]:
    """Give the best a, and how far inside its piece the residual is: positive where a is free.

    `residual` includes smoothing · anchor, and `give` is 1 / (softness + smoothing).
    """
    low, high = (-reverse, bound) if target > 0 else (-bound, reverse)
    best = (residual - min(max(residual, -epsilon), epsilon)) * give
    inside = min(min(best - low, high - best), (abs(residual) - epsilon) * give)
    return min(max(best, low), high), inside


@inlined
def nearness(squared_reach: float, distance: float) -> float:
    """Give a share that falls from 1 with the distance. Far rows get 0, which spares their work."""
    share = squared_reach / (squared_reach + distance * distance + 1e-300)
    return share if share > _LEAST_SHARE else 0.0


@inlined
def _row_terms(
    loss: MarginLoss, target: float, output: float, dual: float
) -> tuple[float, float, float]:
    """Give a row's loss, its linear term of the dual, and its part of the gap."""
    reverse = _UNBOUNDED if loss.reverse else 0.0
    excess, _ = _respond(target - output, target, loss.epsilon, _UNBOUNDED, reverse, 1.0)
    value = excess * excess if loss.softness else abs(excess)
    linear = dual * target - loss.epsilon * abs(dual)
    return value, linear, value - linear + dual * (output + loss.softness / 2 * dual)


@compiled_sums
def _totals(loss: MarginLoss, outputs: Array, duals: Array) -> tuple[float, float, float, float]:
    costs, targets, values, linears, squares, gaps = loss.costs, loss.targets, 0.0, 0.0, 0.0, 0.0
    for i in range(len(costs)):
        cost, dual = at(costs, i), at(duals, i)
        value, linear, gap = _row_terms(loss, at(targets, i), at(outputs, i), dual)
        values, linears = values + cost * value, linears + cost * linear
        squares, gaps = squares + cost * dual * dual, gaps + cost * gap
    return values, linears, loss.softness * squares, gaps


@compiled_sums
def _respond_all(
    loss: MarginLoss,
    outputs: Array,
    anchor: Array,
    smoothing: float,
    reach: float,
    duals: Array,
    free: Array,
    change: Array,
) -> float:
    costs, targets, give = loss.costs, loss.targets, 1 / (loss.softness + smoothing)
    epsilon, bound, reverse = loss.epsilon, loss.bound, loss.reverse
    near, moved = (reach * give) * (reach * give), 0.0
    for i in range(len(costs)):
        residual = at(targets, i) - at(outputs, i) + smoothing * at(anchor, i)
        dual, inside = _respond(residual, at(targets, i), epsilon, bound, reverse, give)
        moved += at(costs, i) * (dual - at(anchor, i)) * (dual - at(anchor, i))
        put(change, i, at(costs, i) * (dual - at(duals, i)))
        put(duals, i, dual)
        put(free, i, 1.0 if inside >= 0 else nearness(near, inside))
    return moved


@compiled_sums
def _slope(
    loss: MarginLoss, outputs: Array, change: Array, step: float, anchor: Array, smoothing: float
) -> tuple[float, float]:
    costs, targets, give = loss.costs, loss.targets, 1 / (loss.softness + smoothing)
    epsilon, bound, reverse, slope, bend = loss.epsilon, loss.bound, loss.reverse, 0.0, 0.0
    for i in range(len(costs)):
        move, cost = at(change, i), at(costs, i)
        residual = at(targets, i) - at(outputs, i) - step * move + smoothing * at(anchor, i)
        dual, inside = _respond(residual, at(targets, i), epsilon, bound, reverse, give)
        slope -= cost * move * dual
        bend += cost * move * (move if inside >= 0 else 0.0)
    return slope, bend * give


@compiled
def _sweep(loss: MarginLoss, sweep: SweepState, order: Array) -> float:
    rows, weights, duals = sweep.rows, sweep.weights[0], sweep.duals
    intercept, gap = sweep.intercepts[0], 0.0
    for k in range(len(order)):
        i = at(order, k)
        fetch(rows, at(order, min(k + 2, len(order) - 1)))
        cost, target, old = at(loss.costs, i), at(loss.targets, i), at(duals, i)
        output = dot(rows, i, weights) + intercept
        smoothing = cost * (at(sweep.norms, i) + sweep.coupling) + 1e-100
        stiffness, residual = loss.softness + smoothing, target - output + smoothing * old
        new, inside = _respond(
            residual, target, loss.epsilon, loss.bound, loss.reverse, 1 / stiffness
        )
        gap += cost * _row_terms(loss, target, output, old)[2]
        if new != old:
            put(duals, i, new)
            add(rows, i, cost * (new - old), weights, 0)
            intercept += sweep.coupling * cost * (new - old)
        put(sweep.violations, i, stiffness * (abs(new - old) if new != old else min(inside, 0.0)))
    sweep.intercepts[0] = intercept
    return gap

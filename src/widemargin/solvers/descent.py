"""The outer loop of SMO: narrow the problem, level by level, to a core that fits in memory.

A level picks the variables that still matter, has the next level optimise them, and then updates
the other residuals once for the net change. So a support vector that moves a thousand times meets
most rows only a few times.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.protocol import COSTLY, KernelMatrix
from widemargin.problems import Problem
from widemargin.solvers.core import GAIN, GAP, READS, STEPS, TRAVEL, advance
from widemargin.solvers.selection import BETA, KEPT, LOWER, RESIDUAL, UPPER, choose, rank, survey
from widemargin.solvers.solution import Stop
from widemargin.solvers.workspace import KEPT_BYTES, row_store, workspace

_STEP_COST, _READ_COST = 18_000, 7  # a pair update and a stored entry, in multiply-adds
_SMALLEST_CORE = 256  # whatever the cache size


@dataclass(frozen=True)
class Goal:
    """A level may stop at the `final` gap, or at the `interim` one once `effort` has been spent."""

    final: float
    interim: float = 0.0
    effort: float = 0.0


class Descent:
    """One run of SMO on a problem. `selection` describes the `state` arrays."""

    def __init__(
        self, problem: Problem, matrix: KernelMatrix, max_steps: int, budget: float
    ) -> None:
        self.problem, self.max_steps, self.budget = problem, max_steps, budget
        self.progress = np.zeros(5)
        self.history: list[tuple[float, float, float]] = []  # gain, gap and time
        self.stop: Stop | None = None
        self.travel_limit = math.inf
        self._computed = 0.0
        self.use(matrix)

    def use(self, matrix: KernelMatrix) -> None:
        self.matrix = matrix
        self.space = workspace(matrix.dtype, 1 + self.problem.per_sign, len(self.problem.rows))
        entries = min(self.budget, KEPT_BYTES) / np.dtype(matrix.dtype).itemsize
        self._core_size = max(min(math.isqrt(int(entries)) - 32, matrix.core_size), _SMALLEST_CORE)

    def gap(self, state: Array) -> float:
        """Give the gap, and leave the summary in `space`."""
        return survey(state, state.shape[1], self.space.summary)

    def descend(self, state: Array, rows: Array, goal: Goal) -> None:
        fits = len(rows) <= self._core_size or self.matrix.cost > COSTLY
        if fits and self._solve_core(state, rows, goal):
            return
        carried = np.empty(0, np.int64)
        while not self._may_stop(gap := self.gap(state), goal):
            chosen, inner_goal = self._narrow(state, gap, goal, carried)
            inner = state.take(chosen, axis=1)
            self.descend(inner, rows[chosen], inner_goal)
            change = inner[BETA] - state[BETA, chosen]
            state[:LOWER, chosen] = inner[:LOWER]
            moved, others = np.flatnonzero(change), np.delete(np.arange(len(rows)), chosen)
            state[RESIDUAL, others] -= self.product(
                rows[others], rows[chosen[moved]], change[moved]
            )
            free = moved[_is_free(inner)[moved]]
            carried = chosen[free[np.argsort(-abs(change[free]))[: self._core_size // 3]]]

    def product(self, rows: Array, cols: Array, weights: Array) -> Array:
        self._computed += len(rows) * len(cols) * self.matrix.cost
        return self.matrix.apply(rows, cols, weights)

    def _narrow(self, state: Array, gap: float, goal: Goal, carried: Array) -> tuple[Array, Goal]:
        """Choose the next level's variables, and how far to take them."""
        count, space = state.shape[1], self.space
        rank(state, 0, count, space.summary, gap, space.bins, space.quotas)
        quotas, sides = space.quotas, len(space.quotas)
        untouched = not state[BETA].any()
        if untouched:  # A sample gives a fair first model for little work.
            quotas[:], fraction = count // 4 // sides, 0.2
        elif quotas.sum() < count / 2:  # All the unsettled, and those that are nearest to it.
            least = min(max(count // 8, 1024), count // 3) // sides
            quotas[:], fraction = np.maximum(quotas * 5 // 4, least), 0.1
        else:  # The worst violators, and those that moved most last time.
            space.bins[carried] = KEPT
            quotas[:], fraction = (self._core_size * 3 // 4 - len(carried)) // sides, 0.2
        chosen = space.chosen[: choose(space.bins, 0, count, quotas, space.tally, space.chosen)]
        # Coming back costs a product over the other rows, so first do as much work inside.
        moving = 0 if untouched else max(np.count_nonzero(_is_free(state)), 50)
        effort = self._effort() + (count - len(chosen)) * moving * self.matrix.cost
        return chosen.copy(), Goal(goal.final, gap * fraction, effort)

    def _solve_core(self, state: Array, rows: Array, goal: Goal) -> bool:
        """Optimise with stored rows, and tell whether there was room to reach the goal."""
        count, matrix, progress = len(rows), self.matrix, self.progress
        stored = row_store(
            matrix.dtype, count, KEPT_BYTES if count <= self._core_size else self.budget
        )
        moved, order, filled = state.copy(), np.arange(count), 0
        target, most = (
            max(goal.final, goal.interim),
            8 * matrix.batch if matrix.cost < 200 else 4 * matrix.batch,
        )
        batch = max(matrix.batch, int(np.count_nonzero(_is_free(state))))
        while True:
            # Come back often enough to notice Ctrl-C.
            steps = min(self.max_steps - int(progress[STEPS]), 100_000_000 // (count + 1000))
            new = advance(
                moved,
                order,
                stored,
                filled,
                matrix.batch,
                batch,
                target,
                steps,
                progress,
                self.space,
            )
            if new > 0:
                later = rows[order[filled:]]
                matrix.fill(later[:new], later, stored[filled : filled + new], filled)
                self._computed += 2 * new * len(later) * matrix.cost
                filled += new
                batch = min(max(filled // 2, matrix.batch), most)
            gap = progress[GAP]
            self.history.append((progress[GAIN], gap, self.problem.watch.elapsed()))
            self.problem.watch.report(self.problem, gap)
            if self._may_stop(gap, goal) or new < 0:
                break
            if gap <= target:
                target = max(goal.final, gap / 2)
        state[:LOWER, order] = moved[:LOWER]
        return new >= 0

    def _may_stop(self, gap: float, goal: Goal) -> bool:
        if gap <= goal.final:
            return True
        if self.progress[STEPS] >= self.max_steps:
            self.stop = "max_iter"
        elif self.problem.watch.expired() and self.progress[STEPS]:
            self.stop = "time_limit"
        elif not self.progress[TRAVEL] < self.travel_limit or not math.isfinite(gap):
            self.stop = "stalled"
        # So near the end, finishing costs less than coming back once more.
        rested = 8 * goal.final < gap <= goal.interim and self._effort() >= goal.effort
        return rested or self.stop is not None

    def _effort(self) -> float:
        """Count the work so far in multiply-adds. A clock would make fits unrepeatable."""
        return (
            self._computed + _STEP_COST * self.progress[STEPS] + _READ_COST * self.progress[READS]
        )


def _is_free(state: Array) -> Array:
    return (state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER])

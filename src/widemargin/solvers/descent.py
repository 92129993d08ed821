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
from widemargin.solvers.core import GAIN, GAP, READS, STEPS, TRAVEL, advance, update_residuals
from widemargin.solvers.newton import MOST_FREE, newton_step, steps_worth
from widemargin.solvers.selection import BETA, KEPT, LOWER, RESIDUAL, UPPER, choose, rank, survey
from widemargin.solvers.solution import Stop
from widemargin.solvers.workspace import KEPT_BYTES, row_store, workspace

_STEP_COST, _READ_COST = 18_000, 7  # a pair update and a stored entry, in multiply-adds
_BETWEEN_INTERRUPTS = 10**8  # pair updates times variables: about 0.1 s
_CALL_COST = 4e6  # the Python in one call for rows, in multiply-adds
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
        self._computed = self._last_newton = 0.0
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
            outside = np.ones(len(rows), bool)
            outside[chosen] = False
            moved, others = change.nonzero()[0], outside.nonzero()[0]
            state[RESIDUAL][others] -= self.product(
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
            quotas[:] = count // 4 // sides
        elif quotas.sum() < 0.57 * count:  # All the unsettled, and those nearest to being so.
            quotas[:] = np.maximum(1.4 * quotas, min(max(count // 8, 2048), count // 5) // sides)
        else:  # The worst violators, and those that moved most last time.
            space.bins[carried] = KEPT
            quotas[:] = (self._core_size * 3 // 4 - len(carried)) // sides
        chosen = space.chosen[: choose(space.bins, 0, count, quotas, space.tally, space.chosen)]
        # Coming back costs a product over the other rows, so first do as much work inside.
        moving = 0 if untouched else max(np.count_nonzero(_is_free(state)), 50)
        effort = self._effort() + (count - len(chosen)) * moving * self.matrix.cost
        return chosen.copy(), Goal(goal.final, gap / 4, effort)

    def _solve_core(self, whole: Array, rows: Array, goal: Goal) -> bool:
        """Optimise with stored rows, and tell whether there was room to reach the goal."""
        count, matrix, progress, space = len(rows), self.matrix, self.progress, self.space
        budget = KEPT_BYTES if count <= self._core_size else self.budget
        stored, state, order = (
            row_store(matrix.dtype, count, budget),
            whole.copy(),
            np.arange(count),
        )
        least, watch, target = matrix.batch, self.problem.watch, max(goal.final, goal.interim)
        free = int(np.count_nonzero(_is_free(state)))
        least = max(least, int(min(_CALL_COST / count / matrix.cost, 4 * count)))
        most = 256 if matrix.cost < 200 else 128
        filled, batch, newton_due = 0, max(least, free), progress[STEPS] + steps_worth(free)
        while True:
            steps = min(self.max_steps, newton_due) - progress[STEPS]
            steps = int(min(steps, _BETWEEN_INTERRUPTS // (count + 1000)))
            new = advance(
                state, order, stored, filled, least, batch, target, steps, progress, space
            )
            if new > 0:
                later = rows[order[filled:]]
                matrix.fill(later[:new], later, stored[filled : filled + new], filled)
                self._computed += 2 * new * len(later) * matrix.cost
                filled += new
                batch = min(max(filled // 2, least), max(least, most))
            gap = progress[GAP]
            self.history.append((progress[GAIN], gap, watch.elapsed()))
            watch.report(self.problem, gap)
            if self._may_stop(gap, goal) or new < 0:
                break
            if gap <= target:
                target = max(goal.final, gap / 2)
            if progress[STEPS] >= newton_due:
                newton_due = self._try_newton(state, stored, filled, gap < 10 * target)
        whole[:LOWER, order] = state[:LOWER]
        return new >= 0

    def _try_newton(self, state: Array, stored: Array, filled: int, nearly: bool) -> float:
        """Take a Newton step once pair updates have cost as much, and say when to try again."""
        free, progress = np.flatnonzero(_is_free(state[:, :filled])), self.progress
        worth = steps_worth(len(free))
        # Near the goal, pair updates are likely to finish first.
        if progress[STEPS] < (due := self._last_newton + worth * (2 if nearly else 1)):
            return due
        if len(self.space.summary) + 1 < len(free) <= MOST_FREE:
            change = newton_step(state, stored, free, len(self.space.summary), self.matrix.rounding)
            before = state[RESIDUAL, free]
            padded = np.resize(free, len(free) + 3), np.resize(change, len(free) + 3)
            update_residuals(state, stored, *padded, len(free), self.space.sums)
            progress[GAIN] += (change * (before + state[RESIDUAL, free])).sum() / 2
            progress[TRAVEL] += np.square(change).sum()
            self._computed += worth * _STEP_COST
        self._last_newton = progress[STEPS]
        return self._last_newton + worth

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
        rested = 20 * goal.final < gap <= goal.interim and self._effort() >= goal.effort
        return rested or self.stop is not None

    def _effort(self) -> float:
        """Count the work so far in multiply-adds. A clock would make fits unrepeatable."""
        return (
            self._computed + _STEP_COST * self.progress[STEPS] + _READ_COST * self.progress[READS]
        )


def _is_free(state: Array) -> Array:
    return (state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER])

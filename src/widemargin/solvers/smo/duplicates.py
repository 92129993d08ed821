"""Solve for identical variables once, as one variable with the sum of their bounds."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.rounding import U64
from widemargin.problems import Problem

FEWEST_MERGED = 4096  # variables: with no more, the search for twins costs more than it saves


@dataclass(frozen=True, eq=False)
class Twins:
    kept: Array
    """The first variable of each group."""
    group: Array

    @classmethod
    def among(cls, problem: Problem) -> "Twins | None":
        count = len(problem.rows)
        twins = problem.matrix.twins if count > FEWEST_MERGED else None
        if twins is None or not np.isfinite(problem.upper).all():
            return None
        keys, own = 2 * twins[problem.rows] + (problem.signs > 0), np.arange(count)
        first = np.full(2 * len(twins), count)
        np.minimum.at(first, keys, own)
        leader = np.where(problem.linear[first[keys]] == problem.linear, first[keys], own)
        return cls(np.flatnonzero(leader == own), (np.cumsum(leader == own) - 1)[leader])

    def summed(self, values: Array) -> Array:
        return np.bincount(self.group, values)

    def merged(self, problem: Problem) -> Problem:
        return replace(
            problem,
            rows=problem.rows[self.kept],
            signs=problem.signs[self.kept],
            linear=problem.linear[self.kept],
            upper=self.summed(problem.upper),
            start=self.summed(problem.start),
        )

    def shared_out(self, totals: Array, upper: Array) -> Array:
        """Fill each group's variables in turn, so that as few as possible are support vectors."""
        group, limits = self.group, self.summed(upper)
        alpha = np.where((totals == limits)[group], upper, 0.0)
        partial = np.flatnonzero(((totals > 0) & (totals < limits))[group])
        partial = partial[np.argsort(group[partial], kind="stable")]
        groups, bounds = group[partial], upper[partial]
        before = np.cumsum(bounds) - bounds
        before -= before[np.searchsorted(groups, groups)]
        alpha[partial] = np.clip(totals[groups] - before, 0, bounds)
        return alpha

    def drift(self, totals: Array, alpha: Array) -> float:
        """Bound what sharing out the `totals` has lost, and what summing `alpha` will."""
        depths = np.bincount(self.group) + len(alpha) / 100
        return float(abs(self.summed(alpha) - totals).sum() + U64 * (depths * totals).sum())

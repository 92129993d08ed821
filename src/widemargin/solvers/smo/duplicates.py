"""Solve for identical variables once, as one variable with the sum of their bounds."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.rounding import U64
from widemargin.problems import Problem
from widemargin.solvers.solution import Solution


@dataclass(frozen=True, eq=False)
class Duplicates:
    kept: Array
    """The first variable of each group."""
    group: Array

    @classmethod
    def among(cls, problem: Problem) -> "Duplicates | None":
        count = len(problem.rows)
        originals = problem.matrix.originals
        if originals is None or not np.isfinite(problem.upper).all():
            return None
        keys, own = 2 * originals[problem.rows] + (problem.signs > 0), np.arange(count)
        first = np.full(2 * len(originals), count)
        np.minimum.at(first, keys, own)
        leader = np.where(problem.linear[first[keys]] == problem.linear, first[keys], own)
        return cls(np.flatnonzero(leader == own), (np.cumsum(leader == own) - 1)[leader])

    def summed(self, values: Array) -> Array:
        return np.bincount(self.group, values)

    def merged(self, problem: Problem) -> Problem:
        upper, start = self.summed(problem.upper), self.summed(problem.start)
        folds = None if problem.folds is None else np.array([*map(self.summed, problem.folds)])
        return replace(problem.restricted(self.kept), upper=upper, start=start, folds=folds)

    def parted(self, problem: Problem, merged: Solution) -> Solution:
        """Give the solution of `problem`, with an error that covers the rounding in parting."""
        alpha = self.shared_out(merged.alpha, problem.upper)
        # What sharing out the totals has lost, and what summing α will.
        depths = np.bincount(self.group) + len(alpha) / 100
        drift = abs(self.summed(alpha) - merged.alpha).sum() + U64 * (depths * merged.alpha).sum()
        unit = problem.unit or max(abs(merged.margin), problem.least_margin)
        error = merged.error + 2 * problem.matrix.magnitude * float(drift) / unit
        values = None if merged.fold_values is None else merged.fold_values[:, self.group]
        return replace(merged, alpha=alpha, error=error, fold_values=values)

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

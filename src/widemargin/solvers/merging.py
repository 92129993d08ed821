"""Solve for identical variables once, as one variable with the sum of their bounds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from widemargin.arrays import Array
from widemargin.problems import Problem
from widemargin.solvers.solution import Solution

_FEWEST = 4096  # variables: with fewer, the search for twins costs more than it saves


def solve_merged(problem: Problem, solve: Callable[[Problem], Solution]) -> Solution:
    count = len(problem.rows)
    twins = problem.matrix.twins if count > _FEWEST else None
    if twins is None or not np.isfinite(problem.upper).all():
        return solve(problem)
    keys, own = 2 * twins[problem.rows] + (problem.signs > 0), np.arange(count)
    first = np.full(2 * len(twins), count)
    np.minimum.at(first, keys, own)
    leader = np.where(problem.linear[first[keys]] == problem.linear, first[keys], own)
    kept, group = np.flatnonzero(leader == own), (np.cumsum(leader == own) - 1)[leader]
    merged = replace(
        problem,
        rows=problem.rows[kept],
        signs=problem.signs[kept],
        linear=problem.linear[kept],
        upper=np.bincount(group, problem.upper),
        start=np.bincount(group, problem.start),
    )
    solution = solve(merged)
    return replace(solution, alpha=_shared_out(solution.alpha, merged.upper, group, problem.upper))


def _shared_out(totals: Array, limits: Array, group: Array, upper: Array) -> Array:
    """Fill each group's variables in turn, so that as few as possible are support vectors."""
    alpha = np.where((totals == limits)[group], upper, 0.0)
    partial = np.flatnonzero(((totals > 0) & (totals < limits))[group])
    partial = partial[np.argsort(group[partial], kind="stable")]
    groups, bounds = group[partial], upper[partial]
    before = np.cumsum(bounds) - bounds
    before -= before[np.searchsorted(groups, groups)]
    alpha[partial] = np.clip(totals[groups] - before, 0, bounds)
    return alpha

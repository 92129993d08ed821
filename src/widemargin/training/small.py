"""Solve a classifier's pairs in bulk, if they are small."""

import numpy as np

from widemargin.arrays import Array
from widemargin.matrix.protocol import KernelMatrix, spans
from widemargin.multiclass import class_pairs
from widemargin.runtime.threads import Team
from widemargin.solvers.many import LARGEST, solve_many
from widemargin.solvers.solution import Stop
from widemargin.training.examples import Examples
from widemargin.training.fit import Fit, Machine
from widemargin.training.recipe import Recipe
from widemargin.watch import Watch

LOOSEST_TOL = 0.01
"""Relative to the targets: up to this, a fit's start and its way leave no mark on its end."""

_BULK = 16_000  # variables in one compiled call, which keeps it well under half a second


def is_small(recipe: Recipe, examples: Examples) -> bool:
    if recipe.formulation != "c_svc" or recipe.probability or recipe.max_iter >= 0:
        return False
    if recipe.tol > LOOSEST_TOL:  # The way taken would show, so take that of a separate fit.
        return False
    sizes = np.sort(np.bincount(examples.targets, examples.weights > 0))
    # With a larger C, the rounding of float64 itself would have to be accounted for.
    moderate = recipe.C * examples.weights.max() < 1e8 * recipe.tol
    return bool(recipe.solver in ("auto", "smo") and moderate and sizes[-2:].sum() <= LARGEST)


def solve_pairs(
    matrix: KernelMatrix,
    recipe: Recipe,
    examples: Examples,
    start: Fit | None,
    team: Team,
    watch: Watch,
) -> list[Machine | None]:
    """Give a machine for each pair: one that has not converged if it proved hard, or None if late.

    `start` must have the same examples, and a C that is no larger.
    """
    rows = np.flatnonzero(examples.weights)
    rows = rows[np.argsort(examples.targets[rows], kind="stable")]
    edges = np.cumsum([0, *np.bincount(examples.targets[rows])])
    table = np.zeros((len(edges) - 2, len(examples.weights) if start else 0))
    if start is not None:
        table[:, start.model.support] = start.model.coefficients

    def solve(pairs: Array) -> list[Machine] | list[None]:
        if watch.expired():
            return [None] * len(pairs)
        # Every pair's variables stand end to end. `members` gives their rows.
        lengths = np.diff(edges)[pairs].ravel()
        ends = np.cumsum([0, *lengths])[::2].copy()
        offsets = np.repeat(edges[pairs + 1].ravel() - lengths.cumsum(), lengths)
        members = rows[np.arange(ends[-1]) + offsets]
        weights = np.repeat(np.tile([1.0, -1.0], len(pairs)), lengths) * examples.weights[members]
        beta = np.zeros(len(members))
        if start is not None:
            beta = table[
                np.repeat((pairs[:, ::-1] - [1, 0]).ravel(), lengths), members
            ]  # See `Model`.
            held = np.maximum.reduceat(beta / weights, ends[:-1]) >= start.C * (1 - 1e-9)
            beta *= np.repeat(np.where(held, recipe.C / start.C, 1.0), np.diff(ends))
        results = solve_many(matrix.inline(), members, recipe.C * weights, beta, ends, recipe.tol)
        return _machines(members, beta, ends, results, recipe.tol, watch)

    pairs = np.array(class_pairs(len(edges) - 1))
    size = _BULK / np.diff(edges)[pairs].sum(axis=1).mean()
    chunks = team.map(solve, [pairs[part] for part in spans(len(pairs), size)])
    return [machine for chunk in chunks for machine in chunk]


def _machines(
    rows: Array, beta: Array, ends: Array, results: Array, tol: float, watch: Watch
) -> list[Machine]:
    used = np.flatnonzero(beta)
    rows, beta, cuts = rows[used], beta[used], np.searchsorted(used, ends).tolist()
    histories = np.column_stack([results[:, :2], np.full(len(results), watch.elapsed())])[:, None]
    machines = []
    for k, (_, gap, intercept, steps) in enumerate(results.tolist()):
        own = slice(cuts[k], cuts[k + 1])
        stop: Stop = "converged" if gap <= tol else "max_iter"
        machines.append(
            Machine(rows[own], beta[own], intercept, 0.0, 1.0, gap, int(steps), histories[k], stop)
        )
        if gap <= tol:
            watch.report(machines[-1], 0.0)
    return machines

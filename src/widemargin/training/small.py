"""Train on a whole stored matrix, solving all of a classifier's pairs at once if they are small."""

import numpy as np

from widemargin.matrix.binding import Placement
from widemargin.multiclass import class_pairs
from widemargin.runtime.threads import Team
from widemargin.solvers.many import LARGEST, solve_many
from widemargin.training.examples import Examples
from widemargin.training.fit import Fit, Machine
from widemargin.training.gram import Gram
from widemargin.training.recipe import Recipe
from widemargin.training.trainer import Trainer
from widemargin.watch import Watch

LOOSEST_TOL = 0.01
"""Relative to the targets: up to this, a fit's start and its way leave no mark on its end."""


class GramTrainer(Trainer):
    """Its models lack their vectors, since copying wide ones takes as long as a fit."""

    def __init__(self, gram: Gram, placement: Placement, team: Team) -> None:
        self.matrix = self._gram = gram
        self.data, self.origin = np.empty((len(gram.places), 0)), None
        self.placement, self.team = placement, team

    def fit(
        self,
        recipe: Recipe,
        examples: Examples,
        watch: Watch | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """A small fit's `start` must have the same examples, and a C that is no larger."""
        if is_small(recipe, examples):
            machines = _solve_pairs(self._gram, recipe, examples, start)
            model = self._model(recipe, examples, machines, None)
            start = Fit(model, machines, recipe.C, recipe.tol, None)
            if start.gap <= recipe.tol:
                return start
        return super().fit(recipe, examples, watch, start)


def is_small(recipe: Recipe, examples: Examples) -> bool:
    if recipe.formulation != "c_svc" or recipe.probability or recipe.max_iter >= 0:
        return False
    if recipe.tol > LOOSEST_TOL:  # The way taken would show, so take that of a separate fit.
        return False
    sizes = np.sort(np.bincount(examples.targets, examples.weights > 0))
    # With a larger C, the rounding of float64 itself would have to be accounted for.
    moderate = recipe.C * examples.weights.max() < 1e8 * recipe.tol
    return bool(recipe.solver in ("auto", "smo") and moderate and sizes[-2:].sum() <= LARGEST)


def _solve_pairs(
    gram: Gram, recipe: Recipe, examples: Examples, start: Fit | None
) -> list[Machine]:
    """Give a machine for each pair."""
    rows = np.flatnonzero(examples.weights)
    rows = rows[np.argsort(examples.targets[rows], kind="stable")]
    edges = np.cumsum([0, *np.bincount(examples.targets[rows])])
    pairs = np.array(class_pairs(len(edges) - 1))
    spans = np.diff(edges)[pairs].sum(axis=1)
    # Every pair's variables stand end to end. `members` gives their positions in `rows`.
    lengths, ends = np.diff(edges)[pairs].ravel(), np.cumsum([0, *spans])
    members = np.arange(ends[-1]) + np.repeat(edges[pairs + 1].ravel() - lengths.cumsum(), lengths)
    rows, signs = rows[members], np.repeat(np.tile([1.0, -1.0], len(pairs)), lengths)
    weights, beta = signs * examples.weights[rows], np.zeros(len(rows))
    if start is not None:
        lines = np.repeat((pairs[:, ::-1] - [1, 0]).ravel(), lengths)  # See `Model`.
        table = np.zeros((len(edges) - 2, len(examples.weights)))
        table[:, start.model.support] = start.model.coefficients
        beta = table[lines, rows]
        held = np.maximum.reduceat(beta / weights, ends[:-1]) >= start.C * (1 - 1e-9)
        beta *= np.repeat(np.where(held, recipe.C / start.C, 1.0), spans)

    results = solve_many(gram.values, gram.places[rows], recipe.C * weights, beta, ends, recipe.tol)
    used = np.flatnonzero(beta)
    rows, beta, cuts = rows[used], beta[used], np.searchsorted(used, ends).tolist()
    return [
        Machine(
            rows[begin:end], beta[begin:end], intercept, 0.0, 1.0, gap, int(steps),
            np.array([[objective, gap, 0.0]]), "converged" if gap <= recipe.tol else "max_iter",
        )
        for begin, end, (objective, gap, intercept, steps) in zip(
            cuts, cuts[1:], results.tolist(), strict=False
        )
    ]  # fmt: skip

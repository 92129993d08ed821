"""The fits that one run of widemargin-svm-train makes, and the log that it prints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.libsvm_commands import statistics
from widemargin.libsvm_commands.shell import warn
from widemargin.matrix.binding import Placement
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.training.calibration import FOLDS
from widemargin.training.examples import Examples
from widemargin.training.fit import Fit
from widemargin.training.recipe import Recipe
from widemargin.training.trainer import Trainer


class Job:
    """Fits of one recipe to parts of one file."""

    def __init__(self, recipe: Recipe, rows: Data, examples: Examples, quiet: bool) -> None:
        self.recipe, self.rows, self.examples, self.quiet = recipe, rows, examples, quiet
        self.trainer = Trainer(recipe, rows, Placement())

    def model(self, kept: Array | bool = True) -> Model:
        examples = _part(self.examples, kept)
        if examples.classes is not None and len(examples.classes) == 1:
            warn("the training data has only one class, which the model will always predict.")
            return _constant(self.recipe, self.rows, examples.classes)
        recipe = self.recipe
        if recipe.formulation == "nu_svc":
            if recipe.nu > (most := self.examples.largest_nu) * (1 + 1e-12):
                raise ValueError(f"The specified nu is infeasible: the classes allow {most:.4g}.")
            # A nu that suits the file may be a little too large for the classes of one fold.
            recipe = replace(recipe, nu=min(recipe.nu, examples.largest_nu))
        fit = self.trainer.fit(recipe, examples)
        if not self.quiet:
            print(*_log(fit, self.recipe, examples), sep="\n")
        if fit.warning:
            warn(fit.warning)
        return fit.model

    def model_with_probabilities(self) -> Model:
        """Add what `-b 1` stores in a model that is no classifier."""
        if self.recipe.formulation == "one_class":
            model = self.model()
            if (marks := statistics.density_marks(model.values(self.rows)[:, 0])) is None:
                warn("too few rows lie on one side of the boundary to fit probabilities.")
            return replace(model, density_marks=marks)
        residuals = self.held_out_predictions(FOLDS) - self.examples.targets
        scale = statistics.laplace_scale(residuals)
        if not self.quiet:
            print(f"{statistics.LAPLACE_NOTICE} {scale:g}")
        return replace(self.model(), laplace_scale=scale)

    def held_out_predictions(self, folds: int) -> Array:
        """Deal the rows out to the folds, class by class, and predict each fold from the rest."""
        targets = self.examples.targets
        if len(targets) < 2:
            raise ValueError("Cross-validation needs at least two rows.")
        order = np.random.default_rng(0).permutation(len(targets))
        predictions = np.empty(len(targets))
        if self.examples.classes is not None:
            order = order[targets[order].argsort(kind="stable")]
        for fold in range(min(folds, len(targets))):
            held, kept = order[fold::folds], np.ones(len(targets), bool)
            kept[held] = False
            predictions[held] = self.model(kept).predict(self.rows[held])
        return predictions


def _part(examples: Examples, kept: Array | bool) -> Examples:
    """Take the weight off the rows that are not kept, and drop any class that then has none."""
    weights = examples.weights * kept
    if examples.classes is None or examples.class_weights is None:
        return replace(examples, weights=weights)
    present = np.bincount(examples.targets, weights) > 0
    codes = (present.cumsum() - 1)[examples.targets]
    return Examples(codes, weights, examples.classes[present], examples.class_weights[present])


def _constant(recipe: Recipe, rows: Data, classes: Array) -> Model:
    support, sigmoids = np.empty(0, np.intp), np.empty((0, 2)) if recipe.probability else None
    return Model(
        recipe.formulation, recipe.kernel, rows.shape[1], rows[support], support,
        np.empty((0, 0)), np.empty(0), np.zeros(1, int), classes, sigmoids, break_ties=False,
    )  # fmt: skip


def _log(fit: Fit, recipe: Recipe, examples: Examples) -> Iterator[str]:
    form, factors = recipe.formulation, examples.class_weights
    counts = np.bincount(examples.targets, examples.weights > 0) if factors is not None else None
    pairs = [[0]] if factors is None else np.array(class_pairs(len(factors)))
    for machine, intercept, pair in zip(fit.machines, fit.model.intercepts, pairs, strict=True):
        sizes, objective = abs(machine.coefficients), machine.objective
        bounds = examples.weights[machine.rows] * recipe.C * machine.scale
        yield f"*\noptimization finished, #iter = {machine.n_iter}"
        if form == "nu_svc":
            objective += sizes.sum()  # LIBSVM leaves out the linear term of the C form.
            yield f"C = {machine.scale:f}"
        elif form == "nu_svr":
            yield f"epsilon = {0 - machine.margin:f}"
        elif form == "epsilon_svr":
            yield f"nu = {(sizes / bounds).sum() / examples.weights.sum():f}"
        elif factors is not None and counts is not None and not np.ptp(factors[pair]):
            yield f"nu = {(sizes / bounds).sum() / counts[pair].sum():f}"
        yield f"obj = {objective:f}, rho = {0 - intercept:f}"
        yield f"nSV = {len(sizes)}, nBSV = {np.count_nonzero(sizes >= bounds * (1 - 1e-9))}"
    if factors is not None:
        yield f"Total nSV = {len(fit.model.support)}"

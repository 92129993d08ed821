"""The fits that one run of widemargin-svm-train makes, and the log that it prints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array, Data
from widemargin.cli.libsvm import statistics
from widemargin.cli.libsvm.shell import warn
from widemargin.matrix.binding import Placement
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.training.calibration import FOLDS, deal_folds
from widemargin.training.fit import Fit
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.training.trainer import Trainer


class Fits:
    """Fits with the same settings to parts of one file."""

    def __init__(self, settings: Settings, rows: Data, targets: Targets, quiet: bool) -> None:
        self.settings, self.rows, self.targets, self.quiet = settings, rows, targets, quiet
        self.trainer = Trainer(settings, rows, Placement())

    def model(self, kept: Array | bool = True) -> Model:
        targets = _part(self.targets, kept)
        if targets.classes is not None and len(targets.classes) == 1:
            warn("the training data has only one class, which the model will always predict.")
            return _constant(self.settings, self.rows, targets.classes)
        settings = self.settings
        if settings.formulation == "nu_svc":
            if (nu := settings.parameters["nu"]) > (most := self.targets.largest_nu) * (1 + 1e-12):
                raise ValueError(f"The specified nu is infeasible: the classes allow {most:.4g}.")
            # A nu that suits the file may be a little too large for the classes of one fold.
            settings = replace(settings, parameters={"nu": min(nu, targets.largest_nu)})
        fit = self.trainer.fit(settings, targets)
        model = fit.model_with_vectors(self.rows)
        if not self.quiet:
            print(*_log(fit, model, self.settings, targets), sep="\n")
        if fit.warning:
            warn(fit.warning)
        return model

    def model_with_probabilities(self) -> Model:
        """Add what `-b 1` stores in a model that is no classifier."""
        if self.settings.formulation == "one_class":
            model = self.model()
            if (marks := statistics.density_marks(model.values(self.rows)[:, 0])) is None:
                warn("too few rows lie on one side of the boundary to fit probabilities.")
            return replace(model, density_marks=marks)
        residuals = self.held_out_predictions(FOLDS) - self.targets.targets
        scale = statistics.laplace_scale(residuals)
        if not self.quiet:
            print(f"{statistics.LAPLACE_NOTICE} {scale:g}")
        return replace(self.model(), laplace_scale=scale)

    def held_out_predictions(self, folds: int) -> Array:
        """Deal the rows out to the folds, class by class, and predict each fold from the rest."""
        if (count := len(self.targets.weights)) < 2:
            raise ValueError("Cross-validation needs at least two rows.")
        groups = replace(self.targets, weights=np.ones(count)).groups()
        dealt, predictions = deal_folds(groups, count, 0, folds), np.empty(count)
        for fold in range(min(folds, count)):
            held = dealt == fold
            predictions[held] = self.model(~held).predict(self.rows[held])
        return predictions


def _part(targets: Targets, kept: Array | bool) -> Targets:
    """Take the weight off the rows that are not kept, and drop any class that then has none."""
    weights = targets.weights * kept
    if targets.classes is None or targets.class_weights is None:
        return replace(targets, weights=weights)
    present = np.bincount(targets.targets, weights) > 0
    codes = (present.cumsum() - 1)[targets.targets]
    return Targets(codes, weights, targets.classes[present], targets.class_weights[present])


def _constant(settings: Settings, rows: Data, classes: Array) -> Model:
    support, sigmoids = np.empty(0, np.intp), np.empty((0, 2)) if settings.probability else None
    return Model(
        settings.formulation, settings.kernel, rows.shape[1], rows[support], support,
        np.empty((0, 0)), np.empty(0), np.zeros(1, int), classes, sigmoids, break_ties=False,
    )  # fmt: skip


def _log(fit: Fit, model: Model, settings: Settings, targets: Targets) -> Iterator[str]:
    form, factors = settings.formulation, targets.class_weights
    counts = np.bincount(targets.targets, targets.weights > 0) if factors is not None else None
    pairs = [[0]] if factors is None else np.array(class_pairs(len(factors)))
    weights = sp.csc_array(model.weights.reshape(len(model.support), len(pairs)))
    for k, (output, pair) in enumerate(zip(fit.outputs, pairs, strict=True)):
        own, objective = slice(*weights.indptr[k : k + 2]), output.objective
        sizes, rows = abs(weights.data[own]), model.support[weights.indices[own]]
        bounds = targets.weights[rows] * settings.C * output.scale
        yield f"*\noptimization finished, #iter = {output.n_iter}"
        if form == "nu_svc":
            objective += sizes.sum()  # LIBSVM leaves out the linear term of the C form.
            yield f"C = {output.scale:f}"
        elif form == "nu_svr":
            yield f"epsilon = {0 - output.margin:f}"
        elif form == "epsilon_svr":
            yield f"nu = {(sizes / bounds).sum() / targets.weights.sum():f}"
        elif factors is not None and counts is not None and not np.ptp(factors[pair]):
            yield f"nu = {(sizes / bounds).sum() / counts[pair].sum():f}"
        yield f"obj = {objective:f}, rho = {0 - model.intercepts[k]:f}"
        yield f"nSV = {len(sizes)}, nBSV = {np.count_nonzero(sizes >= bounds * (1 - 1e-9))}"
    if factors is not None:
        yield f"Total nSV = {len(fit.model.support)}"

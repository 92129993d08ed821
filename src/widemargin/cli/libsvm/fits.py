"""The fits that one run of widemargin-svm-train makes, and the log that it prints."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.cli.libsvm import statistics
from widemargin.cli.libsvm.shell import warn
from widemargin.matrix.binding import Placement
from widemargin.model import Model
from widemargin.multiclass import class_pairs
from widemargin.training.calibration import FOLDS
from widemargin.training.fit import Fit
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets
from widemargin.training.trainer import Trainer


class Job:
    """Fits of one settings to parts of one file."""

    def __init__(self, settings: Settings, rows: Data, examples: Targets, quiet: bool) -> None:
        self.settings, self.rows, self.examples, self.quiet = settings, rows, examples, quiet
        self.trainer = Trainer(settings, rows, Placement())

    def model(self, kept: Array | bool = True) -> Model:
        examples = _part(self.examples, kept)
        if examples.classes is not None and len(examples.classes) == 1:
            warn("the training data has only one class, which the model will always predict.")
            return _constant(self.settings, self.rows, examples.classes)
        settings = self.settings
        if settings.formulation == "nu_svc":
            if settings.nu > (most := self.examples.largest_nu) * (1 + 1e-12):
                raise ValueError(f"The specified nu is infeasible: the classes allow {most:.4g}.")
            # A nu that suits the file may be a little too large for the classes of one fold.
            settings = replace(settings, nu=min(settings.nu, examples.largest_nu))
        fit = self.trainer.fit(settings, examples)
        if not self.quiet:
            print(*_log(fit, self.settings, examples), sep="\n")
        if fit.warning:
            warn(fit.warning)
        return fit.model

    def model_with_probabilities(self) -> Model:
        """Add what `-b 1` stores in a model that is no classifier."""
        if self.settings.formulation == "one_class":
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


def _part(examples: Targets, kept: Array | bool) -> Targets:
    """Take the weight off the rows that are not kept, and drop any class that then has none."""
    weights = examples.weights * kept
    if examples.classes is None or examples.class_weights is None:
        return replace(examples, weights=weights)
    present = np.bincount(examples.targets, weights) > 0
    codes = (present.cumsum() - 1)[examples.targets]
    return Targets(codes, weights, examples.classes[present], examples.class_weights[present])


def _constant(settings: Settings, rows: Data, classes: Array) -> Model:
    support, sigmoids = np.empty(0, np.intp), np.empty((0, 2)) if settings.probability else None
    return Model(
        settings.formulation, settings.kernel, rows.shape[1], rows[support], support,
        np.empty((0, 0)), np.empty(0), np.zeros(1, int), classes, sigmoids, break_ties=False,
    )  # fmt: skip


def _log(fit: Fit, settings: Settings, examples: Targets) -> Iterator[str]:
    form, factors = settings.formulation, examples.class_weights
    counts = np.bincount(examples.targets, examples.weights > 0) if factors is not None else None
    pairs = [[0]] if factors is None else np.array(class_pairs(len(factors)))
    for machine, intercept, pair in zip(fit.machines, fit.model.intercepts, pairs, strict=True):
        sizes, objective = abs(machine.coefficients), machine.objective
        bounds = examples.weights[machine.rows] * settings.C * machine.scale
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

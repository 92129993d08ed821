"""widemargin-svm-train."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.cli.libsvm import statistics
from widemargin.cli.libsvm.fits import Fits
from widemargin.cli.libsvm.shell import Arguments, read_data, run, to_number, warn
from widemargin.io.atomic import check_outputs, replacing
from widemargin.io.libsvm.models import (
    KERNELS,
    SVM_TYPES,
    is_class_label,
    model_blocks,
    serial_numbers,
)
from widemargin.kernels import Precomputed
from widemargin.model import compacted, used_indices
from widemargin.problems import FORMULATIONS, classifies
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets

USAGE = """\
Usage: widemargin-svm-train [options] training_set_file [model_file]
  -s type      0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t kernel    0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
  -d degree    of the polynomial kernel (default 3)
  -g gamma     of the kernel (default 1 / largest index)
  -r coef0     of the polynomial and sigmoid kernels (default 0)
  -c cost      C, for types 0, 3 and 4 (default 1)
  -n nu        for types 1, 2 and 4 (default 0.5)
  -p epsilon   half the width of the tube, for type 3 (default 0.1)
  -m size      MB of memory for kernel values (default 100)
  -e tol       stop when the optimality gap is this small (default 0.001)
  -h 0|1       accepted, but the solver decides for itself when to shrink
  -b 0|1       1 also fits probabilities (default 0)
  -wi weight   multiply C by weight for class i, for type 0
  -v n         print the score of n-fold cross-validation, and write no model
  -q           print no training log"""

_ARITIES = dict.fromkeys("stdgrcnpmehbwv", 1) | {"q": 0}
_PARAMETERS = {"C": ("c", 1.0), "nu": ("n", 0.5), "epsilon": ("p", 0.1)}  # flags and defaults


def main(words: Sequence[str] | None = None) -> int:
    return run(_train, words, USAGE)


def _train(words: Sequence[str]) -> None:
    arguments = Arguments.parse(words, _ARITIES, files=1)
    source, target = [*arguments.files, f"{Path(arguments.files[0]).name}.model"][:2]
    arguments.whole("h", 1, most=1)
    probability = bool(arguments.whole("b", 0, most=1))
    folds = arguments.whole("v", 0, least=2) if arguments.has("v") else None
    if folds is None:
        check_outputs([target], [source])
    data = read_data(source)
    settings = _settings(arguments, data.rows.shape[1] - 1)
    labelled = classifies(settings.formulation)
    settings = replace(settings, probability=probability and labelled)
    rows, indices = _columns(data, settings.kernel)
    fits = Fits(settings, rows, _targets(arguments, data, settings), arguments.has("q"))
    if folds is not None:
        if folds > len(data.labels):
            warn("there are more folds than rows, so each row is a fold.")
        _print_scores(settings, fits.held_out_predictions(folds), data.labels)
        return
    model = fits.model_with_probabilities() if probability and not labelled else fits.model()
    with replacing(target) as stream:
        stream.writelines(model_blocks(model, indices))


def _settings(arguments: Arguments, largest_index: int) -> Settings:
    kind = [*KERNELS.values()][arguments.whole("t", 2, most=len(KERNELS) - 1)]
    shape = {
        "degree": arguments.whole("d", 3),
        "gamma": arguments.number("g", 0) or (largest_index and 1 / largest_index),
        "coef0": arguments.number("r", 0),
    }
    kernel = kind(**{field.name: shape[field.name] for field in fields(kind)})
    form = SVM_TYPES[arguments.whole("s", 0, most=len(SVM_TYPES) - 1)]
    own = {name: arguments.number(*_PARAMETERS[name]) for name in FORMULATIONS[form].parameters}
    tol, cache_size = arguments.number("e", 1e-3), arguments.number("m", 100.0)
    return Settings(form, kernel, own, tol=tol, cache_size=cache_size, break_ties=False)


def _columns(data: LibsvmData, kernel: Any) -> tuple[Data, Array]:
    """Give the rows to train on, and the index in the file of each of their columns."""
    if isinstance(kernel, Precomputed):
        serials = serial_numbers(data, data.rows.shape[1] - 1)
        return data.rows[:, serials].toarray(), serials
    indices = used_indices(data.rows)
    return compacted(data.rows, indices), indices


def _targets(arguments: Arguments, data: LibsvmData, settings: Settings) -> Targets:
    """List the classes as LIBSVM does: as they first appear, except that +1 comes before −1."""
    labels, weights = data.labels, np.ones(len(data.labels))
    if not classifies(settings.formulation):
        return Targets(labels, weights)
    if not (valid := is_class_label(labels)).all():
        row = int(valid.argmin())
        raise data.fault(
            row,
            f"the class {data.typed_labels[row]} is not a 32-bit integer. For regression, use -s 3",
        )
    classes, firsts, codes = np.unique(labels.astype(int), return_index=True, return_inverse=True)
    order = np.array([1, 0]) if classes.tolist() == [-1, 1] else firsts.argsort()
    factors = np.ones(len(classes))
    for flag, values in arguments.flags:
        if flag[0] == "w" and settings.formulation == "c_svc":
            chosen = classes == to_number(flag[1:], "w, as in -w1 5,")
            if not 0 < (factor := to_number(values[0], flag)) < np.inf:
                raise ValueError(f"-{flag} takes a weight above 0, not {values[0]}.")
            if not chosen.any():
                warn(f"class label {flag[1:]} specified in weight is not found")
            factors[chosen] *= factor
    return Targets(order.argsort()[codes], factors[codes], classes[order], factors[order])


def _print_scores(settings: Settings, predictions: Array, labels: Array) -> None:
    if settings.formulation.endswith("svr"):
        error, correlation = statistics.regression_scores(predictions, labels)
        print(f"Cross Validation Mean squared error = {error}")
        print(f"Cross Validation Squared correlation coefficient = {correlation}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predictions == labels):g}%")

"""widemargin-svm-predict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from widemargin.arrays import Array, Data
from widemargin.cli.libsvm import statistics
from widemargin.cli.libsvm.shell import Arguments, read_data, run
from widemargin.io.atomic import check_outputs, replacing
from widemargin.io.libsvm.models import read_indexed_model
from widemargin.matrix.protocol import spans
from widemargin.model import Model
from widemargin.multiclass import couple

USAGE = """\
Usage: widemargin-svm-predict [options] test_file model_file output_file
  -b 0|1   1 also writes probabilities, for a model trained with -b 1 (default 0)
  -q       print no scores"""

_CHUNK = 2**22  # values of class pairs held at a time


def main(words: Sequence[str] | None = None) -> int:
    return run(_predict, words, USAGE)


def _predict(words: Sequence[str]) -> None:
    arguments = Arguments.parse(words, {"b": 1, "q": 0}, files=3)
    source, model_path, target = arguments.files[:3]
    probability = bool(arguments.whole("b", 0, most=1))
    check_outputs([target], [source, model_path])
    model = read_indexed_model(Path(model_path).read_bytes(), model_path)
    if probability and not _has_probabilities(model):
        raise ValueError(f"{model_path} has no probability estimates. Train it with -b 1.")
    data = read_data(source)
    rows = data.rows[:, 1:] if model.first_index else data.rows
    if probability and model.laplace_scale is None:
        header = _header(model)
        parts = spans(rows.shape[0], _CHUNK / max(len(model.intercepts), 1))
        table = np.concatenate([_with_probabilities(model, rows[part]) for part in parts])
    else:
        header, table = "", replace(model, sigmoids=None).predict(rows)[:, None]
    line = "%.17g" + " %g" * (table.shape[1] - 1) + "\n"
    with replacing(target) as stream:
        stream.write((header + line * len(table) % tuple(table.ravel().tolist())).encode())
    if not arguments.has("q"):
        print(*_report(model, probability, table[:, 0], data.labels), sep="\n")


def _has_probabilities(model: Model) -> bool:
    return any(
        part is not None for part in (model.sigmoids, model.laplace_scale, model.density_marks)
    )


def _header(model: Model) -> str:
    if model.classes is None:
        return "label normal outlier\n"
    return " ".join(["labels", *map(str, model.classes)]) + "\n"


def _with_probabilities(model: Model, rows: Data) -> Array:
    """Give for each row its label and then its probabilities."""
    values = model.values(rows).T
    if model.density_marks is not None:
        normal = statistics.normal_probabilities(values[0], model.density_marks)
        return np.column_stack([model.decide(values), normal, 1 - normal])
    classes = np.asarray(model.classes)
    # LIBSVM stops this far short of the optimum, and nothing else would give its digits.
    chances = couple(model.pair_probabilities(values), len(classes), tol=0.005 / len(classes))
    return np.column_stack([classes[chances.argmax(axis=1)], chances])


def _report(model: Model, probability: bool, predictions: Array, labels: Array) -> Iterator[str]:
    if _has_probabilities(model) and not probability:
        yield "Model supports probability estimates, but disabled in prediction."
    elif model.laplace_scale is not None:
        yield f"{statistics.LAPLACE_NOTICE}{model.laplace_scale:g}"
    if model.formulation.endswith("svr"):
        error, correlation = statistics.regression_scores(predictions, labels)
        yield f"Mean squared error = {error} (regression)"
        yield f"Squared correlation coefficient = {correlation} (regression)"
    else:
        right, count = np.count_nonzero(predictions == labels), len(labels)
        yield f"Accuracy = {right / count * 100:g}% ({right}/{count}) (classification)"

"""The commands predict and evaluate."""

import sys
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd

from widemargin.arrays import Array
from widemargin.auto.summary import Confusion, RegressionErrors, places_among
from widemargin.cli.inputs import Chunk, Input
from widemargin.cli.output import (
    aligned,
    counted,
    names_of_classes,
    show,
    show_json,
    tell_left_out,
    visible,
)
from widemargin.cli.predictor import Predictor
from widemargin.io.atomic import check_outputs, replacing
from widemargin.tables.delimited import LeftOut
from widemargin.tables.writing import csv_lines

_SIDES = np.array([-1, 1])  # a one-class model's outlier and inlier
_WIDEST_MATRIX = 30  # classes
_FIGURES = ("precision", "recall", "f1")


def predict(data: Input, output: str, proba: bool) -> None:
    if output != "-":
        check_outputs([output], [data.model, data.path])
    predictor, header = data.predictor, ["prediction"]
    if proba:
        if predictor.model.sigmoids is None:
            raise ValueError(
                f"{data.model} has no probabilities. Only a classifier has them, unless it was "
                "trained with --no-probability, or in Python without probability=True."
            )
        header += [f"probability_{label}" for label in names_of_classes(predictor.classes)]
    rows: list[Any] = [header]  # It waits for the first chunk, so a refused file prints nothing.
    with nullcontext(sys.stdout.buffer) if output == "-" else replacing(output) as stream:
        for chunk in data.chunks(with_truth=False):
            rows += _rows(predictor, chunk, proba, len(header))
            if stream.isatty():
                rows = [[visible(cell) for cell in row] for row in rows]
            stream.write(csv_lines(rows).encode())
            rows = []
            tell_left_out(chunk.left_out, "No prediction for")


def _rows(predictor: Predictor, chunk: Chunk, proba: bool, width: int) -> list[Any]:
    """Give a row for each input row. One that could not be read is blank."""
    rows: list[Any] = []
    if len(chunk.lines) and proba:
        predictions, probabilities = predictor.probabilities(chunk.X)
        rows = list(zip(names_of_classes(predictions), *probabilities.T.tolist(), strict=True))
    elif len(chunk.lines):
        rows = list(zip(names_of_classes(predictor.predict(chunk.X))))
    if not chunk.left_out:
        return rows
    by_line = dict(zip(chunk.lines.tolist(), rows, strict=True))
    by_line |= {row.line: [""] * width for row in chunk.left_out}
    return [by_line[line] for line in sorted(by_line)]


def evaluate(data: Input, json: bool) -> None:
    predictor = data.predictor
    truth, predicted, left_out = _gathered(data)
    if predictor.task == "regression":
        facts, lines = _errors(truth.astype(float), predicted)
    elif predictor.task == "novelty" and (places_among(truth.tolist(), _SIDES) < 0).any():
        share = float(np.mean(predicted == 1))
        facts, lines = {"metric": "inlier_share", "score": share}, []
    else:
        classes = _SIDES if predictor.classes is None else predictor.classes
        names = names_of_classes(classes)
        facts, lines = _by_class(Confusion.of(truth, predicted, classes, names, data.path))
    if predictor.summary and predictor.summary.positive is not None:
        facts["positive"] = predictor.summary.positive
    tell_left_out(left_out)
    if json:
        rest = {"left_out": [row._asdict() for row in left_out]}
        show_json({"task": predictor.task, "rows": len(truth)} | facts | rest)
    else:
        show([f"{facts['metric']} {facts['score']:.4f} on {counted(len(truth), 'row')}", *lines])


def _gathered(data: Input) -> tuple[Array, Array, list[LeftOut]]:
    """Give the true values and the predictions, for the rows that have both."""
    predictor, truths, predictions = data.predictor, [], []
    left_out: list[LeftOut] = []
    for chunk in data.chunks(with_truth=True):
        left_out += chunk.left_out
        truth = chunk.truth
        if truth is None and predictor.task != "novelty":
            raise ValueError("The model does not know its target's column. Name it with --target.")
        if truth is None:
            truth = np.full(len(chunk.lines), "", object)
        known = pd.notna(truth)
        left_out += [LeftOut(line, "has no target") for line in chunk.lines[~known].tolist()]
        if known.any():
            truths.append(truth[known])
            predictions.append(predictor.predict(chunk.X)[known])
    if not truths:
        raise ValueError(f"No row of {data.path} has a true value to compare with.")
    return np.concatenate(truths), np.concatenate(predictions), sorted(left_out)


def _errors(truth: Array, predicted: Array) -> tuple[dict[str, Any], list[str]]:
    facts = RegressionErrors.of(truth, predicted)._asdict()
    lines = aligned([(name.upper(), f"{facts[name]:.6g}") for name in ("rmse", "mae")])
    return {"metric": "r2", "score": facts["r2"], **facts}, lines


def _by_class(confusion: Confusion) -> tuple[dict[str, Any], list[str]]:
    names, matrix = confusion.names, confusion.counts
    per_class: list[dict[str, Any]] = [
        {"class": each.name, "rows": each.rows} | {k: getattr(each, k) or 0.0 for k in _FIGURES}
        for each in confusion.by_class
    ]
    facts = {"metric": "accuracy", "score": float(matrix.trace() / matrix.sum()), "classes": names}
    table = [
        [each["class"], *(f"{each[k]:.4f}" for k in _FIGURES), f"{each['rows']:,}"]
        for each in per_class
    ]
    lines = ["", *aligned([["class", *_FIGURES, "rows"], *table], numbers=True), ""]
    if len(names) <= _WIDEST_MATRIX:
        cells = [[name, *line] for name, line in zip(names, matrix.tolist(), strict=True)]
        lines += aligned([["true \\ predicted", *names], *cells], numbers=True)
    else:
        lines.append("The confusion matrix is too wide to print. --json gives it.")
    return facts | {"confusion": matrix.tolist(), "per_class": per_class}, lines

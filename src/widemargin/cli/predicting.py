"""The command predict."""

import sys
from contextlib import nullcontext
from typing import Any

from widemargin.cli.describing import names_of_classes
from widemargin.cli.inputs import Chunk, Input, left_out_notes
from widemargin.cli.options import PlaceOptions
from widemargin.cli.predictor import Predictor
from widemargin.cli.terminal import tell, visible
from widemargin.io.atomic import check_outputs, replacing
from widemargin.tables.writing import csv_lines


def predict(model: str, data: Input, output: str, proba: bool, place: PlaceOptions) -> None:
    if output != "-":
        check_outputs([output], [model, data.path])
    predictor = Predictor.open(model, place)
    header = ["prediction"]
    if proba:
        if predictor.model.sigmoids is None:
            raise ValueError(
                f"{model} has no probabilities. Only a classifier has them, unless it was trained "
                "with --no-probability, or in Python without probability=True."
            )
        header += [f"probability_{label}" for label in names_of_classes(predictor.classes)]
    rows: list[Any] = [header]  # It waits for the first chunk, so a refused file prints nothing.
    with nullcontext(sys.stdout.buffer) if output == "-" else replacing(output) as stream:
        for chunk in data.chunks(predictor, with_truth=False):
            rows += _rows(predictor, chunk, proba, len(header))
            if stream.isatty():
                rows = [[visible(cell) for cell in row] for row in rows]
            stream.write(csv_lines(rows).encode())
            rows = []
            for note in left_out_notes(chunk.left_out, "No prediction for"):
                tell(note)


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

"""Read the rows that a saved model is to predict, in the form in which it was trained."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from widemargin.arrays import Array
from widemargin.cli.labels import spelt
from widemargin.cli.output import counted, tell
from widemargin.cli.predictor import Predictor
from widemargin.kernels import Precomputed
from widemargin.tables.delimited import LeftOut
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.tables.names import find, listed
from widemargin.tables.options import ReadOptions
from widemargin.tables.reading import read_chunks
from widemargin.tables.schema import Column, used
from widemargin.tables.source import Source, opened
from widemargin.tables.table import Misfits, Table


@dataclass(frozen=True)
class Chunk:
    X: Any
    lines: Array
    """The line of each row of `X`."""
    truth: Array | None = None
    """Words for classes, or else numbers. Where there is no value, None or NaN."""
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Input:
    path: str
    options: ReadOptions
    target: str | None
    first_index: int | None

    def chunks(self, predictor: Predictor, with_truth: bool) -> Iterator[Chunk]:
        with opened(self.path, self.options) as source:
            if source.format == "libsvm":
                yield from self._of_libsvm(source, predictor)
            else:
                yield from self._of_table(source, predictor, with_truth)

    def _of_table(self, source: Source, predictor: Predictor, with_truth: bool) -> Iterator[Chunk]:
        target, names, schema = self.target, predictor.names, None
        trained_on: list[str] = []
        if names is not None:
            trained_on, target = self._trained_on(predictor, names)
            schema = _schema(predictor, names)
            if with_truth and target is not None:
                schema[target] = _target_column(predictor, target)
        tables: Any = read_chunks(
            source, schema, self.options, trained_on=trained_on, target=target
        )
        misfits: dict[str, Misfits] = {}
        for table in tables:
            for note in table.notes:
                tell(note)
            for found in table.misfits:
                name = found.column.name
                misfits[name] = misfits[name].merged(found) if name in misfits else found
            if names is None:
                width = self._table_width(table, predictor, with_truth)
                target = _target_by_position(table, width, target)
            chunk = _from_table(table, predictor, target, with_truth)
            if names is None and chunk.X.shape[1] > predictor.n_features:
                # Index 0 goes last, with any other index that training never saw.
                rows = sp.csr_array(np.roll(chunk.X, -1, axis=1))
                chunk = replace(chunk, X=rows if predictor.takes_wider_rows else rows[:, :-1])
            yield chunk
        for found in misfits.values():
            tell(found.sentence())

    def _table_width(self, table: Table, predictor: Predictor, with_truth: bool) -> int:
        """Count the features in a table that is matched by position. They may include index 0."""
        width = predictor.n_features
        has_target = self.target is not None or (with_truth and predictor.task != "novelty")
        if not predictor.may_lack_index_0 or len(table.names) - has_target <= width:
            return width
        if self.first_index is None:
            raise ValueError(
                f"The model uses the LIBSVM indices 1 to {width} and {table.source} has "
                f"{len(table.names)} columns, so the first could be index 0 or index 1. Give "
                "--first-index 0 if the training file counted from 0, as dump_svmlight_file does, "
                "or else --first-index 1."
            )
        return width + (self.first_index == 0)

    def _trained_on(self, predictor: Predictor, names: list[str]) -> tuple[list[str], str | None]:
        """Give the training table's columns, and the name of the column of true values."""
        summary, columns = predictor.summary, list(names)
        learnt, place = (summary.target, summary.target_place) if summary else (None, None)
        if learnt:
            columns.insert(len(columns) if place is None else place, learnt)
        if self.target is not None and self.target.isdecimal():
            return columns, find(self.target, columns, "The training table")
        return columns, self.target or learnt

    def _of_libsvm(self, source: Source, predictor: Predictor) -> Iterator[Chunk]:
        if predictor.names is not None:
            raise ValueError(
                f"{source.name} is LIBSVM text, but the model finds its columns by name: "
                f"{listed(predictor.names)}."
            )
        parts: Any = partial(read_chunks, source, None)
        first, width = self._first_index(parts(), predictor), predictor.n_features
        for data in parts():
            rows = data.rows_from(first, width)[:, : None if predictor.takes_wider_rows else width]
            truth = data.labels
            if predictor.task != "regression":
                truth = np.where(np.isnan(truth), np.array(None), np.array(spelt(truth), object))
            yield Chunk(rows, data.lines, truth)

    def _first_index(self, parts: Iterable[LibsvmData], predictor: Predictor) -> int:
        """Go through the whole file, since any one row may be all that shows its base."""
        low = high = False
        learnt = predictor.model.first_index
        precomputed = isinstance(predictor.model.kernel, Precomputed)
        for data in parts:
            rows = data.checked_rows()
            low, high = low or 0 in rows.indices, high or rows.shape[1] > predictor.n_features
            if low and learnt and self.first_index is None and not precomputed:
                raise data.fault(
                    data.row_of(rows.indices.argmin()),
                    "this has index 0, which the training file did not. If an index means the same "
                    "in both files, give --first-index 1. If each is one lower here, give "
                    "--first-index 0",
                )
        if precomputed:
            return 1  # Index 0 holds a serial number.
        for first in (self.first_index, learnt):
            if first is not None:
                return first
        # The model was trained on a matrix, so only the file itself can tell.
        if not (low or high):
            raise ValueError(
                f"{data.name} uses neither index 0 nor index {predictor.n_features}, so its "
                "columns could count from either. Give --first-index 1 or --first-index 0."
            )
        return int(not low)


def _schema(predictor: Predictor, names: list[str]) -> dict[str, Column]:
    if predictor.preparation is None:
        return {name: Column(name, "number") for name in names}
    # Each member of a wrapper sets other columns aside.
    columns = predictor.preparation.columns
    return {column.name: column for column in (columns if predictor.wrapper else used(columns))}


def _target_column(predictor: Predictor, name: str) -> Column:
    """Labels are matched with the classes later, so they are set aside from the categories."""
    learnt = (predictor.summary and predictor.summary.target_column) or Column(name, "number")
    if predictor.task == "regression":
        return replace(learnt, name=name, kind="number")
    return Column(name, "category", set_aside="target", blanks=learnt.blanks)


def _from_table(table: Table, predictor: Predictor, target: str | None, with_truth: bool) -> Chunk:
    X: Any = table.frame if predictor.wrapper else table
    if predictor.names is None or predictor.preparation is None:
        X = table.frame[predictor.names or [name for name in table.names if name != target]]
    if predictor.preparation is None:
        _require_numbers(table, list(X.columns))
    truth = None
    if with_truth and target is not None:
        if predictor.task == "regression":
            if table.kinds[target] != "number":
                raise ValueError(f"The model predicts numbers, but {target!r} holds none.")
            truth = table.frame[target].to_numpy()
        else:
            classes = () if predictor.classes is None else predictor.classes.tolist()
            truth = table.labels(target, list(map(str, classes)))
    return Chunk(X if predictor.names else X.to_numpy(), table.lines, truth, table.left_out)


def _target_by_position(table: Table, width: int, target: str | None) -> str | None:
    """Match a model whose columns have no names. One column too many is the target."""
    if target is not None:
        target = table.find(target)
    elif len(table.names) == width + 1:
        target = table.names[-1]
        tell(f"Taking the last column, {target!r}, as the target. --target chooses another.")
    if (count := len(table.names) - bool(target)) != width:
        raise ValueError(
            f"The model takes {counted(width, 'column')} by position, "
            f"but {table.source} has {count}."
        )
    return target


def _require_numbers(table: Table, names: list[str]) -> None:
    for name in names:
        if table.kinds[name] != "number":
            raise ValueError(f"This model takes only numbers, but {name!r} holds other values.")
        if (blank := table.frame[name].isna().to_numpy()).any():
            raise ValueError(
                f"Line {table.lines[blank.argmax()]} of {table.source} has no value for {name!r}, "
                "and this model fills no blanks."
            )

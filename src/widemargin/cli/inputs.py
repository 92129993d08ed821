"""Read the rows that a saved model is to predict, in the form in which it was trained."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from widemargin.arrays import Array
from widemargin.cli.options import PlaceOptions
from widemargin.cli.output import counted, tell
from widemargin.cli.predictor import Predictor
from widemargin.kernels import Precomputed
from widemargin.tables.delimited import LeftOut
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.tables.names import find, listed
from widemargin.tables.options import ReadOptions
from widemargin.tables.parsing import spelt
from widemargin.tables.reading import Misfits, Table, read_chunks
from widemargin.tables.schema import Column, used
from widemargin.tables.source import Source, opened


class Chunk(NamedTuple):
    X: Any
    lines: Array
    """The line of each row of `X`."""
    truth: Array | None
    """Words for classes, or else numbers. Where there is no value, None or NaN."""
    left_out: Sequence[LeftOut] = ()


@dataclass(frozen=True)
class Input:
    model: str
    path: str
    options: ReadOptions
    target: str | None
    first_index: int | None
    place: PlaceOptions | None = None

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.open(self.model, self.place)

    def chunks(self, with_truth: bool) -> Iterator[Chunk]:
        with opened(self.path, self.options) as source:
            if source.format == "libsvm":
                yield from self._of_libsvm(source)
            elif (names := self.predictor.names) is None:
                yield from self._by_position(source, with_truth)
            else:
                yield from self._by_name(source, names, with_truth)

    def _by_name(self, source: Source, names: list[str], with_truth: bool) -> Iterator[Chunk]:
        predictor, trained_on, target = self.predictor, list(names), self.target
        summary, preparation = predictor.summary, predictor.preparation
        if summary and summary.target:
            place = len(names) if summary.target_place is None else summary.target_place
            trained_on.insert(place, summary.target)
            target = target or summary.target
        if self.target and self.target.isdecimal():
            target = find(self.target, trained_on, "The training table")
        columns = preparation.columns if preparation else [Column(name, "number") for name in names]
        # Each member of a wrapper sets other columns aside.
        schema = {each.name: each for each in (columns if predictor.wrapper else used(columns))}
        if with_truth and target:
            schema[target] = self._target_column(target)
        tables = read_chunks(source, schema, trained_on=trained_on, target=target)
        for table in _with_account(tables):
            X: Any = table.frame if predictor.wrapper else table
            X = X if preparation else _only_numbers(table, names)
            truth = self._truth(table, target) if with_truth and target else None
            yield Chunk(X, table.lines, truth, table.left_out)

    def _by_position(self, source: Source, with_truth: bool) -> Iterator[Chunk]:
        """Match a model whose columns have no names. One column too many is the target."""
        predictor, target = self.predictor, self.target
        for table in _with_account(read_chunks(source, None)):
            width = self._width(table, with_truth)
            if target is not None:
                target = table.find(target)
            elif len(table.names) == width + 1:
                target = table.names[-1]
                tell(
                    f"Taking the last column, {target!r}, as the target. --target chooses another."
                )
            if len(names := [name for name in table.names if name != target]) != width:
                raise ValueError(
                    f"The model takes {counted(width, 'column')} by position, "
                    f"but {table.source} has {len(names)}."
                )
            frame = table.frame[names] if predictor.preparation else _only_numbers(table, names)
            X = frame.to_numpy()
            if width > predictor.n_features:
                # Index 0 goes last, with any other index that training never saw.
                X = sp.csr_array(np.roll(X, -1, axis=1))
                X = X if predictor.takes_wider_rows else X[:, :-1]
            truth = self._truth(table, target) if with_truth and target else None
            yield Chunk(X, table.lines, truth, table.left_out)

    def _width(self, table: Table, with_truth: bool) -> int:
        """Count the features in a table that is matched by position. They may include index 0."""
        width = self.predictor.n_features
        has_target = self.target is not None or (with_truth and self.predictor.task != "novelty")
        if not self.predictor.may_lack_index_0 or len(table.names) - has_target <= width:
            return width
        if self.first_index is None:
            raise ValueError(
                f"The model uses the LIBSVM indices 1 to {width} and {table.source} has "
                f"{len(table.names)} columns, so the first could be index 0 or index 1. Give "
                "--first-index 0 if the training file counted from 0, as dump_svmlight_file does, "
                "or else --first-index 1."
            )
        return width + (self.first_index == 0)

    def _target_column(self, name: str) -> Column:
        """Labels are matched with the classes later, so they are set aside from the categories."""
        summary = self.predictor.summary
        learnt = (summary and summary.target_column) or Column(name, "number")
        if self.predictor.task == "regression":
            return replace(learnt, name=name, kind="number")
        return Column(name, "category", set_aside="target", blanks=learnt.blanks)

    def _truth(self, table: Table, target: str) -> Array:
        if self.predictor.task != "regression":
            classes = () if self.predictor.classes is None else self.predictor.classes.tolist()
            return table.labels(target, list(map(str, classes)))
        if table.kinds[target] != "number":
            raise ValueError(f"The model predicts numbers, but {target!r} holds none.")
        return table.values[target]

    def _of_libsvm(self, source: Source) -> Iterator[Chunk]:
        predictor = self.predictor
        if predictor.names is not None:
            raise ValueError(
                f"{source.name} is LIBSVM text, but the model finds its columns by name: "
                f"{listed(predictor.names)}."
            )
        parts: Any = partial(read_chunks, source, None)
        first, width = self._first_index(parts()), predictor.n_features
        for data in parts():
            rows = data.rows_from(first, width)[:, : None if predictor.takes_wider_rows else width]
            truth = data.labels
            if predictor.task != "regression":
                labels, places = np.unique(truth, return_inverse=True)
                truth = np.array([spelt(label) or None for label in labels], object)[places]
            yield Chunk(rows, data.lines, truth)

    def _first_index(self, parts: Iterable[LibsvmData]) -> int:
        """Go through the whole file, since any one row may be all that shows its base."""
        predictor, low, high = self.predictor, False, False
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


def _with_account(tables: Iterable[Any]) -> Iterator[Table]:
    """Say how each chunk was read, and after the last which cells did not fit."""
    misfits: dict[str, Misfits] = {}
    for table in tables:
        for note in table.notes:
            tell(note)
        for found in table.misfits:
            name = found.column.name
            misfits[name] = misfits[name].merged(found) if name in misfits else found
        yield table
    for found in misfits.values():
        tell(found.sentence())


def _only_numbers(table: Table, names: list[str]) -> pd.DataFrame:
    for name in names:
        if table.schema[name].kind != "number":
            raise ValueError(f"This model takes only numbers, but {name!r} holds other values.")
        if (blank := np.isnan(table.values[name])).any():
            raise ValueError(
                f"Line {table.lines[blank.argmax()]} of {table.source} has no value for {name!r}, "
                "and this model fills no blanks."
            )
    return table.frame[names]

"""Read a training file into rows, a target and a task."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from widemargin.auto.encoding import Encoding
from widemargin.auto.frames import coded
from widemargin.auto.selection import select_columns
from widemargin.cli.inputs import checked_width
from widemargin.cli.labels import classes_from, guessed_task, spelt
from widemargin.cli.options import LearnOptions, Task
from widemargin.tables.delimited import LeftOut
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.tables.options import Kind, ReadOptions
from widemargin.tables.parsing import parse
from widemargin.tables.reading import read_table
from widemargin.tables.schema import Column, used
from widemargin.tables.table import Table


@dataclass(frozen=True)
class Examples:
    X: Any
    """A `Table`, which brings its schema, or sparse rows."""
    y: Any
    task: Task
    account: list[str] = field(default_factory=list)
    """What a user should know about how the file was read."""
    left_out: list[LeftOut] = field(default_factory=list)
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    types: dict[str, Kind] | None = None
    target_place: int | None = None
    target_column: Column | None = None
    first_index: int | None = None


def read_examples(
    path: str, target: str | None, task: Task | None, learning: LearnOptions, reading: ReadOptions
) -> Examples:
    data = read_table(path, reading, _types(learning.type))
    if isinstance(data, Table):
        return _from_table(data, target, task, learning)
    if target is not None or learning.drop or learning.keep or learning.type:
        raise ValueError(
            f"{data.name} is LIBSVM text, with no named columns for --target, --drop, --keep or "
            "--type."
        )
    return _from_libsvm(data, task)


def _types(flags: tuple[str, ...]) -> dict[str, Any]:
    if wrong := [flag for flag in flags if "=" not in flag]:
        raise ValueError(f"--type takes COLUMN=KIND, such as zip=category, and not {wrong[0]!r}.")
    return {name: kind.strip().lower() for name, kind in (flag.rsplit("=", 1) for flag in flags)}


def _from_libsvm(data: LibsvmData, task: Task | None) -> Examples:
    first = int(0 not in data.rows.indices)
    rows, y = checked_width(data)[:, first:], data.labels
    if task != "novelty" and (bare := np.isnan(y)).any():
        raise data.fault(int(bare.argmax()), "a row to train on must start with its label")
    task = task or guessed_task(y, lambda: rows)
    if task == "classification":
        y = classes_from(spelt(y), f"The label of {data.name}")
    return Examples(rows, None if task == "novelty" else y, task, first_index=first)


def _from_table(
    table: Table, target: str | None, task: Task | None, learning: LearnOptions
) -> Examples:
    drop, keep = (tuple(map(table.find, names)) for names in (learning.drop, learning.keep))
    types = {table.find(name): kind for name, kind in _types(learning.type).items()}
    examples = Examples(table, None, "novelty", table.account, table.left_out, drop, keep)
    if target is None and task == "novelty":
        return replace(examples, types=types or None)
    name = table.find(target) if target is not None else table.target or table.names[-1]
    if target is None and not table.target:
        examples.account.append(
            f"The target is the last column, {name!r}. --target chooses another."
        )
    if name in drop + keep:
        raise ValueError(f"{name!r} is the target, so --drop and --keep cannot name it.")
    if kind := types.pop(name, None):
        task = task or ("regression" if kind == "number" else "classification")
    X = replace(table, schema={n: column for n, column in table.schema.items() if n != name})
    if task != "novelty":
        task, y = _target(table, name, task, partial(_as_matrix, X, drop, (*keep, *types)))
        blank = [LeftOut(line, "has no target") for line in np.delete(X.lines, y.index).tolist()]
        examples = replace(examples, y=y, task=task, left_out=sorted(table.left_out + blank))
    rows = slice(None) if examples.y is None else examples.y.index
    values = {name: X.values[name][rows] for name in X.schema}
    return replace(
        examples, X=replace(X, values=values, cells={}, lines=X.lines[rows]), types=types or None,
        target_place=table.names.index(name), target_column=replace(table.schema[name], levels=()),
    )  # fmt: skip


def _target(
    table: Table, name: str, task: Task | None, features: Callable[[Any], Any]
) -> tuple[Task, pd.Series]:
    """Give the task, and the target of the rows that have one."""
    column, values = table.schema[name], table.values[name]
    if task == "regression" and column.kind == "category":  # 007, or numbers stored as text
        parsed = parse(table.cells[name], replace(column, kind="number"))
        values = values if len(parsed.misfits) else parsed.values
    numbers = pd.Series(values, name=name).dropna()
    if numbers.dtype.kind == "f" and len(numbers):
        task = task or guessed_task(numbers.to_numpy(), lambda: features(numbers.index))
        if task == "regression":
            return task, numbers
    if not len(words := pd.Series(table.labels(name), dtype=object).dropna()):
        raise ValueError(f"The target {name!r} has no values.")
    if task == "regression":
        raise ValueError(f"Regression needs numbers, but {name!r} holds {words.iloc[0]!r}.")
    labels = classes_from(words.tolist(), f"The target {name!r}")
    return "classification", pd.Series(labels, words.index, name=name)


def _as_matrix(table: Table, drop: tuple[str, ...], keep: tuple[str, ...], rows: Any) -> Any:
    columns = used(select_columns(table, drop, keep))
    values, categorical = coded(table, columns)[rows], [c.kind == "category" for c in columns]
    return Encoding.learnt(values, np.array(categorical, bool), True).apply(values)

"""Read a training file into rows, a target and a task."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from widemargin.cli.inputs import checked_width
from widemargin.cli.labels import classes_from, guessed_task, spelt
from widemargin.cli.options import LearnOptions, Task
from widemargin.libsvm.data import LibsvmData
from widemargin.tables.formats import LeftOut
from widemargin.tables.options import ReadOptions
from widemargin.tables.reading import read_table
from widemargin.tables.table import Table


@dataclass(frozen=True)
class Examples:
    X: Any
    y: Any
    task: Task
    account: list[str] = field(default_factory=list)
    """What a user should know about how the file was read."""
    left_out: list[LeftOut] = field(default_factory=list)
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    target_place: int | None = None
    decimal_commas: bool = False
    first_index: int | None = None


def read_examples(
    path: str, target: str | None, task: Task | None, learning: LearnOptions, reading: ReadOptions
) -> Examples:
    data = read_table(path, reading)
    if isinstance(data, Table):
        return _from_table(data, target, task, learning)
    if target is not None or learning.drop or learning.keep:
        raise ValueError(
            f"{data.name} is LIBSVM text, with no named columns for --target, --drop or --keep."
        )
    return _from_libsvm(data, task)


def _from_libsvm(data: LibsvmData, task: Task | None) -> Examples:
    first = int(0 not in data.rows.indices)
    task = task or guessed_task(data.labels)
    y = data.labels
    if task == "classification":
        y = classes_from(spelt(y), f"The label of {data.name}")
    rows = checked_width(data)[:, first:]
    return Examples(rows, None if task == "novelty" else y, task, first_index=first)


def _from_table(
    table: Table, target: str | None, task: Task | None, learning: LearnOptions
) -> Examples:
    drop, keep = (tuple(map(table.find, names)) for names in (learning.drop, learning.keep))
    # The reader has settled what is text. As categories, nothing reads it a second time.
    texts = [name for name, kind in table.kinds.items() if kind == "text"]
    X, notes = table.frame.astype(dict.fromkeys(texts, "category")), list(table.account)
    y, left_out, place = None, table.left_out, None
    if target is not None or task != "novelty":
        name = table.names[-1] if target is None else table.find(target)
        if target is None:
            notes.append(f"The target is the last column, {name!r}. --target chooses another.")
        if name in drop + keep:
            raise ValueError(f"{name!r} is the target, so --drop and --keep cannot name it.")
        X, place = X.drop(columns=name), table.names.index(name)
        if task != "novelty":
            task, y = _target(table, name, task)
            X, lines = X.loc[y.index], np.delete(table.lines, y.index).tolist()
            left_out = sorted([*left_out, *(LeftOut(line, "has no target") for line in lines)])
    assert task is not None
    return Examples(X, y, task, notes, left_out, drop, keep, place, table.decimal_commas)


def _target(table: Table, name: str, task: Task | None) -> tuple[Task, pd.Series]:
    """Give the task, and the target of the rows that have one."""
    numeric = table.kinds[name] == "number"
    words = pd.Series(table.labels(name), dtype=object).dropna()
    numbers = table.frame[name].dropna()
    if not len(numbers) and not len(words):
        raise ValueError(f"The target {name!r} has no values.")
    task = task or (guessed_task(numbers.to_numpy()) if numeric else "classification")
    if task == "classification":
        labels = classes_from(words.tolist(), f"The target {name!r}")
        return task, pd.Series(labels, words.index, name=name)
    if not numeric:
        raise ValueError(f"Regression needs numbers, but {name!r} holds {words.iloc[0]!r}.")
    return task, numbers

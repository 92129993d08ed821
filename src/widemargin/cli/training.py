"""The commands train and cv: from a file to rows, a target and a task, and on to a model.

scikit-learn is slow to load, so it waits until the file has been read.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widemargin.auto.encoding import Encoding
from widemargin.auto.frames import coded
from widemargin.auto.selection import select_columns
from widemargin.cli.labels import classes_from, guessed_task, spelt
from widemargin.cli.options import LearnOptions, PlaceOptions, Task
from widemargin.cli.output import (
    Facts,
    Lines,
    describe_model,
    describe_training,
    show_parts,
    tell,
    tell_left_out,
)
from widemargin.io.atomic import replacing
from widemargin.tables.delimited import LeftOut
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.tables.options import Kind, ReadOptions
from widemargin.tables.parsing import parse
from widemargin.tables.reading import read_table
from widemargin.tables.schema import Column, used
from widemargin.tables.table import Table

_TASKS: dict[str | None, Task] = {
    "c-svc": "classification",
    "nu-svc": "classification",
    "epsilon-svr": "regression",
    "nu-svr": "regression",
    "one-class": "novelty",
}
_FIXED = (
    "C", "nu", "epsilon", "weighting", "degree", "coef0", "metric", "positive", "class_weight",
    "budget",
)  # fmt: skip


@dataclass(frozen=True)
class TrainingData:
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


def train(
    data: str, output: str, target: str | None, report: str | None, folds: int, json: bool,
    learning: LearnOptions, reading: ReadOptions, place: PlaceOptions,
) -> None:  # fmt: skip
    examples = _read(data, target, learning, reading)
    auto = _learner(examples, folds, learning, place).fit(examples.X, examples.y)
    auto.summary_ = replace(
        auto.summary_, target_place=examples.target_place, target_column=examples.target_column
    )
    auto.machine_.model_ = replace(auto.machine_.model_, first_index=examples.first_index)

    from widemargin.io.models import save

    save(auto, output)
    if report:
        from widemargin.report import render

        page = render(
            auto, getattr(examples.X, "frame", examples.X), examples.y,
            title=None if data == "-" else Path(data).name,
            account=examples.account, left_out=examples.left_out,
        )  # fmt: skip
        with replacing(report) as stream:
            stream.write(page.encode())
    written = {"model": output} | ({"report": report} if report else {})
    training = describe_training(auto.summary_, auto.columns_)
    parts = _describe(examples, training, describe_model(auto.machine_.model_))
    show_parts([*parts, (written, [("Wrote", ", ".join(written.values()))])], json)


def cv(
    data: str, target: str | None, folds: int, json: bool,
    learning: LearnOptions, reading: ReadOptions, place: PlaceOptions,
) -> None:  # fmt: skip
    examples = _read(data, target, learning, reading)
    summary, columns = _learner(examples, folds, learning, place).assess(examples.X, examples.y)
    show_parts(_describe(examples, describe_training(summary, columns)), json)


def _read(data: str, target: str | None, learning: LearnOptions, how: ReadOptions) -> TrainingData:
    task = _TASKS.get(learning.formulation, learning.task)
    if learning.task not in (None, task):
        raise ValueError(f"{learning.formulation} is for {task}, not for {learning.task}.")
    examples = read_training_data(data, target, task, learning, how)
    for note in examples.account:
        tell(note)
    tell_left_out(examples.left_out)
    return examples


def _learner(
    examples: TrainingData, folds: int, learning: LearnOptions, place: PlaceOptions
) -> Any:
    from widemargin.auto.estimators import AutoOneClass, AutoSVC, AutoSVR

    kinds: Any = {"classification": AutoSVC, "regression": AutoSVR, "novelty": AutoOneClass}
    auto = kinds[examples.task](
        gamma=_gamma(learning), scale=learning.scale, drop=examples.drop, keep=examples.keep,
        types=examples.types, cv=folds, random_state=learning.seed,
    )  # fmt: skip
    by_nu = learning.nu is not None
    if learning.formulation:
        by_nu = learning.formulation.startswith("nu")
    auto.machine = auto.machines[-1 if by_nu else 0](
        kernel=learning.kernel, solver=learning.solver, tol=learning.tol,
        max_iter=-1 if learning.max_iter is None else learning.max_iter,
        time_limit=learning.time_limit, cache_size=learning.cache_size, n_threads=place.threads,
        device=place.device, scheduler=place.scheduler,
    )  # fmt: skip
    given = {name: value for name in _FIXED if (value := getattr(learning, name)) is not None}
    known = auto.get_params(deep=False)
    if foreign := [name for name in given if name not in known]:
        flag = foreign[0].replace("_", "-")
        raise ValueError(f"--{flag} does not apply to {examples.task}. Check --task.")
    usual = {"probability": learning.probability, "search_rows": learning.search_rows}
    return auto.set_params(**given, **{k: v for k, v in usual.items() if k in known})


def _gamma(learning: LearnOptions) -> float | str | None:
    if learning.gamma is None:
        return None
    if not learning.kernel.strip().isalpha():
        raise ValueError("A kernel's description is complete, so put gamma in it, not in --gamma.")
    try:
        return float(learning.gamma)
    except ValueError:
        return learning.gamma


def _describe(data: TrainingData, *parts: tuple[Facts, Lines]) -> list[tuple[Facts, Lines]]:
    left_out = {"left_out": [row._asdict() for row in data.left_out]}
    return [({"task": data.task}, [("Task", data.task)]), *parts, (left_out, [])]


def read_training_data(
    path: str, target: str | None, task: Task | None, learning: LearnOptions, reading: ReadOptions
) -> TrainingData:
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


def _from_libsvm(data: LibsvmData, task: Task | None) -> TrainingData:
    first = int(0 not in data.rows.indices)
    rows, y = data.checked_rows()[:, first:], data.labels
    if task != "novelty" and (bare := np.isnan(y)).any():
        raise data.fault(int(bare.argmax()), "a row to train on must start with its label")
    task = task or guessed_task(y, lambda: rows)
    if task == "classification":
        y = classes_from(spelt(y), f"The label of {data.name}")
    return TrainingData(rows, None if task == "novelty" else y, task, first_index=first)


def _from_table(
    table: Table, target: str | None, task: Task | None, learning: LearnOptions
) -> TrainingData:
    drop, keep = (tuple(map(table.find, names)) for names in (learning.drop, learning.keep))
    types = {table.find(name): kind for name, kind in _types(learning.type).items()}
    examples = TrainingData(table, None, "novelty", table.account, table.left_out, drop, keep)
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

"""The commands train and cv: from a file to rows, a target and a task, and on to a model.

scikit-learn is slow to load, so it waits until the file has been read.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from widemargin.arrays import Array, Data, densified
from widemargin.auto.encoding import Encoding, coded
from widemargin.auto.selection import select_columns
from widemargin.cli.options import LearnOptions, PlaceOptions, Task
from widemargin.cli.output import Description, tell, tell_left_out
from widemargin.io.atomic import replacing
from widemargin.tables.delimited import LeftOut
from widemargin.tables.libsvm.data import LibsvmData
from widemargin.tables.names import spelt_alike
from widemargin.tables.options import ReadOptions
from widemargin.tables.parsing import parse, spelt
from widemargin.tables.reading import Table, read_table
from widemargin.tables.schema import used

_TASKS: dict[str | None, Task] = {
    "c-svc": "classification",
    "nu-svc": "classification",
    "epsilon-svr": "regression",
    "nu-svr": "regression",
    "one-class": "novelty",
}
# Flags, by where they go. Each has the name of an estimator's argument.
_TO_MACHINE = ("kernel", "solver", "tol", "max_iter", "time_limit", "cache_size")
_TO_FIX = ("C", "nu", "epsilon", "weighting", "degree", "coef0")
_TO_SEARCH = ("metric", "positive", "class_weight", "budget")
_WHERE_KNOWN = ("scale", "probability", "search_rows")

_FEW_CLASSES, _MANY_CLASSES, _MOST_CLASSES = 10, 100, 1000
_EVEN = 10  # the commonest class over the rarest
_TELLING = 5  # the columns that differ most between classes
_PLAIN = re.compile(r"0|-?[1-9]\d{0,17}")


class Training:
    """Making one reads a file, and settles the target and the task."""

    X: Any
    """A `Table`, which brings its schema, or sparse rows."""
    y: Any = None
    first_index: int | None = None

    def __init__(
        self, path: str, target: str | None, flags: LearnOptions, how: ReadOptions
    ) -> None:
        self.path, self.flags = path, flags
        self.task: Any = _TASKS.get(flags.formulation, flags.task)
        if flags.task not in (None, self.task):
            raise ValueError(f"{flags.formulation} is for {self.task}, not for {flags.task}.")
        self.account: list[str] = []
        self.left_out: list[LeftOut] = []
        self._choices: dict[str, Any] = {"drop": (), "keep": ()}  # by the table's own names
        self._about_target: dict[str, Any] = {}  # for the summary
        data = read_table(path, how, _types(flags.type))
        if isinstance(data, Table):
            self._take_table(data, target)
        elif target is None and not (flags.drop or flags.keep or flags.type):
            self._take_libsvm(data)
        else:
            raise ValueError(
                f"{data.name} is LIBSVM text, with no named columns for --target, --drop, --keep "
                "or --type."
            )
        for note in self.account:
            tell(note)
        tell_left_out(self.left_out)

    def train(
        self, folds: int, place: PlaceOptions, output: str, report: str | None
    ) -> Description:
        from widemargin.io.models import save

        auto = self._learner(folds, place).fit(self.X, self.y)
        auto.summary_ = replace(auto.summary_, **self._about_target)
        auto.machine_.model_ = replace(auto.machine_.model_, first_index=self.first_index)
        save(auto, output)
        if report:
            self._write_report(auto, report)
        description = Description(self.task)
        description.add_training(auto.summary_, auto.columns_)
        description.add_model(auto.machine_.model_)
        description.facts["left_out"] = [row._asdict() for row in self.left_out]
        written = {"model": output} | ({"report": report} if report else {})
        description.add("Wrote", ", ".join(written.values()), **written)
        return description

    def assess(self, folds: int, place: PlaceOptions) -> Description:
        description = Description(self.task)
        description.add_training(*self._learner(folds, place).assess(self.X, self.y))
        description.facts["left_out"] = [row._asdict() for row in self.left_out]
        return description

    def _write_report(self, auto: Any, path: str) -> None:
        from widemargin.report import render

        X = getattr(self.X, "frame", self.X)
        title = None if self.path == "-" else Path(self.path).name
        page = render(auto, X, self.y, title=title, account=self.account, left_out=self.left_out)
        with replacing(path) as stream:
            stream.write(page.encode())

    def _learner(self, folds: int, place: PlaceOptions) -> Any:
        from widemargin.auto.estimators import AutoOneClass, AutoSVC, AutoSVR

        kinds: Any = {"classification": AutoSVC, "regression": AutoSVR, "novelty": AutoOneClass}
        flags, kind = self.flags, kinds[self.task]
        auto = kind(gamma=_gamma(flags), cv=folds, random_state=flags.seed, **self._choices)
        by_nu = flags.formulation.startswith("nu") if flags.formulation else flags.nu is not None
        where = {"n_threads": place.threads, "device": place.device, "scheduler": place.scheduler}
        auto.machine = auto.machines[-1 if by_nu else 0](**self._given(_TO_MACHINE), **where)
        given, known = self._given(_TO_FIX + _TO_SEARCH), auto.get_params(deep=False)
        if foreign := [name.replace("_", "-") for name in given if name not in known]:
            raise ValueError(f"--{foreign[0]} does not apply to {self.task}. Check --task.")
        return auto.set_params(**given, **self._given([n for n in _WHERE_KNOWN if n in known]))

    def _given(self, names: Sequence[str]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self.flags, name)) is not None}

    def _take_libsvm(self, data: LibsvmData) -> None:
        self.first_index = int(0 not in data.rows.indices)
        self.X = data.checked_rows()[:, self.first_index :]
        if self.task == "novelty":
            return
        if (bare := np.isnan(data.labels)).any():
            raise data.fault(int(bare.argmax()), "a row to train on must start with its label")
        self.y, self.task = data.labels, self.task or guessed_task(data.labels, lambda: self.X)
        if self.task == "classification":
            self.y = _classes(list(map(spelt, self.y.tolist())), f"The label of {data.name}")

    def _take_table(self, table: Table, target: str | None) -> None:
        drop, keep = (tuple(map(table.find, names)) for names in (self.flags.drop, self.flags.keep))
        types = {table.find(name): kind for name, kind in _types(self.flags.type).items()}
        self.X, self.account, self.left_out = table, table.account, table.left_out
        if target is not None or self.task != "novelty":
            name = table.find(target) if target is not None else table.target or table.names[-1]
            if target is None and not table.target:
                note = f"The target is the last column, {name!r}. --target chooses another."
                self.account.append(note)
            if name in drop + keep:
                raise ValueError(f"{name!r} is the target, so --drop and --keep cannot name it.")
            if kind := types.pop(name, None):
                self.task = self.task or ("regression" if kind == "number" else "classification")
            self._split(table, name, drop, (*keep, *types))
        self._choices = {"drop": drop, "keep": keep, "types": types or None}

    def _split(self, table: Table, name: str, drop: Sequence[str], keep: Sequence[str]) -> None:
        """Take the target out of the table, and with it the rows that have none."""
        schema = dict(table.schema)
        column = replace(schema.pop(name), levels=())
        self._about_target = {"target_place": table.names.index(name), "target_column": column}
        self.X = X = replace(table, schema=schema, values={k: table.values[k] for k in schema})
        if self.task == "novelty":
            return
        self.task, self.y = _target(table, name, self.task, partial(_as_matrix, X, drop, keep))
        rows = self.y.index
        blank = [LeftOut(line, "has no target") for line in np.delete(X.lines, rows).tolist()]
        self.left_out = sorted(table.left_out + blank)
        values = {name: each[rows] for name, each in X.values.items()}
        self.X = replace(X, values=values, cells={}, lines=X.lines[rows])


def _gamma(flags: LearnOptions) -> float | str | None:
    if flags.gamma is None:
        return None
    if not flags.kernel.strip().isalpha():
        raise ValueError("A kernel's description is complete, so put gamma in it, not in --gamma.")
    try:
        return float(flags.gamma)
    except ValueError:
        return flags.gamma


def _types(flags: tuple[str, ...]) -> dict[str, Any]:
    if wrong := [flag for flag in flags if "=" not in flag]:
        raise ValueError(f"--type takes COLUMN=KIND, such as zip=category, and not {wrong[0]!r}.")
    return {name: kind.strip().lower() for name, kind in (flag.rsplit("=", 1) for flag in flags)}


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
    labels = _classes(words.tolist(), f"The target {name!r}")
    return "classification", pd.Series(labels, words.index, name=name)


def _as_matrix(table: Table, drop: Sequence[str], keep: Sequence[str], rows: Any) -> Any:
    columns = used(select_columns(table, drop, keep))
    values, categorical = coded(table, columns)[rows], [c.kind == "category" for c in columns]
    return Encoding.learnt(values, np.array(categorical, bool), True).apply(values)


def guessed_task(numbers: Array, features: Callable[[], Data]) -> Task:
    """Whole numbers name classes if they are few, or all about as common and in no order."""
    values, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    repeated = (values % 1 == 0).all() and len(values) <= len(numbers) / 2
    if len(values) <= 2 or (repeated and len(values) <= _FEW_CLASSES):
        return "classification"
    even = len(values) <= _MANY_CLASSES and counts.min() >= max(5, counts.max() / _EVEN)
    if repeated and even and not _is_quantity(codes, counts, features(), values[0] in (0, 1)):
        return "classification"
    return "regression"


def _is_quantity(codes: Array, counts: Array, X: Data, counted: bool) -> bool:
    """Tell whether rows with neighbouring values are alike, as ages are and class numbers not.

    Values `counted` from 0 or 1 are classes unless the columns show otherwise, with neighbours
    that overlap. Any others are a quantity unless the columns tell them apart in no order.
    """
    averaging = sp.csr_array((1 / counts[codes], (codes, np.arange(len(codes)))))
    filled = sp.csr_array(X)
    filled = filled[:, np.unique(filled.indices)]
    means, squares = (densified(averaging @ part) for part in (filled, filled * filled))
    between, within = means.var(axis=0), np.maximum(squares - means**2, 0).mean(axis=0)
    total = np.maximum(between + within, np.finfo(float).tiny)
    telling = np.argsort(-between / total)[:_TELLING]
    # Von Neumann's ratio: a step between neighbours has twice the variance if order means nothing.
    steps = (np.diff(means, axis=0) ** 2).mean(axis=0)
    ordered = (steps / total)[telling].sum() < (between / total)[telling].sum()
    if counted:
        return bool(ordered and not (4 * within < steps).any())
    by_chance = (between / total).max(initial=0) < 2 * len(counts) / len(codes)
    return bool(ordered or by_chance)


def _classes(words: Sequence[str], name: str) -> Array:
    """Give labels as they were typed, or as integers where those print the same."""
    labels = spelt_alike(np.array(words, object))
    if len(classes := set(labels)) > min(_MOST_CLASSES, max(2 * _FEW_CLASSES, len(words) / 2)):
        raise ValueError(
            f"{name} has {len(classes):,} different values in {len(words):,} rows, which is too "
            "many for classes. Check --target, or for numbers use --task regression."
        )
    return labels.astype(np.int64 if all(map(_PLAIN.fullmatch, classes)) else str)

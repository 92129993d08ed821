"""Many fits at once. A learner with a `fit_batch(batch)` method can share work among them."""

from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from widemargin.arrays import Array, count_rows
from widemargin.model_selection.learners import (
    Metadata,
    fit_arguments,
    follows_requests,
    is_pairwise,
    unfitted,
)
from widemargin.watch import Watch

inside_batch = ContextVar("inside_batch", default=False)
"""Whether the current fit is one of many, so that Ctrl-C belongs to whoever began them."""
_KEPT_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to train on and rows to predict. The other fields cover all the rows."""

    X: Any
    y: Array | None
    weights: Array | None
    train: Array
    test: Array
    groups: Array | None = None
    params: Metadata = field(default_factory=dict)
    """Any other metadata, for scikit-learn's routing."""

    def rows(self, which: Array, pairwise: bool = False) -> Any:
        rows = _safe_indexing(self.X, which)
        return _safe_indexing(rows, self.train, axis=1) if pairwise else rows

    def targets(self, which: Array) -> Array | None:
        return None if self.y is None else self.y[which]

    def metadata(self, which: Array | None = None) -> Metadata:
        """Give the weights, the groups and the rest, for some of the rows or all."""
        named = {"sample_weight": self.weights, "groups": self.groups} | self.params
        return {
            name: _safe_indexing(value, which)
            if which is not None and self._by_row(value)
            else value
            for name, value in named.items()
            if value is not None
        }

    def _by_row(self, value: Any) -> bool:
        listed = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return listed and count_rows(value) == count_rows(self.X)


@dataclass(frozen=True, eq=False)
class Task:
    learner: Any
    """Unfitted. Many tasks may hold the same one, so it is never changed."""
    fold: Fold


@dataclass(frozen=True, eq=False)
class Outcome:
    """The predictions for a fold's test rows. The rest is made only if it is asked for."""

    predictions: Any
    make_learner: Callable[[], Any]
    make_test_rows: Callable[[], Any]
    """Gives the test rows in the form that the fitted learner takes."""

    @cached_property
    def learner(self) -> Any:
        return self.make_learner()


@dataclass(frozen=True, eq=False)
class Batch:
    """`deliver` takes a task's position and its outcome or error, in any order, on any thread.

    Once the `watch` has expired, the remaining tasks are dropped.
    """

    tasks: Sequence[Task]
    deliver: Callable[[int, Outcome | Exception], None]
    watch: Watch = field(default_factory=Watch)
    threads: int | None = None
    """The number to use where a learner does not name its own."""
    notes: dict[Any, Any] = field(default_factory=dict)
    """Where a learner may leave things for the later batches of the same search."""

    def part(self, tasks: dict[int, Task]) -> "Batch":
        """Give a batch of these tasks, which stand in for those at the given positions."""
        positions = list(tasks)
        return replace(
            self,
            tasks=list(tasks.values()),
            deliver=lambda index, outcome: self.deliver(positions[index], outcome),
        )


def _shares_work(learner: Any) -> bool:
    return hasattr(learner, "fit_batch") and not is_pairwise(learner)


def _takes_only(learner: Any, fold: Fold, weights: Array | None) -> bool:
    """Tell whether routing gives the learner these weights and nothing else, as a batch would."""
    if not follows_requests(learner):
        return True
    try:
        arguments = fit_arguments(learner, fold.metadata())
    except UnsetMetadataPassedError:  # Its own fit reports this.
        return False
    return arguments.pop("sample_weight", None) is weights and not arguments


def fit_all(batch: Batch) -> None:
    """Fit each class of learner through its `fit_batch`, or one by one if it has none."""
    kinds = _once_for_each(lambda one: type(one) if _shares_work(one) else None, batch)
    groups: dict[type | None, dict[int, Task]] = {}
    for index, task in enumerate(batch.tasks):
        kind = kinds[id(task.learner)]
        shared = kind and _takes_only(task.learner, task.fold, task.fold.weights)
        groups.setdefault(kind if shared else None, {})[index] = task
    for kind, tasks in groups.items():
        part = batch.part(tasks)
        if kind is None:
            _fit_each(part)
        else:
            part.tasks[0].learner.fit_batch(part)


def _fit_each(batch: Batch) -> None:
    token = inside_batch.set(True)
    try:
        for index, task in enumerate(batch.tasks):
            if batch.watch.expired():
                return
            outcome: Outcome | Exception
            try:
                outcome = _fit_one(unfitted(task.learner), task.fold)
            except Exception as error:
                outcome = error
            batch.deliver(index, outcome)
    finally:
        inside_batch.reset(token)


def _fit_one(learner: Any, fold: Fold) -> Outcome:
    pairwise, train = is_pairwise(learner), fold.train
    arguments = fit_arguments(learner, fold.metadata(train))
    learner.fit(fold.rows(train, pairwise), fold.targets(train), **arguments)
    test_rows = fold.rows(fold.test, pairwise) if len(fold.test) else None
    predictions = None if test_rows is None else learner.predict(test_rows)
    return Outcome(predictions, lambda: learner, lambda: test_rows)


def fit_with_pipelines(batch: Batch) -> None:
    """Like `fit_all`, but split each pipeline so that its last step can share work.

    The transformers are fitted once for each fold. The transformed folds stay in the batch's notes
    while they fit in memory.
    """
    kept = batch.notes.setdefault(fit_with_pipelines, {})
    key_of = _once_for_each(_key_of_transformers, batch)
    ready: dict[int, Task] = {}
    groups: dict[tuple[Hashable, Fold], list[int]] = {}
    for index, task in enumerate(batch.tasks):
        if (key := key_of[id(task.learner)]) is None or not _splits_freely(task):
            ready[index] = task
        else:
            groups.setdefault((key, task.fold), []).append(index)
    heads: dict[int, Pipeline] = {}

    def deliver(index: int, outcome: Outcome | Exception) -> None:
        if index in heads and isinstance(outcome, Outcome):
            outcome = _of_pipeline(outcome, heads.pop(index), batch.tasks[index])
        batch.deliver(index, outcome)

    relayed, held = replace(batch, deliver=deliver), sum(size for *_, size in kept.values())
    for key, indices in groups.items():
        if batch.watch.expired():
            break
        if key not in kept:
            if held > _KEPT_BYTES:
                fit_all(relayed.part(ready))
                kept.clear()
                ready, held = {}, 0
            try:
                kept[key] = _transformed(batch.tasks[indices[0]])
            except Exception as error:
                for index in indices:
                    batch.deliver(index, error)
                continue
            held += kept[key][2]
        head, fold, _ = kept[key]
        for index in indices:
            ready[index], heads[index] = Task(batch.tasks[index].learner[-1], fold), head
    fit_all(relayed.part(ready))


def _once_for_each(function: Callable[[Any], Any], batch: Batch) -> dict[int, Any]:
    """Give the function's value for each distinct learner, by its id."""
    learners = {id(task.learner): task.learner for task in batch.tasks}
    return {identity: function(learner) for identity, learner in learners.items()}


def _transformed(task: Task) -> tuple[Pipeline, Fold, int]:
    """Give a pipeline's fitted transformers, the fold that they make, and its size in bytes."""
    head, fold = clone(task.learner[:-1]), task.fold
    learnt = head.fit_transform(fold.rows(fold.train), fold.targets(fold.train))
    X = _stacked(learnt, head.transform(fold.rows(fold.test)))
    rows = np.concatenate([fold.train, fold.test])
    weights = None if fold.weights is None else fold.weights[rows]
    train, test = np.split(np.arange(len(rows)), [len(fold.train)])
    size = 16 * X.nnz if sp.issparse(X) else 8 * getattr(X, "size", len(X))
    return head, Fold(X, fold.targets(rows), weights, train, test), size


def _stacked(first: Any, second: Any) -> Any:
    """Join two sets of rows, in the form that the last step would have been given."""
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([first, second], "csr")
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second])
    return [*first, *second] if isinstance(first, list) else np.concatenate([first, second])


def _splits_freely(task: Task) -> bool:
    """Tell whether routing leaves the transformers without metadata, as they are fitted here."""
    pipeline, fold = task.learner, task.fold
    return not follows_requests(pipeline) or (
        _takes_only(pipeline[:-1], fold, None) and _takes_only(pipeline[-1], fold, fold.weights)
    )


def _key_of_transformers(learner: Any) -> Hashable:
    """Give the transformers themselves, or None if the learner must stay whole."""
    if type(learner) is not Pipeline or len(learner) < 2 or not _shares_work(learner[-1]):
        return None
    steps = tuple(step for _, step in learner.steps[:-1])
    hashable = all(isinstance(step, Hashable) for step in steps)
    return steps if hashable and not is_pairwise(learner) else None


def _of_pipeline(outcome: Outcome, head: Pipeline, task: Task) -> Outcome:
    """Restate the last step's outcome as that of the whole pipeline."""
    name, fold = task.learner.steps[-1][0], task.fold
    return Outcome(
        outcome.predictions,
        lambda: Pipeline([*head.steps, (name, outcome.learner)]),
        lambda: fold.rows(fold.test),
    )

"""Fit a pipeline's transformers once for each fold, so that its last step can share work."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from widemargin.model_selection.batch import (
    Batch,
    Fold,
    Outcome,
    Task,
    fit_all,
    shares_work,
    takes_only,
)
from widemargin.model_selection.routing import follows_requests
from widemargin.model_selection.traits import is_pairwise, unfitted

_KEPT_BYTES = 2**28


class Transformed:
    """Runs batches, and remembers the folds that it has transformed while they fit in memory."""

    def __init__(self) -> None:
        self._folds: dict[tuple[Hashable, Fold], tuple[Pipeline, Fold]] = {}
        self._bytes = 0

    def fit_all(self, batch: Batch) -> None:
        learners = {id(task.learner): task.learner for task in batch.tasks}
        keys = {identity: _key_of_transformers(one) for identity, one in learners.items()}
        ready: dict[int, Task] = {}
        groups: dict[tuple[Hashable, Fold], list[int]] = {}
        for index, task in enumerate(batch.tasks):
            if (key := keys[id(task.learner)]) is None or not _parts_freely(task):
                ready[index] = task
            else:
                groups.setdefault((key, task.fold), []).append(index)
        heads: dict[int, Pipeline] = {}

        def deliver(index: int, outcome: Outcome | Exception) -> None:
            if index in heads and isinstance(outcome, Outcome):
                outcome = _of_pipeline(outcome, heads.pop(index), batch.tasks[index])
            batch.deliver(index, outcome)

        relayed = replace(batch, deliver=deliver)
        for place, indices in groups.items():
            if batch.watch.expired():
                break
            if place not in self._folds and self._bytes > _KEPT_BYTES:
                fit_all(relayed.part(ready))
                ready, self._folds, self._bytes = {}, {}, 0
            try:
                head, fold = self._folds.get(place) or self._add(place, batch.tasks[indices[0]])
            except Exception as error:
                for index in indices:
                    batch.deliver(index, error)
                continue
            for index in indices:
                ready[index], heads[index] = Task(batch.tasks[index].learner[-1], fold), head
        fit_all(relayed.part(ready))

    def _add(self, place: tuple[Hashable, Fold], task: Task) -> tuple[Pipeline, Fold]:
        head, fold = clone(task.learner[:-1]), task.fold
        learnt = head.fit_transform(fold.rows(fold.train), fold.targets(fold.train))
        X = _stacked(learnt, head.transform(fold.rows(fold.test)))
        rows = np.concatenate([fold.train, fold.test])
        weights = None if fold.weights is None else fold.weights[rows]
        train, test = np.split(np.arange(len(rows)), [len(fold.train)])
        self._bytes += 16 * X.nnz if sp.issparse(X) else 8 * getattr(X, "size", len(X))
        self._folds[place] = head, Fold(X, fold.targets(rows), weights, train, test)
        return self._folds[place]


def _stacked(first: Any, second: Any) -> Any:
    """Join two sets of rows, in the form that the last step would have been given."""
    if sp.issparse(first) or sp.issparse(second):
        return sp.vstack([first, second], "csr")
    if hasattr(first, "iloc"):
        import pandas as pd

        return pd.concat([first, second])
    return [*first, *second] if isinstance(first, list) else np.concatenate([first, second])


def _parts_freely(task: Task) -> bool:
    """Tell whether routing leaves the transformers without metadata, as they are fitted here."""
    pipeline, fold = task.learner, task.fold
    return not follows_requests(pipeline) or (
        takes_only(pipeline[:-1], fold, None) and takes_only(pipeline[-1], fold, fold.weights)
    )


def _key_of_transformers(learner: Any) -> Hashable:
    """Give the transformers themselves, or None if the learner must stay whole."""
    if type(learner) is not Pipeline or len(learner) < 2 or not shares_work(learner[-1]):
        return None
    steps = tuple(step for _, step in learner.steps[:-1])
    hashable = all(isinstance(step, Hashable) for step in steps)
    return steps if hashable and not is_pairwise(learner) else None


class Variants:
    """Copies a learner with other parameters. Pipelines hold the same transformers if they can."""

    def __init__(self, learner: Any) -> None:
        self._learner = learner
        self._transformers: dict[Hashable, list[Any]] = {}

    def __call__(self, params: dict[str, Any]) -> Any:
        learner = unfitted(self._learner).set_params(**clone(params, safe=False))
        if type(learner) is Pipeline:
            key = tuple(
                (name, repr(value) if isinstance(value, Real) else id(value))
                for name, value in params.items()
                if name.partition("__")[0] != learner.steps[-1][0]
            )
            learner.steps[:-1] = self._transformers.setdefault(key, learner.steps[:-1])
        return learner


def _of_pipeline(outcome: Outcome, head: Pipeline, task: Task) -> Outcome:
    """Restate the last step's outcome as that of the whole pipeline."""
    name, fold = task.learner.steps[-1][0], task.fold
    return Outcome(
        outcome.predictions,
        lambda: Pipeline([*head.steps, (name, outcome.learner)]),
        lambda: fold.rows(fold.test),
    )

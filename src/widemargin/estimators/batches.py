"""Restate a batch of learners and folds as jobs for the engine, and hand back what they give."""

import copy
import warnings
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.arrays import Array, Data, count_rows
from widemargin.estimators.inputs import checked_data, reading_of
from widemargin.matrix.binding import Placement
from widemargin.model_selection.batch import Batch, Fold, Outcome
from widemargin.training.paths import run
from widemargin.training.sharing import Job
from widemargin.training.targets import checked_weights

_REMEMBERED = 64  # folds, each of which holds a few numbers for every row


def fit_together(batch: Batch) -> None:
    maker = _Jobs(batch)
    places: dict[Placement, list[Job]] = {}
    for index, task in enumerate(batch.tasks):
        learner = task.learner
        try:
            placement = learner._placement()
            if placement.n_threads is None:
                placement = replace(placement, n_threads=batch.threads)
            job = maker.job(index, learner, task.fold)
        except Exception as error:
            batch.deliver(index, error)
        else:
            places.setdefault(placement, []).append(job)
    for placement, jobs in places.items():
        run(jobs, placement, batch.watch, batch.notes)


class _Jobs:
    """Checks each data set once, and works out each fold's weights and targets once."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        # What the last batch checked still serves, if this one has the same data.
        wanted, last = {id(task.fold.X) for task in batch.tasks}, batch.notes.get(_Jobs, {})
        self._data = batch.notes[_Jobs] = {key: last[key] for key in last if key[0] in wanted}
        self._kinds: dict[str, Any] = {}
        self._weights = lru_cache(_REMEMBERED)(_weights_of)
        self._targets = lru_cache(_REMEMBERED)(
            lambda kind, fold: self._kinds[kind]._targets(fold.y, self._weights(fold))
        )

    def job(self, index: int, learner: Any, fold: Fold) -> Job:
        data, columns = self._checked(learner, fold.X)
        own = vars(learner)
        kind = repr((own.get("class_weight"), own.get("decision_function_shape")))
        self._kinds[kind] = learner
        targets = partial(self._targets, kind, fold)
        fail = partial(self._batch.deliver, index)

        def adopt(fit: Any) -> Any:
            fitted = copy.copy(learner)
            fitted.__dict__ |= columns
            return fitted._adopt_fit(fit, targets(), data)

        def finish(fit: Any, predictions: Array | None) -> None:
            try:
                if warning := fit.warning:
                    warnings.warn(warning, ConvergenceWarning, stacklevel=1)
            except ConvergenceWarning as error:  # The user's filters made it an error.
                return fail(error)
            test_rows = partial(fold.rows, fold.test)
            return self._batch.deliver(index, Outcome(predictions, partial(adopt, fit), test_rows))

        settings = learner._settings(data, self._weights(fold))
        return Job(settings, data, targets, (kind, fold), len(fold.train), fold.test, finish, fail)

    def _checked(self, learner: Any, X: Any) -> tuple[Data, dict[str, Any]]:
        """Give the rows, and the attributes that describe their columns."""
        key = id(X), reading_of(learner)
        if key not in self._data:
            data = checked_data(reader := copy.copy(learner), X, reset=True)
            columns = {k: v for k, v in vars(reader).items() if k.endswith("_in_")}
            self._data[key] = data, columns, X  # Holding X reserves its id.
        return self._data[key][:2]


def _weights_of(fold: Fold) -> Array:
    count = count_rows(fold.X)
    weights = np.bincount(fold.train, minlength=count).astype(float)
    return weights if fold.weights is None else checked_weights(weights * fold.weights, count)

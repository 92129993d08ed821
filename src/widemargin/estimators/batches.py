"""Restate a batch of learners and folds as jobs for the engine, and hand back what they give."""

import copy
import warnings
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widemargin.arrays import Array, Data, count_rows
from widemargin.estimators.inputs import checked_data
from widemargin.kernels import is_built_in
from widemargin.matrix.binding import Placement
from widemargin.model_selection.batch import Batch, Fold, Outcome
from widemargin.training.family import Job, Result
from widemargin.training.series import run
from widemargin.training.targets import checked_weights

if TYPE_CHECKING:
    from widemargin.estimators.machine import SupportVectorMachine

_REMEMBERED = 64  # folds, each of which holds a few numbers for every row


def fit_together(batch: Batch) -> None:
    clerk = _Clerk(batch)
    places: dict[Placement, list[Job]] = {}
    for index, task in enumerate(batch.tasks):
        learner = task.learner
        try:
            threads = batch.threads if learner.n_threads is None else learner.n_threads
            placement = Placement(threads, learner.device, learner.scheduler)
            job = clerk.job(index, learner, task.fold)
        except Exception as error:
            batch.deliver(index, error)
        else:
            places.setdefault(placement, []).append(job)
    for placement, jobs in places.items():
        run(jobs, placement, batch.watch, batch.notes)


class _Clerk:
    """Checks each data set once, and works out each fold's weights and examples once."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        # What the last batch checked still serves, if this one has the same data.
        wanted, last = {id(task.fold.X) for task in batch.tasks}, batch.notes.get(_Clerk, {})
        self._data = batch.notes[_Clerk] = {key: last[key] for key in last if key[0] in wanted}
        self._kinds: dict[str, SupportVectorMachine] = {}
        self._weights = lru_cache(_REMEMBERED)(_weights_of)
        self._examples = lru_cache(_REMEMBERED)(
            lambda kind, fold: self._kinds[kind]._examples(fold.y, self._weights(fold))
        )

    def job(self, index: int, learner: "SupportVectorMachine", fold: Fold) -> Job:
        data, columns = self._checked(learner, fold.X)
        own = vars(learner)
        kind = repr((own.get("class_weight"), own.get("decision_function_shape")))
        self._kinds[kind] = learner
        examples = partial(self._examples, kind, fold)

        def adopt(result: Result) -> "SupportVectorMachine":
            fitted = copy.copy(learner)
            fitted.__dict__ |= columns
            return fitted._adopt_fit(result.make_fit(), examples(), data)

        def finish(result: Result | Exception) -> None:
            if isinstance(result, Exception):
                return self._batch.deliver(index, result)
            try:
                if result.warning:
                    warnings.warn(result.warning, ConvergenceWarning, stacklevel=1)
            except ConvergenceWarning as error:  # The user's filters made it an error.
                return self._batch.deliver(index, error)
            test_rows = partial(fold.rows, fold.test)
            outcome = Outcome(result.predictions, partial(adopt, result), test_rows)
            return self._batch.deliver(index, outcome)

        settings = learner._settings(data, self._weights(fold))
        return Job(settings, data, examples, (kind, fold), len(fold.train), fold.test, finish)

    def _checked(self, learner: "SupportVectorMachine", X: Any) -> tuple[Data, dict[str, Any]]:
        """Give the rows, and the attributes that describe their columns."""
        key = id(X), callable(learner.kernel) and not is_built_in(learner.kernel)
        if key not in self._data:
            data = checked_data(reader := copy.copy(learner), X, reset=True)
            columns = {k: v for k, v in vars(reader).items() if k.endswith("_in_")}
            self._data[key] = data, columns, X  # Holding X reserves its id.
        return self._data[key][:2]


def _weights_of(fold: Fold) -> Array:
    count = count_rows(fold.X)
    weights = np.bincount(fold.train, minlength=count).astype(float)
    return weights if fold.weights is None else checked_weights(weights * fold.weights, count)

"""A target in the form that the search sees, and the way back to the user's own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets
from widemargin.learners.batch import Outcome
from widemargin.learners.folds import whole
from widemargin.learners.metrics import Metric
from widemargin.libsvm.scaling import with_target_scaling


class Target:
    """No target at all, as for novelty detection. The score is the share of rows found usual."""

    def __init__(self, count: int) -> None:
        self.values: Array = np.ones(count, int)
        self.strata: Array = np.zeros(count, int)
        self.metric: Any = inlier_share
        self.trivial: Any = None
        """A learner that ignores the columns."""

    def for_folds(self, machine: Any) -> Any:
        return machine

    def restored(self, predictions: Array) -> Array:
        return predictions

    def can_learn_from(self, rows: Array) -> bool:
        return True

    def fit(self, machine: Any, rows: Any) -> Any:
        """Give the machine fitted on all rows, answering in the user's own terms."""
        return machine.fit(rows)


class Classes(Target):
    """Named metrics see class numbers, so `f1` takes the second class as the positive one."""

    def __init__(self, owner: Any, y: Any, count: int, metric: Any) -> None:
        if y is not None and np.any(blank := np.asarray(pd.isna(np.asarray(y, object)))):
            raise ValueError(f"y has no value in row {blank.argmax()}. Leave such rows out.")
        self._labels = checked_targets(owner, y, count, labels=True)
        self.classes, self.strata = np.unique(self._labels, return_inverse=True)
        if len(self.classes) < 2:
            raise ValueError(f"The target has only one class, {self.classes.tolist()[0]!r}.")
        self._numbered = not callable(metric)
        self.values = self.strata if self._numbered else self._labels
        self.metric, self.trivial = metric, DummyClassifier()

    def for_folds(self, machine: Any) -> Any:
        if not (self._numbered and isinstance(weights := machine.class_weight, Mapping)):
            return machine
        numbered = {code: weights.get(label, 1) for code, label in enumerate(self.classes.tolist())}
        return machine.set_params(class_weight=numbered)

    def restored(self, predictions: Array) -> Array:
        return self.classes[predictions] if self._numbered else predictions

    def can_learn_from(self, rows: Array) -> bool:
        return bool(np.ptp(self.strata[rows]))

    def fit(self, machine: Any, rows: Any) -> Any:
        return machine.fit(rows, self._labels)


class Quantity(Target):
    """Standardising only sets the unit of C, epsilon and tol, so all folds may share it."""

    def __init__(self, owner: Any, y: Any, count: int, metric: Any, scale: bool) -> None:
        super().__init__(count)
        y = checked_targets(owner, y, count, labels=False)
        self._centre = float(y.mean()) if scale else 0.0
        self._unit = float(y.std() or 1.0) if scale else 1.0
        self.values, self.trivial = (y - self._centre) / self._unit, DummyRegressor()
        self.metric = _InOwnUnits(Metric.of(metric, "regressor"), self._centre, self._unit)

    def restored(self, predictions: Array) -> Array:
        return predictions * self._unit + self._centre

    def fit(self, machine: Any, rows: Any) -> Any:
        model = machine.fit(rows, self.values).model_
        for name in {"C", "epsilon"} & vars(machine).keys():
            setattr(machine, name, float(getattr(machine, name) * self._unit))
        return machine._adopt(with_target_scaling(model, self._centre, self._unit))


def inlier_share(_: Array, predicted: Array) -> float:
    return float(np.mean(predicted == 1))


class _InOwnUnits:
    """Scores standardised predictions as if they had never been standardised."""

    def __init__(self, metric: Metric, centre: float, unit: float) -> None:
        self.__name__, self._metric, self._centre, self._unit = metric.name, metric, centre, unit

    def __call__(self, truth: Array, predicted: Array) -> float:
        truth, predicted = (values * self._unit + self._centre for values in (truth, predicted))
        rows = whole(predicted, truth, None)
        outcome = Outcome(predicted, _Echo, lambda: predicted)
        return self._metric(replace(rows, test=rows.train), outcome)


class _Echo(RegressorMixin, BaseEstimator):
    """A scorer wants a learner to ask. This one is handed its answers."""

    def predict(self, X: Array) -> Array:
        return X

"""A target in the form that the search sees, and the way back to the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets
from widemargin.model import Model
from widemargin.model_selection.folds import whole
from widemargin.model_selection.scoring import Metric
from widemargin.tables.names import canonical, listed, respellings, spelt_alike
from widemargin.tables.parsing import number, spelt


class Target:
    """No target at all, as for novelty detection. The score is the share of rows found usual."""

    counts: tuple[int, ...] = ()
    positive: Any = None

    def __init__(self, count: int) -> None:
        self.values: Array = np.ones(count, int)
        self.strata: Array = np.zeros(count, int)
        self.metric: Any = inlier_share
        self.baseline: Any = None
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


class ClassTarget(Target):
    """Named metrics see class numbers, of which 1 is the positive class if there are two."""

    def __init__(self, owner: Any, y: Any, count: int, metric: Any, positive: Any) -> None:
        self._labels = checked_targets(owner, spelt_alike(as_labels(y)), count, labels=True)
        self.classes, self.strata, counts = np.unique(
            self._labels, return_inverse=True, return_counts=True
        )
        if len(self.classes) < 2:
            raise ValueError(f"The target has only one class, {self.classes.tolist()[0]!r}.")
        self.counts, self._numbered = tuple(counts.tolist()), not callable(metric)
        if (place := self._positive_place(positive)) is not None:
            label = self.classes.tolist()[place]
            self.positive = label if isinstance(label, int | float | str) else str(label)
        if place == 0 and isinstance(metric, str):
            self.classes, self.strata = self.classes[::-1], 1 - self.strata
        self.values = self.strata if self._numbered else self._labels
        self.metric, self.baseline = self._in_labels(metric), DummyClassifier()

    def _positive_place(self, positive: Any) -> int | None:
        words = [spelt(label) for label in self.classes]
        if positive is None:
            plain = [canonical(word) in ("1", "true", "yes") for word in words]
            rarer = int(self.counts[1] <= self.counts[0])
            return None if len(words) > 2 else plain.index(True) if any(plain) else rarer
        if len(words) > 2:
            raise ValueError(f"A positive class needs two classes, but there are {len(words):,}.")
        word = respellings([spelt(positive)], words).get(spelt(positive), spelt(positive))
        if word not in words:
            raise ValueError(f"The positive class {positive!r} is not one of {listed(words)}.")
        return words.index(word)

    def _in_labels(self, metric: Any) -> Any:
        """A regression's metric measures how far apart labels are, so it needs their values."""
        scoring = Metric.of(metric, "classifier")
        function = getattr(scoring.function, "_score_func", None)
        if not (self._numbered and function and function.__module__.endswith("_regression")):
            return metric
        sizes = np.array([number(spelt(label), ".") for label in self.classes])
        if np.isnan(sizes).any():
            raise ValueError(
                f"The metric {metric!r} needs labels that are numbers, not "
                f"{listed(self.classes.tolist())}. Choose one for classes, such as 'f1_macro'."
            )
        return _InOwnUnits(scoring, sizes.take)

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


class RegressionTarget(Target):
    """Standardising only sets the unit of C, epsilon and tol, so all folds may share it."""

    def __init__(self, owner: Any, y: Any, count: int, metric: Any, scale: bool) -> None:
        super().__init__(count)
        y = checked_targets(owner, y, count, labels=False)
        self._centre = float(y.mean()) if scale else 0.0
        self._unit = float(y.std() or 1.0) if scale else 1.0
        self.values, self.baseline = (y - self._centre) / self._unit, DummyRegressor()
        self.metric = _InOwnUnits(Metric.of(metric, "regressor"), self.restored)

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
    """Scores standardised predictions, or class numbers, by the values that they stand for."""

    def __init__(self, metric: Metric, restored: Callable[[Array], Array]) -> None:
        self.__name__, self._metric, self._restored = metric.name, metric, restored

    def __call__(self, truth: Array, predicted: Array) -> float:
        truth, predicted = self._restored(truth), self._restored(predicted)
        return self._metric.on_all_rows(
            whole(predicted, truth, None), predicted, _IdentityRegressor()
        )


class _IdentityRegressor(RegressorMixin, BaseEstimator):
    """A scorer wants a learner to ask. This one is handed its answers."""

    def predict(self, X: Array) -> Array:
        return X


def as_labels(y: Any) -> Any:
    """Give labels as a NumPy array of their own type, whatever dtype or library held them."""
    if y is None:
        return None
    labels = np.asarray(y)
    if (blank := np.asarray(pd.isna(np.asarray(y, object)))).any():
        raise ValueError(f"y has no value in row {blank.argmax()}. Leave such rows out.")
    held = pd.api.types.infer_dtype(labels.ravel()) if labels.dtype == object else None
    if held in ("integer", "boolean", "floating", "mixed-integer-float"):
        return np.array(labels.tolist())
    if held == "date":
        return labels.astype("datetime64[D]")
    if held not in (None, "string", "empty"):
        kinds = sorted({type(label).__name__ for label in labels.ravel()})
        raise ValueError(
            f"Labels must be all numbers, all text or all dates, but y holds {listed(kinds)}. "
            "Convert them, as y.astype(str) does."
        )
    return labels


def with_target_scaling(model: Model, offset: float, scale: float) -> Model:
    """Give the regression that predicts `offset + scale * model.predict(x)`."""
    return replace(
        model,
        coefficients=model.coefficients * scale,
        intercepts=model.intercepts * scale + offset,
        laplace_scale=model.laplace_scale and model.laplace_scale * scale,
    )

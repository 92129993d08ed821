"""Score the outcome of a fold. Higher is better."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from widemargin.arrays import Array
from widemargin.model_selection.batch import Fold, Outcome
from widemargin.model_selection.routing import follows_requests, requested

_DEFAULTS = {"classifier": "accuracy", "regressor": "r2"}


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., float]
    form: Literal["predictions", "named scorer", "scorer"]
    """A scorer takes (learner, X, y). Other functions take (y_true, y_predicted)."""
    takes_weights: bool

    @classmethod
    def of(cls, metric: Any, kind: str | None) -> "Metric":
        """Accept a scorer's name, a scorer, a function of two arrays, or None for the usual."""
        if metric is None and (metric := _DEFAULTS.get(kind or "")) is None:
            raise ValueError("This learner is neither a classifier nor a regressor: give a metric.")
        if isinstance(metric, str) and metric in get_scorer_names():
            if (metric, kind) == ("accuracy", "classifier"):
                return cls(metric, _accuracy, "predictions", takes_weights=True)
            scorer = get_scorer(metric)
            return cls(metric, scorer, "named scorer", _takes_weights(scorer))
        if not callable(metric):
            raise ValueError(
                f"Unknown metric {metric!r}. Give a function (y_true, y_predicted), "
                f"or one of {', '.join(get_scorer_names())}."
            )
        needed = sum(
            one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD
            for one in inspect.signature(metric).parameters.values()
        )
        name = getattr(metric, "__name__", "score")
        return cls(name, metric, "scorer" if needed == 3 else "predictions", _takes_weights(metric))

    @property
    def asks_learner(self) -> bool:
        return self.form != "predictions"

    def __call__(self, fold: Fold, outcome: Outcome) -> float:
        test, extra, routed = (
            fold.test,
            {},
            self.form == "scorer" and follows_requests(self.function),
        )
        if fold.weights is not None:
            counted = self._counted(fold.weights[test], routed)
            test, outcome = test[counted], _only(outcome, counted)
            extra = {"sample_weight": fold.weights[test]} if self.takes_weights else {}
        if routed:
            extra = requested(self.function, "score", fold.metadata(test))
        truth: Any = fold.targets(test)
        if self.asks_learner:
            learner = outcome.learner if self.form == "scorer" else _Answered(outcome)
            return float(self.function(learner, outcome.make_test_rows(), truth, **extra))
        predicted = np.asarray(outcome.predictions)
        if truth is not None and truth.size == len(truth) == predicted.size:
            truth, predicted = truth.ravel(), predicted.ravel()
        return float(self.function(truth, predicted, **extra))

    def _counted(self, weights: Array, routed: bool) -> Array:
        """List the rows that have weight. Whole weights repeat them, if they cannot be passed."""
        passable = routed or self.takes_weights
        repeating = not passable and (weights % 1 == 0).all() and weights.max() < 1000
        return np.arange(len(weights)).repeat((weights if repeating else weights > 0).astype(int))


class _Answered:
    """A fitted learner that has already predicted the rows that a scorer will ask about."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def predict(self, X: Any) -> Any:
        return self._outcome.predictions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._outcome.learner, name)


def _takes_weights(metric: Any) -> bool:
    """A scikit-learn scorer always offers to, but only hands them to the function inside it."""
    return "sample_weight" in inspect.signature(getattr(metric, "_score_func", metric)).parameters


def _only(outcome: Outcome, rows: Array) -> Outcome:
    return Outcome(
        np.asarray(outcome.predictions)[rows],
        lambda: outcome.learner,
        lambda: _safe_indexing(outcome.make_test_rows(), rows),
    )


def _accuracy(truth: Array, predicted: Array, sample_weight: Array | None = None) -> float:
    """scikit-learn's checks take longer than a small fit, so plain labels go without them."""
    if truth.ndim == 1 and truth.dtype == predicted.dtype:
        return float(np.average(truth == predicted, weights=sample_weight))
    return accuracy_score(truth, predicted, sample_weight=sample_weight)

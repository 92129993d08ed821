"""Score the outcome of a fold. Higher is better."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from widemargin.learners.batch import Fold, Outcome

_DEFAULTS = {"classifier": "accuracy", "regressor": "r2"}


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[..., float]
    asks_learner: bool
    """Whether the function takes (learner, X, y), and not (y_true, y_predicted)."""
    takes_weights: bool

    @classmethod
    def of(cls, metric: Any, kind: str | None) -> "Metric":
        """Accept a scorer's name, a scorer, a function of two arrays, or None for the usual."""
        if metric is None and (metric := _DEFAULTS.get(kind or "")) is None:
            raise ValueError("This learner is neither a classifier nor a regressor: give a metric.")
        if isinstance(metric, str) and metric in get_scorer_names():
            return cls(metric, get_scorer(metric), True, True)
        if not callable(metric):
            raise ValueError(
                f"Unknown metric {metric!r}. Give a function (y_true, y_predicted), "
                f"or one of {', '.join(get_scorer_names())}."
            )
        arguments = inspect.signature(metric).parameters
        needed = sum(
            one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD
            for one in arguments.values()
        )
        name = getattr(metric, "__name__", "score")
        return cls(name, metric, needed == 3, "sample_weight" in arguments)

    def __call__(self, fold: Fold, outcome: Outcome) -> float:
        truth, predicted = fold.targets(fold.test), np.asarray(outcome.predictions)
        weights = None if fold.weights is None else fold.weights[fold.test]
        if truth is not None and truth.size == len(truth) == predicted.size:
            truth, predicted = truth.ravel(), predicted.ravel()
            # scikit-learn's checks take longer than a small fit.
            if self.name == "accuracy" and self.asks_learner and truth.dtype == predicted.dtype:
                return float(np.average(truth == predicted, weights=weights))
        extra = {"sample_weight": weights} if weights is not None and self.takes_weights else {}
        if self.asks_learner:
            return float(self.function(outcome.learner, outcome.make_test_rows(), truth, **extra))
        if weights is not None and not extra:
            truth, predicted = (
                truth if truth is None else truth[weights > 0],
                predicted[weights > 0],
            )
        return float(self.function(truth, predicted, **extra))

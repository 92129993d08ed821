"""Make a classifier of many classes out of any learner of two."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags, _safe_indexing, column_or_1d
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array
from widemargin.model_selection.batch import Batch, Fold, Outcome, Task, fit_all
from widemargin.model_selection.folds import whole
from widemargin.model_selection.learners import (
    default_space,
    follows_requests,
    is_pairwise,
    require_routed,
    router,
    tags_of,
    unfitted,
)
from widemargin.model_selection.spaces import prefixed
from widemargin.multiclass import class_pairs, couple, tally
from widemargin.training.targets import Targets


def _has_probabilities(wrapper: Any) -> bool:
    return hasattr(getattr(wrapper, "estimators_", [wrapper.estimator])[0], "predict_proba")


class Wrapper(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):
    """Each of `estimators_` learns the labels 0 and 1. Two classes need only one of them."""

    # Only the learner's own requests bring metadata to `fit`.
    __metadata_request__fit: ClassVar = {"sample_weight": False, "groups": False}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    classes_: Any
    estimators_: list[Any]
    _columns: list[Array] | None = None
    """On a precomputed kernel, each learner reads only the columns of its own training rows."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = tags_of(self.estimator).input_tags
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` sends metadata, for scikit-learn's routing."""
        return router(self, estimator=(self.estimator, "fit")).add_self_request(self)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Train every two-class learner. A class whose rows have no weight is left out.

        `groups` are for a learner that makes folds of its own, as `Tuned` does.
        With metadata routing, the learner gets what it requests of these and of `params`.
        """
        learner, labels = unfitted(self.estimator), column_or_1d(y, warn=True)
        weighted = {"sample_weight": sample_weight} if follows_requests(learner) else {}
        require_routed(self, params | weighted)
        data = whole(X, labels, sample_weight, groups, params)
        check_classification_targets(labels)
        weights = np.ones(len(labels)) if data.weights is None else data.weights
        examples = Targets.labelled(labels, weights)
        classes: Any = examples.classes
        codes = np.where(weights > 0, examples.targets, -1)
        folds = self._folds(data, codes, len(classes))
        outcomes: dict[int, Any] = {}

        def deliver(index: int, outcome: Outcome | Exception) -> None:
            outcomes[index] = outcome if isinstance(outcome, Exception) else outcome.learner
            if isinstance(outcome, Exception):
                batch.watch.deadline = -math.inf

        fit_all(batch := Batch([Task(learner, fold) for fold in folds], deliver))
        for outcome in outcomes.values():
            if isinstance(outcome, Exception):
                raise outcome
        self.classes_, self.estimators_ = classes, [outcomes[k] for k in range(len(folds))]
        self._columns = [fold.train for fold in folds] if is_pairwise(learner) else None
        self._width = len(labels)
        return self

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        codes = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_[codes]

    def decision_function(self, X: Any) -> Array:
        """Give a score for each class, or for two classes one that is positive for the second."""
        values = self._outputs(_confidence, X)
        return values[0] if len(self.classes_) == 2 else self._scores(values).T

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability for each of `classes_`."""
        ones = self._outputs(lambda learner, rows: learner.predict_proba(rows)[:, 1], X)
        if len(self.classes_) == 2:
            return np.column_stack([1 - ones[0], ones[0]])
        return self._probabilities(ones)

    def default_space(self, X: Any, y: Any) -> dict[str, Any]:
        return prefixed("estimator", default_space(self.estimator, X, y))

    @property
    def n_features_in_(self) -> int:
        return self._width if self._columns else self.estimators_[0].n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimators_[0].feature_names_in_

    def _outputs(self, method: Any, X: Any) -> Array:
        """Give a line of outputs for each learner."""
        check_is_fitted(self)
        if not self._columns:
            return np.array([method(learner, X) for learner in self.estimators_])
        if np.shape(X)[1:] != (self._width,):
            raise ValueError(f"X must have a column for each of the {self._width} training rows.")
        parts = (_safe_indexing(X, columns, axis=1) for columns in self._columns)
        return np.array(list(map(method, self.estimators_, parts)))

    def _folds(self, data: Fold, codes: Array, classes: int) -> list[Fold]:
        raise NotImplementedError

    def _scores(self, values: Array) -> Array:
        raise NotImplementedError

    def _probabilities(self, ones: Array) -> Array:
        raise NotImplementedError


class OneVsOne(Wrapper):
    """Train a learner for each pair of classes, and let them vote. Confidence settles a tie.

    Parameters
    ----------
    estimator : object
        A learner of two classes. Each copy in `estimators_` learns the labels 0 and 1.

    Examples
    --------
    >>> from widemargin import SVC, OneVsOne
    >>> model = OneVsOne(SVC(C=100)).fit([[0, 0], [0, 1], [1, 0], [1, 1]], list("abcd"))
    >>> len(model.estimators_), model.predict([[0.9, 0.1]]).tolist()
    (6, ['c'])
    """

    def _folds(self, data: Fold, codes: Array, classes: int) -> list[Fold]:
        members = [codes == code for code in range(classes)]
        labels = [member.astype(int) for member in members]
        return [
            replace(data, y=labels[second], train=np.flatnonzero(members[first] | members[second]))
            for first, second in class_pairs(classes)
        ]

    def _scores(self, values: Array) -> Array:
        # A value of exactly 0 is a vote for the first class, as it is with two classes.
        return tally(np.where(values, -values, np.finfo(float).tiny), len(self.classes_)).scores()

    def _probabilities(self, ones: Array) -> Array:
        return couple(1 - ones, len(self.classes_))


class OneVsRest(Wrapper):
    """Train a learner for each class against all the others. The most confident one wins.

    Parameters
    ----------
    estimator : object
        A learner of two classes. Each copy in `estimators_` learns the labels 0 and 1.

    Examples
    --------
    >>> from widemargin import SVC, OneVsRest
    >>> model = OneVsRest(SVC(C=100)).fit([[0, 0], [0, 1], [1, 0], [1, 1]], list("abcd"))
    >>> len(model.estimators_), model.predict([[0.9, 0.1]]).tolist()
    (4, ['c'])
    """

    def _folds(self, data: Fold, codes: Array, classes: int) -> list[Fold]:
        rows, singled = np.flatnonzero(codes >= 0), range(classes) if classes > 2 else [1]
        return [replace(data, y=(codes == code).astype(int), train=rows) for code in singled]

    def _scores(self, values: Array) -> Array:
        return values

    def _probabilities(self, ones: Array) -> Array:
        ones = np.where(ones.any(axis=0), ones, 1.0)  # No learner claims the row.
        return (ones / ones.sum(axis=0)).T


def _confidence(learner: Any, X: Any) -> Array:
    """Give values that are positive for label 1, as finely graded as the learner can."""
    if hasattr(learner, "decision_function"):
        return np.ravel(learner.decision_function(X))
    if hasattr(learner, "predict_proba"):
        return learner.predict_proba(X)[:, 1] - 0.5
    return np.ravel(learner.predict(X)) - 0.5

"""Support vector classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets, store_arguments
from widemargin.estimators.machine import SupportVectorMachine
from widemargin.model import Model
from widemargin.solvers import Solver
from widemargin.training.targets import Targets


def _has_probabilities(classifier: Any) -> bool:
    if not classifier._probability():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Classifier(ClassifierMixin, SupportVectorMachine):
    class_weight: Any
    decision_function_shape: str

    def predict(self, X: Any) -> Array:
        """Give the class with the most votes, or with `probability=True` the most probable one."""
        model, data = self._ready(X)
        return model.predict(data)

    def decision_function(self, X: Any) -> Array:
        """Give a value for each row, positive for `classes_[1]`.

        With more than two classes, give a score for each class, or with
        `decision_function_shape="ovo"` a value for each pair, positive for its first class.
        """
        model, data = self._ready(X)
        if len(self.classes_) == 2:
            return -model.values(data)[:, 0]
        return model.values(data) if self.decision_function_shape == "ovo" else model.scores(data)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability for each of `classes_`."""
        model, data = self._ready(X)
        if model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return model.probabilities(data)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _examples(self, y: Any, weights: Array) -> Targets:
        if (shape := self.decision_function_shape) not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo', not {shape!r}.")
        labels = checked_targets(self, y, len(weights), labels=True)
        return Targets.labelled(labels, weights, self.class_weight)

    def _adopt(self, model: Model) -> Self:
        self.classes_: Any = model.classes
        sigmoids = np.empty((0, 2)) if model.sigmoids is None else model.sigmoids
        self.probA_, self.probB_ = sigmoids[:, 0], sigmoids[:, 1]
        return super()._adopt(model)


class SVC(Classifier):
    """The soft-margin classifier. A larger `C` fits the training rows more closely.

    It takes the arguments of `sklearn.svm.SVC`, and those after `random_state` besides.

    >>> SVC(C=10).fit([[0, 0], [1, 1]], ["low", "high"]).predict([[0.9, 0.8]]).tolist()
    ['high']
    """

    formulation = "c_svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: Any = None,
        solver: str | Solver = "auto",
        n_threads: int | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())


class NuSVC(Classifier):
    """A classifier in which at most a share `nu` of the rows fall inside the margin."""

    formulation = "nu_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        probability: bool = False,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        random_state: Any = None,
        solver: str | Solver = "auto",
        n_threads: int | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())

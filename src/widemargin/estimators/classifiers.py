"""Support vector classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.machine import SupportVectorMachine, estimator
from widemargin.model import Model
from widemargin.training.targets import Targets


def _has_probabilities(classifier: Any) -> bool:
    if not classifier._probability():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


@estimator
class BaseClassifier(ClassifierMixin, SupportVectorMachine):
    _documented = """\
    probability : bool, default=False
        Whether to calibrate probabilities on five folds. `predict` then gives the likeliest class.
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's rows. "balanced" makes the classes weigh the same."""

    probability: bool = False
    class_weight: Any = None

    def predict(self, X: Any) -> Array:
        """Give the winning class, or with `probability=True` the most probable one."""
        model, data = self._ready(X)
        return model.predict(data)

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

    def _targets(self, y: Any, weights: Array) -> Targets:
        labels = checked_targets(self, y, len(weights), labels=True)
        return Targets.labelled(labels, weights, self.class_weight)


@estimator
class Classifier(BaseClassifier, KernelMachine):
    _documented = """\
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair of classes.
    break_ties : bool, default=True
        Whether decision values settle a tied vote. Otherwise the first class wins it."""

    decision_function_shape: str = "ovr"
    break_ties: bool = True

    def decision_function(self, X: Any) -> Array:
        """Give a value for each row, positive for `classes_[1]`.

        With more than two classes, give a score for each class, or with
        `decision_function_shape="ovo"` a value for each pair, positive for its first class.
        """
        model, data = self._ready(X)
        if len(self.classes_) == 2:
            return -model.values(data)[:, 0]
        return model.values(data) if self.decision_function_shape == "ovo" else model.scores(data)

    def _targets(self, y: Any, weights: Array) -> Targets:
        if (shape := self.decision_function_shape) not in ("ovr", "ovo"):
            raise ValueError(f"decision_function_shape must be 'ovr' or 'ovo', not {shape!r}.")
        return super()._targets(y, weights)

    def _adopt(self, model: Model) -> Self:
        self.classes_: Any = model.classes
        sigmoids = np.empty((0, 2)) if model.sigmoids is None else model.sigmoids
        self.probA_, self.probB_ = sigmoids[:, 0], sigmoids[:, 1]
        return super()._adopt(model)


@estimator
class SVC(Classifier):
    """The soft-margin classifier. It takes the arguments of `sklearn.svm.SVC`, and more.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a row inside the margin. A larger one fits the training rows more closely, and
        infinity gives a hard margin.
    {shared}

    Examples
    --------
    >>> SVC(C=10).fit([[0, 0], [1, 1]], ["low", "high"]).predict([[0.9, 0.8]]).tolist()
    ['high']
    """

    formulation = "c_svc"
    C: float = 1.0


@estimator
class NuSVC(Classifier):
    """A classifier that is told how many rows may fall inside its margin, in place of their cost.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows fall inside the margin, and at least this share are support
        vectors.
    {shared}

    Examples
    --------
    >>> NuSVC(nu=0.5).fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[3.5]]).tolist()
    [1]
    """

    formulation = "nu_svc"
    nu: float = 0.5

"""Support vector regression."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.machine import SupportVectorMachine, estimator
from widemargin.training.targets import Targets


class BaseRegressor(RegressorMixin, SupportVectorMachine):
    def predict(self, X: Any) -> Array:
        model, data = self._ready(X)
        return model.predict(data)

    def _targets(self, y: Any, weights: Array) -> Targets:
        return Targets(checked_targets(self, y, len(weights), labels=False), weights)


@estimator
class Regressor(BaseRegressor, KernelMachine):
    """A regressor with a kernel."""


@estimator
class SVR(Regressor):
    """Regression that ignores small errors. It takes the arguments of `sklearn.svm.SVR`, and more.

    Parameters
    ----------
    C : float, default=1.0
        The cost of each unit of error outside the tube.
    epsilon : float, default=0.1
        Half the width of the tube within which errors cost nothing, in the units of the target.
    {shared}

    Examples
    --------
    >>> SVR(kernel="linear", epsilon=0).fit([[0], [1], [2]], [0, 1, 2]).predict([[3]]).round(2)
    array([3.])
    """

    formulation = "epsilon_svr"
    C: float = 1.0
    epsilon: float = 0.1


@estimator
class NuSVR(Regressor):
    """Regression that fits the width of its own tube.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows fall outside the tube, and at least this share are support
        vectors.
    C : float, default=1.0
        The cost of each unit of error outside the tube.
    {shared}

    Examples
    --------
    >>> NuSVR(kernel="linear", C=10).fit([[0], [1], [2]], [0, 1, 2]).predict([[3]]).round(2)
    array([3.])
    """

    formulation = "nu_svr"
    nu: float = 0.5
    C: float = 1.0

"""Outlier and novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.arrays import Array
from widemargin.estimators.kernel_machine import KernelMachine
from widemargin.estimators.machine import estimator
from widemargin.model import Model
from widemargin.training.targets import Targets


class NoveltyDetector(OutlierMixin, KernelMachine):
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. `y` is ignored."""
        return super().fit(X, y, sample_weight)

    def predict(self, X: Any) -> Array:
        """Give 1 for a row inside the region, and −1 for an outlier."""
        model, data = self._ready(X)
        return model.predict(data)

    def decision_function(self, X: Any) -> Array:
        """Give a value for each row that is positive inside the region."""
        model, data = self._ready(X)
        return model.values(data)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """Give the decision values without their offset."""
        return self.decision_function(X) + self.offset_

    def _targets(self, y: Any, weights: Array) -> Targets:
        return Targets(np.ones(len(weights)), weights)

    def _adopt(self, model: Model) -> Self:
        self.offset_ = -model.intercepts
        return super()._adopt(model)


@estimator
class OneClassSVM(NoveltyDetector):
    """Finds a region that holds most of the rows, so that any outside it count as outliers.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows fall outside, and at least this share are support vectors.
    {shared}

    Examples
    --------
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2]]).predict([[1], [9]]).tolist()
    [1, -1]
    """

    formulation = "one_class"
    nu: float = 0.5

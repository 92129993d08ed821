"""Outlier and novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.arrays import Array
from widemargin.estimators.inputs import store_arguments
from widemargin.estimators.machine import SupportVectorMachine
from widemargin.model import Model
from widemargin.solvers import Solver
from widemargin.training.targets import Targets


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Finds a region that holds all but a share `nu` of the rows."""

    formulation = "one_class"

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    def _examples(self, y: Any, weights: Array) -> Targets:
        return Targets(np.ones(len(weights)), weights)

    def _adopt(self, model: Model) -> Self:
        self.offset_ = -model.intercepts
        return super()._adopt(model)

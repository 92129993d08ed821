"""Support vector regression."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.arrays import Array
from widemargin.estimators.inputs import checked_targets, store_arguments
from widemargin.estimators.machine import SupportVectorMachine
from widemargin.solvers import Solver
from widemargin.training.targets import Targets


class Regressor(RegressorMixin, SupportVectorMachine):
    def predict(self, X: Any) -> Array:
        model, data = self._ready(X)
        return model.predict(data)

    def _examples(self, y: Any, weights: Array) -> Targets:
        return Targets(checked_targets(self, y, len(weights), labels=False), weights)


class SVR(Regressor):
    """Regression that ignores errors smaller than `epsilon`."""

    formulation = "epsilon_svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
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


class NuSVR(Regressor):
    """Regression that fits its own tube, leaving at most a share `nu` of the rows outside it."""

    formulation = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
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

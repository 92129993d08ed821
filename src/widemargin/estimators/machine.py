"""What all the machines share: checking the input, and fitting through the engine."""

import copy
import inspect
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Data, count_rows
from widemargin.estimators.batches import fit_together
from widemargin.estimators.inputs import checked_data, without_weightless
from widemargin.kernels import is_built_in
from widemargin.matrix.binding import Placement
from widemargin.model_selection.batch import Batch
from widemargin.progress import shown
from widemargin.training.settings import require_number
from widemargin.training.sharing import trainer_for
from widemargin.training.targets import Targets, checked_weights
from widemargin.watch import Watch

_SHARED_PARAMETERS = """\
verbose : bool, default=False
    Whether to show a progress bar on standard error.
max_iter : int, default=-1
    The most iterations for each problem. −1 leaves it to the solver.
random_state : int or RandomState, optional
    Decides the folds for probabilities, and the steps of a stochastic solver.
n_threads : int, optional
    The default is every usable core.
time_limit : float, optional
    Seconds after which the fit stops with a usable model, and warns.
warm_start : bool, default=False
    Whether to start from the last fit's solution."""


ESTIMATORS: dict[str, Any] = {}
"""The class that each formulation's model files open as."""


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator[Kind: type](kind: Kind) -> Kind:
    """Make a class's fields its keyword arguments, and register it for its formulation.

    The parameters that it inherits take the place of "{shared}" in its docstring.
    """
    inherited = [vars(base).get("_documented") for base in kind.__mro__]
    text = "\n".join(inspect.cleandoc("\n" + part) for part in inherited if part)
    kind.__doc__ = kind.__doc__ and inspect.cleandoc(kind.__doc__).replace("{shared}", text)
    if name := vars(kind).get("formulation"):
        ESTIMATORS.setdefault(name, kind)
    dataclass(kw_only=True, eq=False, repr=False)(kind)
    return kind


def _fits_in_the_usual_way(estimator: Any) -> bool:
    """A batch would bypass the methods of a user's subclass, and it has one clock for all fits."""
    return type(estimator).__module__.startswith(__package__) and estimator.time_limit is None


@estimator
class SupportVectorMachine(BaseEstimator):
    formulation: ClassVar[str]
    path_parameters: ClassVar[Any]
    """Estimators that differ only in these have one matrix, and are best fitted together."""
    _documented: ClassVar = _SHARED_PARAMETERS
    _auto_request_sample_weight = True  # With metadata routing, as `sklearn.svm` does.

    verbose: bool = False
    max_iter: int = -1
    random_state: Any = None
    n_threads: int | None = None
    time_limit: float | None = None
    warm_start: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. A weight of 0 removes a row, and a weight of k repeats it."""
        before = dict(vars(self))
        try:
            data = checked_data(self, X, reset=True)
            weights = checked_weights(sample_weight, count_rows(data))
            targets, settings = self._targets(y, weights), self._settings(data, weights)
            masked = sample_weight is not None and not weights.all()
            if masked and is_built_in(getattr(settings, "kernel", None)):
                data = without_weightless(data, weights)
            watch, warm = self._watch(), self.warm_start and self.__sklearn_is_fitted__()
            with shown(watch, settings.tol) if self.verbose else nullcontext():
                trainer = trainer_for(settings, data, self._placement())
                fit = trainer.fit(settings, targets, watch, self._last_fit() if warm else None)
        except BaseException:  # A fit that fails leaves the last one whole.
            self.__dict__ = before
            raise
        self._adopt_fit(fit, targets, data)
        if fit.warning:
            warnings.warn(fit.warning, ConvergenceWarning, stacklevel=2)
        return self

    @available_if(_fits_in_the_usual_way)
    def fit_batch(self, batch: Batch) -> None:
        """Fit many estimators of this class on many folds, sharing kernel values and solutions."""
        fit_together(batch)

    def default_space(self, X: Any, y: Any = None) -> dict[str, Any]:
        """Give the ranges that `Tuned` searches when it is given none, scaled to this data."""
        data = checked_data(copy.copy(self), X, reset=True)
        return self._space(data, self._targets(y, np.ones(count_rows(data))))

    def _targets(self, y: Any, weights: Array) -> Targets:
        raise NotImplementedError

    def _settings(self, data: Data, weights: Array) -> Any:
        raise NotImplementedError

    def _space(self, data: Data, targets: Targets) -> dict[str, Any]:
        raise NotImplementedError

    def _last_fit(self) -> Any:
        """Give what a warm start begins from."""
        raise NotImplementedError

    def _adopt_fit(self, fit: Any, targets: Targets, data: Data) -> Self:
        raise NotImplementedError

    def _current_model(self) -> Any:
        """Give the model under the settings that may change after a fit."""
        return self.model_

    def _probability(self) -> Any:
        """scikit-learn's default, which `get_params` hands on, is the word "deprecated"."""
        given = vars(self).get("probability", False)
        return False if isinstance(given, str) and given == "deprecated" else given

    def _seed(self) -> int:
        return check_random_state(self.random_state).randint(2**31 - 1)

    def _placement(self) -> Placement:
        return Placement(self.n_threads)

    def _watch(self) -> Watch:
        if self.time_limit is not None:
            require_number("time_limit", self.time_limit, "of seconds above 0", lambda t: t > 0)
        return Watch(self.time_limit)

    def _ready(self, X: Any) -> tuple[Any, Data]:
        """Give the model and the checked rows to predict."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._current_model(), checked_data(self, X, reset=False)

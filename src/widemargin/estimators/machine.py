"""What the kernel estimators share: fitting through the engine, and scikit-learn's attributes."""

import copy
import inspect
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Data, count_rows, is_sparse
from widemargin.estimators.batches import fit_together
from widemargin.estimators.inputs import checked_data, without_weightless
from widemargin.estimators.space import space_for
from widemargin.kernels import Linear, is_built_in
from widemargin.matrix.binding import Placement
from widemargin.model import Model
from widemargin.model_selection.batch import Batch
from widemargin.problems import FORMULATIONS
from widemargin.progress import shown
from widemargin.solvers import Solver
from widemargin.training.choice import chosen_kernel
from widemargin.training.fit import Fit
from widemargin.training.settings import Settings, require_number
from widemargin.training.targets import Targets, checked_weights
from widemargin.training.trainer import Trainer
from widemargin.watch import Watch

_SETTINGS = "solver", "tol", "max_iter", "cache_size", "break_ties"

_SHARED_PARAMETERS = """\
kernel : str, kernel object or callable, default="rbf"
    "linear", "poly", "rbf", "laplacian", "sigmoid" or "precomputed", a description such as
    "rbf(gamma=2) + linear()", an object from `widemargin.kernels`, or a function of two matrices.
degree : int, default=3
    The degree of "poly".
gamma : float, "scale" or "auto", default="scale"
    The factor in every named kernel but "linear". "scale" is 1 / (columns · variance of X), and
    "auto" is 1 / columns.
coef0 : float, default=0.0
    The constant in "poly" and "sigmoid".
shrinking : bool, default=True
    Accepted for scikit-learn's sake. It has no effect.
tol : float, default=1e-3
    The largest KKT gap, in float64. A fit that ends above it gives a `ConvergenceWarning`.
cache_size : float, optional
    The most stored kernel values, in MB. The default is a quarter of the memory.
verbose : bool, default=False
    Whether to show a progress bar on standard error.
max_iter : int, default=-1
    The most iterations for each problem. −1 leaves it to the solver.
random_state : int or RandomState, optional
    Decides the folds for probabilities, and the steps of a stochastic solver.
solver : str or solver object, default="auto"
    "auto", "smo", "interior-point", "simple-smo", "gd", "sgd", or see `widemargin.solvers`.
n_threads : int, optional
    The default is every usable core.
device : {"cpu", "cuda"}, default="cpu"
    Where kernel values are computed.
scheduler : str, optional
    The address of a Dask scheduler, whose workers then compute the kernel values.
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
    """A name in `problems.FORMULATIONS`, whose parameters a subclass adds as fields."""
    _documented: ClassVar = _SHARED_PARAMETERS
    _auto_request_sample_weight = True  # With metadata routing, as `sklearn.svm` does.

    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float | None = None
    verbose: bool = False
    max_iter: int = -1
    random_state: Any = None
    solver: str | Solver = "auto"
    n_threads: int | None = None
    device: str = "cpu"
    scheduler: str | None = None
    time_limit: float | None = None
    warm_start: bool = False

    @property
    def path_parameters(self) -> list[str]:
        """Estimators that differ only in these have one kernel, and are best fitted together."""
        return FORMULATIONS[self.formulation].parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of `X`. A weight of 0 removes a row, and a weight of k repeats it."""
        before = dict(vars(self))
        try:
            data = checked_data(self, X, reset=True)
            weights = checked_weights(sample_weight, count_rows(data))
            targets, settings = self._targets(y, weights), self._settings(data, weights)
            if sample_weight is not None and not weights.all() and is_built_in(settings.kernel):
                data = without_weightless(data, weights)
            watch, start = self._watch(), before.get("_fit") if self.warm_start else None
            with shown(watch, settings.tol) if self.verbose else nullcontext():
                fit = Trainer(settings, data, self._placement()).fit(
                    settings, targets, watch, start
                )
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
        targets = self._targets(y, np.ones(count_rows(data)))
        return space_for(self.formulation, self.kernel, self.tol, data, targets)

    @property
    def history_(self) -> Array:
        """The pair, objective, gap and time of each outer iteration."""
        return self._fit.history

    @property
    def coef_(self) -> Any:
        """The weight of each column in each output, for the linear kernel."""
        if not isinstance(self.model_.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        normals = self._sign * self.model_.normals
        normals.flags.writeable = False
        return self._like_vectors(normals)

    def _targets(self, y: Any, weights: Array) -> Targets:
        raise NotImplementedError

    def _settings(self, data: Data, weights: Array) -> Settings:
        kernel = chosen_kernel(self.kernel, self.gamma, self.degree, self.coef0, data, weights)
        own = vars(self)
        parameters = {name: own[name] for name in self.path_parameters}
        settings = {name: own[name] for name in _SETTINGS if name in own}
        settings["probability"] = self._probability()
        if settings["probability"] or own["solver"] not in ("auto", "smo"):
            settings["seed"] = check_random_state(own["random_state"]).randint(2**31 - 1)
        return Settings(self.formulation, kernel, parameters, **settings)

    def _probability(self) -> Any:
        """scikit-learn's default, which `get_params` hands on, is the word "deprecated"."""
        given = vars(self).get("probability", False)
        return False if isinstance(given, str) and given == "deprecated" else given

    def _placement(self) -> Placement:
        return Placement(self.n_threads, self.device, self.scheduler)

    def _watch(self) -> Watch:
        if self.time_limit is not None:
            require_number("time_limit", self.time_limit, "of seconds above 0", lambda t: t > 0)
        return Watch(self.time_limit)

    def _adopt_fit(self, fit: Fit, targets: Targets, data: Data) -> Self:
        self._adopt(fit.model_with_vectors(data))
        self._fit = fit
        self.gap_, self.objective_ = fit.gap, fit.objective
        steps = [output.n_iter for output in fit.outputs]
        self.n_iter_ = steps[0] if targets.classes is None else np.array(steps)
        self.fit_status_ = int(fit.warning is not None)
        self.shape_fit_ = getattr(data, "shape", (len(targets.weights),))
        if targets.classes is not None:
            self.class_weight_ = targets.class_weights
        return self

    def _adopt(self, model: Model) -> Self:
        """Become the estimator of a model, whether just trained or read from a file."""
        self.model_ = model
        # For two classes, scikit-learn's positive side is the second class.
        self._sign = -1 if model.classes is not None and len(model.classes) == 2 else 1
        self.support_, self.n_support_ = (
            model.support.astype(np.int32),
            model.counts.astype(np.int32),
        )
        self.support_vectors_ = model.vectors
        self.dual_coef_ = self._like_vectors(self._sign * model.coefficients)
        self.intercept_ = self._sign * model.intercepts
        return self

    def _like_vectors(self, array: Array) -> Any:
        vectors = self.model_.vectors
        if not is_sparse(vectors):
            return array
        return sp.csr_matrix(array) if sp.isspmatrix(vectors) else sp.csr_array(array)

    def _ready(self, X: Any) -> tuple[Model, Data]:
        """Give the model and the checked rows to predict."""
        if "model_" not in vars(self):
            check_is_fitted(self)
        return self._current_model(), checked_data(self, X, reset=False)

    def _current_model(self) -> Model:
        """Give the model under the settings that may change after a fit."""
        model, place = self.model_, self.model_.placement
        ties = getattr(self, "break_ties", model.break_ties)
        wanted = self.n_threads, self.device, self.scheduler, ties
        if wanted != (place.n_threads, place.device, place.scheduler, model.break_ties):
            model = self.model_ = replace(model, placement=self._placement(), break_ties=ties)
        return model

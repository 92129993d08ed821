"""What the kernel estimators share: their settings, and scikit-learn's attributes."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Tags

from widemargin.arrays import Array, Data, is_sparse
from widemargin.estimators.machine import SupportVectorMachine, estimator
from widemargin.estimators.space import space_for
from widemargin.kernels import Linear
from widemargin.matrix.binding import Placement
from widemargin.model import Model
from widemargin.problems import FORMULATIONS
from widemargin.solvers import Solver
from widemargin.training.choice import chosen_kernel
from widemargin.training.fit import Fit
from widemargin.training.settings import Settings
from widemargin.training.targets import Targets

_SETTINGS = "solver", "tol", "max_iter", "cache_size", "break_ties"

_PARAMETERS = """\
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
solver : str or solver object, default="auto"
    "auto", "smo", "interior-point", "simple-smo", "gd", "sgd", or see `widemargin.solvers`.
device : {"cpu", "cuda"}, default="cpu"
    Where kernel values are computed.
scheduler : str, optional
    The address of a Dask scheduler, whose workers then compute the kernel values."""


@estimator
class KernelMachine(SupportVectorMachine):
    """`formulation` is a name in `problems.FORMULATIONS`, whose parameters a subclass adds."""

    _documented: ClassVar = _PARAMETERS

    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    shrinking: bool = True
    tol: float = 1e-3
    cache_size: float | None = None
    solver: str | Solver = "auto"
    device: str = "cpu"
    scheduler: str | None = None

    @property
    def path_parameters(self) -> list[str]:
        return FORMULATIONS[self.formulation].parameters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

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

    def _settings(self, data: Data, weights: Array) -> Settings:
        kernel = chosen_kernel(self.kernel, self.gamma, self.degree, self.coef0, data, weights)
        own = vars(self)
        parameters = {name: own[name] for name in self.path_parameters}
        settings = {name: own[name] for name in _SETTINGS if name in own}
        settings["probability"] = self._probability()
        if settings["probability"] or own["solver"] not in ("auto", "smo"):
            settings["seed"] = self._seed()
        return Settings(self.formulation, kernel, parameters, **settings)

    def _placement(self) -> Placement:
        return Placement(self.n_threads, self.device, self.scheduler)

    def _space(self, data: Data, targets: Targets) -> dict[str, Any]:
        return space_for(self.formulation, self.kernel, self.tol, data, targets)

    def _last_fit(self) -> Fit | None:
        return vars(self).get("_fit")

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
        self.support_ = model.support.astype(np.int32)
        self.n_support_ = model.counts.astype(np.int32)
        self.support_vectors_ = model.vectors
        self.dual_coef_ = self._like_vectors(self._sign * model.coefficients)
        self.intercept_ = self._sign * model.intercepts
        return self

    def _like_vectors(self, array: Array) -> Any:
        vectors = self.model_.vectors
        if not is_sparse(vectors):
            return array
        return sp.csr_matrix(array) if sp.isspmatrix(vectors) else sp.csr_array(array)

    def _current_model(self) -> Model:
        model, place = self.model_, self.model_.placement
        ties = getattr(self, "break_ties", model.break_ties)
        wanted = self.n_threads, self.device, self.scheduler, ties
        if wanted != (place.n_threads, place.device, place.scheduler, model.break_ties):
            model = self.model_ = replace(model, placement=self._placement(), break_ties=ties)
        return model

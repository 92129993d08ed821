"""Linear support vector machines, which keep weights in place of support vectors."""

import math
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, Data, is_sparse
from widemargin.estimators.classifiers import BaseClassifier
from widemargin.estimators.inputs import checked_data
from widemargin.estimators.machine import SupportVectorMachine, estimator
from widemargin.estimators.regressors import BaseRegressor
from widemargin.estimators.space import linear_space
from widemargin.jit.threads import Team
from widemargin.linear_model import LinearModel
from widemargin.matrix.design import DesignMatrix
from widemargin.training.linear import LinearFit
from widemargin.training.settings import LinearSettings, require_choice, require_number
from widemargin.training.targets import Targets


@estimator
class LinearMachine(SupportVectorMachine):
    """`coef_` and `intercept_` are the model, so that a user may set them, as in scikit-learn."""

    _documented: ClassVar = """\
    fit_intercept : bool, default=True
        Whether the rows get a constant column, whose weight is penalised like any other.
    intercept_scaling : float, default=1.0
        That column's value. A larger one lightens the penalty on the intercept.
    dual : bool or "auto", default="auto"
        Accepted for scikit-learn's sake. It has no effect.
    tol : float, default=1e-4
        The largest duality gap, as a share of the objective. A fit that ends above it gives a
        `ConvergenceWarning`."""

    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    dual: bool | str = "auto"
    tol: float = 1e-4

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    @property
    def model_(self) -> LinearModel:
        """What predicts."""
        weights = (
            self.coef_ if is_sparse(self.coef_) else np.atleast_2d(np.asarray(self.coef_, float))
        )
        intercepts, own = self.intercept_ + np.zeros(weights.shape[0]), vars(self)
        classes = np.asarray(own["classes_"]) if "classes_" in own else None
        return LinearModel(weights, intercepts, classes, own.get("_sigmoids"), self._placement())

    def sparsify(self) -> Self:
        """Make `coef_` a sparse matrix, which saves memory where most weights are 0."""
        check_is_fitted(self)
        self.coef_: Any = sp.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again."""
        check_is_fitted(self)
        if is_sparse(self.coef_):
            self._set_weights(self.coef_.toarray(order="F"))
        return self

    def _objective(self) -> tuple[Any, Any]:
        """Give the names of the loss and the penalty."""
        raise NotImplementedError

    def _constant(self) -> float:
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        scaling = self.intercept_scaling
        require_number("intercept_scaling", scaling, "above 0", lambda x: 0 < x < math.inf)
        return float(scaling) if self.fit_intercept else 0.0

    def _settings(self, data: Data, weights: Array) -> LinearSettings:
        require_choice("dual", self.dual, ("auto", True, False))
        probability = self._probability()
        return LinearSettings(
            *self._objective(),
            {name: getattr(self, name) for name in self.path_parameters},
            self._constant(),
            tol=self.tol,
            max_iter=self.max_iter,
            probability=probability,
            seed=self._seed() if probability else 0,
            keep_multipliers=bool(self.warm_start),
        )

    def _space(self, data: Data, targets: Targets) -> dict[str, Any]:
        loss, penalty = self._objective()
        least = _least_c(data, targets, self._constant()) if penalty == "l1" else None
        return linear_space(loss, least, data, targets)

    def _last_fit(self) -> LinearFit:
        return LinearFit(self.model_, vars(self).get("_multipliers"))

    def _adopt_fit(self, fit: LinearFit, targets: Targets, data: Data) -> Self:
        self.gap_, self.objective_, self.n_iter_ = fit.gap, fit.objective, fit.n_iter
        self._multipliers = fit.multipliers if self.warm_start else None
        return self._adopt(fit.model)

    def _adopt(self, model: LinearModel) -> Self:
        self._set_weights(model.coefficients)
        intercepts = model.intercepts
        self.intercept_: Any = intercepts if self.fit_intercept or intercepts.any() else 0.0
        if model.classes is not None:
            self.classes_, self._sigmoids = model.classes, model.sigmoids
        return self

    def _set_weights(self, weights: Data) -> None:
        flat = isinstance(self, BaseRegressor) and not is_sparse(weights)
        self.coef_ = weights[0] if flat else weights


@estimator
class LinearSVC(BaseClassifier, LinearMachine):
    """A classifier for many rows or columns. It solves the problem of `sklearn.svm.LinearSVC`.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        Half the sum of the squared weights, or the sum of their sizes, which makes many of them 0.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        "hinge" is the loss of `SVC`. It needs the penalty "l2".
    C : float, default=1.0
        The factor on the loss. A larger one fits the training rows more closely.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        Each class against the rest, or one problem for all, which ignores `loss` and `penalty`.
    {shared}

    Attributes
    ----------
    coef_, intercept_ : ndarray
        A line of weights and an intercept for each class, or for two classes just the second's.
    gap_ : float
        The duality gap as a share of the objective, for the class where it is largest.
    objective_ : float
        The penalty plus C times the loss, added up over the classes.

    Examples
    --------
    >>> LinearSVC().fit([[0, 0], [2, 2]], ["low", "high"]).predict([[1.9, 1.8]]).tolist()
    ['high']
    """

    formulation = "linear_svc"
    path_parameters = ("C",)

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    C: float = 1.0
    multi_class: str = "ovr"

    def decision_function(self, X: Any) -> Array:
        """Give a value for each row and class, or for two classes one, positive for the second."""
        model, data = self._ready(X)
        values = model.values(data)
        return values[:, 0] if values.shape[1] == 1 else values

    def _objective(self) -> tuple[Any, Any]:
        require_choice("penalty", self.penalty, ("l2", "l1"))
        require_choice("loss", self.loss, ("squared_hinge", "hinge"))
        require_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))
        if self.multi_class == "crammer_singer":
            return "crammer_singer", "l2"
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(
                f"Unsupported set of arguments: penalty='l1' with loss='hinge', "
                f"dual={self.dual!r}. Use loss='squared_hinge' or penalty='l2'."
            )
        return self.loss, self.penalty


@estimator
class LinearSVR(BaseRegressor, LinearMachine):
    """Linear regression that ignores small errors. It solves `sklearn.svm.LinearSVR`'s problem.

    Parameters
    ----------
    epsilon : float, default=0.0
        Half the width of the tube within which errors cost nothing, in the units of the target.
    C : float, default=1.0
        The factor on the loss. A larger one fits the training rows more closely.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The distance from the tube, or its square.
    {shared}

    Attributes
    ----------
    coef_, intercept_ : ndarray
        The weight of each column, and the intercept.
    gap_ : float
        The duality gap, as a share of the objective.
    objective_ : float
        Half the sum of the squared weights, plus C times the loss.

    Examples
    --------
    >>> LinearSVR(C=10).fit([[0], [1], [2]], [0, 1, 2]).predict([[3]]).round(2)
    array([3.])
    """

    formulation = "linear_svr"
    path_parameters = ("C", "epsilon")

    epsilon: float = 0.0
    C: float = 1.0
    loss: str = "epsilon_insensitive"

    def _objective(self) -> tuple[Any, Any]:
        require_choice("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
        return self.loss, "l2"


def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Give the C up to which the L1 penalty leaves every weight at 0, if rows are not weighted.

    Parameters
    ----------
    X : array or sparse matrix
        The rows.
    y : array-like
        Their classes.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        That of `LinearSVC`, or that of logistic regression.
    fit_intercept : bool, default=True
        As in `LinearSVC`.
    intercept_scaling : float, default=1.0
        As in `LinearSVC`.

    Examples
    --------
    >>> l1_min_c([[-1], [1]], [0, 1])
    0.25
    """
    require_choice("loss", loss, ("squared_hinge", "log"))
    reader = LinearSVC(fit_intercept=fit_intercept, intercept_scaling=intercept_scaling)
    data = checked_data(reader, X, reset=True)
    least = _least_c(data, reader._targets(y, np.ones(data.shape[0])), reader._constant())
    if least == math.inf:
        raise ValueError("No C gives any weight: each column adds up to the same in every class.")
    return least if loss == "squared_hinge" else 4 * least  # At 0 their slopes are 2 and ½.


def _least_c(data: Data, targets: Targets, constant: float) -> float:
    """A weight leaves 0 once the loss's slope there, 2C Σ sign · x, exceeds the penalty's 1."""
    matrix, codes = DesignMatrix.of(data, constant, Team()), targets.targets
    signs = (np.where(codes == code, 1.0, -1.0) for code in range(codes.max() + 1))
    steepest = max(float(abs(matrix.sums(line[None])).max()) for line in signs)
    return 0.5 / steepest if steepest else math.inf

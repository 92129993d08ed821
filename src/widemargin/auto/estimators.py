"""Estimators that take a table as it is, and encode, scale and tune."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array, densified
from widemargin.auto.encoding import Preparation
from widemargin.auto.search import SettingsSearch
from widemargin.auto.summary import Summary
from widemargin.auto.targets import ClassTarget, RegressionTarget, Target, as_labels
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.novelty import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.tables.names import listed, spelt_alike
from widemargin.tables.schema import Column

_TUNABLE = ("C", "nu", "gamma", "epsilon", "degree", "coef0")
_USUAL_NU = 0.05  # OneClassSVM's own 0.5 would call half of the rows outliers.
_PASSED_ON = (*_TUNABLE, "kernel", "class_weight", "probability")


@dataclass(kw_only=True, eq=False, repr=False)
class Auto(BaseEstimator):
    """What the estimators of tables share. The fields are the arguments, and fitting sets these:

    - `columns_`: the schema. Each `Column` says how it is read, or why it was set aside.
    - `search_`: the `Tuned` that chose `best_params_`, or None if nothing was left to choose.
    - `validation_`: their `Validation` on fresh folds, with the out-of-fold predictions.
    - `summary_`: the score, the baseline and the rest of the `Summary`.
    - `preparation_` and `machine_`: the way to the machine's rows, and the machine.

    A model file keeps all of them but `search_` and `validation_`.
    """

    machines: ClassVar[tuple[type, ...]]

    kernel: Any = None
    gamma: float | str | None = None
    degree: int | None = None
    coef0: float | None = None
    nu: float | None = None
    machine: Any = None
    scale: bool = True
    drop: Any = ()
    keep: Any = ()
    types: Any = None
    cv: int = 5
    random_state: Any = 0
    verbose: bool | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "machine_" in vars(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the settings, score them, and train with them on all rows."""
        search = SettingsSearch(self, X, y)
        machine = clone(search.machine).set_params(verbose=search.verbose)
        encoder = clone(search.encoder).fit(search.rows, search.target.values)
        machine = search.target.fit(machine, encoder.transform(search.rows))
        machine.verbose = False
        self.search_, self.validation_ = search.tuned, search.validation
        preparation = Preparation(search.columns, search.named, encoder.encoding_)
        return self._adopt(preparation, machine, search.summary)

    def assess(self, X: Any, y: Any = None) -> tuple[Summary, tuple[Column, ...]]:
        """Choose the settings and score them as `fit` does, but train no final model."""
        search = SettingsSearch(self, X, y)
        return search.summary, search.columns

    def predict(self, X: Any) -> Array:
        return self._call_machine("predict", X)

    @property
    def best_estimator_(self) -> Pipeline:
        """The preparation and the machine, as a pipeline."""
        prepare = FunctionTransformer(self.preparation_.transform)
        return Pipeline([("prepare", prepare), ("machine", self.machine_)])

    @property
    def coef_(self) -> Array:
        """With the linear kernel, each output's weight on each of `coef_names_`, in its unit."""
        return self._linear_terms()[0]

    @property
    def intercept_(self) -> Array:
        return self._linear_terms()[1]

    @property
    def coef_names_(self) -> list[str]:
        """The columns in order, with "name=level" for a category and "name is blank" for blanks."""
        return self._linear_terms()[2]

    def _linear_terms(self) -> tuple[Array, Array, list[str]]:
        return self.preparation_.unscaled(densified(self.machine_.coef_), self.machine_.intercept_)

    def _target(self, y: Any, count: int) -> Target:
        return Target(count)

    def _call_machine(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        return getattr(self.machine_, method)(self.preparation_.transform(X))

    def _adopt(self, preparation: Preparation, machine: Any, summary: Summary) -> Self:
        """Become a fitted estimator, whether just trained or read from a file."""
        self.preparation_, self.machine_, self.summary_ = preparation, machine, summary
        self.columns_, self.n_features_in_ = preparation.columns, preparation.n_features
        self.best_params_, self.cv_score_ = summary.settings, summary.score
        self.__dict__.pop("feature_names_in_", None)
        if preparation.named:
            self.feature_names_in_ = np.array([column.name for column in self.columns_], object)
        if hasattr(machine, "classes_"):
            self.classes_ = machine.classes_
        return self

    def _template(self) -> tuple[Any, list[str]]:
        """Give the machine with the settings that are fixed, and the names of the others."""
        given = {k: v for k in _PASSED_ON if (v := getattr(self, k, None)) is not None}
        if (machine := self.machine) is None:
            machine = self.machines[-1 if "nu" in given else 0]()
        if not issubclass(type(machine), self.machines):
            kinds = " or ".join(kind.__name__ for kind in self.machines)
            raise ValueError(f"machine must be an instance of {kinds}, not {machine!r}.")
        known = machine.get_params()
        if foreign := [name for name in given if name not in known]:
            raise ValueError(f"{type(machine).__name__} has no setting {listed(foreign)}.")
        machine = clone(machine).set_params(**given)
        if machine.kernel == "precomputed":
            raise ValueError("A precomputed kernel has no columns to prepare. Use SVC or SVR.")
        if machine.random_state is None:
            machine.random_state = self.random_state
        usual = type(machine)().get_params()
        free = [name for name in _TUNABLE if name in known and name not in given]
        return machine, [name for name in free if known[name] == usual[name]]


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSupervised(Auto):
    """With a target to score, there is something to search for."""

    C: float | None = None
    metric: Any = None
    budget: int | None = None
    search_rows: int = 5000


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSVC(ClassifierMixin, AutoSupervised):
    """A classifier for a frame, a dict, a list of dicts, an array or a sparse matrix as it is.

    It sets useless columns aside, imputes, encodes and scales the rest, and tunes an `SVC`.

    Parameters
    ----------
    kernel : str or Kernel, optional
        The default is "rbf".
    C, gamma, degree, coef0 : optional
        As in `SVC`. Each that is None, and that the kernel has a range for, is searched.
    nu : float, optional
        Giving it makes the machine a `NuSVC`.
    class_weight : dict or "balanced", optional
        As in `SVC`.
    probability : bool, default=True
        Calibrate, so that `predict_proba` works.
    machine : SVC or NuSVC, optional
        Brings any other setting, such as the solver or the device.
    metric : str or callable, optional
        A scorer's name or a function `(y_true, y_predicted)`. The default is accuracy.
    positive : label, optional
        Of two classes, the one that a metric such as "f1" speaks of. The default is 1, true or
        yes, or else the rarer.
    scale : bool, default=True
        Standardise the numbers.
    drop, keep : str or list of str, optional
        Columns to set aside, and columns to use whatever they look like.
    types : dict, optional
        Makes a column a "number", "category", "date" or "text", as in `{"zip": "category"}`.
    cv : int, default=5
        The number of fresh folds that score the chosen settings, or 0 for no score.
    budget : int, optional
        The most candidates to try. The search usually stops by itself, at about 50.
    search_rows : int, default=5000
        Search on a sample of about this many rows, where there are more.
    random_state : int, default=0
        Seeds the samples and the folds.
    verbose : bool, optional
        Show progress. The default is to do so on a terminal.

    Attributes
    ----------
    best_params_, cv_score_
        The chosen settings, and their score on the fresh folds.
    columns_ : tuple of Column
        How each column is read, or why it was set aside.
    machine_ : SVC or NuSVC
        Fitted on the encoded rows.
    coef_, intercept_, coef_names_
        With `kernel="linear"`, the weights in the columns' own units, and what each is for.

    Examples
    --------
    >>> from widemargin import AutoSVC
    >>> X = {"mass": [3.1, 3.4, 3.3, 5.0, 5.4, 5.2] * 3, "island": ["a", "b", None] * 6}
    >>> model = AutoSVC(budget=5).fit(X, (["small"] * 3 + ["large"] * 3) * 3)
    >>> model.predict({"mass": 5.3, "island": "b"}).tolist()
    ['large']
    """

    machines = (SVC, NuSVC)
    weighting: ClassVar = 0.0

    class_weight: Any = None
    probability: bool = True
    positive: Any = None

    def decision_function(self, X: Any) -> Array:
        return self._call_machine("decision_function", X)

    @available_if(lambda auto: auto.probability)
    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability for each of `classes_`."""
        return self._call_machine("predict_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy."""
        check_is_fitted(self)
        return super().score(X, spelt_alike(as_labels(y), self.classes_), sample_weight)

    def _target(self, y: Any, count: int) -> Target:
        return ClassTarget(self, y, count, self.metric, self.positive)


@dataclass(kw_only=True, eq=False, repr=False)
class AutoSVR(RegressorMixin, AutoSupervised):
    """A regressor for a table as it is. It prepares and tunes as `AutoSVC` does.

    Parameters
    ----------
    kernel : str or Kernel, optional
        The default is "rbf".
    C, gamma, degree, coef0, epsilon : optional
        As in `SVR`. Each that is None, and that the kernel has a range for, is searched.
    weighting : float, optional
        From 0 to 1: how far the numeric columns are stretched by their effect on the target.
        Left as None it is searched along with `gamma`, and is 0 if that is fixed.
    nu : float, optional
        Giving it makes the machine a `NuSVR`.
    machine : SVR or NuSVR, optional
        Brings any other setting, such as the solver or the device.
    metric : str or callable, optional
        A scorer's name or a function `(y_true, y_predicted)`. The default is R².
    scale : bool, default=True
        Standardise the numbers and the target. `C` and `epsilon` are then in that unit, and the
        fitted `machine_` is converted back to the target's own.
    drop, keep : str or list of str, optional
        Columns to set aside, and columns to use whatever they look like.
    types : dict, optional
        Makes a column a "number", "category", "date" or "text", as in `{"zip": "category"}`.
    cv : int, default=5
        The number of fresh folds that score the chosen settings, or 0 for no score.
    budget : int, optional
        The most candidates to try. The search usually stops by itself, at about 50.
    search_rows : int, default=5000
        Search on a sample of about this many rows, where there are more.
    random_state : int, default=0
        Seeds the samples and the folds.
    verbose : bool, optional
        Show progress. The default is to do so on a terminal.

    Examples
    --------
    >>> from widemargin import AutoSVR
    >>> areas = [30.5 + 2.5 * k for k in range(40)]
    >>> model = AutoSVR(budget=9).fit({"area": areas}, [4 * area for area in areas])
    >>> model.cv_score_ > 0.95
    True
    """

    machines = (SVR, NuSVR)

    epsilon: float | None = None
    weighting: float | None = None

    def _target(self, y: Any, count: int) -> Target:
        return RegressionTarget(self, y, count, self.metric, self.scale)


class AutoOneClass(OutlierMixin, Auto):
    """A novelty detector for a table as it is. With no target to score, it tunes nothing.

    Parameters
    ----------
    kernel : str or Kernel, optional
        The default is "rbf".
    gamma, degree, coef0 : optional
        As in `OneClassSVM`.
    nu : float, optional
        About this share of the rows are taken for outliers. The default is 0.05.
    machine : OneClassSVM, optional
        Brings any other setting, such as the solver or the device.
    scale : bool, default=True
        Standardise the numbers.
    drop, keep : str or list of str, optional
        Columns to set aside, and columns to use whatever they look like.
    types : dict, optional
        Makes a column a "number", "category", "date" or "text", as in `{"zip": "category"}`.
    cv : int, default=5
        The number of fresh folds that score the chosen settings, or 0 for no score.
    random_state : int, default=0
        Seeds the samples and the folds.
    verbose : bool, optional
        Show progress. The default is to do so on a terminal.

    Examples
    --------
    >>> from widemargin import AutoOneClass
    >>> model = AutoOneClass().fit({"load": [0.5 + k % 7 / 10 for k in range(50)]})
    >>> model.predict({"load": 9.0}).tolist()
    [-1]
    """

    machines = (OneClassSVM,)
    metric, weighting = None, 0.0

    def decision_function(self, X: Any) -> Array:
        return self._call_machine("decision_function", X)

    def _template(self) -> tuple[Any, list[str]]:
        machine, free = super()._template()
        return machine.set_params(nu=_USUAL_NU) if "nu" in free else machine, []

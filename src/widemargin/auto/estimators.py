"""Estimators that take a table as it is, and encode, scale and tune."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    OutlierMixin,
    RegressorMixin,
    clone,
)
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array
from widemargin.auto.labels import as_labels, spelt_alike
from widemargin.auto.preparation import Preparation
from widemargin.auto.study import Study
from widemargin.auto.summary import Summary
from widemargin.auto.targets import Classes, Quantity, Target
from widemargin.estimators.classifiers import SVC, NuSVC
from widemargin.estimators.inputs import store_arguments
from widemargin.estimators.novelty import OneClassSVM
from widemargin.estimators.regressors import SVR, NuSVR
from widemargin.tables.names import listed
from widemargin.tables.schema.columns import Column

_TUNABLE = ("C", "nu", "gamma", "epsilon", "degree", "coef0")
_USUAL_NU = 0.05  # OneClassSVM's own 0.5 would call half of the rows outliers.
_PASSED_ON = (*_TUNABLE, "kernel", "class_weight", "probability")


class Auto(BaseEstimator):
    """What the three share. Fitting sets these:

    - `columns_`: the schema. Each `Column` says how it is read, or why it was set aside.
    - `search_`: the `Tuned` that chose `best_params_`, or None if nothing was left to choose.
    - `validation_`: their `Validation` on fresh folds, with the out-of-fold predictions.
    - `summary_`: the score, the baseline and the rest of the `Summary`.
    - `preparation_` and `machine_`: the way to the machine's rows, and the machine.

    A model file keeps all of them but `search_` and `validation_`.
    """

    machines: ClassVar[tuple[type, ...]]

    machine: Any
    metric: Any = None
    weighting: float | None = 0.0
    scale: bool
    drop: Any
    keep: Any
    types: Any
    cv: int
    budget: int | None = None
    search_rows: int = 5000
    random_state: Any
    verbose: bool | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "machine_" in vars(self)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the settings, score them, and train with them on all rows."""
        study = Study(self, X, y)
        machine = clone(study.machine).set_params(verbose=study.verbose)
        encoder = clone(study.encoder).fit(study.rows, study.target.values)
        machine = study.target.fit(machine, encoder.transform(study.rows)).set_params(verbose=False)
        self.search_, self.validation_ = study.search, study.validation
        preparation = Preparation(study.columns, study.named, encoder.encoding_)
        return self._adopt(preparation, machine, study.summary)

    def assess(self, X: Any, y: Any = None) -> tuple[Summary, tuple[Column, ...]]:
        """Choose the settings and score them as `fit` does, but train no final model."""
        study = Study(self, X, y)
        return study.summary, study.columns

    def predict(self, X: Any) -> Array:
        return self._ask("predict", X)

    @property
    def best_estimator_(self) -> Pipeline:
        """The preparation and the machine, as a pipeline."""
        prepare = FunctionTransformer(self.preparation_.transform)
        return Pipeline([("prepare", prepare), ("machine", self.machine_)])

    def _target(self, y: Any, count: int) -> Target:
        return Target(count)

    def _ask(self, method: str, X: Any) -> Array:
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
        machine = (
            self.machines[-1 if "nu" in given else 0]() if self.machine is None else self.machine
        )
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


class AutoSVC(ClassifierMixin, Auto):
    """A classifier for a frame, a dict, a list of dicts, an array or a sparse matrix as it is.

    It sets useless columns aside, imputes, encodes and scales the rest, and searches for whichever
    of `C` and `gamma` is left as None. Giving `nu` makes it a `NuSVC`. `machine` is an `SVC` or
    `NuSVC` that brings any other setting, such as the solver or the device.

    `metric` is a scorer's name or a function (y_true, y_predicted). Of two classes, `positive` is
    the one that a name such as "f1" speaks of: by default 1, true or yes, or else the rarer.

    `drop` names columns to set aside, and `keep` names columns to use whatever they look like.
    `types`, such as {"zip": "category"}, makes a column a "number", "category", "date" or "text".

    The search tries at most `budget` candidates on about `search_rows` rows. The winner is then
    scored on `cv` fresh folds of all rows, or not at all if `cv` is 0. `verbose` shows progress:
    by default, on a terminal.
    """

    machines = (SVC, NuSVC)
    positive: Any

    def __init__(
        self,
        *,
        kernel: Any = None,
        C: float | None = None,
        gamma: float | str | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        nu: float | None = None,
        class_weight: Any = None,
        probability: bool = True,
        machine: Any = None,
        metric: Any = None,
        positive: Any = None,
        scale: bool = True,
        drop: Any = (),
        keep: Any = (),
        types: Any = None,
        cv: int = 5,
        budget: int | None = None,
        search_rows: int = 5000,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

    def decision_function(self, X: Any) -> Array:
        return self._ask("decision_function", X)

    @available_if(lambda auto: auto.probability)
    def predict_proba(self, X: Any) -> Array:
        """Give each row's probability for each of `classes_`."""
        return self._ask("predict_proba", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy."""
        check_is_fitted(self)
        return super().score(X, spelt_alike(as_labels(y), self.classes_), sample_weight)

    def _target(self, y: Any, count: int) -> Target:
        return Classes(self, y, count, self.metric, self.positive)


class AutoSVR(RegressorMixin, Auto):
    """A regressor for a table as it is, with the arguments of `AutoSVC`.

    With `scale` it standardises the target too, and `C` and `epsilon` are in that unit. The fitted
    `machine_` is converted back, so it answers in the target's own.

    `weighting`, from 0 to 1, is how far the numeric columns are stretched by their effect on the
    target. Left as None it is searched along with `gamma`, and is 0 if that is fixed.
    """

    machines = (SVR, NuSVR)

    def __init__(
        self,
        *,
        kernel: Any = None,
        C: float | None = None,
        gamma: float | str | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        epsilon: float | None = None,
        weighting: float | None = None,
        nu: float | None = None,
        machine: Any = None,
        metric: Any = None,
        scale: bool = True,
        drop: Any = (),
        keep: Any = (),
        types: Any = None,
        cv: int = 5,
        budget: int | None = None,
        search_rows: int = 5000,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

    def _target(self, y: Any, count: int) -> Target:
        return Quantity(self, y, count, self.metric, self.scale)


class AutoOneClass(OutlierMixin, Auto):
    """A novelty detector for a table as it is. With no target to score, it tunes nothing."""

    machines = (OneClassSVM,)

    def __init__(
        self,
        *,
        kernel: Any = None,
        gamma: float | str | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        nu: float | None = None,
        machine: Any = None,
        scale: bool = True,
        drop: Any = (),
        keep: Any = (),
        types: Any = None,
        cv: int = 5,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        store_arguments(self, locals())

    def decision_function(self, X: Any) -> Array:
        return self._ask("decision_function", X)

    def _template(self) -> tuple[Any, list[str]]:
        machine, free = super()._template()
        return machine.set_params(nu=_USUAL_NU) if "nu" in free else machine, []

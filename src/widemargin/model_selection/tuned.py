"""A learner that chooses its own parameters by cross-validation."""

import math
import sys
import warnings
from contextlib import ExitStack
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.arrays import Array
from widemargin.model_selection.batch import Fold, inside_batch
from widemargin.model_selection.folds import folds_of, most_folds, weighed_rows, whole
from widemargin.model_selection.learners import (
    default_space,
    fit_arguments,
    is_pairwise,
    kind_of,
    require_routed,
    search_router,
    tags_of,
    unfitted,
)
from widemargin.model_selection.objective import Objective, SearchEnded, variant
from widemargin.model_selection.scoring import FoldScorer, Metric
from widemargin.model_selection.spaces import Factory, Space
from widemargin.optimize.search import Compass, Genetic, Grid, ParticleSwarm, require_count
from widemargin.progress import search_bar

_FOLDS, _BUDGET = 5, 60


# scikit-learn's customary names, most telling first, and whether more means a more complex model.
def on_terminal() -> bool:
    """Tell whether anyone would see a progress bar."""
    return not getattr(sys.stderr, "closed", True) and sys.stderr.isatty()


def _best_has(method: str) -> Any:
    def check(tuned: "Tuned") -> bool:
        fitted = "best_estimator_" in vars(tuned)
        return hasattr(tuned.best_estimator_ if fitted else tuned._template(), method)

    return available_if(check)


class Tuned(MetaEstimatorMixin, BaseEstimator):
    """Search a space of parameters by cross-validation, then refit the best on all rows.

    Parameters
    ----------
    estimator : object, optional
        Any learner with `fit` and `predict`. A `Factory` needs none.
    space : dict or Factory, optional
        Ranges and lists by parameter name. The default is the estimator's `default_space`.
    optimizer : {"auto", "grid", "genetic", "swarm"} or object, default="auto"
        An object needs a method `minimize(f, dimensions, budget)`.
    cv : int, splitter or list of splits, optional
        The default is 5 shuffled folds, or fewer on tiny data.
    metric : str or callable, optional
        A scorer, a scorer's name, or a function `(y_true, y_predicted)`. Higher is better.
        The default is accuracy or R².
    budget : int, optional
        The most candidates to try. The default is 60, or all of a grid over lists.
    time_limit : float, optional
        Seconds for the search. After that, or Ctrl-C, the best so far is refitted.
    random_state : int, default=0
        Seeds the folds and the optimizer.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the fits.
    verbose : bool, optional
        Show a progress bar. The default is to do so on a terminal.

    Attributes
    ----------
    best_estimator_, best_params_, best_score_
        The refitted learner, its parameters, and its mean score in the search.
    trials_ : list of Trial
        Each candidate's `params`, `score`, `scores`, `error` and `time`.
    metric_ : str
        The metric's name.
    coef_, intercept_
        Those of the refitted learner, if it is linear.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, Tuned
    >>> X, y = load_iris(return_X_y=True)
    >>> Tuned(SVC(), {"C": [0.01, 10]}).fit(X, y).best_params_
    {'C': 10}
    """

    # The search itself uses these, to make folds and to score them.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    __metadata_request__score: ClassVar = {"sample_weight": True}

    def __init__(
        self,
        estimator: Any = None,
        space: Any = None,
        *,
        optimizer: Any = "auto",
        cv: Any = None,
        metric: Any = None,
        budget: int | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
        scheduler: str | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.space = space
        self.optimizer = optimizer
        self.cv = cv
        self.metric = metric
        self.budget = budget
        self.time_limit = time_limit
        self.random_state = random_state
        self.scheduler = scheduler
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), tags_of(self._template())
        for name in ("estimator_type", "classifier_tags", "regressor_tags", "input_tags"):
            setattr(tags, name, getattr(inner, name))
        tags.target_tags = inner.target_tags
        return tags

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where `fit` sends metadata, for scikit-learn's routing."""
        return search_router(self, self._template(), self.cv, self.metric).add_self_request(self)

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Search, and refit. Rows of one of the `groups` stay in one fold.

        With metadata routing, `params` go to the estimator, splitter or scorer that requests them.
        """
        require_routed(self, params)
        limit, template = self.time_limit, unfitted(self._template())
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise ValueError(f"time_limit must be a number of seconds above 0, not {limit!r}.")
        if y is None and tags_of(template).target_tags.required:
            raise ValueError("Tuned requires y to be passed, but the target y is None.")
        data = whole(X, y, sample_weight, groups, params)
        kind = kind_of(template, data.y)
        metric, classes, cv = Metric.of(self.metric, kind), kind == "classifier", self.cv
        if cv is None:
            cv = min(_FOLDS, most_folds(data, classes))
        folds = folds_of(data, cv, classes, self.random_state)
        space, build = self._space(template, data)
        optimizer, budget = self._plan(space.levels)
        objective = Objective(space, build, len(folds), budget, limit)
        self._search(optimizer, objective, FoldScorer(folds, metric))

        if (best := objective.best()) is None:
            first, count = objective.first_error, len(objective.trials)
            failure = TypeError if isinstance(first, TypeError) else ValueError
            raise failure(f"All {count} candidates failed. The first error: {first}") from first
        learner = unfitted(build(best.params))
        learner.fit(data.X, data.y, **fit_arguments(learner, data.metadata()))
        self.best_estimator_, self.best_params_, self.best_score_ = learner, best.params, best.score
        self.trials_, self.metric_, self._metric = objective.trials, metric.name, metric
        return self

    def predict(self, X: Any) -> Array:
        return self._best().predict(X)

    @_best_has("decision_function")
    def decision_function(self, X: Any) -> Array:
        return self._best().decision_function(X)

    @_best_has("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        return self._best().predict_proba(X)

    @_best_has("predict_log_proba")
    def predict_log_proba(self, X: Any) -> Array:
        return self._best().predict_log_proba(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score the best learner by the metric that it was tuned for."""
        predictions, data = self.predict(X), whole(X, y, sample_weight)
        return self._metric.on_all_rows(data, predictions, self._best())

    @property
    def classes_(self) -> Array:
        return self._best().classes_

    @property
    def coef_(self) -> Any:
        return self._best().coef_

    @property
    def intercept_(self) -> Any:
        return self._best().intercept_

    @property
    def n_features_in_(self) -> int:
        return self._best().n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self._best().feature_names_in_

    def _best(self) -> Any:
        if "best_estimator_" not in vars(self):
            check_is_fitted(self)
        return self.best_estimator_

    def _template(self) -> Any:
        if self.estimator is None and isinstance(self.space, Factory):
            return self.space.build(np.full(self.space.dimensions, 0.5))
        return self.estimator

    def _space(self, template: Any, data: Fold) -> tuple[Space | Factory, Any]:
        """Give the space, and the function that makes a learner from its parameters."""
        if isinstance(factory := self.space, Factory):
            return factory, lambda params: unfitted(factory.build(np.array(params["point"])))
        if (entries := self.space) is None:
            entries = default_space(template, *weighed_rows(data, is_pairwise(template)))
        space, known = Space(entries), template.get_params()
        # Where the space replaces a whole step, that step's own names cannot be known yet.
        for name in entries:
            if name not in known and not any(name.startswith(f"{step}__") for step in entries):
                raise ValueError(
                    f"{type(template).__name__} has no parameter {name!r}. "
                    f"It has {', '.join(known)}."
                )
        return space, partial(variant, template, {})

    def _plan(self, levels: list[int | None]) -> tuple[Any, int]:
        """Give the optimiser and the budget."""
        if self.budget is not None:
            require_count("budget", self.budget)
        size = math.prod(count or math.inf for count in levels)
        optimizer, budget = self.optimizer, self.budget or _BUDGET
        if not hasattr(optimizer, "minimize"):
            seed = check_random_state(self.random_state).randint(2**31 - 1)
            named = {
                "auto": Grid() if size <= budget else Compass(),
                "grid": Grid(),
                "genetic": Genetic(random_state=seed),
                "swarm": ParticleSwarm(random_state=seed),
            }
            if not isinstance(optimizer, str) or optimizer not in named:
                raise ValueError(
                    f"Unknown optimizer {optimizer!r}. Use one of {', '.join(named)}, "
                    "or an object with a minimize(f, dimensions, budget) method."
                )
            optimizer = named[optimizer]
        if isinstance(optimizer, Grid):
            size = math.prod(count or optimizer.points or math.inf for count in levels)
            if size < math.inf:
                budget = int(min(size, self.budget or size))
        return optimizer, budget

    def _search(self, optimizer: Any, objective: Objective, scorer: FoldScorer) -> None:
        nested, levels = inside_batch.get(), objective.space.levels
        verbose = on_terminal() and not nested if self.verbose is None else self.verbose
        with ExitStack() as stack:
            losses = partial(objective.losses, stack.enter_context(scorer.on(self.scheduler)))
            if verbose:
                bar = search_bar(objective.budget, scorer.metric.name)
                objective.listener = stack.enter_context(bar)
            stack.callback(objective.close)
            try:
                if hasattr(optimizer, "minimize_batches"):
                    optimizer.minimize_batches(losses, levels, objective.budget)
                else:
                    optimizer.minimize(
                        lambda x: losses(np.array([x], float))[0], len(levels), objective.budget
                    )
            except SearchEnded:
                pass
            except KeyboardInterrupt:
                trials = objective.trials
                if nested or all(trial.error for trial in trials):
                    raise
                warnings.warn(
                    f"The search was interrupted. Using the best of {len(trials)} trials.",
                    stacklevel=3,
                )

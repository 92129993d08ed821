"""A learner that chooses its own parameters by cross-validation."""

import math
import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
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
from widemargin.model_selection.batch import Fold, Outcome, inside_batch
from widemargin.model_selection.folds import folds_of, most_folds, weighed_rows, whole
from widemargin.model_selection.judges import Exam, judge_for
from widemargin.model_selection.metrics import Metric
from widemargin.model_selection.pipelines import Variants
from widemargin.model_selection.routing import fit_arguments, require_routed, search_router
from widemargin.model_selection.spaces import Factory, Space
from widemargin.model_selection.traits import default_space, is_pairwise, kind_of, tags_of, unfitted
from widemargin.model_selection.trials import Ledger, Spent
from widemargin.optimize.compass import Compass
from widemargin.optimize.genetic import Genetic
from widemargin.optimize.grid import Grid
from widemargin.optimize.search import require_count
from widemargin.optimize.swarm import ParticleSwarm
from widemargin.progress import search_bar

_FOLDS, _BUDGET = 5, 60


def _best_has(method: str) -> Any:
    def check(tuned: "Tuned") -> bool:
        fitted = "best_estimator_" in vars(tuned)
        return hasattr(tuned.best_estimator_ if fitted else tuned._template(), method)

    return available_if(check)


class Tuned(MetaEstimatorMixin, BaseEstimator):
    """Search a `space` of parameters by cross-validation, then refit the best on all rows.

    `space` is a dictionary of ranges and lists, a `Factory`, or None for the estimator's own.
    `optimizer` is "auto", "grid", "genetic", "swarm" or an object with a `minimize` method.
    `cv`, `metric` and `scheduler` are as in `cross_validate`, with 5 folds by default.
    `budget` bounds the number of candidates: by default 60, or all of a grid over lists.
    After `time_limit` seconds, or Ctrl-C, the best so far is refitted.
    `verbose` shows a progress bar: by default, only on a terminal.

    Fitting sets `best_params_`, `best_score_`, `best_estimator_`, `trials_` and `metric_`.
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
        ledger = Ledger(space, build, len(folds), budget, limit)
        self._search(optimizer, ledger, Exam(folds, metric, keeps_predictions=False))

        if (best := ledger.best()) is None:
            first, count = ledger.first_error, len(ledger.trials)
            failure = TypeError if isinstance(first, TypeError) else ValueError
            raise failure(f"All {count} candidates failed. The first error: {first}") from first
        learner = unfitted(build(best.params))
        learner.fit(data.X, data.y, **fit_arguments(learner, data.metadata()))
        self.best_estimator_, self.best_params_, self.best_score_ = learner, best.params, best.score
        self.trials_, self.metric_, self._metric = ledger.trials, metric.name, metric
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
        outcome = Outcome(predictions, self._best, lambda: data.X)
        return self._metric(replace(data, test=data.train), outcome)

    @property
    def classes_(self) -> Array:
        return self._best().classes_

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
        return space, Variants(template)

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

    def _search(self, optimizer: Any, ledger: Ledger, exam: Exam) -> None:
        nested, levels = inside_batch.get(), ledger.space.levels
        terminal = not getattr(sys.stderr, "closed", True) and sys.stderr.isatty()
        verbose = terminal and not nested if self.verbose is None else self.verbose
        with ExitStack() as stack:
            losses = partial(ledger.losses, stack.enter_context(judge_for(exam, self.scheduler)))
            if verbose:
                ledger.listener = stack.enter_context(search_bar(ledger.budget, exam.metric.name))
            stack.callback(ledger.close)
            try:
                if hasattr(optimizer, "minimize_batches"):
                    optimizer.minimize_batches(losses, levels, ledger.budget)
                else:
                    optimizer.minimize(
                        lambda x: losses(np.array([x], float))[0], len(levels), ledger.budget
                    )
            except Spent:
                pass
            except KeyboardInterrupt:
                if nested or all(trial.error for trial in ledger.trials):
                    raise
                warnings.warn(
                    f"The search was interrupted. Using the best of {len(ledger.trials)} trials.",
                    stacklevel=3,
                )
